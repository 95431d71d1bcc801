#include "vision/evaluation/confusion.h"

#include <algorithm>

#include "vision/support.h"

namespace ingot::vision {

void Confusion::add(const ClassMap& truth, const ClassMap& found) {
  if (truth.width != found.width || truth.height != found.height)
    fail("it is {}x{}, but its image is {}x{}", truth.width, truth.height, found.width,
         found.height);
  uint16_t highest = 0;
  for (const uint16_t index : truth.classes)
    if (!is_void(index)) highest = std::max(highest, index);
  if (classes_ > 0 && highest >= classes_)
    fail("it holds class {}, but the model has {} classes", highest, classes_);

  highest = std::max(highest, std::ranges::max(found.classes));
  counts_.resize(std::max<size_t>(counts_.size(), highest + 1));
  for (size_t i = 0; i < truth.classes.size(); ++i) {
    Counts& of_found = counts_[found.classes[i]];
    if (is_void(truth.classes[i])) {
      ++of_found.found_in_void;
      continue;
    }
    ++of_found.found;
    ++counts_[truth.classes[i]].in_truth;
    of_found.in_both += truth.classes[i] == found.classes[i];
  }
}

double Confusion::mean_iou() const {
  std::vector<Counts> counts = counts_;
  if (counts.size() < 2) counts.resize(2);
  const int64_t void_pixels = counts[0].found_in_void + counts[1].found_in_void;
  if (classes_ <= 2 && counts.size() == 2 && counts[1].in_truth == 0 && void_pixels > 0) {
    log(Severity::note, "the masks hold only 0 and 255, so taking 255 as class 1");
    for (Counts& each : counts) each.found += each.found_in_void;
    counts[1].in_truth = void_pixels;
    counts[1].in_both = counts[1].found_in_void;
  }
  double sum = 0;
  double classes = 0;
  for (const Counts& each : counts) {
    const int64_t in_either = each.in_truth + each.found - each.in_both;
    if (in_either == 0) continue;
    sum += static_cast<double>(each.in_both) / static_cast<double>(in_either);
    ++classes;
  }
  if (classes == 0) fail("the masks hold only 255, which marks pixels to leave out");
  return sum / classes;
}

}  // namespace ingot::vision
