#pragma once

#include "vision/datasets/contents.h"
#include "vision/labels/forms.h"

// Which class of a model each category of a dataset is. Unless names decide it, the log says how it
// was decided; where nothing does, these throw.
namespace ingot::vision {

struct ModelClasses {
  /// May be empty.
  Labels labels;
  /// 0 if it is not known.
  int64_t count;
  bool has_background = false;
};

/// From categories to classes.
using ClassMatch = std::map<int64_t, int64_t>;

/// Every folder gets a class.
ClassMatch match_folders(const Categories& folders, const ModelClasses& model);
/// A category that the model does not know gets none.
ClassMatch match_categories(const Dataset::Contents& dataset, const ModelClasses& model);

}  // namespace ingot::vision
