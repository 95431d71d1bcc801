#pragma once

#include <bitset>
#include <map>

#include "ingot/detection.h"
#include "vision/datasets/contents.h"

namespace ingot::vision {

/// COCO's mean average precision for boxes of all sizes, with up to 100 of each category an image.
class AveragePrecision {
 public:
  /// One image's boxes, all in pixels. The detections are best first, with categories as indices.
  void add(const std::vector<TrueBox>& truths, const std::vector<Detection>& detections);

  /// Whether there was an object to find.
  bool has_objects() const;
  /// At an overlap of 0.5.
  double at_half() const { return mean_at(0); }
  /// The mean over overlaps from 0.5 to 0.95.
  double overall() const;

 private:
  static constexpr size_t kLevels = 10;

  struct Verdict {
    float score;
    std::bitset<kLevels> is_hit;
    std::bitset<kLevels> is_in_crowd;
  };
  struct Tally {
    int64_t objects = 0;
    std::vector<Verdict> verdicts;
  };

  static void match(const std::vector<TrueBox>& truths, const std::vector<const Detection*>& found,
                    Tally& tally);
  static double precision_of(const Tally& tally, size_t level);
  double mean_at(size_t level) const;

  std::map<int64_t, Tally> tallies_;
};

}  // namespace ingot::vision
