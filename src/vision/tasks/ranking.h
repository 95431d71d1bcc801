#pragma once

#include <span>
#include <string>
#include <vector>

#include "ingot/vision.h"

namespace ingot::vision {

/// The `top` classes with the highest scores, best first, each with its probability. Softmax is
/// applied unless the scores already are probabilities. `labels` may be empty.
std::vector<Prediction> best_classes(std::span<const float> scores,
                                     const std::vector<std::string>& labels, size_t top);

}  // namespace ingot::vision
