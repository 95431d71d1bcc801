// Tactics for conv_wgmma.cuh: float16 and int8 convolutions on Hopper.
#include <algorithm>
#include <cmath>
#include <optional>

#include "backend/cuda/tactics/tensor_maps.h"
#include "backend/cuda/tactics/wgmma_tiling.h"
#include "core/shape.h"

namespace ingot::cuda::wgmma {
namespace {

bool suits_wgmma(const Step& step) {
  const auto* convolution = step.as<Convolution>();
  if (!convolution || !tensor_core(step)) return false;
  const View& input = step.inputs[0];
  return !is_stem(*convolution, input) && !is_depthwise(*convolution, input) &&
         fits_tensor_map(convolution->window, input, step.output().shape);
}

/// The output that the kernel's rows walk through.
const Shape& walked_shape(const Tiling& tiling) {
  return tiling.has_halo ? tiling.problem->padded_shape.value() : tiling.problem->output_shape;
}

/// A Part. A pointwise one knows nothing of the image's size, and so serves every size.
std::string part_type(SourceWriter& writer, const Tiling& tiling, const Step& part) {
  const Problem& problem = *tiling.problem;
  const Window2d& window = part.as<Convolution>()->window;
  const bool pointwise = is_pointwise(window, part.inputs[0], problem.output_shape);
  return fmt::format(
      "Part<{}, {}, {}>", problem.steps_of(part), GroupedProduct(part).channels,
      pointwise ? "void" : writer.window(window, part.inputs[0], walked_shape(tiling)));
}

std::string ring_type(SourceWriter& writer, const Tiling& tiling) {
  constexpr int64_t kMostPrefetchedBytes = 16 << 20;  // a third of the H100's L2
  const Problem& problem = *tiling.problem;
  const GroupedProduct& product = problem.product;
  const int64_t weight_bytes =
      product.groups * product.columns * problem.steps() * problem.row_bytes;
  const std::string settings =
      config("RingConfig", {{"tile_rows", tiling.rows},
                            {"tile_columns", tiling.columns},
                            {"groups", product.groups},
                            {"group_columns", product.columns},
                            {"vector", tiling.vector()},
                            {"step_channels", problem.step_channels},
                            {"row_bytes", problem.row_bytes},
                            {"stages", tiling.stages},
                            {"stage_steps", tiling.stage_steps},
                            {"slots", tiling.slots()},
                            {"takes_one_tile", tiling.takes_one_tile},
                            {"split", tiling.split},
                            {"prefetches_weights", weight_bytes <= kMostPrefetchedBytes}});
  const std::string main = part_type(writer, tiling, problem.step);
  const std::string shortcut =
      problem.other ? part_type(writer, tiling, *problem.other) : "Part<0, 0, void>";
  const std::string pixels =
      tiling.has_halo ? writer.size(tiling.loaded_pixels()) : writer.fixed(tiling.rows);
  const std::string output =
      tiling.has_halo ? writer.grid(problem.output_shape[2], problem.output_shape[3]) : "void";
  return instance("WgmmaRing",
                  {settings, main, shortcut,
                   instance("Loads", {std::to_string(tiling.taps_per_load()), pixels, output})});
}

Source source_of(const Tiling& tiling, Form form) {
  const Problem& problem = *tiling.problem;
  const Step& step = problem.step;
  SourceWriter writer(
      "conv_wgmma.cuh", form,
      {&step, problem.other ? &*problem.other : &step, problem.norm ? &*problem.norm : &step});
  const int scale_registers = tiling.columns / 2 + (tiling.borrows_registers() ? 16 : 0);
  const std::string settings =
      config("WgmmaConfig", {{"warpgroups", tiling.warpgroups},
                             {"alternates", tiling.alternates},
                             {"blocks_per_sm", tiling.blocks_per_sm},
                             {"borrows_registers", tiling.borrows_registers()},
                             {"loads_operands_early", tiling.spare_registers() >= 0},
                             {"loads_scales_early", tiling.spare_registers() >= scale_registers},
                             {"stores_result", problem.stores_result}});
  const std::string kernel = instance(
      "ConvWgmma",
      {settings, ring_type(writer, tiling), writer.wgmma(*tensor_core(step), tiling.columns),
       writer.epilogue(step, Columns::fixed), problem.norm ? writer.norm(*problem.norm) : "void"});
  std::vector<std::string_view> parameters{"Weights", "Weights", "TensorMap", "TensorMap"};
  if (problem.norm) parameters.push_back(SourceWriter::kStepArguments);
  return writer.finish({kernel, parameters, tiling.cluster()});
}

/// As shared memory will hold them: in each row, packet p lies at p XOR a few bits of the row's
/// address.
PackedWeights pack(KernelResources& resources, const Problem& problem, const Step& part,
                   int vector) {
  const GroupedProduct product(part);
  const int64_t width = problem.step_channels;
  const int64_t packet = 16 / problem.element_bytes;
  const int64_t places = round_up(product.columns, 4L * vector);
  const int64_t steps = problem.steps_of(part);
  const int64_t taps = part.as<Convolution>()->window.taps();
  auto fill = [&](int64_t line, float* values) {
    const int64_t place = line % places;
    const int64_t step = line / places % steps;
    const int64_t twist = place * problem.row_bytes / 128 % (width / packet);
    std::array<float, 128> row;
    std::fill_n(row.begin(), width, 0.0f);
    product.read(line / (places * steps), column_at(static_cast<int>(place), vector), step % taps,
                 step / taps * width, width, row.data());
    for (int64_t p = 0; p < width / packet; ++p)
      std::copy_n(&row[p * packet], packet, values + (p ^ twist) * packet);
  };
  return pack_weights(resources, *part.as<Convolution>(), fmt::format("swizzled by {}", vector),
                      product.groups * steps * places, width, fill);
}

TensorMap map_input(const Tiling& tiling, const Step& part, const Addresses& at) {
  const View& input = part.inputs[0];
  const Window2d& window = part.as<Convolution>()->window;
  const TileBox box{.type = tensor_core(part)->map_type,
                    .pixels = static_cast<int>(tiling.loaded_pixels()),
                    .channels = tiling.problem->step_channels};
  if (is_pointwise(window, input, tiling.problem->output_shape))
    return map_matrix(input, at.of(input), box);
  return map_patches(window, input, walked_shape(tiling), at.of(input), box);
}

Launch launch_for(const Module& module, const Tiling& tiling, const Target& target) {
  const int64_t tiles = tiling.tiles();
  auto launch_blocks = [&](int64_t blocks) {
    return launch_of(module, blocks, tiling.threads(), tiling.shared_bytes());
  };
  if (tiling.takes_one_tile) return launch_blocks(tiles * tiling.split);
  const int64_t across = tiling.tiles_across();
  int64_t room = int64_t{target.multiprocessors} * tiling.blocks_per_sm;
  if (tiling.cluster() > 1) {
    const Launch one = launch_blocks(tiling.cluster());
    room = int64_t{module.resident_clusters(one.function, one.shape)} * tiling.cluster();
  }
  // A block that stays in one column of tiles may keep its weights.
  if (tiling.keeps_weights() && room % across * 20 < room) room -= room % across;
  return launch_blocks(std::min(tiles, room));
}

Launches prepare(KernelResources& resources, const Module& module,
                 const std::shared_ptr<const Problem>& problem, const Tiling& tiling,
                 bool backwards) {
  const Launch launch = launch_for(module, tiling, resources.target);
  const PackedWeights main = pack(resources, *problem, problem->step, tiling.vector());
  const PackedWeights shortcut = problem->other
                                     ? pack(resources, *problem, *problem->other, tiling.vector())
                                     : PackedWeights{};
  return [=](const Addresses& at) {
    auto with = [&](const auto&... more) {
      return launch.with(
          arguments_of(problem->step, at, tiling.product_rows(), backwards), main.arguments(),
          shortcut.arguments(), map_input(tiling, problem->step, at),
          problem->other ? map_input(tiling, *problem->other, at) : TensorMap{}, more...);
    };
    return std::vector{problem->norm ? with(arguments_of(*problem->norm, at, 0)) : with()};
  };
}

/// Gives the best estimate. Tilings that should take over `most_cycles` are not worth timing.
double propose_tilings(Candidates& candidates, const std::shared_ptr<const Problem>& problem,
                       bool backwards, double most_cycles = INFINITY) {
  double best = INFINITY;
  KernelResources& resources = candidates.resources();
  const Form form = candidates.form();
  for (const Tiling& tiling : tilings_for(*problem, candidates.target())) {
    const std::string name = tiling.name();
    const double estimate = tiling.estimate(candidates.target());
    best = std::min(best, estimate);
    // The tiling points into the problem, so each function holds that too.
    candidates.add({.name = name,
                    .estimate = estimate,
                    .source = [problem, tiling, form] { return source_of(tiling, form); },
                    .prepare =
                        [=, &resources](const Module& module) {
                          return prepare(resources, module, problem, tiling, backwards);
                        },
                    .covers = problem->other || problem->norm ? size_t{2} : size_t{1},
                    .family = name.substr(0, name.find(" r")),
                    // A halo's shared memory grows with the image's width.
                    .fits_any_size = !tiling.has_halo,
                    .may_win = estimate <= most_cycles,
                    .compile_seconds = tiling.compile_seconds()});
  }
  return best;
}

/// The step with the norm that follows it, if that is along its channels.
std::shared_ptr<const Problem> with_norm(const Candidates& candidates) {
  const Step* next = candidates.later_step(1);
  const std::optional<Step> norm = next ? as_norm_of_rows(*next) : std::nullopt;
  if (!norm) return nullptr;
  auto problem = std::make_shared<Problem>(candidates.step(), nullptr);
  if (problem->product.groups > 1 || !hands_over(problem->step, *norm)) return nullptr;
  problem->norm = norm;
  problem->stores_result = !candidates.sole_reader();
  return problem;
}

/// Roughly those of a norm as a kernel of its own, which waits for memory.
double norm_cycles(const Step& norm, const Target& target) {
  constexpr double kElementsPerCycle = 3.5;
  return 3000 +
         static_cast<double>(norm.output().size()) / target.multiprocessors / kElementsPerCycle;
}

}  // namespace

void propose(Candidates& candidates) {
  const Step& step = candidates.step();
  if (!candidates.target().has_wgmma() || !suits_wgmma(step)) return;
  const bool backwards = candidates.walks_backwards(step);
  const double alone =
      propose_tilings(candidates, std::make_shared<const Problem>(step, nullptr), backwards);
  if (const std::shared_ptr<const Problem> problem = with_norm(candidates)) {
    constexpr double kErrorOfEstimates = 1.15;
    const double apart = alone + norm_cycles(*problem->norm, candidates.target());
    propose_tilings(candidates, problem, backwards, kErrorOfEstimates * apart);
  }
  if (const Step* reader = candidates.sole_reader(); reader && suits_wgmma(*reader))
    if (const std::optional<Step> main = without_shortcut(*reader, step))
      propose_tilings(candidates, std::make_shared<const Problem>(*main, &step),
                      candidates.walks_backwards(*reader));
}

}  // namespace ingot::cuda::wgmma
