#include "backend/cpu/kernels/bottleneck.h"

#include <cstring>

#include "backend/cpu/kernels/depthwise.h"

namespace ingot::cpu {
namespace {

/// A slab whose weights the best multiplier refuses takes the plain one.
template <class Slab>
std::vector<Slab> make_slabs(Machine& machine, const Step* step, const Multiplier* best,
                             const Partition& slabs) {
  std::vector<Slab> made;
  for (int64_t i = 0; step && i < slabs.count(); ++i) {
    try {
      made.emplace_back(machine, *step, *best, slabs.begin(i), slabs.size(i));
    } catch (const TacticRefused&) {
      made.emplace_back(machine, *step, plain_multiplier(machine.routines, *step), slabs.begin(i),
                        slabs.size(i));
    }
  }
  return made;
}

class BottleneckKernel : public Kernel {
 public:
  BottleneckKernel(SharedMachine machine, const Bottleneck& steps, const BottleneckLayout& layout)
      : machine_(std::move(machine)),
        layout_(layout),
        middle_(steps.middle->output()),
        expansions_(
            make_slabs<SlabExpansion>(*machine_, steps.expansion, layout.expander, layout.slabs)),
        projections_(make_slabs<SlabProjection>(*machine_, steps.projection, layout.projector,
                                                layout.slabs)),
        has_mean_(steps.mean != nullptr) {
    if (steps.expansion) first_epilogue_.emplace(image_epilogue(*machine_, *steps.expansion));
    if (steps.middle->as<Map>())
      first_epilogue_.emplace(image_epilogue(*machine_, *steps.middle));
    else
      depthwise_.emplace(*machine_, *steps.middle);
    if (steps.projection) {
      last_epilogue_.emplace(image_epilogue(*machine_, *steps.projection));
      part_weights_.assign(layout.slabs.count(), 1);
    } else if (steps.mean) {
      last_epilogue_.emplace(image_epilogue(*machine_, *steps.mean));
      part_weights_.assign(layout.bands.count() * layout.strides,
                           1 / static_cast<float>(middle_.height * middle_.width));
    }
  }

  void launch(const Addresses& addresses, StreamHandle) const override {
    const int64_t bands = layout_.bands.count();
    const int64_t slabs = layout_.slabs.count();
    const int64_t task_count = middle_.batch * bands * slabs * layout_.strides;
    machine_->pool.share(task_count, [&](ThreadPool::Tasks& tasks) {
      Worker worker(*this, addresses, tasks.thread());
      for (auto task = tasks.next(); task; task = tasks.next()) worker.run(*task);
    });
    if (layout_.partial_floats > 0) add_up_parts(addresses);
  }

 private:
  /// One thread's buffers, and where it is.
  class Worker {
   public:
    Worker(const BottleneckKernel& kernel, const Addresses& addresses, int thread)
        : kernel_(kernel),
          layout_(kernel.layout_),
          middle_(kernel.middle_),
          addresses_(addresses),
          partials_(static_cast<float*>(addresses.workspace)),
          expanded_(partials_ + layout_.partial_floats + thread * layout_.thread_floats()),
          buffer_(expanded_ + layout_.expanded_floats),
          gathered_(buffer_ + layout_.middle_floats) {
      table_.gathered = gathered_;
    }

    void run(int64_t task) {
      const GridCursor at(task / layout_.strides, layout_.bands.count(), layout_.slabs.count());
      const int64_t stride = task % layout_.strides;
      const auto top_of = [&](int64_t index) {
        return layout_.bands.begin(at.y) + layout_.bands.size(at.y) * index / layout_.strides;
      };
      const int64_t top = top_of(stride);
      const int64_t rows = top_of(stride + 1) - top;
      const bool continues = stride > 0 && task == last_task_ + 1;
      if (!continues) expanded_top_ = expanded_end_ = 0;
      last_task_ = task;
      image_ = at.image;
      slab_ = at.x;
      channel_ = layout_.slabs.begin(slab_);
      channels_ = layout_.slabs.size(slab_);
      if (kernel_.has_mean_) begin_sums(at.y * layout_.strides + stride);
      if (rows == 0) return;

      const Region region{(image_ * middle_.height + top) * middle_.width, rows * middle_.width,
                          channel_, channels_};
      if (kernel_.depthwise_)
        convolve_rows(top, rows);
      else
        kernel_.first_epilogue_->apply(addresses_, region, {}, Block::of(buffer_, layout_.pitch));
      if (!kernel_.projections_.empty()) project(region);
    }

   private:
    void begin_sums(int64_t part) {
      sums_ = partials_ + (part * middle_.batch + image_) * middle_.channels + channel_;
      std::fill_n(sums_, channels_, 0);
    }

    void convolve_rows(int64_t top, int64_t count) {
      const DepthwiseRows::Source source = input_for(top, count);
      for (int64_t y = top; y < top + count; ++y) {
        float* const row = buffer_ + (y - top) * middle_.width * layout_.pitch;
        const Block target = kernel_.projections_.empty() ? Block() : Block::of(row, layout_.pitch);
        kernel_.depthwise_->make(addresses_, source, image_, y,
                                 {0, middle_.width, channel_, channels_}, target);
        if (!kernel_.has_mean_) continue;
        const Block made = middle_.block(addresses_).at(0, middle_.offset(image_, y, 0) + channel_);
        kernel_.machine_->routines.fold(Fold::sum, made.rows(), middle_.width, channels_, {},
                                        sums_);
      }
    }

    /// Has the rows under some of the depthwise step's.
    DepthwiseRows::Source input_for(int64_t top, int64_t count) {
      const Image& input = kernel_.depthwise_->input();
      if (kernel_.expansions_.empty())
        return {input.block(addresses_).at(0, input.offset(image_, 0, 0) + channel_), 0,
                input.row_pitch};
      const TapRange under = kernel_.depthwise_->rows_under(top, count);
      if (under.position + under.count > expanded_end_)
        expand(under.position, under.position + under.count);
      return {Block::of(expanded_, layout_.pitch), expanded_top_, input.width * layout_.pitch};
    }

    /// Makes those of the rows in [top, end) that the buffer lacks. If it is full, it slides down.
    void expand(int64_t top, int64_t end) {
      const Image& input = kernel_.depthwise_->input();
      const int64_t row_floats = input.width * layout_.pitch;
      const auto place_of = [&](int64_t y) { return expanded_ + (y - expanded_top_) * row_floats; };
      const int64_t first = std::max(top, expanded_end_);
      if (first > top && end - expanded_top_ > layout_.expanded_rows) {
        std::memmove(expanded_, place_of(top), (first - top) * row_floats * sizeof(float));
        expanded_top_ = top;
      }
      if (first == top) expanded_top_ = top;
      expanded_end_ = end;
      table_.pixel = -1;
      kernel_.expansions_[slab_].make(
          addresses_, *kernel_.first_epilogue_, (image_ * input.height + first) * input.width,
          (end - first) * input.width, table_, Block::of(place_of(first), layout_.pitch));
    }

    void project(const Region& region) const {
      const SlabProjection& projection = kernel_.projections_[slab_];
      const Epilogue& epilogue = *kernel_.last_epilogue_;
      const Rows input{buffer_, layout_.pitch};
      if (layout_.slabs.count() == 1)
        return projection.finish(addresses_, epilogue, region.row, region.rows, input, gathered_);
      const Destination all{partials_, epilogue.columns()};
      projection.add_up(region.rows, input, gathered_,
                        all.from_row(slab_ * epilogue.rows() + region.row));
    }

    const BottleneckKernel& kernel_;
    const BottleneckLayout& layout_;
    const Image& middle_;
    const Addresses& addresses_;
    int64_t last_task_ = -1;
    int64_t image_ = 0;
    int64_t slab_ = 0;
    int64_t channel_ = 0;
    int64_t channels_ = 0;
    float* partials_;
    /// The task's own, for the mean.
    float* sums_ = nullptr;
    /// It holds the rows in [expanded_top_, expanded_end_).
    float* expanded_;
    int64_t expanded_top_ = 0;
    int64_t expanded_end_ = 0;
    /// For the middle's results.
    float* buffer_;
    /// For the expansion and the projection in turn.
    float* gathered_;
    WindowProduct::Table table_;
  };

  /// The parts are matrices like the last step's output, one after another.
  void add_up_parts(const Addresses& addresses) const {
    const Epilogue& epilogue = *last_epilogue_;
    const int64_t rows = epilogue.rows();
    const int64_t columns = epilogue.columns();
    const auto* const parts = static_cast<const float*>(addresses.workspace);
    const Partition across = columns_of_regions(columns, kRegionElements);
    const int64_t fewest = Partition::at_most(rows, kRegionElements / across.largest()).count();
    const Partition down(rows, round_up(fewest, machine_->pool.size()));
    machine_->pool.for_each(down.count() * across.count(), [&](int64_t task) {
      const GridCursor at(task, down.count(), across.count());
      const Region region{down.begin(at.y), down.size(at.y), across.begin(at.x), across.size(at.x)};
      const float* const first = parts + region.row * columns + region.column;
      epilogue.produce(addresses, region, [&](const Destination& out) {
        for (int64_t row = 0; row < region.rows; ++row)
          machine_->routines.sum_rows({first + row * columns, rows * columns}, part_weights_.data(),
                                      std::ssize(part_weights_), region.columns, out.from_row(row));
      });
    });
  }

  SharedMachine machine_;
  BottleneckLayout layout_;
  /// The middle's output.
  Image middle_;
  /// By slab.
  std::vector<SlabExpansion> expansions_;
  std::vector<SlabProjection> projections_;
  std::optional<DepthwiseRows> depthwise_;
  bool has_mean_;
  /// That of the expansion or of an elementwise middle, and that of the projection or the mean.
  std::optional<Epilogue> first_epilogue_;
  std::optional<Epilogue> last_epilogue_;
  std::vector<float> part_weights_;
};

}  // namespace

std::unique_ptr<Kernel> make_bottleneck(const SharedMachine& machine, const Bottleneck& steps,
                                        const BottleneckLayout& layout) {
  return std::make_unique<BottleneckKernel>(machine, steps, layout);
}

}  // namespace ingot::cpu
