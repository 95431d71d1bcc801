#include "backend/cpu/kernels/packed_filter.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "core/mapped_file.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kWordBytes = sizeof(float);

int64_t group_inputs(const Step& step) {
  return step.inputs[0].shape[1] / step.as<Convolution>()->groups;
}

/// The elements of a window for each tap. Bytes fill up whole words, with channels whose weights
/// are 0.
int64_t tap_elements(const Step& step) {
  return is_integer(step) ? round_up(group_inputs(step), kWordBytes) : group_inputs(step);
}

/// Rounds to nearest, ties to even.
uint16_t brain_float_bits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value)) return 0x7FC0;
  return static_cast<uint16_t>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

/// Writes the weights of a panel that is `pitch` columns wide, and full of zeros.
class PanelWriter {
 public:
  PanelWriter(const Step& step, const PackedFilter::Panel& part, int64_t pitch, float* panel)
      : step_(step), part_(part), pitch_(pitch), panel_(panel) {}

  void write(Packing packing) const {
    const auto whole = [](float weight) { return static_cast<int8_t>(weight); };
    switch (packing) {
      case Packing::floats:
      case Packing::paired_lines:
        return pack_filter_panel(*step_.as<Convolution>(), group_inputs(step_), part_.column,
                                 part_.columns, pitch_, panel_);
      case Packing::halves: return write_runs<1>([](float weight) { return Half(weight); });
      case Packing::brain_pairs: return write_runs<2>(brain_float_bits);
      case Packing::quads:
      case Packing::limited_quads:
      case Packing::tame_quads: return write_runs<4>(whole);
      case Packing::octets: return write_runs<8>(whole);
      case Packing::widened_quads: return write_widened();
    }
  }

 private:
  /// Calls `visit(column, position in the window, weight)`.
  template <class Visitor>
  void each_weight(const Visitor& visit) const {
    const Convolution& convolution = *step_.as<Convolution>();
    const int64_t channels = group_inputs(step_);
    const int64_t elements = tap_elements(step_);
    for (int64_t tap = 0; tap < convolution.window.taps(); ++tap) {
      const int64_t y = tap / convolution.window.size[1];
      const int64_t x = tap % convolution.window.size[1];
      for (int64_t column = 0; column < part_.columns; ++column)
        for (int64_t channel = 0; channel < channels; ++channel)
          visit(column, tap * elements + channel,
                convolution.filter.at(part_.column + column, channel, y, x));
    }
  }

  template <class Element>
  void set(int64_t index, Element value) const {
    std::memcpy(reinterpret_cast<char*>(panel_) + index * sizeof(value), &value, sizeof(value));
  }

  template <int64_t kRun, class Convert>
  void write_runs(const Convert& convert) const {
    each_weight([&](int64_t column, int64_t at, float weight) {
      set((at / kRun * pitch_ + column) * kRun + at % kRun, convert(weight));
    });
  }

  void write_widened() const {
    each_weight([&](int64_t column, int64_t at, float weight) {
      const int64_t row = at / 4 * 2 + at % 2;
      set((row * pitch_ + column) * 2 + at % 4 / 2, static_cast<int16_t>(weight));
    });
  }

  const Step& step_;
  PackedFilter::Panel part_;
  int64_t pitch_;
  float* panel_;
};

/// Whether some unsigned bytes times these weights add up to more than 16 bits hold.
bool can_saturate(int first, int second) { return std::abs(first + second) > 128; }

/// Tames one vector of columns in one row of a panel. Nothing if it was tame.
std::optional<ExcessRow> take_excess(float* vector, int64_t word) {
  auto* const weights = reinterpret_cast<int8_t*>(vector);
  std::optional<ExcessRow> excess;
  for (int64_t second = 1; second < ExcessRow::kColumns * kWordBytes; second += 2) {
    if (!can_saturate(weights[second - 1], weights[second])) continue;
    if (!excess) excess = {.word = static_cast<int32_t>(word)};
    std::swap(excess->weights[second / kWordBytes][second % kWordBytes], weights[second]);
  }
  return excess;
}

/// Gives the lists of `PanelProduct::excess`.
std::vector<ExcessRow> tame_panel(float* panel, int64_t pitch, int64_t segments, int64_t depth) {
  std::vector<ExcessRow> lists;
  for (int64_t segment = 0; segment < segments; ++segment)
    for (int64_t column = 0; column < pitch; column += ExcessRow::kColumns) {
      for (int64_t word = 0; word < depth; ++word) {
        const auto excess = take_excess(panel + (segment * depth + word) * pitch + column, word);
        if (excess) lists.push_back(*excess);
      }
      lists.emplace_back();
    }
  return lists;
}

/// The squared length of the positive or of the negative ones of a pair of weights and the pair at
/// `next`, whichever is longer.
int one_sided_square(const int8_t* pair, const int8_t* next) {
  std::array<int, 2> by_sign{};
  for (const int weight : {pair[0], pair[1], next[0], next[1]})
    by_sign[weight < 0] += weight * weight;
  return std::max(by_sign[0], by_sign[1]);
}

/// Gives `PanelProduct::limits`. Inputs are not negative, so by Cauchy and Schwarz their sum is
/// within their length times that of the weights of one sign.
std::vector<float> input_limits(const std::vector<PlainPanel>& panels, int64_t depth) {
  std::vector<float> limits(depth + kMostLanes);
  for (int64_t word = 0; word < depth; word += 2) {
    std::array<uint16_t, 2> by_pair;
    for (const int pair : {0, 1}) {
      int largest = 1;
      for (const PlainPanel& panel : panels) {
        const auto* weights =
            reinterpret_cast<const int8_t*>(panel.weights + word * panel.pitch) + 2 * pair;
        for (int64_t column = 0; column < panel.pitch; ++column, weights += kWordBytes)
          largest =
              std::max(largest, one_sided_square(weights, weights + panel.pitch * kWordBytes));
      }
      by_pair[pair] = std::min(INT16_MAX * INT16_MAX / largest / 4, UINT16_MAX);
    }
    for (const int64_t at : {word, word + 1}) std::memcpy(&limits[at], by_pair.data(), kWordBytes);
  }
  return limits;
}

}  // namespace

int64_t window_words(const Multiplier& multiplier, const Step& step) {
  const int64_t elements = step.as<Convolution>()->window.taps() * tap_elements(step);
  int64_t per_word = is_integer(step) ? kWordBytes : 1;
  if (multiplier.packing == Packing::brain_pairs || multiplier.packing == Packing::halves)
    per_word = 2;
  return round_up(ceil_div(elements, per_word), multiplier.depth_grain);
}

double excess_share(const Step& step) {
  constexpr int64_t kMostSampled = 64;
  const Convolution& convolution = *step.as<Convolution>();
  const auto [height, width] = convolution.window.size;
  const int64_t outputs = std::min(step.output().shape[1], kMostSampled);
  const int64_t pairs = std::min(group_inputs(step) / 2, kMostSampled);
  const auto weight = [&](int64_t output, int64_t channel) {
    return static_cast<int>(convolution.filter.at(output, channel, height / 2, width / 2));
  };
  double wild = 0;
  for (int64_t output = 0; output < outputs; ++output)
    for (int64_t pair = 0; pair < pairs; ++pair)
      wild += can_saturate(weight(output, 2 * pair), weight(output, 2 * pair + 1));
  const double tame_share = 1 - wild / static_cast<double>(std::max<int64_t>(outputs * pairs, 1));
  return 1 - std::pow(tame_share, 2 * ExcessRow::kColumns);
}

PackedFilter::PackedFilter(Machine& machine, const Multiplier& multiplier, const Step& step,
                           int64_t segments)
    : multiplier_(multiplier),
      groups_(step.as<Convolution>()->groups),
      group_outputs_(step.output().shape[1] / groups_),
      padded_outputs_(round_up(group_outputs_, multiplier.column_grain)),
      group_panels_(ceil_div(group_outputs_, multiplier.panel_width)),
      panel_rows_(window_words(multiplier, step)) {
  const Convolution& convolution = *step.as<Convolution>();
  if (multiplier.packing == Packing::widened_quads) panel_rows_ *= 2;
  bias_ = padded_per_channel(convolution.bias, groups_, padded_outputs_);
  if (is_integer(step)) scales_ = padded_per_channel(convolution.scales, groups_, padded_outputs_);

  std::string layout = fmt::format("{} {} {} {} {} {}x{}", multiplier.name, multiplier.panel_width,
                                   groups_, group_outputs_, group_inputs(step),
                                   convolution.window.size[0], convolution.window.size[1]);
  if (multiplier.packing == Packing::tame_quads) layout += fmt::format(" in {}", segments);
  const auto make = [&] { return std::make_shared<Weights>(pack(machine.pool, step, segments)); };
  weights_ = std::static_pointer_cast<const Weights>(
      machine.weights.get(convolution.filter, layout, make));
}

PackedFilter::Weights PackedFilter::pack(ThreadPool& pool, const Step& step,
                                         int64_t segments) const {
  Weights weights{allocate_pages(groups_ * padded_outputs_ * panel_rows_ * kWordBytes)};
  const bool has_excess = multiplier_.packing == Packing::tame_quads;
  if (has_excess) weights.excess.resize(panel_count());
  std::vector<PlainPanel> places(panel_count());
  pool.for_each(panel_count(), [&](int64_t index) {
    const Panel part = panel(index);
    float* const words = static_cast<float*>(weights.panels.get()) + part.position * panel_rows_;
    const int64_t pitch = round_up(part.columns, multiplier_.column_grain);
    places[index] = {words, pitch};
    if (multiplier_.packing != Packing::floats) std::fill_n(words, pitch * panel_rows_, 0);
    PanelWriter(step, part, pitch, words).write(multiplier_.packing);
    if (has_excess)
      weights.excess[index] = tame_panel(words, pitch, segments, panel_rows_ / segments);
  });
  if (multiplier_.packing == Packing::paired_lines)
    weights.paired = PairedWeights::from_plain(places, panel_rows_, pool);
  if (multiplier_.packing == Packing::limited_quads)
    weights.limits = input_limits(places, panel_rows_);
  const Tensor& source = step.as<Convolution>()->filter.values;
  release_if_mapped(source.data(), source.bytes());
  return weights;
}

PackedFilter::Panel PackedFilter::panel(int64_t index) const {
  const int64_t width = multiplier_.panel_width;
  const int64_t group = groups_ == 1 ? 0 : index / group_panels_;
  const int64_t first = (index - group * group_panels_) * width;
  return {group, group * group_outputs_ + first, std::min(width, group_outputs_ - first),
          group * padded_outputs_ + first};
}

void PackedFilter::select(int64_t index, int64_t next, PanelProduct& product) const {
  const Panel part = panel(index);
  const auto* const panels = static_cast<const float*>(weights_->panels.get());
  product.columns = part.columns;
  product.panel = panels + part.position * panel_rows_;
  if (next != index) product.upcoming = panels + panel(next).position * panel_rows_;
  product.bias = bias_.data() + part.position;
  if (!scales_.empty()) product.scales = scales_.data() + part.position;
  if (!weights_->excess.empty()) product.excess = weights_->excess[index].data();
  if (!weights_->paired) return;
  product.scales = weights_->paired->scales.data() + part.position;
  product.surplus = weights_->paired->surplus.data() + part.position;
}

}  // namespace ingot::cpu
