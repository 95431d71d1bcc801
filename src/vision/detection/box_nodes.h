#pragma once

#include "vision/detection/head.h"

// Nodes that several heads use. Each tensor has a row for each candidate.
namespace ingot::vision {

/// Left, top, right and bottom, from two columns of centres and two of sizes.
Value corners(NodeWriter& out, const Value& centres, const Value& sizes);
/// From the first four columns.
Value corners(NodeWriter& out, const Value& rows);
/// From corners that are fractions of the input.
Value in_pixels(NodeWriter& out, const Value& corners, Sides input);

struct BestClass {
  /// One column of float32.
  Value score;
  /// One column of int64.
  Value index;
};

/// Of a column for each class. A NaN becomes an infinite score, so that no threshold hides it.
BestClass best_class(NodeWriter& out, const Value& scores);

/// As `kRows` has them. `extras` may be empty.
Value rows_of(NodeWriter& out, const Value& boxes, const BestClass& best, const Value& extras = {});

/// The rows that pass the threshold, and that no better one of their class overlaps too much.
Value suppressed(NodeWriter& out, const Value& boxes, const BestClass& best, const Value& extras,
                 int64_t classes, Sides input, Limits limits);

}  // namespace ingot::vision
