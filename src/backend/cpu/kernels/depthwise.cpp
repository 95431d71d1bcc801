// Depthwise convolutions, alone and fused with the convolution that feeds them, and those whose
// groups are narrower than a vector.
#include <cmath>
#include <cstring>

#include "backend/cpu/kernels/window_product.h"
#include "core/digest.h"

namespace ingot::cpu {
namespace {

/// Makes rows of a depthwise step's output, from input that may be anywhere.
class DepthwiseRows {
 public:
  /// Some channels of some rows of one image, from the row `top` and the first of those channels
  /// on. The block's rows are pixels.
  struct Source {
    Block first;
    int64_t top;
    int64_t row_pitch;
  };

  DepthwiseRows(Machine& machine, const Step& step)
      : routines_(machine.routines),
        window_(step.as<Convolution>()->window),
        input_(step.inputs[0]),
        output_(step.output()),
        group_(input_.channels / step.as<Convolution>()->groups),
        epilogue_(image_epilogue(machine, step)),
        padding_(DepthwiseRow::kMostChannels * size_of(input_.view.type),
                 static_cast<uint8_t>(step.as<Convolution>()->padding)) {
    const Convolution& convolution = *step.as<Convolution>();
    const int64_t lanes = routines_.lanes;
    const int64_t channels = input_.channels;
    const int64_t taps = window_.taps() * group_;
    bias_ = padded_per_channel(convolution.bias, 1, round_up(channels, lanes));
    std::string layout =
        fmt::format("depthwise {} {} {}x{}", channels, group_, window_.size[0], window_.size[1]);
    const float* const scales = is_integer(step) ? convolution.scales.data<float>() : nullptr;
    if (scales)
      layout += Digest().add({convolution.scales.data<char>(), convolution.scales.bytes()}).hex();
    if (scales) add_padding_to_bias(convolution);
    const auto pack = [&](float* packed) {
      for (int64_t first = 0; first < channels; first += lanes)
        pack_filter_panel(convolution, group_, first, std::min(lanes, channels - first), lanes,
                          packed + first * taps);
      if (!scales) return;
      for (int64_t c = 0; c < channels; ++c)
        for (int64_t tap = 0; tap < taps; ++tap)
          packed[(c / lanes * taps + tap) * lanes + c % lanes] *= scales[c];
    };
    weights_ = machine.packed(convolution.filter, layout, std::ssize(bias_) * taps, pack);
  }

  const Image& input() const { return input_; }
  const Image& output() const { return output_; }

  /// The input rows under output row `y`.
  TapRange rows_under(int64_t y) const {
    return {y * window_.stride[0] - window_.pad_before[0], window_.size[0], window_.dilation[0],
            input_.height};
  }

  /// `part` is of the row's pixels by its channels. Those begin at a multiple of the vector's
  /// lanes, and are at most `DepthwiseRow::kMostChannels`.
  void make(const Addresses& addresses, const Source& source, int64_t image, int64_t y,
            const Region& part) const {
    const auto [first_x, pixels, channel, channels] = part;
    const TapRange rows = rows_under(y);
    const int64_t first_row = rows.count > 0 ? rows.position - source.top : 0;
    const int64_t first_weight =
        (channel * window_.taps() + rows.first * window_.size[1] * routines_.lanes) * group_;
    DepthwiseRow row{.channels = channels,
                     .input = source.first.at(0, first_row * source.row_pitch).data,
                     .rows = rows.count,
                     .row_pitch = source.row_pitch * window_.dilation[0],
                     .width = input_.width,
                     .pixel_pitch = source.first.pitch,
                     .padding = padding_.data(),
                     .size = window_.size[1],
                     .stride = window_.stride[1],
                     .dilation = window_.dilation[1],
                     .weights = weights_.get() + first_weight,
                     .bias = bias_.data() + channel,
                     .taps = window_.taps(),
                     .group = group_};
    if (is_byte(source.first.type)) row.sign = source.first.byte_rows().sign;
    static_assert(DepthwiseRow::kMostChannels * DepthwiseRow::kRunPixels <= kRegionElements);
    const int64_t most_pixels =
        kRegionElements / DepthwiseRow::kRunPixels / channels * DepthwiseRow::kRunPixels;
    for (int64_t x = first_x; x < first_x + pixels; x += most_pixels) {
      row.x = x * window_.stride[1] - window_.pad_before[1];
      row.pixels = std::min(most_pixels, first_x + pixels - x);
      const int64_t pixel = (image * output_.height + y) * output_.width + x;
      epilogue_.produce(addresses, {pixel, row.pixels, channel, channels},
                        [&](const Destination& out) { routines_.depthwise(row, out); });
    }
  }

 private:
  /// Bytes become floats less the padding's value, so that the padding is 0; the bias makes up for
  /// that.
  void add_padding_to_bias(const Convolution& convolution) {
    const float* const scales = convolution.scales.data<float>();
    for (int64_t c = 0; c < input_.channels; ++c) {
      float sum = 0;
      for (int64_t tap = 0; tap < window_.taps(); ++tap)
        sum += convolution.filter.at(c, 0, tap / window_.size[1], tap % window_.size[1]);
      bias_[c] = std::fma(sum * static_cast<float>(convolution.padding), scales[c], bias_[c]);
    }
  }

  const Routines& routines_;
  Window2d window_;
  Image input_;
  Image output_;
  /// The channels of a group.
  int64_t group_;
  Epilogue epilogue_;
  std::vector<uint8_t> padding_;
  std::vector<float> bias_;
  std::shared_ptr<const float> weights_;
};

class DepthwiseKernel : public Kernel {
 public:
  DepthwiseKernel(SharedMachine machine, const Step& step)
      : machine_(std::move(machine)),
        rows_(*machine_, step),
        slices_(
            Partition::at_most(rows_.output().channels, DepthwiseRow::kMostChannels, kMostLanes)),
        pieces_(rows_.output().width, ceil_div(machine_->pool.size(), rows_.output().height),
                DepthwiseRow::kRunPixels) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    const Image& input = rows_.input();
    const Image& output = rows_.output();
    const int64_t row_tasks = pieces_.count() * slices_.count();
    machine_->pool.for_each(output.batch * output.height * row_tasks, [&](int64_t task) {
      const GridCursor at(task, output.height, row_tasks);
      const int64_t piece = at.x / slices_.count();
      const int64_t slice = at.x % slices_.count();
      const Region part{pieces_.begin(piece), pieces_.size(piece), slices_.begin(slice),
                        slices_.size(slice)};
      const Block first = input.block(addresses).at(0, input.offset(at.image, 0, 0) + part.column);
      rows_.make(addresses, {first, 0, input.row_pitch}, at.image, at.y, part);
    });
  }

 private:
  SharedMachine machine_;
  DepthwiseRows rows_;
  Partition slices_;
  /// Of a row, so that a signal's only one has work for all threads.
  Partition pieces_;
};

/// For a depthwise step whose input exists only a few rows at a time. A task takes a
/// slice of the channels down a band of the image, through a buffer that stays in the core's cache.
struct Banding {
  static constexpr int64_t kBufferFloats = 32 << 10;

  /// Slices begin at multiples of `grain`. Rows that two fillings of the buffer share are moved,
  /// and rows that two bands share are made twice, so both should be tall.
  Banding(const Step& step, int64_t threads, int64_t grain) {
    constexpr int64_t kShortestBand = 14;
    constexpr int64_t kWidestSlice = 256;
    const Image input(step.inputs[0]);
    const Image output(step.output());
    const int64_t window = std::min(step.as<Convolution>()->window.size[0], input.height);
    const int64_t wanted_rows = std::min(4 * window, input.height);
    const int64_t widest =
        std::clamp(kBufferFloats / (wanted_rows * input.width), grain, kWidestSlice);
    bands = Partition(output.height, std::min(threads, output.height / kShortestBand));
    const int64_t fewest_slices = Partition::at_most(output.channels, widest, grain).count();
    const int64_t threads_per_band = ceil_div(threads, bands.count());
    slices = Partition(output.channels, round_up(fewest_slices, threads_per_band), grain);
    pitch = round_up(slices.largest(), kMostLanes);
    row_floats = input.width * pitch;
    rows = std::clamp(kBufferFloats / row_floats, window, input.height);
  }

  /// Makes a task's part of the output. `fill(y, count, slot)` must put the slice's `count` input
  /// rows from `y` on into the buffer, from its row `slot` on.
  template <class Fill>
  void slide(const DepthwiseRows& depthwise, const Addresses& addresses, const GridCursor& task,
             float* buffer, const Fill& fill) const {
    const int64_t end_y = bands.begin(task.y + 1);
    const TapRange last = depthwise.rows_under(end_y - 1);
    const int64_t needed_end =
        last.count > 0 ? last.position + last.count : depthwise.input().height;

    // The buffer holds the rows in [top, end).
    int64_t top = 0;
    int64_t end = 0;
    for (int64_t y = bands.begin(task.y); y < end_y; ++y) {
      const TapRange under = depthwise.rows_under(y);
      if (under.position + under.count > end) {
        const int64_t kept = std::max<int64_t>(end - under.position, 0);
        if (kept > 0)
          std::memmove(buffer, buffer + (under.position - top) * row_floats,
                       kept * row_floats * sizeof(float));
        top = under.position;
        end = std::min(top + rows, needed_end);
        fill(top + kept, end - top - kept, kept);
      }
      depthwise.make(addresses, {Block::of(buffer, pitch), top, row_floats}, task.image, y,
                     {0, depthwise.output().width, slices.begin(task.x), slices.size(task.x)});
    }
  }

  Partition bands{1, 1};
  Partition slices{1, 1};
  /// The buffer has `rows` of `row_floats`, with `pitch` floats for a pixel.
  int64_t rows;
  int64_t pitch;
  int64_t row_floats;
};

class ExpansionKernel : public Kernel {
 public:
  /// `buffers` are those of all threads, as pixels by channels.
  ExpansionKernel(SharedMachine machine, const Step& step, const Step& depthwise,
                  const Banding& banding, const View& buffers)
      : machine_(std::move(machine)),
        banding_(banding),
        product_(*machine_, step, plain_multiplier(machine_->routines, step)),
        into_buffer_(machine_->routines, step.epilogue, {buffers}),
        depthwise_(*machine_, depthwise) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    const int64_t bands = banding_.bands.count();
    const int64_t slices = banding_.slices.count();
    machine_->pool.share(depthwise_.output().batch * bands * slices, [&](ThreadPool::Tasks& tasks) {
      WindowProduct::Table table;
      for (auto task = tasks.next(); task; task = tasks.next())
        run(addresses, GridCursor(*task, bands, slices), tasks.thread(), table);
    });
  }

 private:
  void run(const Addresses& addresses, const GridCursor& task, int thread,
           WindowProduct::Table& table) const {
    const Image& middle = depthwise_.input();
    const int64_t own_rows = thread * banding_.rows;
    float* const buffer = static_cast<float*>(addresses.workspace) + own_rows * banding_.row_floats;
    const auto expand_rows = [&](int64_t y, int64_t count, int64_t slot) {
      const int64_t pixel = (task.image * middle.height + y) * middle.width;
      const Region wanted{pixel, count * middle.width, banding_.slices.begin(task.x),
                          banding_.slices.size(task.x)};
      expand(addresses, wanted, (own_rows + slot) * middle.width, table);
    };
    banding_.slide(depthwise_, addresses, task, buffer, expand_rows);
  }

  /// Computes a region of the first step's output into the buffers, from their row `target` on.
  void expand(const Addresses& addresses, const Region& region, int64_t target,
              WindowProduct::Table& table) const {
    const int64_t width = machine_->routines.panel_width;
    const int64_t first = region.column / width;
    const WindowProduct::Panels panels{first, ceil_div(region.column + region.columns, width),
                                       first};
    const int64_t most_pixels = std::min(kRegionElements / region.columns, product_.most_pixels());
    const Partition blocks = Partition::at_most(region.rows, most_pixels, PanelProduct::kTileRows);
    for (int64_t block = 0; block < blocks.count(); ++block) {
      const int64_t pixel = blocks.begin(block);
      const int64_t pixels = blocks.size(block);
      into_buffer_.produce(
          addresses, {target + pixel, pixels, 0, region.columns}, [&](const Destination& out) {
            product_.multiply(addresses, region.row + pixel, pixels, panels, table, out);
          });
    }
  }

  SharedMachine machine_;
  Banding banding_;
  WindowProduct product_;
  Epilogue into_buffer_;
  DepthwiseRows depthwise_;
};

}  // namespace

bool is_depthwise(const Convolution& convolution, int64_t input_channels) {
  return convolution.groups > 1 && convolution.groups == input_channels &&
         convolution.groups == convolution.bias.size();
}

bool is_depthwise(const Step& step) {
  return step.as<Convolution>() && is_depthwise(*step.as<Convolution>(), step.inputs[0].shape[1]);
}

Tactic depthwise_tactic(const SharedMachine& machine, const Step& step) {
  return tactic_of<DepthwiseKernel>("depthwise", machine, step);
}

std::optional<Candidate> narrow_groups_candidate(const SharedMachine& machine, const Step& step) {
  const Convolution& convolution = *step.as<Convolution>();
  const int64_t channels = step.inputs[0].shape[1];
  const int64_t group = channels / convolution.groups;
  const int64_t lanes = machine->routines.lanes;
  const bool shares_vectors = convolution.groups > 1 && group < lanes && lanes % group == 0;
  if (is_integer(step) || !shares_vectors || step.output().shape[1] != channels)
    return std::nullopt;
  // Each multiply-add needs a load and a shuffle.
  const int64_t vectors = Image(step.output()).pixels() * ceil_div(channels, lanes);
  const double cycles = 0.7 * vectors * convolution.window.taps() * group;
  return Candidate{tactic_of<DepthwiseKernel>("narrow groups", machine, step), cycles};
}

std::optional<Tactic> expansion_tactic(const SharedMachine& machine, const StepList& step_list,
                                       size_t first) {
  if (first + 1 == step_list.steps.size()) return std::nullopt;
  const Step& step = step_list.steps[first];
  const Step& next = step_list.steps[first + 1];
  const View& middle = step.output();
  const bool is_plain = step.as<Convolution>()->groups == 1 && step.operands.empty();
  const bool next_can_slide =
      is_depthwise(next) && !is_integer(next) && next.as<Convolution>()->window.dilation[0] == 1;
  if (!is_plain || !next_can_slide || next.inputs[0] != middle) return std::nullopt;
  const bool is_operand = std::ranges::count(next.operands, middle.storage, &View::storage) > 0;
  if (is_operand || !step_list.is_private(middle.storage, first, 2)) return std::nullopt;

  constexpr int64_t kNarrowestSlice = 32;
  const int64_t threads = machine->pool.size();
  const Banding banding(next, threads, std::max(machine->routines.panel_width, kNarrowestSlice));
  const View buffers{Matrix::kWorkspace,
                     DataType::float32,
                     0,
                     {threads * banding.rows * middle.shape[3], banding.pitch},
                     {banding.pitch, 1}};
  Tactic tactic = tactic_of<ExpansionKernel>("gemm + depthwise", machine, step, std::cref(next),
                                             banding, buffers);
  tactic.covers = 2;
  tactic.workspace_bytes = buffers.size() * sizeof(float);
  return tactic;
}

}  // namespace ingot::cpu
