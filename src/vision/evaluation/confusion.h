#pragma once

#include "ingot/segmentation.h"

namespace ingot::vision {

/// Counts pixels over many images, for the mean intersection over union.
class Confusion {
 public:
  /// Of the model; 0 if they are not known.
  explicit Confusion(int64_t classes) : classes_(classes) {}

  /// Throws, and counts nothing, unless the truth has the found map's size and the model's classes.
  void add(const ClassMap& truth, const ClassMap& found);
  /// Over the classes that are in either. 255 marks pixels to leave out, unless it is a class.
  double mean_iou() const;

 private:
  struct Counts {
    int64_t in_truth = 0;
    int64_t found = 0;
    int64_t in_both = 0;
    /// Where the truth is 255. These are in none of the above.
    int64_t found_in_void = 0;
  };

  bool is_void(uint16_t index) const { return index == 255 && classes_ <= 255; }

  int64_t classes_;
  std::vector<Counts> counts_ = std::vector<Counts>(2);
};

}  // namespace ingot::vision
