// Tactics for conv_wgmma.cuh: float16 and int8 convolutions on Hopper.
#include <algorithm>
#include <optional>

#include "backend/cuda/tactics/source_writer.h"
#include "backend/cuda/tactics/tensor_maps.h"
#include "backend/cuda/tactics/wgmma_tiling.h"
#include "core/shape.h"

namespace ingot::cuda {
namespace {

using wgmma::Problem;
using wgmma::Tiling;

bool suits_wgmma(const Step& step) {
  const auto* convolution = step.as<Convolution>();
  if (!convolution || convolution->arithmetic == kFloat32) return false;
  const View& input = step.inputs[0];
  return !is_stem(*convolution, input) && !is_depthwise(*convolution, input) &&
         fits_tensor_map(convolution->window, input, step.output().shape);
}

/// The output that the kernel's rows walk through.
const Shape& walked_shape(const Tiling& tiling) {
  return tiling.has_halo ? tiling.problem->padded_shape.value() : tiling.problem->output_shape;
}

std::string source_of(const Tiling& tiling) {
  constexpr int64_t kMostPrefetchedBytes = 16 << 20;  // a third of the H100's L2
  const Problem& problem = *tiling.problem;
  const GroupedProduct& product = problem.product;
  SourceWriter source({&problem.step, problem.other ? &*problem.other : &problem.step});
  source.constants({{"kTileRows", tiling.rows},
                    {"kTileColumns", tiling.columns},
                    {"kStepChannels", problem.step_channels},
                    {"kWarpgroups", tiling.warpgroups},
                    {"kAlternates", tiling.alternates},
                    {"kStages", tiling.stages},
                    {"kStageSteps", tiling.stage_steps},
                    {"kTakesOneTile", tiling.takes_one_tile},
                    {"kSlots", tiling.slots()},
                    {"kSplit", tiling.split},
                    {"kBlocksPerSm", tiling.blocks_per_sm},
                    {"kBorrowsRegisters", tiling.borrows_registers()},
                    {"kLoadsOperandsEarly", tiling.spare_registers() >= 0},
                    {"kLoadsScalesEarly", tiling.spare_registers() >=
                                              tiling.columns / 2 + 16 * tiling.borrows_registers()},
                    {"kVector", tiling.vector()},
                    {"kPrefetchesWeights",
                     product.groups * product.columns * problem.steps() * problem.row_bytes <=
                         kMostPrefetchedBytes},
                    {"kGroups", product.groups},
                    {"kGroupColumns", product.columns}});
  source.group("Halo", {{"kTaps", tiling.taps_per_load()},
                        {"kPixels", tiling.loaded_pixels()},
                        {"kOutputRows", tiling.has_halo ? problem.output_shape[2] : 0},
                        {"kOutputColumns", tiling.has_halo ? problem.output_shape[3] : 0}});
  auto write_part = [&](const std::string& name, const Step& part, int64_t steps) {
    const Window2d& window = part.as<Convolution>()->window;
    const bool pointwise = is_pointwise(window, part.inputs[0], problem.output_shape);
    // A pointwise kernel knows nothing of the image's size, and so serves every size.
    if (!pointwise) source.window(name + "Window", window, part.inputs[0], walked_shape(tiling));
    source.group(name,
                 {{"kSteps", steps},
                  {"kGroupChannels", GroupedProduct(part).channels},
                  {"kIsPointwise", pointwise}},
                 pointwise ? "" : "using Window = " + name + "Window;");
  };
  write_part("Main", problem.step, problem.steps_of(problem.step));
  write_part("Shortcut", problem.other.value_or(problem.step),
             problem.other ? problem.steps_of(*problem.other) : 0);
  return source.cluster(tiling.split)
      .wgmma(tiling.columns, problem.step.inputs[0].type)
      .epilogue("Epilogue", problem.step)
      .finish("conv_wgmma.cuh");
}

/// As shared memory will hold them: in each row, packet p lies at p XOR a few bits of the row's
/// address.
PackedWeights pack(KernelResources& resources, const Problem& problem, const Step& part,
                   int vector) {
  const GroupedProduct product(part);
  const int64_t width = problem.step_channels, packet = 16 / problem.element_bytes,
                places = round_up(product.columns, 4L * vector);
  const int64_t steps = problem.steps_of(part), taps = part.as<Convolution>()->window.taps();
  auto fill = [&](int64_t line, float* values) {
    const int64_t place = line % places, step = line / places % steps,
                  twist = place * problem.row_bytes / 128 % (width / packet);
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
  const int channels = tiling.problem->step_channels,
            pixels = static_cast<int>(tiling.loaded_pixels());
  return is_pointwise(window, input, tiling.problem->output_shape)
             ? map_matrix(input, at.of(input), pixels, channels)
             : map_patches(window, input, walked_shape(tiling), at.of(input), pixels, channels);
}

Launches prepare(KernelResources& resources, const Module& module,
                 const std::shared_ptr<const Problem>& problem, const Tiling& tiling,
                 bool backwards) {
  const int64_t tiles = tiling.tiles(), across = tiling.tiles_across();
  int64_t room = static_cast<int64_t>(resources.target.multiprocessors) * tiling.blocks_per_sm;
  // A block that stays in one column of tiles may keep its weights.
  if (tiling.keeps_weights() && room % across * 20 < room) room -= room % across;
  const Launch launch =
      launch_of(module, tiling.takes_one_tile ? tiles * tiling.split : std::min(tiles, room),
                tiling.threads(), tiling.shared_bytes());
  const PackedWeights main = pack(resources, *problem, problem->step, tiling.vector());
  const PackedWeights shortcut = problem->other
                                     ? pack(resources, *problem, *problem->other, tiling.vector())
                                     : PackedWeights{};
  return [=](const Addresses& at) {
    return std::vector{
        launch.with(arguments_of(problem->step, at, tiling.product_rows(), backwards),
                    main.arguments(), shortcut.arguments(), map_input(tiling, problem->step, at),
                    problem->other ? map_input(tiling, *problem->other, at) : TensorMap{})};
  };
}

void propose_tilings(Candidates& candidates, const std::shared_ptr<const Problem>& problem,
                     bool backwards) {
  for (const Tiling& tiling : wgmma::tilings_for(*problem, candidates.target())) {
    const std::string name = tiling.name();
    candidates.add({name, tiling.estimate(candidates.target()),
                    [problem, tiling] { return source_of(tiling); },
                    [=, &resources = candidates.resources()](const Module& module) {
                      return prepare(resources, module, problem, tiling, backwards);
                    },
                    problem->other ? size_t{2} : size_t{1}, 0, name.substr(0, name.find(" r"))});
  }
}

/// `reader` without its addition of `shortcut`'s result, if that is the only use of it and of
/// `reader`'s own sums.
std::optional<Step> without_shortcut(Step reader, const Step& shortcut) {
  const View& result = shortcut.output();
  if (!shortcut.epilogue.is_identity() || !suits_wgmma(reader) ||
      reader.inputs[0].storage == result.storage)
    return std::nullopt;
  // Integer sums have scales of their own, and cannot be mixed.
  for (const Convolution* part : {shortcut.as<Convolution>(), reader.as<Convolution>()})
    if (part->groups > 1 || part->arithmetic != kFloat16) return std::nullopt;
  if (std::ranges::count(reader.operands, result.storage, &View::storage) != 1) return std::nullopt;

  const std::optional<size_t> added = operand_added_to_anchor(reader);
  if (!added || reader.operands[*added] != result) return std::nullopt;
  drop_added_operand(reader);
  return reader;
}

}  // namespace

void propose_wgmma(Candidates& candidates) {
  const Step& step = candidates.step();
  if (!candidates.target().has_wgmma() || !suits_wgmma(step)) return;
  propose_tilings(candidates, std::make_shared<const Problem>(step, nullptr),
                  candidates.walks_backwards(step));
  if (const Step* reader = candidates.sole_reader())
    if (const std::optional<Step> main = without_shortcut(*reader, step))
      propose_tilings(candidates, std::make_shared<const Problem>(*main, &step),
                      candidates.walks_backwards(*reader));
}

}  // namespace ingot::cuda
