// Any convolution as one matrix product, cut into tasks in several ways.
#include <set>

#include "backend/cpu/kernels/channel_scaling.h"
#include "backend/cpu/kernels/window_product.h"

namespace ingot::cpu {
namespace {

/// A task takes one block of pixels through some panels of weights.
struct Blocking {
  int64_t pixels;
  /// Whether the threads begin on different channels, and so each reads only its share of the
  /// weights.
  bool by_channels;
};

Partition pixel_blocks(const Machine& machine, const Step& step, Blocking blocking) {
  constexpr int64_t kGrain = PanelProduct::kTileRows;
  const int64_t pixels = Image(step.output()).pixels();
  const int64_t most = std::min({blocking.pixels, Segments(step).most_pixels,
                                 kRegionElements / machine.routines.panel_width});
  const int64_t blocks = Partition::at_most(pixels, most, kGrain).count();
  return {pixels, blocking.by_channels ? blocks : round_up(blocks, machine.pool.size()), kGrain};
}

class GemmConvolution : public Kernel {
 public:
  GemmConvolution(SharedMachine machine, const Step& step, Blocking blocking)
      : machine_(std::move(machine)),
        product_(*machine_, step),
        scaling_(ChannelScaling::of(machine_->routines, step)),
        epilogue_(image_epilogue(*machine_, scaling_ ? scaling_->rest() : step)),
        blocks_(pixel_blocks(*machine_, step, blocking)),
        slabs_(product_.panel_count(), blocking.by_channels ? machine_->pool.size() : 1),
        region_panels_(kRegionElements / machine_->routines.panel_width / blocks_.largest()) {
    // Tasks of a few microseconds leave little for one thread to finish while the others wait.
    constexpr int64_t kTaskMultiplies = 1 << 18;
    int64_t task_panels = ceil_div(
        kTaskMultiplies, blocks_.largest() * product_.depth() * machine_->routines.panel_width);
    // The interpreter is faster on wider regions.
    if (!epilogue_.is_in_registers())
      task_panels = round_up(task_panels, std::min<int64_t>(region_panels_, 4));
    slab_tasks_ = ceil_div(slabs_.largest(), task_panels);
  }

  void launch(const Addresses& addresses, StreamHandle) const override {
    const int64_t task_count = slabs_.count() * blocks_.count() * slab_tasks_;
    machine_->pool.share(task_count, [&](ThreadPool::Tasks& tasks) {
      WindowProduct::Table table;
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
      epilogue_.produce(addresses, region, [&](const Destination& out) {
        product_.multiply(addresses, pixel, pixels, panels, table, out,
                          scaling_ ? &scaled : nullptr);
      });
    }
  }

  SharedMachine machine_;
  WindowProduct product_;
  std::optional<ChannelScaling> scaling_;
  Epilogue epilogue_;
  Partition blocks_;
  Partition slabs_;
  /// How many panels can go through the epilogue together.
  int64_t region_panels_;
  int64_t slab_tasks_;
};

double estimated_cycles(const Machine& machine, const Step& step, Blocking blocking) {
  const Segments segments(step);
  const Image input(step.inputs[0]);
  const Image output(step.output());
  const Partition blocks = pixel_blocks(machine, step, blocking);
  const int64_t groups = step.as<Convolution>()->groups;
  const int64_t lanes = groups * round_up(output.channels / groups, machine.routines.lanes);
  const int64_t weights = segments.count * segments.depth * lanes;
  const int64_t threads = machine.pool.size();

  // The input is fetched for each slab, or for each panel if a block of it is too large to stay in
  // the cache.
  constexpr int64_t kCachedFloats = 64 << 10;
  const int64_t slabs = blocking.by_channels ? threads : 1;
  const int64_t panels = ceil_div(output.channels, machine.routines.panel_width);
  const int64_t input_passes = blocks.largest() * input.channels > kCachedFloats ? panels : slabs;
  return product_cycles(machine, output.pixels(), weights, blocks.count(), blocking.by_channels) +
         kCyclesPerCachedFloat * output.pixels() * input.channels * input_passes;
}

}  // namespace

std::vector<Candidate> gemm_candidates(const SharedMachine& machine, const Step& step) {
  std::vector<Candidate> candidates;
  std::set<std::pair<int64_t, bool>> distinct;
  for (const bool by_channels : {false, true})
    for (const int64_t pixels : {48, 96, 384}) {
      const Blocking blocking{pixels, by_channels};
      const std::string name =
          fmt::format("gemm {} by {}", pixels, by_channels ? "channels" : "pixels");
      Tactic tactic = tactic_of<GemmConvolution>(name, machine, step, blocking);
      // Blockings that come to the same tasks are timed once.
      const int64_t blocks = pixel_blocks(*machine, step, blocking).count();
      const bool divides_channels = by_channels && machine->pool.size() > 1;
      tactic.promising = distinct.emplace(blocks, divides_channels).second;
      candidates.push_back({std::move(tactic), estimated_cycles(*machine, step, blocking)});
    }
  return candidates;
}

}  // namespace ingot::cpu
