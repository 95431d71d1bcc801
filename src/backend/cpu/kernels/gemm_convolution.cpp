// A convolution as a matrix product, with a row for each output pixel. The rows are never built: a table points at the
// input pixel under each tap, or at zeros in the padding.
#include "backend/cpu/kernels/convolution.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kTableSize = kMostWindowTaps * PanelProduct::kTileRows;
constexpr int64_t kPatchFloats = 8192;

/// How the output is cut into tasks. A task takes one block of pixels through some panels of weights.
struct Blocking {
  int64_t rows;
  /// Whether the threads begin on different channels, and so each reads only its share of the weights.
  bool by_channels;
};

/// How a window is read: as `count` pieces, each `depth` contiguous floats.
struct Segments {
  explicit Segments(const Step& step) {
    const Convolution& convolution = *step.as<Convolution>();
    const Window2d& window = convolution.window;
    const Image input(step.inputs[0]), output(step.output());
    const int64_t inputs = input.channels / convolution.groups;
    is_pointwise = window.taps() == 1 && window.pad_before == Window2d::Pair{} && input.height == output.height &&
                   input.width == output.width && window.stride == Window2d::Pair{1, 1} &&
                   Matrix(input.view.transposed(pixels_by_channels())).even_rows_from(0) == input.pixels();
    // With few channels a tap is too short a piece, so a row of the window is one. At the edges it is a padded copy.
    constexpr int64_t kFewChannels = 16, kFewestRows = 24;
    joins_columns = window.size[1] > 1 && window.dilation[1] == 1 && convolution.groups == 1 &&
                    input.pixel_pitch == inputs && inputs < kFewChannels &&
                    window.taps() * inputs * kFewestRows <= kPatchFloats;
    count = joins_columns ? window.size[0] : window.taps();
    depth = window.taps() * inputs / count;
    most_rows = joins_columns ? std::min(kTableSize / count, kPatchFloats / (count * depth)) : kTableSize / count;
  }

  /// The input is the matrix, and needs no table.
  bool is_pointwise;
  bool joins_columns;
  int64_t count, depth, most_rows;
};

Partition row_blocks(const Machine& machine, const Step& step, Blocking blocking) {
  constexpr int64_t kGrain = PanelProduct::kTileRows;
  const int64_t pixels = Image(step.output()).pixels(), threads = machine.pool.size();
  const int64_t most =
      std::min({blocking.rows, Segments(step).most_rows, kRegionElements / machine.routines.panel_width});
  const int64_t blocks = Partition::at_most(pixels, most, kGrain).count();
  return {pixels, blocking.by_channels ? blocks : round_up(blocks, threads), kGrain};
}

class GemmConvolution : public Kernel {
 public:
  GemmConvolution(SharedMachine machine, const Step& step, Blocking blocking)
      : machine_(std::move(machine)),
        window_(step.as<Convolution>()->window),
        input_(step.inputs[0]),
        output_(step.output()),
        pixels_(input_.view.transposed(pixels_by_channels())),
        segments_(step),
        epilogue_(image_epilogue(*machine_, step)),
        groups_(step.as<Convolution>()->groups),
        group_outputs_(output_.channels / groups_),
        padded_outputs_(round_up(group_outputs_, machine_->routines.lanes)),
        group_panels_(ceil_div(group_outputs_, machine_->routines.panel_width)),
        blocks_(row_blocks(*machine_, step, blocking)),
        slabs_(groups_ * group_panels_, blocking.by_channels ? machine_->pool.size() : 1),
        zeros_(segments_.depth),
        bias_(padded_bias(*step.as<Convolution>(), groups_, padded_outputs_)) {
    const std::string layout = fmt::format("gemm {} {} {} {}x{}", groups_, output_.channels, input_.channels,
                                           window_.size[0], window_.size[1]);
    weights_ = machine_->packed(step.as<Convolution>()->filter, layout, groups_ * padded_outputs_ * depth(),
                                [&](float* packed) { pack(*step.as<Convolution>(), packed); });
    // Tasks of a few microseconds leave little for one thread to finish while the others wait.
    constexpr int64_t kTaskMultiplies = 1 << 18;
    const int64_t panel_multiplies =
        blocks_.largest() * depth() * std::min(padded_outputs_, machine_->routines.panel_width);
    region_panels_ = kRegionElements / machine_->routines.panel_width / blocks_.largest();
    const int64_t task_panels = ceil_div(kTaskMultiplies, panel_multiplies);
    slab_tasks_ = ceil_div(slabs_.largest(), epilogue_.is_in_registers()
                                                 ? task_panels
                                                 : round_up(task_panels, std::min<int64_t>(region_panels_, 4)));
  }

  void launch(const Addresses& addresses, StreamHandle) const override {
    machine_->pool.share(slabs_.count() * blocks_.count() * slab_tasks_, [&](ThreadPool::Tasks& tasks) {
      Table table;
      while (const auto task = tasks.next()) {
        const int64_t part = *task % slab_tasks_, block = *task / slab_tasks_ % blocks_.count(),
                      slab = *task / slab_tasks_ / blocks_.count();
        const int64_t first = slabs_.begin(slab), panels = slabs_.size(slab), row = blocks_.begin(block),
                      rows = blocks_.size(block);
        const int64_t end = first + panels * (part + 1) / slab_tasks_;
        for (int64_t i = first + panels * part / slab_tasks_; i < end; i += region_panels_) {
          const int64_t last = std::min(i + region_panels_, end) - 1;
          multiply(addresses, row, rows, i, last, last + 1 < first + panels ? last + 1 : first, table);
        }
      }
    });
  }

 private:
  struct Panel {
    int64_t group, column, columns;
    /// Of its first channel, when each group's are padded to whole vectors.
    int64_t position;
  };

  /// The windows of one block of pixels, in one group.
  struct Table {
    int64_t row = -1, group = -1;
    const float* pointers[kTableSize];
    float patches[kPatchFloats];
  };

  int64_t depth() const { return segments_.count * segments_.depth; }

  Panel panel(int64_t index) const {
    const int64_t width = machine_->routines.panel_width, group = groups_ == 1 ? 0 : index / group_panels_;
    const int64_t first = (index - group * group_panels_) * width;
    return {group, group * group_outputs_ + first, std::min(width, group_outputs_ - first),
            group * padded_outputs_ + first};
  }

  void pack(const Convolution& convolution, float* packed) const {
    machine_->pool.for_each(groups_ * group_panels_, [&](int64_t index) {
      const Panel part = panel(index);
      pack_filter_panel(convolution, input_.channels / groups_, part.column, part.columns,
                        round_up(part.columns, machine_->routines.lanes), packed + part.position * depth());
    });
  }

  void fill(Table& table, const float* input, int64_t first_row, int64_t rows) const {
    const auto [size, stride, dilation, pad, pad_after] = window_;
    const int64_t height = input_.height, width = input_.width, pixel_pitch = input_.pixel_pitch;
    const float* const zeros = zeros_.data();
    float* patch = table.patches;
    GridCursor at(first_row, output_.height, output_.width);
    for (int64_t row = 0; row < rows; ++row, at.advance()) {
      const float** pointer = table.pointers + row;
      const int64_t left = at.x * stride[1] - pad[1];
      for (int64_t i = 0, y = at.y * stride[0] - pad[0]; i < size[0]; ++i, y += dilation[0]) {
        const float* const line = y >= 0 && y < height ? input + input_.offset(at.image, y, 0) : nullptr;
        if (!segments_.joins_columns) {
          for (int64_t j = 0, x = left; j < size[1]; ++j, x += dilation[1], pointer += rows)
            *pointer = line && x >= 0 && x < width ? line + x * pixel_pitch : zeros;
          continue;
        }
        if (!line || (left >= 0 && left + size[1] <= width)) {
          *pointer = line ? line + left * pixel_pitch : zeros;
        } else {
          const TapRange inside(left, size[1], 1, width);
          *pointer = patch;
          std::fill_n(patch, segments_.depth, 0);
          std::copy_n(line + inside.position * pixel_pitch, inside.count * pixel_pitch,
                      patch + inside.first * pixel_pitch);
          patch += segments_.depth;
        }
        pointer += rows;
      }
    }
  }

  /// A block of pixels through the panels from `first` to `last`, which `next` will follow.
  void multiply(const Addresses& addresses, int64_t row, int64_t rows, int64_t first, int64_t last, int64_t next,
                Table& table) const {
    const float* const weights = weights_.get();
    const int64_t column = panel(first).column, end = panel(last).column + panel(last).columns;
    epilogue_.produce(addresses, {row, rows, column, end - column}, [&](const Destination& out) {
      for (int64_t index = first; index <= last; ++index) {
        const Panel part = panel(index);
        PanelProduct product = windows(addresses, row, rows, part.group, table);
        product.columns = part.columns;
        product.panel = weights + part.position * depth();
        product.bias = bias_.data() + part.position;
        product.upcoming = weights + panel(index < last ? index + 1 : next).position * depth();
        machine_->routines.multiply(product, out.from_column(part.column - column));
      }
    });
  }

  /// The left side of the product.
  PanelProduct windows(const Addresses& addresses, int64_t row, int64_t rows, int64_t group, Table& table) const {
    const int64_t channel = group * segments_.depth;
    if (segments_.is_pointwise)
      return {.rows = rows, .depth = segments_.depth, .a = pixels_.at(addresses, row, channel).rows()};
    if (table.row != row || table.group != group) fill(table, input_.data(addresses) + channel, row, rows);
    table.row = row;
    table.group = group;
    return {.rows = rows,
            .depth = segments_.depth,
            .segments = segments_.count,
            .table = table.pointers,
            .table_pitch = rows};
  }

  SharedMachine machine_;
  Window2d window_;
  Image input_, output_;
  Matrix pixels_;
  Segments segments_;
  Epilogue epilogue_;
  int64_t groups_, group_outputs_, padded_outputs_, group_panels_;
  /// Tasks are numbered by slab of panels, then by block of pixels, then by part of the slab.
  Partition blocks_, slabs_;
  int64_t slab_tasks_;
  /// How many panels go through the epilogue together.
  int64_t region_panels_;
  std::vector<float> zeros_, bias_;
  std::shared_ptr<const float> weights_;
};

}  // namespace

std::vector<Candidate> gemm_candidates(const SharedMachine& machine, const Step& step) {
  const Segments segments(step);
  const Image input(step.inputs[0]), output(step.output());
  const auto weights = static_cast<double>(segments.count * segments.depth * output.channels),
             pixels = static_cast<double>(output.pixels());
  const int threads = machine->pool.size();

  std::vector<Candidate> candidates;
  std::vector<std::pair<int64_t, bool>> seen;
  for (const bool by_channels : {false, true})
    for (const int64_t rows : {48, 96, 384}) {
      const Blocking blocking{rows, by_channels};
      const Partition blocks = row_blocks(*machine, step, blocking);
      Tactic tactic = tactic_of<GemmConvolution>(
          fmt::format("gemm {} by {}", rows, by_channels ? "channels" : "pixels"), machine, step, blocking);
      const std::pair<int64_t, bool> effect(blocks.count(), by_channels && threads > 1);
      tactic.promising = std::ranges::count(seen, effect) == 0;
      seen.push_back(effect);

      // What passes through a core's second-level cache: the weights for each block, and the input for each slab, or
      // for each panel if a block of it does not fit.
      constexpr double kCachedFloats = 64 << 10, kCyclesPerFloat = 0.1;
      const auto inputs = static_cast<double>(input.channels);
      const double input_passes = static_cast<double>(blocks.largest()) * inputs > kCachedFloats
                                      ? static_cast<double>(ceil_div(output.channels, machine->routines.panel_width))
                                  : by_channels ? threads
                                                : 1;
      const double traffic = weights * static_cast<double>(blocks.count()) + pixels * inputs * input_passes;
      const double fetches = by_channels ? 1 : std::min<double>(threads, static_cast<double>(blocks.count()));
      candidates.push_back({std::move(tactic), product_cycles(machine->routines, pixels / fetches, weights) * fetches +
                                                   traffic * kCyclesPerFloat});
    }
  return candidates;
}

}  // namespace ingot::cpu
