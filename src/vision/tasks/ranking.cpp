#include "vision/tasks/ranking.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "vision/support.h"

namespace ingot::vision {
namespace {

double sum_of(std::span<const float> values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

bool are_probabilities(std::span<const float> scores) {
  constexpr double kRoundingOfSum = 1e-2;  // of float16 probabilities
  return std::ranges::min(scores) >= 0 && std::abs(sum_of(scores) - 1) <= kRoundingOfSum;
}

std::vector<float> probabilities(std::span<const float> scores) {
  if (!std::ranges::all_of(scores, [](float score) { return std::isfinite(score); }))
    fail("the network's output is not finite; check the preprocessing, or try fp32");
  std::vector<float> result(scores.begin(), scores.end());
  if (are_probabilities(scores)) return result;

  const float largest = std::ranges::max(scores);
  for (float& value : result) value = std::exp(value - largest);
  const auto sum = static_cast<float>(sum_of(result));
  for (float& value : result) value /= sum;
  return result;
}

}  // namespace

std::vector<Prediction> best_classes(std::span<const float> scores,
                                     const std::vector<std::string>& labels, size_t top) {
  const std::vector<float> probability = probabilities(scores);
  std::vector<int64_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  const size_t count = std::min(top, order.size());
  const auto rank_of = [&](int64_t index) { return std::pair(-scores[index], index); };
  std::ranges::partial_sort(order, order.begin() + static_cast<ptrdiff_t>(count), {}, rank_of);
  order.resize(count);

  std::vector<Prediction> best;
  for (const int64_t index : order)
    best.push_back({index, labels.empty() ? "" : labels[index], probability[index]});
  return best;
}

}  // namespace ingot::vision
