// Tactics for gate.cuh: squeeze and excitation.
#include <algorithm>
#include <optional>

#include "backend/cuda/tactics/dense.h"
#include "core/shape.h"

namespace ingot::cuda::gate {
namespace {

constexpr int kThreads = 512;

/// A mean and two dense layers, in the terms of gate.cuh.
struct Gate {
  View input;
  Step squeeze;
  Step excite;
  /// Its anchor is the gate, and its input the image.
  Step finish;
  /// Whether a fourth step, which applies the gates to an image, is part of it.
  bool is_applied = false;

  int64_t images() const { return input.shape[0]; }
  int64_t channels() const { return input.shape[1]; }
  int64_t hidden() const { return squeeze.output().shape[1]; }
  int64_t pixels() const { return input.shape[2] * input.shape[3]; }
};

/// Whether `read` is the N x C x 1 x 1 `written`, perhaps spread over an image.
bool reads_per_channel(const View& read, const View& written) {
  auto is_alike = [&](size_t axis) {
    const int64_t size = read.shape[axis];
    return size == written.shape[axis] &&
           (size == 1 || read.strides[axis] == written.strides[axis]);
  };
  auto is_spread = [&](size_t axis) { return read.shape[axis] == 1 || read.strides[axis] == 0; };
  const bool is_same_place = read.storage == written.storage && read.offset == written.offset;
  return is_same_place && read.rank() == 4 && written.type == DataType::float16 && is_alike(0) &&
         is_alike(1) && is_spread(2) && is_spread(3);
}

bool is_mean_of_channels(const Step& step) {
  const auto* reduction = step.as<Reduction>();
  if (!reduction || reduction->kind != Reduction::Kind::mean || !step.epilogue.is_identity())
    return false;
  const View& image = step.inputs[0];
  return image.rank() == 4 && image.type == DataType::float16 && image.strides[1] == 1 &&
         step.output().shape == Shape{image.shape[0], image.shape[1], 1, 1};
}

bool is_dense_layer_after(const Step& layer, const Step& source) {
  return dense::is_dense_layer(layer) && layer.operands.empty() &&
         reads_per_channel(layer.inputs[0], source.output());
}

/// The mean of an image's channels, and two dense layers that lead back to as many.
std::optional<Gate> find_gate(const Candidates& candidates) {
  constexpr int64_t kMostHidden = 256;
  const Step& mean = candidates.step();
  const Step* squeeze = candidates.sole_reader();
  const Step* excite = squeeze ? candidates.sole_reader(1) : nullptr;
  if (!excite || !is_mean_of_channels(mean)) return std::nullopt;
  if (!is_dense_layer_after(*squeeze, mean) || !is_dense_layer_after(*excite, *squeeze))
    return std::nullopt;

  Gate gate{mean.inputs[0], *squeeze, *excite, with_output_order(*excite, kChannelsLast)};
  if (gate.hidden() > kMostHidden || excite->output().shape[1] != gate.channels())
    return std::nullopt;
  // The second layer's epilogue is now that of the whole.
  gate.finish.inputs = {gate.input};
  gate.excite.epilogue.terms = {Term{}};
  return gate;
}

/// The gate with the elementwise step that applies it.
std::optional<Gate> with_reader(const Gate& gate, const Step& excite, Step reader) {
  const View& gates = excite.output();
  if (!reader.as<Map>() || reader.output().shape != gate.input.shape) return std::nullopt;
  if (std::ranges::count(reader.operands, gates.storage, &View::storage) != 1) return std::nullopt;
  const auto link = std::ranges::find(reader.operands, gates.storage, &View::storage);
  if (!reads_per_channel(*link, gates)) return std::nullopt;

  const auto position = link - reader.operands.begin();
  for (Term& term : reader.epilogue.terms)
    if (term.function == Function::operand && term.operand == position) term = {Function::anchor};
  reader.set_result(static_cast<int>(reader.epilogue.terms.size()) - 1);
  reader.inputs = {gate.input};
  return Gate{gate.input, gate.squeeze, excite, with_output_order(reader, kChannelsLast), true};
}

/// How a cluster's blocks divide an image.
struct Cluster {
  Cluster(const Gate& gate, int blocks) : blocks(blocks), slices(blocks) {
    // Slices narrower than 32 channels would waste what they load; the pixels are divided instead.
    while (slices > 1 && gate.channels() < 32L * slices) slices /= 2;
    slice_channels = round_up(ceil_div(gate.channels(), slices), 8);
  }

  int blocks;
  int slices;
  int64_t slice_channels = 0;
};

Source source_of(const Gate& gate, const Cluster& cluster) {
  SourceWriter writer("gate.cuh", Form::fixed, {&gate.finish});
  const std::string settings =
      config("GateConfig", {{"threads", kThreads},
                            {"slices", cluster.slices},
                            {"bands", cluster.blocks / cluster.slices},
                            {"slice_channels", cluster.slice_channels},
                            {"channels", gate.channels()},
                            {"hidden", gate.hidden()},
                            {"pixels", gate.pixels()},
                            {"output_pixels", gate.is_applied ? gate.pixels() : 1}});
  const std::string input = writer.matrix(gate.input.transposed(kChannelsLast), Columns::fixed);
  const std::string kernel =
      instance("Gate", {settings, input, writer.formula(gate.squeeze), writer.formula(gate.excite),
                        writer.epilogue(gate.finish, Columns::fixed)});
  return writer.finish({kernel, {"Weights", "Weights"}, cluster.blocks});
}

Launches prepare(KernelResources& resources, const Module& module,
                 const std::shared_ptr<const Gate>& gate, const Cluster& cluster) {
  const Launch launch = launch_of(module, gate->images() * cluster.blocks, kThreads);
  const PackedWeights first = dense::pack_dense_layer(resources, gate->squeeze);
  const PackedWeights second = dense::pack_dense_layer(resources, gate->excite);
  return [=](const Addresses& at) {
    return std::vector{launch.with(arguments_of(gate->finish, at, gate->images()),
                                   first.arguments(), second.arguments())};
  };
}

double estimate(const Gate& gate, const Cluster& cluster, const Target& target) {
  const int64_t passes = gate.is_applied ? 3 : 1;
  const int64_t image_bytes = 2 * gate.channels() * gate.pixels() / cluster.blocks * passes;
  const int64_t weight_bytes = 2 * cluster.slice_channels * gate.hidden();
  const auto waves =
      static_cast<double>(ceil_div(gate.images() * cluster.blocks, target.multiprocessors));
  return waves *
         (3000 + static_cast<double>(image_bytes + weight_bytes) / dense::kDenseBytesPerCycle);
}

void propose_clusters(Candidates& candidates, const Gate& found) {
  constexpr int64_t kWidestSlice = 2048;
  const auto gate = std::make_shared<const Gate>(found);
  KernelResources& resources = candidates.resources();
  for (const int blocks : {8, 4, 1}) {
    const Cluster cluster(*gate, blocks);
    if (cluster.slice_channels > kWidestSlice || !candidates.target().may_fit_cluster(blocks))
      continue;
    candidates.add(
        {.name = fmt::format("gate by {}{}", blocks, gate->is_applied ? " and applied" : ""),
         .estimate = estimate(*gate, cluster, candidates.target()),
         .source = [=] { return source_of(*gate, cluster); },
         .prepare = [=, &resources](
                        const Module& module) { return prepare(resources, module, gate, cluster); },
         .covers = gate->is_applied ? size_t{4} : size_t{3}});
  }
}

}  // namespace

void propose(Candidates& candidates) {
  if (candidates.is_general()) return;  // it unrolls its loops over the pixels
  const std::optional<Gate> gate = find_gate(candidates);
  if (!gate) return;
  propose_clusters(candidates, *gate);
  const Step* reader = candidates.sole_reader(2);
  if (!reader) return;
  const std::optional<Gate> applied = with_reader(*gate, *candidates.sole_reader(1), *reader);
  if (applied) propose_clusters(candidates, *applied);
}

}  // namespace ingot::cuda::gate
