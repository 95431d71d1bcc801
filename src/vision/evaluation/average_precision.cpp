#include "vision/evaluation/average_precision.h"

#include <algorithm>

namespace ingot::vision {
namespace {

constexpr size_t kMostDetections = 100;
constexpr int kRecallSteps = 100;

/// With a crowd, it is the share of the detection that lies within.
double overlap_of(const std::array<float, 4>& found, const TrueBox& truth) {
  const auto [left, top, right, bottom] = truth.box;
  const double width = std::min<double>(found[2], right) - std::max<double>(found[0], left);
  const double height = std::min<double>(found[3], bottom) - std::max<double>(found[1], top);
  if (width <= 0 || height <= 0) return 0;
  const double shared = width * height;
  const double own = (double{found[2]} - found[0]) * (double{found[3]} - found[1]);
  return shared / (truth.is_crowd ? own : own + (right - left) * (bottom - top) - shared);
}

}  // namespace

void AveragePrecision::add(const std::vector<TrueBox>& truths,
                           const std::vector<Detection>& detections) {
  std::map<int64_t, std::pair<std::vector<TrueBox>, std::vector<const Detection*>>> by_category;
  for (const TrueBox& truth : truths) by_category[truth.category].first.push_back(truth);
  for (const Detection& detection : detections) {
    std::vector<const Detection*>& found = by_category[detection.index].second;
    if (found.size() < kMostDetections) found.push_back(&detection);
  }
  for (const auto& [category, boxes] : by_category)
    match(boxes.first, boxes.second, tallies_[category]);
}

/// At each level, each detection in turn takes the free object that it overlaps most.
void AveragePrecision::match(const std::vector<TrueBox>& truths,
                             const std::vector<const Detection*>& found, Tally& tally) {
  tally.objects += std::ranges::count(truths, false, &TrueBox::is_crowd);
  std::vector<std::bitset<kLevels>> is_taken(truths.size());
  for (const Detection* detection : found) {
    std::vector<double> overlaps;
    for (const TrueBox& truth : truths) overlaps.push_back(overlap_of(detection->box, truth));
    Verdict verdict{detection->score};
    for (size_t level = 0; level < kLevels; ++level) {
      const double least = 0.5 + 0.05 * static_cast<double>(level);
      std::optional<size_t> best;
      bool touches_crowd = false;
      for (size_t i = 0; i < truths.size(); ++i) {
        if (overlaps[i] < least || is_taken[i][level]) continue;
        touches_crowd |= truths[i].is_crowd;
        if (!truths[i].is_crowd && (!best || overlaps[i] >= overlaps[*best])) best = i;
      }
      if (best) is_taken[*best][level] = true;
      verdict.is_hit[level] = best.has_value();
      verdict.is_in_crowd[level] = !best && touches_crowd;
    }
    tally.verdicts.push_back(verdict);
  }
}

/// The mean, over 101 recalls, of the best precision at that recall or a higher one.
double AveragePrecision::precision_of(const Tally& tally, size_t level) {
  std::vector<Verdict> verdicts = tally.verdicts;
  std::ranges::stable_sort(verdicts, std::greater(), &Verdict::score);
  std::vector<double> at_each_hit;
  double counted = 0;
  for (const Verdict& verdict : verdicts) {
    counted += !verdict.is_in_crowd[level];
    if (verdict.is_hit[level])
      at_each_hit.push_back(static_cast<double>(at_each_hit.size() + 1) / counted);
  }

  double sum = 0;
  double best = 0;
  size_t hits = at_each_hit.size();
  for (int step = kRecallSteps; step >= 0; --step) {
    const double recall = step * (1.0 / kRecallSteps);
    for (; hits > 0 && static_cast<double>(hits) / static_cast<double>(tally.objects) >= recall;
         --hits)
      best = std::max(best, at_each_hit[hits - 1]);
    sum += best;
  }
  return sum / (kRecallSteps + 1);
}

double AveragePrecision::mean_at(size_t level) const {
  double sum = 0;
  double categories = 0;
  for (const auto& [category, tally] : tallies_) {
    if (tally.objects == 0) continue;
    sum += precision_of(tally, level);
    ++categories;
  }
  return sum / categories;
}

bool AveragePrecision::has_objects() const {
  return std::ranges::any_of(tallies_, [](const auto& entry) { return entry.second.objects > 0; });
}

double AveragePrecision::overall() const {
  double sum = 0;
  for (size_t level = 0; level < kLevels; ++level) sum += mean_at(level);
  return sum / kLevels;
}

}  // namespace ingot::vision
