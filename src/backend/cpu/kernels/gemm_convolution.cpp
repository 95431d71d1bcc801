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
    // For paired products it is as fast, and shorter tasks leave less for the last thread to
    // finish.
    const bool is_as_fast =
        multiplier.packing == Packing::paired_lines && depth <= PairedLines::kLongestPart;
    if ((has_few_panels || is_as_fast) && half >= std::max(2 * kMostLanes, line_channels(step)))
      multiplier.panel_width = half;
    const int64_t width = multiplier.panel_width;
    const int64_t panels = groups * ceil_div(output.channels / groups, width);
    slabs = Partition(panels, wanted_slabs, ceil_div(line_channels(step), width));

    // A region's rows are whole cache lines of the output.
    const int64_t region_rows = kRegionElements / std::max(width, line_channels(step));
    const int64_t most = std::min({most_pixels, Segments(step).most_pixels, region_rows});
    const int64_t fewest = Partition::at_most(output.pixels(), most, multiplier.tile_rows).count();
    blocks = Partition(output.pixels(), Cuts::even_blocks(fewest, threads, slabs.count()),
                       multiplier.tile_rows);
  }

  /// The workspace of each thread.
  int64_t thread_words() const { return gathered_words(multiplier, depth, blocks.largest()); }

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
        gathered_words_(blocking.thread_words()),
        region_panels_(kRegionElements / multiplier_.panel_width / blocks_.largest()) {
    // Tasks of a few microseconds leave little for one thread to finish while the others wait.
    constexpr int64_t kTaskMultiplies = 1 << 18;
    int64_t task_panels =
        ceil_div(kTaskMultiplies, blocks_.largest() * blocking.depth * multiplier_.panel_width);
    // The interpreter is faster on wider regions, which matters unless the sums are long.
    constexpr int64_t kLongSum = 256;
    if (!epilogue_.is_in_registers() && (is_integer(step) || blocking.depth < kLongSum))
      task_panels = round_up(task_panels, std::min<int64_t>(region_panels_, 4));
    slab_tasks_ = ceil_div(slabs_.largest(), task_panels);
  }

  void launch(const Addresses& addresses, StreamHandle) const override {
    const int64_t task_count = slabs_.count() * blocks_.count() * slab_tasks_;
    machine_->pool.share(task_count, [&](ThreadPool::Tasks& tasks) {
      WindowProduct::Table table;
      table.gathered = static_cast<float*>(addresses.workspace) + tasks.thread() * gathered_words_;
      const MultiplierScope scope(multiplier_);
      for (auto task = tasks.next(); task; task = tasks.next())
        run(addresses, GridCursor(*task, blocks_.count(), slab_tasks_), table);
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
      const auto multiply = [&](const auto& out) {
        product_.multiply(addresses, pixel, pixels, panels, table, out,
                          scaling_ ? &scaled : nullptr);
      };
      const std::optional<ByteDestination> bytes =
          multiplier_.multiply_to_bytes ? epilogue_.byte_destination(addresses, region)
                                        : std::nullopt;
      if (bytes)
        multiply(*bytes);
      else
        epilogue_.produce(addresses, region, multiply);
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
  const double moved_floats = output.pixels() * input.channels * input_passes;
  const double rows_of_floats =
      float_rows(machine.routines, multiplier, output.pixels()) * cycles / multiplier.cycles;
  const bool is_read_in_place =
      multiplier.gather_only_copies && Segments(step).is_pointwise && Segments(step).depth == depth;
  const int64_t gathered = is_read_in_place ? 0 : groups * depth * slabs;
  const double pixel_cycles =
      multiplier.gather_cycles * gathered + multiplier.result_cycles * columns;
  return product_cycles(machine, rows_of_floats, depth * columns, cuts) +
         kCyclesPerCachedFloat * moved_floats + pixel_cycles * output.pixels();
}

void add_blockings(const SharedMachine& machine, const Step& step, const Multiplier& multiplier,
                   std::vector<Candidate>& candidates) {
  double cycles = multiplier.cycles;
  if (multiplier.packing == Packing::tame_quads) cycles *= 1 + excess_share(step);

  std::set<std::pair<int64_t, int64_t>> distinct;
  for (const bool by_channels : {false, true})
    for (const int64_t pixels : multiplier.block_rows) {
      const Blocking blocking(*machine, step, multiplier, pixels, by_channels);
      const std::string name =
          fmt::format("{} {} by {}", multiplier.name, pixels, by_channels ? "channels" : "pixels");
      Tactic tactic = tactic_of<GemmConvolution>(name, machine, step, blocking);
      tactic.workspace_bytes = machine->pool.size() * blocking.thread_words() * sizeof(float);
      // Blockings that come to the same tasks are timed once.
      tactic.promising = distinct.emplace(blocking.blocks.count(), blocking.slabs.count()).second;
      candidates.push_back({std::move(tactic), estimated_cycles(*machine, step, blocking, cycles),
                            &multiplier == machine->routines.small_bytes});
    }
}

/// By a sample. It spares packing weights that paired products would then refuse.
bool looks_pruned(const Step& step) {
  constexpr int64_t kSide = kFewestPairedChannels;
  const Filter& filter = step.as<Convolution>()->filter;
  int64_t zeros = 0;
  for (int64_t i = 0; i < kSide * kSide; ++i) zeros += filter.at(i / kSide, i % kSide, 0, 0) == 0;
  return zeros > kSide * kSide / 4;
}

bool may_pair(const Step& step) {
  // With fewer, the weights come from memory more slowly than they are used.
  constexpr int64_t kFewestPixels = 16;
  const Image output(step.output());
  return step.as<Convolution>()->groups == 1 && output.pixels() >= kFewestPixels &&
         std::min(step.inputs[0].shape[1], output.channels) >= kFewestPairedChannels &&
         !looks_pruned(step);
}

/// Whether the input is likely to come from a ReLU. A zero point of 0 says so, unless the run finds
/// the true one, or there are as few channels as a picture has.
bool has_small_bytes(const Routines& routines, const Step& step) {
  constexpr int64_t kFewestChannels = 16;
  return routines.small_bytes && step.as<Convolution>()->padding == 0 &&
         step.inputs[0].shape[1] >= kFewestChannels && !ChannelScaling::of(routines, step);
}

}  // namespace

std::vector<const Multiplier*> multipliers_for(const Routines& routines, const Step& step) {
  const Convolution& convolution = *step.as<Convolution>();
  std::vector<const Multiplier*> list{&plain_multiplier(routines, step)};
  if (is_integer(step)) {
    list.push_back(routines.faster_bytes);
    if (has_small_bytes(routines, step)) list.push_back(routines.small_bytes);
  } else if (convolution.arithmetic.factor == DataType::bfloat16) {
    list.push_back(routines.brain_floats);
  } else if (convolution.arithmetic.factor == DataType::float16) {
    list.push_back(routines.halves);
  } else if (may_pair(step)) {
    list.push_back(routines.paired_floats);
  }
  const int64_t most_pixels = Segments(step).most_pixels;
  std::erase_if(list, [&](const Multiplier* one) { return !one || one->tile_rows > most_pixels; });
  return list;
}

std::vector<Candidate> gemm_candidates(const SharedMachine& machine, const Step& step) {
  std::vector<Candidate> candidates;
  for (const Multiplier* multiplier : multipliers_for(machine->routines, step))
    add_blockings(machine, step, *multiplier, candidates);
  return candidates;
}

}  // namespace ingot::cpu
