// Tactics for conv_wgmma.cuh: float16 and int8 convolutions on Hopper.
#include <algorithm>
#include <optional>

#include "backend/cuda/tactics/packing.h"
#include "backend/cuda/tactics/source_writer.h"
#include "backend/cuda/tactics/tensor_maps.h"
#include "core/shape.h"
#include "lower/fusion/fusion.h"

namespace ingot::cuda {
namespace {

bool suits_wgmma(const Step& step) {
  const auto* convolution = step.as<Convolution>();
  if (!convolution || convolution->arithmetic == DataType::float32) return false;
  const View& input = step.inputs[0];
  return !is_stem(*convolution, input) && !is_depthwise(*convolution, input) &&
         fits_tensor_map(convolution->window, input, step.output().shape);
}

/// One convolution, or two of one output shape whose results are added.
struct Problem {
  Problem(const Step& main, const Step* shortcut)
      : output_shape(main.output().shape), step(with_output_order(main, kChannelsLast)) {
    if (shortcut) other = *shortcut;
    const int64_t channels = std::max(product.channels, other ? other->inputs[0].shape[1] : 0);
    const int64_t bytes = channels * element_bytes;
    row_bytes = bytes > 64 ? 128 : bytes > 32 ? 64 : 32;
    step_channels = row_bytes / element_bytes;
  }
  Problem(const Problem&) = delete;

  int64_t steps_of(const Step& part) const {
    return part.as<Convolution>()->window.taps() * ceil_div(GroupedProduct(part).channels, step_channels);
  }
  int64_t steps() const { return steps_of(step) + (other ? steps_of(*other) : 0); }

  Shape output_shape;
  Step step;
  GroupedProduct product{step};
  std::optional<Step> other;
  int element_bytes = static_cast<int>(size_of(step.inputs[0].type));
  int row_bytes, step_channels;
};

struct Tiling {
  int rows, columns, warpgroups;
  int split = 1, stages = 0, blocks_per_sm = 1;

  int threads() const { return warpgroups * 128 + 32; }
  int sums_per_thread() const { return rows * columns / (warpgroups * 128); }
  /// Registers come in eights, and warps in fours, one for each quarter of a multiprocessor.
  int register_limit() const {
    return std::min<int>(65536 / (round_up(static_cast<int64_t>(threads()) * blocks_per_sm, 128)) / 8 * 8, 255);
  }
  size_t stage_bytes(const Problem& problem) const { return static_cast<size_t>(rows + columns) * problem.row_bytes; }
  /// A lane stores 16 bytes at a time where the tile is wide enough.
  int vector(const Problem& problem) const {
    return size_of(problem.step.output().type) == 1 && columns % 64 == 0 &&
                   (problem.product.groups == 1 || problem.product.columns % 16 == 0)
               ? 16
               : 8;
  }
  size_t fixed_bytes() const { return 512 + (split > 1 ? sizeof(float) * rows * columns : 0); }
};

constexpr Tiling kTiles[] = {{64, 32, 1},  {64, 64, 1},  {64, 96, 1},   {64, 128, 1},  {64, 256, 1},  {128, 32, 2},
                             {128, 64, 2}, {128, 96, 2}, {128, 128, 2}, {128, 128, 1}, {128, 192, 2}, {128, 256, 2},
                             {256, 32, 2}, {256, 64, 2}, {256, 96, 2},  {256, 128, 2}};

/// The registers that a thread's share of the epilogue's operands would take.
int operand_registers(const Problem& problem, const Tiling& tiling) {
  size_t bytes = 0;
  for (const View& operand : problem.step.operands) bytes += size_of(operand.type);
  return static_cast<int>(bytes) * tiling.sums_per_thread() / 4;
}

/// The instruction names each of its registers, so it is written out for the tile's width.
std::string wgmma_function(int columns, DataType input) {
  const bool is_real = input == DataType::float16;
  std::string registers, constraints;
  for (int i = 0; i < columns / 2; ++i) {
    registers += fmt::format("{}%{}", i > 0 ? "," : "", i);
    constraints += fmt::format("{}\"+{}\"(d[{}])", i > 0 ? "," : "", is_real ? 'f' : 'r', i);
  }
  return fmt::format(
      "inline void wgmma(Sum (&d)[{0}], unsigned long long a, unsigned long long b) {{ asm volatile("
      "\"wgmma.mma_async.sync.aligned.m64n{1}{5} {{{2}}}, %{0}, %{3}, 1{6};\" : {4} : \"l\"(a), "
      "\"l\"(b)); }}",
      columns / 2, columns, registers, columns / 2 + 1, constraints,
      is_real                   ? "k16.f32.f16.f16"
      : input == DataType::int8 ? "k32.s32.s8.s8"
                                : "k32.s32.u8.s8",
      is_real ? ", 1, 1, 0, 0" : "");
}

std::string source_of(const Problem& problem, const Tiling& tiling) {
  constexpr int kOtherRegisters = 56;
  constexpr int64_t kMostPrefetchedBytes = 16 << 20;  // a third of the H100's L2
  const GroupedProduct& product = problem.product;
  const int spare_registers =
      tiling.register_limit() - tiling.sums_per_thread() - operand_registers(problem, tiling) - kOtherRegisters;
  SourceWriter source({&problem.step, problem.other ? &*problem.other : &problem.step});
  source.constants({{"kTileRows", tiling.rows},
                    {"kTileColumns", tiling.columns},
                    {"kStepChannels", problem.step_channels},
                    {"kWarpgroups", tiling.warpgroups},
                    {"kStages", tiling.stages},
                    {"kSplit", tiling.split},
                    {"kBlocksPerSm", tiling.blocks_per_sm},
                    {"kLoadsOperandsEarly", spare_registers >= 0},
                    {"kLoadsScalesEarly", spare_registers >= tiling.columns / 2},
                    {"kVector", tiling.vector(problem)},
                    {"kPrefetchesWeights",
                     product.groups * product.columns * problem.steps() * problem.row_bytes <= kMostPrefetchedBytes},
                    {"kGroups", product.groups},
                    {"kGroupColumns", product.columns}});
  auto write_part = [&](const std::string& name, const Step& part, int64_t steps) {
    const Window2d& window = part.as<Convolution>()->window;
    const bool pointwise = is_pointwise(window, part.inputs[0], problem.output_shape);
    // A pointwise kernel knows nothing of the image's size, and so serves every size.
    if (!pointwise) source.window(name + "Window", window, part.inputs[0], problem.output_shape);
    source.group(name,
                 {{"kSteps", steps}, {"kGroupChannels", GroupedProduct(part).channels}, {"kIsPointwise", pointwise}},
                 pointwise ? "" : "using Window = " + name + "Window;");
  };
  write_part("Main", problem.step, problem.steps_of(problem.step));
  write_part("Shortcut", problem.other.value_or(problem.step), problem.other ? problem.steps_of(*problem.other) : 0);
  return source.line(tiling.split > 1 ? "#define CLUSTER __cluster_dims__(kSplit)" : "#define CLUSTER")
      .alias("Sum", problem.element_bytes == 1 ? "int" : "float")
      .line(wgmma_function(tiling.columns, problem.step.inputs[0].type))
      .epilogue("Epilogue", problem.step)
      .finish("conv_wgmma.cuh");
}

/// As shared memory will hold them: in each row, packet p lies at p XOR a few bits of the row's address.
PackedWeights pack(Workshop& workshop, const Problem& problem, const Step& part, int vector) {
  const GroupedProduct product(part);
  const int64_t width = problem.step_channels, packet = 16 / problem.element_bytes,
                places = round_up(product.columns, 4L * vector);
  const int64_t steps = problem.steps_of(part), steps_in_tap = ceil_div(product.channels, width);
  auto fill = [&](int64_t line, float* values) {
    const int64_t place = line % places, step = line / places % steps,
                  twist = place * problem.row_bytes / 128 % (width / packet);
    std::array<float, 128> row;
    std::fill_n(row.begin(), width, 0.0f);
    product.read(line / (places * steps), column_at(static_cast<int>(place), vector), step / steps_in_tap,
                 step % steps_in_tap * width, width, row.data());
    for (int64_t p = 0; p < width / packet; ++p) std::copy_n(&row[p * packet], packet, values + (p ^ twist) * packet);
  };
  return pack_weights(workshop, *part.as<Convolution>(), fmt::format("swizzled by {}", vector),
                      product.groups * steps * places, width, fill);
}

int64_t tile_count(const Problem& problem, const Tiling& tiling) {
  return ceil_div(problem.product.rows, tiling.rows) * problem.product.groups *
         ceil_div(problem.product.columns, tiling.columns);
}

Launches prepare(Workshop& workshop, const Module& module, const std::shared_ptr<const Problem>& problem,
                 const Tiling& tiling, bool backwards) {
  const int64_t tiles = tile_count(*problem, tiling), across = tiles / ceil_div(problem->product.rows, tiling.rows);
  int64_t room = static_cast<int64_t>(workshop.target.multiprocessors) * tiling.blocks_per_sm;
  // A block that stays in one column of tiles may keep its weights.
  if (tiling.stages % problem->steps() == 0 && room % across * 20 < room) room -= room % across;
  const Launch launch =
      launch_of(module, tiling.split > 1 ? tiles * tiling.split : std::min(tiles, room), tiling.threads(),
                tiling.stages * tiling.stage_bytes(*problem) + tiling.fixed_bytes());
  const PackedWeights main = pack(workshop, *problem, problem->step, tiling.vector(*problem));
  const PackedWeights shortcut =
      problem->other ? pack(workshop, *problem, *problem->other, tiling.vector(*problem)) : PackedWeights{};
  return [=](const Addresses& at) {
    auto map = [&](const Step& part) {
      return map_pixels(part.as<Convolution>()->window, part.inputs[0], problem->output_shape, at.of(part.inputs[0]),
                        tiling.rows, problem->step_channels);
    };
    return std::vector{launch.with(arguments_of(problem->step, at, problem->product.rows, backwards), main.arguments(),
                                   shortcut.arguments(), map(problem->step),
                                   problem->other ? map(*problem->other) : TensorMap{})};
  };
}

/// The rates are roughly an H100's.
double estimate(const Problem& problem, const Tiling& tiling, const Target& target) {
  constexpr double kBytesPerCycle = 50, kLoadLatency = 900;
  const double area = tiling.rows * tiling.columns;
  const auto steps = static_cast<double>(ceil_div(problem.steps(), tiling.split));
  const auto waves = static_cast<double>(ceil_div(tile_count(problem, tiling) * tiling.split, target.multiprocessors));
  // A block with one tile has most of its weights before it starts, and some rings keep theirs.
  const double loaded_rows =
      tiling.rows + tiling.columns * (waves > 1 && tiling.stages % problem.steps() != 0 ? 1 : 0.2);
  const double step =
      std::max({area * problem.row_bytes / 8192, loaded_rows * problem.row_bytes / kBytesPerCycle, 60.0});
  const double sharing = std::min<double>(tiling.blocks_per_sm, waves);
  const double refills = std::max(steps * waves / sharing - tiling.stages, 0.0) *
                         std::max(kLoadLatency / tiling.stages - step * sharing, 0.0);
  const double epilogue = 200 + area / 32, gathering = tiling.split > 1 ? 500 + 100 * tiling.split + area / 16 : 0;
  return 2000 + waves * (steps * step + epilogue / sharing + gathering) + refills;
}

void offer_tilings(Offers& offers, const std::shared_ptr<const Problem>& problem, bool backwards) {
  const int64_t steps = problem->steps(), columns = problem->product.columns;
  for (Tiling tiling : kTiles) {
    // Tiles that would be largely empty are left out, as are odd widths that bring nothing.
    const int64_t covered = round_up(columns, tiling.columns);
    if (tiling.columns > 32 &&
        (covered * 3 > round_up(columns, 32) * 4 || (tiling.columns % 3 == 0 && covered > round_up(columns, 128))))
      continue;
    for (const int split : {1, 2, 4})
      for (const int blocks_per_sm : {2, 3, 1}) {
        tiling.split = split;
        tiling.blocks_per_sm = blocks_per_sm;
        if (split > 1 && (tiling.rows > 64 || tiling.columns > 128 || steps < 2 * split)) continue;
        if (tiling.sums_per_thread() + (problem->element_bytes == 1 ? 64 : 40) > tiling.register_limit()) continue;
        // The driver keeps 1 KiB for each block. One tile needs no more stages than it has steps; tile after tile
        // runs best with a few more.
        const size_t room = (offers.target().shared_bytes + 1024) / blocks_per_sm - 1024 - tiling.fixed_bytes();
        const int64_t wanted = std::clamp<int64_t>(ceil_div(steps, split), split > 1 ? 2 : 4, 18);
        tiling.stages =
            static_cast<int>(std::min<int64_t>(static_cast<int64_t>(room / tiling.stage_bytes(*problem)), wanted));
        if (tiling.stages < 2) continue;

        const std::string name = fmt::format("wgmma {}x{}{}{} ring {}x{}{}", tiling.rows, tiling.columns,
                                             tiling.rows > 64 && tiling.warpgroups == 1 ? " solo" : "",
                                             split > 1 ? fmt::format(" split {}", split) : "", tiling.stages,
                                             blocks_per_sm, problem->other ? " with shortcut" : "");
        offers.add({name, estimate(*problem, tiling, offers.target()), [=] { return source_of(*problem, tiling); },
                    [=, &workshop = offers.workshop()](const Module& module) {
                      return prepare(workshop, module, problem, tiling, backwards);
                    },
                    problem->other ? size_t{2} : size_t{1}, 0, name.substr(0, name.find(" ring"))});
      }
  }
}

/// `reader` without its addition of `shortcut`'s result, if that is the only use of it and of `reader`'s own sums.
std::optional<Step> without_shortcut(Step reader, const Step& shortcut) {
  const View& result = shortcut.output();
  if (!shortcut.epilogue.is_identity() || !suits_wgmma(reader) || reader.inputs[0].storage == result.storage)
    return std::nullopt;
  // Integer sums have scales of their own, and cannot be mixed.
  for (const Convolution* part : {shortcut.as<Convolution>(), reader.as<Convolution>()})
    if (part->groups > 1 || part->arithmetic != DataType::float16) return std::nullopt;
  if (std::ranges::count(reader.operands, result.storage, &View::storage) != 1) return std::nullopt;

  const std::optional<size_t> added = operand_added_to_anchor(reader);
  if (!added || reader.operands[*added] != result) return std::nullopt;
  drop_added_operand(reader);
  return reader;
}

}  // namespace

void offer_wgmma(Offers& offers) {
  const Step& step = offers.step();
  if (!offers.target().has_wgmma() || !suits_wgmma(step)) return;
  offer_tilings(offers, std::make_shared<const Problem>(step, nullptr), offers.walks_backwards(step));
  if (const Step* reader = offers.sole_reader())
    if (const std::optional<Step> main = without_shortcut(*reader, step))
      offer_tilings(offers, std::make_shared<const Problem>(*main, &step), offers.walks_backwards(*reader));
}

}  // namespace ingot::cuda
