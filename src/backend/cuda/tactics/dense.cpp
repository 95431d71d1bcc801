// Tactics for dense.cuh and gate.cuh: dense layers with one row for each sample.
#include <algorithm>
#include <optional>

#include "backend/cuda/tactics/packing.h"
#include "backend/cuda/tactics/tensor_maps.h"
#include "core/shape.h"

namespace ingot::cuda {
namespace {

constexpr double kBytesPerCycle = 50;

bool is_dense_layer(const Step& step) {
  const auto* convolution = step.as<Convolution>();
  const Shape& shape = step.output().shape;
  return convolution && convolution->arithmetic == kFloat16 && convolution->groups == 1 &&
         shape[2] * shape[3] == 1 && is_pointwise(convolution->window, step.inputs[0], shape);
}

/// As thin_product.cuh reads them.
PackedWeights pack(KernelResources& resources, const Step& step) {
  const GroupedProduct product(step);
  return pack_weights(resources, *step.as<Convolution>(), "dense", round_up(product.columns, 8),
                      round_up(product.channels, 32), [&](int64_t output, float* values) {
                        product.read(0, output, 0, 0, product.channels, values);
                      });
}

/// Whether `read` is the N x C x 1 x 1 `written`, perhaps spread over an image.
bool reads_per_channel(const View& read, const View& written) {
  auto agrees = [&](size_t axis) {
    return axis < 2 ? read.shape[axis] == written.shape[axis] &&
                          (read.shape[axis] == 1 || read.strides[axis] == written.strides[axis])
                    : read.shape[axis] == 1 || read.strides[axis] == 0;
  };
  return read.storage == written.storage && read.offset == written.offset && read.rank() == 4 &&
         written.type == DataType::float16 &&
         std::ranges::all_of(std::array<size_t, 4>{0, 1, 2, 3}, agrees);
}

/// Three or four steps in the terms of gate.cuh.
struct Gate {
  View input;
  Step squeeze, excite;
  /// Its anchor is the gate, and its input the image.
  Step finish;
  size_t covers;

  int64_t channels() const { return input.shape[1]; }
  int64_t hidden() const { return squeeze.output().shape[1]; }
  int64_t pixels() const { return input.shape[2] * input.shape[3]; }
};

/// The mean of an image's channels, and two dense layers that lead back to as many.
std::optional<Gate> find_gate(const Candidates& candidates) {
  constexpr int64_t kMostHidden = 256;
  const Step &mean = candidates.step(), *squeeze = candidates.sole_reader(),
             *excite = squeeze ? candidates.sole_reader(1) : nullptr;
  const auto* reduction = mean.as<Reduction>();
  const View& input = mean.inputs[0];
  if (!excite || !reduction || reduction->kind != Reduction::Kind::mean ||
      !mean.epilogue.is_identity() || input.rank() != 4 || input.type != DataType::float16 ||
      input.strides[1] != 1 || mean.output().shape != Shape{input.shape[0], input.shape[1], 1, 1})
    return std::nullopt;
  if (!is_dense_layer(*squeeze) || !reads_per_channel(squeeze->inputs[0], mean.output()) ||
      !is_dense_layer(*excite) || !reads_per_channel(excite->inputs[0], squeeze->output()) ||
      !squeeze->operands.empty() || !excite->operands.empty() ||
      squeeze->output().shape[1] > kMostHidden || excite->output().shape[1] != input.shape[1])
    return std::nullopt;
  Gate gate{input, *squeeze, *excite, with_output_order(*excite, kChannelsLast), 3};
  gate.finish.inputs = {input};
  gate.excite.epilogue.terms = {Term{}};
  return gate;
}

/// The gate with the elementwise step that applies it.
std::optional<Gate> with_reader(Gate gate, const Step& excite, Step reader) {
  const View& gates = excite.output();
  const auto link = std::ranges::find(reader.operands, gates.storage, &View::storage);
  if (!reader.as<Map>() || reader.output().shape != gate.input.shape ||
      std::ranges::count(reader.operands, gates.storage, &View::storage) != 1 ||
      !reads_per_channel(*link, gates))
    return std::nullopt;
  for (Term& term : reader.epilogue.terms)
    if (term.function == Function::operand && term.operand == link - reader.operands.begin())
      term = {Function::anchor};
  reader.set_result(static_cast<int>(reader.epilogue.terms.size()) - 1);
  reader.inputs = {gate.input};
  return Gate{gate.input, gate.squeeze, excite, with_output_order(reader, kChannelsLast), 4};
}

void propose_clusters(Candidates& candidates, const std::shared_ptr<const Gate>& gate) {
  constexpr int kThreads = 512, kWidestSlice = 2048;
  for (const int blocks : {8, 4, 1}) {
    // Slices narrower than 32 channels would waste what they load; the pixels are divided instead.
    int slices = blocks;
    while (slices > 1 && gate->channels() < 32L * slices) slices /= 2;
    const int64_t slice = round_up(ceil_div(gate->channels(), slices), 8),
                  images = gate->input.shape[0];
    if (slice > kWidestSlice || !candidates.target().may_fit_cluster(blocks)) continue;

    auto source = [=] {
      SourceWriter writer("gate.cuh", Form::fixed, {&gate->finish});
      const std::string settings =
          config("GateConfig", {{"threads", kThreads},
                                {"slices", slices},
                                {"bands", blocks / slices},
                                {"slice_channels", slice},
                                {"channels", gate->channels()},
                                {"hidden", gate->hidden()},
                                {"pixels", gate->pixels()},
                                {"output_pixels", gate->covers == 4 ? gate->pixels() : 1}});
      const std::string kernel = instance(
          "Gate", {settings, writer.matrix(gate->input.transposed(kChannelsLast), Columns::fixed),
                   writer.formula(gate->squeeze), writer.formula(gate->excite),
                   writer.epilogue(gate->finish, Columns::fixed)});
      return writer.finish({kernel, {"Weights", "Weights"}, blocks});
    };
    auto prepare = [=, &resources = candidates.resources()](const Module& module) -> Launches {
      return [=, launch = launch_of(module, images * blocks, kThreads),
              first = pack(resources, gate->squeeze),
              second = pack(resources, gate->excite)](const Addresses& at) {
        return std::vector{launch.with(arguments_of(gate->finish, at, images), first.arguments(),
                                       second.arguments())};
      };
    };
    const int64_t bytes =
        2 * gate->channels() * gate->pixels() / blocks * (gate->covers == 4 ? 3 : 1) +
        2 * slice * gate->hidden();
    const auto waves =
        static_cast<double>(ceil_div(images * blocks, candidates.target().multiprocessors));
    candidates.add({fmt::format("gate by {}{}", blocks, gate->covers == 4 ? " and applied" : ""),
                    waves * (3000 + static_cast<double>(bytes) / kBytesPerCycle), source, prepare,
                    gate->covers});
  }
}

}  // namespace

void propose_dense(Candidates& candidates) {
  constexpr int64_t kMostCachedBytes = 16 << 20;
  if (candidates.is_general()) return;  // it takes only images of one pixel
  if (!is_dense_layer(candidates.step()) ||
      is_stem(*candidates.step().as<Convolution>(), candidates.step().inputs[0]))
    return;
  const auto step =
      std::make_shared<const Step>(with_output_order(candidates.step(), kChannelsLast));
  const GroupedProduct product(*step);
  const int64_t blocks = ceil_div(product.rows, 8) * ceil_div(product.columns, 8);
  for (const int warps : {4, 8, 16}) {
    if (warps > 4 && product.channels < warps * 64L) continue;
    auto source = [=] {
      SourceWriter writer("dense.cuh", Form::fixed, {step.get()});
      const std::string settings =
          config("DenseConfig",
                 {{"warps", warps},
                  {"depth", product.channels},
                  {"outputs", product.columns},
                  {"streams_weights", 2 * product.channels * product.columns > kMostCachedBytes}});
      const std::string input =
          writer.matrix(step->inputs[0].transposed(kChannelsLast), Columns::fixed);
      return writer.finish(
          {instance("Dense", {settings, input, writer.epilogue(*step, Columns::fixed)}),
           {"Weights"}});
    };
    auto prepare = [=, &resources = candidates.resources()](const Module& module) -> Launches {
      return [=, launch = launch_of(module, blocks, warps * 32),
              weights = pack(resources, *step)](const Addresses& at) {
        return std::vector{launch.with(arguments_of(*step, at, product.rows), weights.arguments())};
      };
    };
    const int64_t bytes = ceil_div(blocks, candidates.target().multiprocessors) * 2 *
                          product.channels * (8 + std::min<int64_t>(product.rows, 8));
    const int64_t latencies = blocks * warps < 12L * candidates.target().multiprocessors
                                  ? ceil_div(product.channels, warps * 256L)
                                  : 1;
    candidates.add(
        {fmt::format("dense by {}", warps),
         static_cast<double>(1200 + 600 * latencies) + static_cast<double>(bytes) / kBytesPerCycle,
         source, prepare});
  }
}

void propose_gate(Candidates& candidates) {
  if (candidates.is_general()) return;  // it unrolls its loops over the pixels
  const std::optional<Gate> gate = find_gate(candidates);
  if (!gate) return;
  propose_clusters(candidates, std::make_shared<const Gate>(*gate));
  if (const Step* reader = candidates.sole_reader(2))
    if (const std::optional<Gate> applied = with_reader(*gate, *candidates.sole_reader(1), *reader))
      propose_clusters(candidates, std::make_shared<const Gate>(*applied));
}

}  // namespace ingot::cuda
