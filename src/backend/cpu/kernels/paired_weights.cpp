#include "backend/cpu/kernels/paired_weights.h"

#include <algorithm>
#include <cmath>

#include "backend/cpu/block.h"

namespace ingot::cpu {
namespace {

using PerColumn = std::array<float, kWidestPanel>;

/// A row or a column of a smaller size is dead, as training leaves some.
constexpr float kLeastScale = 0x1p-120f;
/// Of weights whose size is about 1. One in 100 is below this if they are normal.
constexpr float kFaintWeight = 1.0f / 64;

/// A power of two near the root mean square of weights with this mean magnitude, or 0.
float scale_for(float magnitude) {
  if (magnitude == 0 || !std::isfinite(magnitude)) return magnitude;
  return std::max(std::ldexp(1.0f, std::ilogb(1.75f * magnitude)), kLeastScale);
}

float inverse_or_zero(float x) { return x != 0 ? 1 / x : 0; }

/// Columns go in runs of a fixed length, which the compiler makes vectors of.
constexpr int64_t kRun = 4;

template <class Visitor>
void each_column(const PlainPanel& panel, const Visitor& visit) {
  for (int64_t first = 0; first < panel.pitch; first += kRun)
    for (int64_t i = 0; i < kRun; ++i) visit(first + i);
}

/// The scale of each column, once the rows are multiplied by `factors`.
PerColumn column_scales(const PlainPanel& panel, const std::vector<float>& factors) {
  PerColumn sizes{};
  for (int64_t row = 0; row < std::ssize(factors); ++row) {
    const float* const weights = panel.weights + row * panel.pitch;
    const float factor = factors[row];
    each_column(panel, [&](int64_t x) { sizes[x] += std::abs(weights[x] * factor); });
  }
  for (float& size : sizes) size = scale_for(size / static_cast<float>(factors.size()));
  return sizes;
}

PerColumn inverses(PerColumn scales) {
  std::ranges::transform(scales, scales.begin(), inverse_or_zero);
  return scales;
}

/// The sum of `term(x)` over a panel's columns.
template <class Term>
float sum_across(const PlainPanel& panel, const Term& term) {
  std::array<float, kRun> sums{};
  for (int64_t first = 0; first < panel.pitch; first += kRun)
    for (int64_t i = 0; i < kRun; ++i) sums[i] += term(first + i);
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

/// Brings weights to like sizes, first by rows and then by columns.
class Balancer {
 public:
  Balancer(const std::vector<PlainPanel>& panels, int64_t depth)
      : panels_(panels), depth_(depth), by_row_(panels.size() * depth) {}

  PairedWeights balance(ThreadPool& pool) {
    const std::vector<float> ones(depth_, 1);
    pool.for_each(std::ssize(panels_), [&](int64_t index) { measure_rows(index, ones); });
    choose_balance();

    const int64_t width = panels_.front().pitch;
    result_.scales.resize(panels_.size() * width);
    result_.surplus.resize(panels_.size() * width);
    pool.for_each(std::ssize(panels_), [&](int64_t index) {
      scale_panel(index, &result_.scales[index * width]);
      add_up_pairs(panels_[index], &result_.surplus[index * width]);
    });
    check_density();
    return std::move(result_);
  }

 private:
  float total_of_row(int64_t row) const {
    float total = 0;
    for (size_t panel = 0; panel < panels_.size(); ++panel) total += by_row_[panel * depth_ + row];
    return total;
  }

  void measure_rows(int64_t index, const std::vector<float>& ones) {
    const PlainPanel& panel = panels_[index];
    const PerColumn factors = inverses(column_scales(panel, ones));
    for (int64_t row = 0; row < depth_; ++row) {
      const float* const weights = panel.weights + row * panel.pitch;
      by_row_[index * depth_ + row] =
          sum_across(panel, [&](int64_t x) { return std::abs(weights[x] * factors[x]); });
    }
  }

  /// Every other pair gets a change of sign, so that the products of positive inputs, as after a
  /// ReLU, do not pile up in the sums.
  void choose_balance() {
    const auto columns = static_cast<float>(std::ssize(panels_) * panels_.front().pitch);
    result_.balance.resize(depth_ + kLineFloats);
    for (int64_t row = 0; row < depth_; ++row) {
      const bool is_negated = row / kLineFloats % 3 == 1 && (row / kLineFloats + row) % 2 == 1;
      result_.balance[row] = scale_for(total_of_row(row) / columns) * (is_negated ? -1.0f : 1.0f);
      row_factors_.push_back(inverse_or_zero(result_.balance[row]));
      live_rows_ += is_live(result_.balance[row]);
    }
  }

  static bool is_live(float scale) { return std::abs(scale) > kLeastScale; }

  /// It leaves the number of faint weights of each row in `by_row_`.
  void scale_panel(int64_t index, float* scales) {
    const PlainPanel& panel = panels_[index];
    const PerColumn own = column_scales(panel, row_factors_);
    const PerColumn factors = inverses(own);
    PerColumn limits;
    PerColumn faint{};
    std::ranges::transform(own, limits.begin(), [](float x) { return is_live(x) * kFaintWeight; });
    for (int64_t row = 0; row < depth_; ++row) {
      float* const weights = panel.weights + row * panel.pitch;
      const float factor = row_factors_[row];
      each_column(panel, [&](int64_t x) { weights[x] = weights[x] * factor * factors[x]; });
      by_row_[index * depth_ + row] = 0;
      if (!is_live(result_.balance[row])) continue;
      const auto is_faint = [&](int64_t x) { return std::abs(weights[x]) < limits[x] ? 1.0f : 0; };
      each_column(panel, [&](int64_t x) { faint[x] += is_faint(x); });
      by_row_[index * depth_ + row] = sum_across(panel, is_faint);
    }
    std::copy_n(own.begin(), panel.pitch, scales);
    if (std::ranges::max(faint) > static_cast<float>(live_rows_) / 3) has_sparse_column_ = true;
  }

  void add_up_pairs(const PlainPanel& panel, float* surplus) const {
    std::array<double, kWidestPanel> sums{};
    for (int64_t triple = 0; triple + 3 * kLineFloats <= depth_; triple += 3 * kLineFloats)
      for (int64_t row = triple; row < triple + kLineFloats; ++row) {
        const float* const first = panel.weights + row * panel.pitch;
        const float* const second = first + kLineFloats * panel.pitch;
        each_column(panel, [&](int64_t x) { sums[x] += first[x] * second[x]; });
      }
    std::copy_n(sums.begin(), panel.pitch, surplus);
  }

  void check_density() const {
    const auto is_finite = [](float x) { return std::isfinite(x); };
    if (!std::ranges::all_of(result_.scales, is_finite) ||
        !std::ranges::all_of(result_.balance, is_finite))
      throw TacticRefused("its weights are not finite");
    const auto live_columns = static_cast<float>(std::ranges::count_if(result_.scales, is_live));
    bool is_sparse = has_sparse_column_;
    for (int64_t row = 0; row < depth_; ++row) is_sparse |= total_of_row(row) > live_columns / 2;
    if (is_sparse) throw TacticRefused("its weights are sparse");
  }

  const std::vector<PlainPanel>& panels_;
  int64_t depth_;
  /// A number for each panel and row.
  std::vector<float> by_row_;
  std::vector<float> row_factors_;
  int64_t live_rows_ = 0;
  std::atomic<bool> has_sparse_column_ = false;
  PairedWeights result_;
};

void arrange_in_lines(const PlainPanel& panel, int64_t depth) {
  constexpr int64_t kSide = PairedLines::kSide;
  const int64_t part = PairedLines::part_length(depth);
  std::vector<float> plain(part * panel.pitch);
  for (int64_t first = 0; first < depth; first += part) {
    const int64_t length = std::min(part, depth - first);
    float* const weights = panel.weights + first * panel.pitch;
    std::copy_n(weights, length * panel.pitch, plain.begin());
    for (int64_t row = 0; row < length; row += kLineFloats)
      for (int64_t column = 0; column < panel.pitch; column += kSide)
        copy_block(Block::of(&plain[row * panel.pitch + column], 1, panel.pitch),
                   Block::of(weights + column * length + row * kSide, kLineFloats), kSide,
                   kLineFloats);
  }
}

}  // namespace

PairedWeights PairedWeights::from_plain(const std::vector<PlainPanel>& panels, int64_t depth,
                                        ThreadPool& pool) {
  PairedWeights weights = Balancer(panels, depth).balance(pool);
  pool.for_each(std::ssize(panels), [&](int64_t i) { arrange_in_lines(panels[i], depth); });
  return weights;
}

}  // namespace ingot::cpu
