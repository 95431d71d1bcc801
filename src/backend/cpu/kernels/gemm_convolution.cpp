// Any convolution as one matrix product, cut into tasks in several ways.
#include <set>

#include "backend/cpu/kernels/channel_scaling.h"
#include "backend/cpu/kernels/window_product.h"

namespace ingot::cpu {
namespace {

/// A task takes one block of pixels through some panels of weights, of one slab.
struct Blocking {
  /// `by_channels` is whether the threads begin on different slabs, and so each reads only its
  /// share of the weights.
  Blocking(const Machine& machine, const Step& step, const Multiplier& given, int64_t most_pixels,
           bool by_channels)
      : multiplier(given),
        depth(window_words(given, step)),
        threads(useful_threads(machine, step)) {
    const Image input(step.inputs[0]);
    const Image output(step.output());
    const int64_t groups = step.as<Convolution>()->groups;
    const int64_t input_bytes = input.view.size() * size_of(input.view.type);
    const int64_t wanted_slabs =
        by_channels ? balanced_slabs(threads, depth * output.channels * sizeof(float), input_bytes)
                    : 1;

    // Half of a wide panel is nearly as fast, and spares two threads fetching the same weights.
    const int64_t half = multiplier.panel_width / 2;
    const bool has_few_panels = output.channels < wanted_slabs * multiplier.panel_width;
    if (has_few_panels && half >= std::max(2 * kMostLanes, line_channels(step)))
      multiplier.panel_width = half;
    const int64_t width = multiplier.panel_width;
    const int64_t panels = groups * ceil_div(output.channels / groups, width);
    slabs = Partition(panels, wanted_slabs, ceil_div(line_channels(step), width));

    const int64_t most =
        std::min({most_pixels, Segments(step).most_pixels, kRegionElements / width});
    const int64_t fewest = Partition::at_most(output.pixels(), most, multiplier.tile_rows).count();
    blocks = Partition(output.pixels(), Cuts::even_blocks(fewest, threads, slabs.count()),
                       multiplier.tile_rows);
  }

  /// The workspace of each thread.
  int64_t gathered_words() const {
    if (!multiplier.gather) return 0;
    return round_up(blocks.largest(), multiplier.tile_rows) * gathered_pitch(depth);
  }

  Multiplier multiplier;
  /// The words of a window.
  int64_t depth;
  int64_t threads;
  Partition slabs{1, 1};
  Partition blocks{1, 1};
};

class GemmConvolution : public Kernel {
 public:
  GemmConvolution(SharedMachine machine, const Step& step, const Blocking& blocking)
      : machine_(std::move(machine)),
        multiplier_(blocking.multiplier),
        product_(*machine_, step, multiplier_),
        scaling_(ChannelScaling::of(machine_->routines, step)),
        epilogue_(image_epilogue(*machine_, scaling_ ? scaling_->rest() : step)),
        blocks_(blocking.blocks),
        slabs_(blocking.slabs),
        gathered_words_(blocking.gathered_words()),
        region_panels_(kRegionElements / multiplier_.panel_width / blocks_.largest()) {
    // Tasks of a few microseconds leave little for one thread to finish while the others wait.
    constexpr int64_t kTaskMultiplies = 1 << 18;
    int64_t task_panels =
        ceil_div(kTaskMultiplies, blocks_.largest() * blocking.depth * multiplier_.panel_width);
    // The interpreter is faster on wider regions.
    if (!epilogue_.is_in_registers())
      task_panels = round_up(task_panels, std::min<int64_t>(region_panels_, 4));
    slab_tasks_ = ceil_div(slabs_.largest(), task_panels);
  }

  void launch(const Addresses& addresses, StreamHandle) const override {
    const int64_t task_count = slabs_.count() * blocks_.count() * slab_tasks_;
    machine_->pool.share(task_count, [&](ThreadPool::Tasks& tasks) {
      WindowProduct::Table table;
      table.gathered = static_cast<float*>(addresses.workspace) + tasks.thread() * gathered_words_;
      if (multiplier_.begin) multiplier_.begin();
      for (auto task = tasks.next(); task; task = tasks.next())
        run(addresses, GridCursor(*task, blocks_.count(), slab_tasks_), table);
      if (multiplier_.end) multiplier_.end();
    });
  }

 private:
  /// Tasks are numbered by slab of panels, then by block of pixels, then by part of the slab.
  void run(const Addresses& addresses, const GridCursor& task, WindowProduct::Table& table) const {
    const int64_t slab = slabs_.begin(task.image);
    const int64_t slab_size = slabs_.size(task.image);
    const int64_t pixel = blocks_.begin(task.y);
    const int64_t pixels = blocks_.size(task.y);
    const int64_t task_begin = slab + slab_size * task.x / slab_tasks_;
    const int64_t task_end = slab + slab_size * (task.x + 1) / slab_tasks_;
    for (int64_t first = task_begin; first < task_end; first += region_panels_) {
      const int64_t end = std::min(first + region_panels_, task_end);
      const int64_t next = end < slab + slab_size ? end : slab;
      const WindowProduct::Panels panels{first, end, next};
      const Region region = product_.region(pixel, pixels, panels);
      alignas(64) float scales[kRegionElements];
      alignas(64) float bias[kRegionElements];
      const WindowProduct::Scaling scaled{scales, bias};
      if (scaling_) scaling_->compute(addresses, region, scales, bias);
      epilogue_.produce(addresses, region, [&](const Destination& out) {
        product_.multiply(addresses, pixel, pixels, panels, table, out,
                          scaling_ ? &scaled : nullptr);
      });
    }
  }

  SharedMachine machine_;
  Multiplier multiplier_;
  WindowProduct product_;
  std::optional<ChannelScaling> scaling_;
  Epilogue epilogue_;
  Partition blocks_;
  Partition slabs_;
  int64_t gathered_words_;
  /// How many panels can go through the epilogue together.
  int64_t region_panels_;
  int64_t slab_tasks_;
};

/// `cycles` stands in for the multiplier's own.
double estimated_cycles(const Machine& machine, const Step& step, const Blocking& blocking,
                        double cycles) {
  const Multiplier& multiplier = blocking.multiplier;
  const Image input(step.inputs[0]);
  const Image output(step.output());
  const Partition& blocks = blocking.blocks;
  const int64_t groups = step.as<Convolution>()->groups;
  const int64_t columns = groups * round_up(output.channels / groups, multiplier.column_grain);
  const int64_t depth = blocking.depth;
  const int64_t slabs = blocking.slabs.count();
  const Cuts cuts{blocking.threads, slabs, blocks.count()};

  // The input is fetched for each slab, or for each panel if a block of it is too large to stay in
  // the cache.
  constexpr int64_t kCachedFloats = 64 << 10;
  const int64_t panels = ceil_div(output.channels, multiplier.panel_width);
  const int64_t input_passes = blocks.largest() * input.channels > kCachedFloats ? panels : slabs;
  double moved_floats = output.pixels() * input.channels * input_passes;
  int64_t rows = output.pixels();
  if (multiplier.gather) {
    rows = round_up(rows, multiplier.tile_rows);
    moved_floats += output.pixels() * (groups * depth * slabs + columns);
  }
  const double rows_of_floats = rows * cycles / machine.routines.floats.cycles;
  return product_cycles(machine, rows_of_floats, depth * columns, cuts) +
         kCyclesPerCachedFloat * moved_floats;
}

void add_blockings(const SharedMachine& machine, const Step& step, const Multiplier& multiplier,
                   std::vector<Candidate>& candidates) {
  double cycles = multiplier.cycles;
  if (multiplier.packing == Packing::tame_quads) cycles *= 1 + excess_share(step);

  // A block of gathered rows leaves room in its region for a cache line of bytes.
  const auto block_sizes = multiplier.gather ? std::array{32, 64, 96} : std::array{48, 96, 384};
  std::set<std::pair<int64_t, int64_t>> distinct;
  for (const bool by_channels : {false, true})
    for (const int64_t pixels : block_sizes) {
      const Blocking blocking(*machine, step, multiplier, pixels, by_channels);
      const std::string name =
          fmt::format("{} {} by {}", multiplier.name, pixels, by_channels ? "channels" : "pixels");
      Tactic tactic = tactic_of<GemmConvolution>(name, machine, step, blocking);
      tactic.workspace_bytes = machine->pool.size() * blocking.gathered_words() * sizeof(float);
      // Blockings that come to the same tasks are timed once.
      tactic.promising = distinct.emplace(blocking.blocks.count(), blocking.slabs.count()).second;
      candidates.push_back({std::move(tactic), estimated_cycles(*machine, step, blocking, cycles)});
    }
}

/// Null if the step's arithmetic has none.
const Multiplier* special_multiplier(const Routines& routines, const Step& step) {
  if (is_integer(step)) return routines.faster_bytes;
  const bool may_round = step.as<Convolution>()->arithmetic.factor == DataType::bfloat16;
  return may_round ? routines.brain_floats : nullptr;
}

}  // namespace

std::vector<Candidate> gemm_candidates(const SharedMachine& machine, const Step& step) {
  std::vector<Candidate> candidates;
  add_blockings(machine, step, plain_multiplier(machine->routines, step), candidates);
  const Multiplier* special = special_multiplier(machine->routines, step);
  if (special && special->tile_rows <= Segments(step).most_pixels)
    add_blockings(machine, step, *special, candidates);
  return candidates;
}

}  // namespace ingot::cpu
