// Finds the bottlenecks that begin at a step, and cuts them into tasks.
#include "backend/cpu/kernels/bottleneck.h"
#include "backend/cpu/kernels/kernels.h"

namespace ingot::cpu {
namespace {

/// For an expansion's results. It is half of a small second-level cache.
constexpr int64_t kBufferFloats = 64 << 10;

/// Roughly the time of an image's slowest task. It depends on the middle's shape alone, so that
/// both halves of a gated block are cut alike, and a thread finds its own results again.
double task_cost(const Image& middle, const Partition& bands, const Partition& slabs) {
  // In units of the work for one element of the middle.
  constexpr double kCostOfWeights = 3;
  constexpr double kCostOfSharedPixel = 8;
  constexpr int64_t kWastedChannels = 8;
  const double shared_rows = 0.5 * static_cast<double>(std::min<int64_t>(bands.count() - 1, 2));
  const double pixels = static_cast<double>(middle.width) * (bands.largest() + shared_rows);
  const double sharing = slabs.count() > 1 ? kCostOfSharedPixel * pixels : 0;
  return (pixels + kCostOfWeights) * (slabs.largest() + kWastedChannels) + sharing;
}

std::pair<Partition, Partition> bands_and_slabs(const Image& middle, int64_t threads) {
  const auto cut = [&](int64_t slabs) {
    return std::pair(Partition(middle.height, threads / slabs),
                     Partition(middle.channels, slabs, kMostLanes));
  };
  auto best = cut(1);
  for (int64_t slabs = 2; slabs <= threads; ++slabs) {
    const auto cuts = cut(slabs);
    if (task_cost(middle, cuts.first, cuts.second) < task_cost(middle, best.first, best.second))
      best = cuts;
  }
  return best;
}

/// The most rows of input under so many of a depthwise step's.
int64_t input_rows(const Step& depthwise, int64_t rows) {
  const Window2d& window = depthwise.as<Convolution>()->window;
  return std::min((rows - 1) * window.stride[0] + window.size[0], depthwise.inputs[0].shape[2]);
}

int64_t widest_slab(const Bottleneck& steps) {
  if (!steps.expansion || steps.projection) return DepthwiseRow::kMostChannels;
  // With no projection, more slabs cost little, and a taller buffer moves fewer rows.
  const int64_t pixels = input_rows(*steps.middle, 4) * steps.middle->inputs[0].shape[3];
  return std::clamp(kBufferFloats / pixels, kWidestPanel, DepthwiseRow::kMostChannels);
}

/// Enough for a quick thread to help a slow one, as long as each fills some tiles of a product.
int64_t strides_for_sharing(const Image& middle, const Partition& bands) {
  constexpr int64_t kEnough = 4;
  constexpr int64_t kFewestPixels = 40;
  return std::min({kEnough, bands.largest() * middle.width / kFewestPixels, bands.largest()});
}

/// Walks along the steps of a bottleneck.
class BottleneckFinder {
 public:
  BottleneckFinder(const StepList& step_list, size_t first) : list_(step_list), first_(first) {}

  /// The longest first.
  std::vector<Bottleneck> find() const {
    const Step& first = list_.steps[first_];
    const bool expands = is_expansion(first_);
    const size_t middle = expands ? first_ + 1 : first_;
    const Bottleneck start{expands ? &first : nullptr, &list_.steps[middle]};
    const bool convolves = is_real_depthwise(*start.middle);
    if (!convolves && !is_elementwise_on_image(first)) return {};

    std::vector<Bottleneck> found;
    if (feeds_projection(middle))
      found.push_back({start.expansion, start.middle, &list_.steps[middle + 1]});
    else if (convolves && feeds_mean(middle))
      found.push_back({start.expansion, start.middle, nullptr, &list_.steps[middle + 1]});
    if (expands) found.push_back(start);
    return found;
  }

 private:
  static bool is_real_depthwise(const Step& step) {
    return is_depthwise(step) && !is_integer(step);
  }

  static bool is_elementwise_on_image(const Step& step) {
    const Shape& shape = step.output().shape;
    const auto runs_along_channels = [](const View& view) {
      return view.strides[1] == 0 || view.strides[1] == 1;
    };
    return step.as<Map>() && shape.size() == 4 && std::min(shape[2], shape[3]) > 1 &&
           std::ranges::all_of(step.operands, runs_along_channels);
  }

  /// The next step, if its input is this one's result, of floats, and it reads that in no other
  /// way.
  const Step* reader_of(size_t index) const {
    if (index + 1 == list_.steps.size()) return nullptr;
    const View& result = list_.steps[index].output();
    const Step& next = list_.steps[index + 1];
    const bool is_input = next.inputs.size() == 1 && next.inputs[0] == result;
    const bool is_operand = std::ranges::count(next.operands, result.storage, &View::storage) > 0;
    return is_input && !is_operand && result.type == DataType::float32 ? &next : nullptr;
  }

  /// The same if nothing else touches the result, not even an operand of this step.
  const Step* only_reader_of(size_t index) const {
    const Step& step = list_.steps[index];
    bool reads_own = false;
    Step::each_read(step,
                    [&](const View& view) { reads_own |= view.storage == step.output().storage; });
    const bool is_private = !reads_own && list_.is_private(step.output().storage, index, 2);
    return is_private ? reader_of(index) : nullptr;
  }

  bool is_expansion(size_t index) const {
    const auto* convolution = list_.steps[index].as<Convolution>();
    const Step* next = only_reader_of(index);
    // A lone pixel's sums take another order, and which are alone depends on the threads' race.
    return convolution && convolution->groups == 1 && next && is_real_depthwise(*next) &&
           next->as<Convolution>()->window.dilation[0] == 1 && next->inputs[0].shape[3] > 1;
  }

  bool feeds_projection(size_t index) const {
    const Step* next = only_reader_of(index);
    const auto* convolution = next ? next->as<Convolution>() : nullptr;
    return convolution && convolution->groups == 1 && Segments(*next).is_pointwise;
  }

  /// The mean is taken of the stored result, which has memory only if others read it too.
  bool feeds_mean(size_t index) const {
    if (list_.is_private(list_.steps[index].output().storage, first_, index + 2 - first_))
      return false;
    const Step* next = reader_of(index);
    const auto* reduction = next ? next->as<Reduction>() : nullptr;
    return reduction && reduction->kind == Reduction::Kind::mean &&
           reduction->axes == std::vector<size_t>{2, 3} && has_contiguous_channels(next->inputs[0]);
  }

  const StepList& list_;
  size_t first_;
};

std::string name_of(const Bottleneck& steps) {
  std::string name = steps.middle->as<Map>() ? "map" : "depthwise";
  if (steps.expansion) name = "gemm + " + name;
  if (steps.projection) name += " + gemm";
  if (steps.mean) name += " + mean";
  return name;
}

/// Whether it is likely to beat the steps one by one.
bool is_good_guess(const Machine& machine, const Bottleneck& steps,
                   const BottleneckLayout& layout) {
  if (steps.expansion) {
    // Any other may have a faster way than a plain product.
    const bool is_plain = steps.expansion->as<Convolution>()->window.taps() == 1 ||
                          steps.expansion->inputs[0].shape[1] < kMostLanes;
    if (!is_plain) return false;
  }
  const Image middle(steps.middle->output());
  const int64_t tasks = middle.batch * layout.bands.count() * layout.slabs.count();
  const bool keeps_threads_busy = 4 * tasks >= 3 * machine.pool.size();
  // Each slab writes all of the projection's outputs.
  const bool adds_up_little = !steps.projection || layout.slabs.count() == 1 ||
                              steps.projection->output().shape[1] <= 3 * layout.slabs.largest();
  return keeps_threads_busy && adds_up_little && layout.expanded_floats <= 2 * kBufferFloats;
}

}  // namespace

BottleneckLayout::BottleneckLayout(const Machine& machine, const Bottleneck& steps) {
  const Image middle(steps.middle->output());
  std::tie(bands, slabs) = bands_and_slabs(middle, ceil_div(machine.pool.size(), middle.batch));
  const Partition narrow = Partition::at_most(middle.channels, widest_slab(steps), kMostLanes);
  slabs = Partition(middle.channels, round_up(narrow.count(), slabs.count()), kMostLanes);
  // An odd number of cache lines, or a row's pixels would fall into few sets of the cache.
  pitch = round_up(slabs.largest(), kLineFloats) | kLineFloats;
  const int64_t most_pixels = std::max(kSlabPixels, kBufferFloats / 4 / pitch);
  const int64_t most_rows = std::max<int64_t>(most_pixels / middle.width, 1);
  strides = ceil_div(bands.largest(), most_rows);
  if (machine.pool.size() > 1) strides = std::max(strides, strides_for_sharing(middle, bands));
  const int64_t stride_rows = ceil_div(bands.largest(), strides);
  // The first or the last slab is the narrowest.
  const int64_t channels = std::min(slabs.size(0), slabs.size(slabs.count() - 1));

  if (const Step* step = steps.expansion) {
    const Image expanded(step->output());
    const int64_t fewest_rows = input_rows(*steps.middle, std::max<int64_t>(stride_rows, 3));
    expanded_rows =
        std::clamp(kBufferFloats / (expanded.width * pitch), fewest_rows, expanded.height);
    expanded_floats = expanded_rows * expanded.width * pitch;
    expander = &slab_multiplier(machine.routines, *step, step->inputs[0].shape[1], channels);
    gathered_floats = gathered_words(*expander, window_words(*expander, *step), kSlabPixels);
  }
  if (const Step* step = steps.projection) {
    middle_floats = stride_rows * middle.width * pitch;
    projector = &slab_multiplier(machine.routines, *step, channels, step->output().shape[1]);
    gathered_floats = std::max(gathered_floats, gathered_words(*projector, pitch, kSlabPixels));
    if (slabs.count() > 1) partial_floats = slabs.count() * step->output().size();
  }
  if (steps.mean) partial_floats = bands.count() * strides * steps.mean->output().size();
  partial_floats = round_up(partial_floats, kLineFloats);
}

std::vector<Tactic> with_bottlenecks(std::vector<Tactic> tactics, const SharedMachine& machine,
                                     const StepList& step_list, size_t first) {
  for (const Bottleneck& steps : BottleneckFinder(step_list, first).find()) {
    const BottleneckLayout layout(*machine, steps);
    const int64_t floats = layout.partial_floats + machine->pool.size() * layout.thread_floats();
    Tactic tactic{.name = name_of(steps),
                  .covers = steps.step_count(),
                  .workspace_bytes = floats * sizeof(float),
                  .make = [=] { return make_bottleneck(machine, steps, layout); }};
    const bool has_guess = tactics.front().covers > 1;
    const bool is_best = !has_guess && is_good_guess(*machine, steps, layout);
    tactic.promising = !has_guess;
    tactics.insert(is_best ? tactics.begin() : tactics.end(), std::move(tactic));
  }
  return tactics;
}

}  // namespace ingot::cpu
