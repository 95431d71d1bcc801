#pragma once

#include <string>
#include <vector>

#include "core/size.h"

namespace ingot {

/// A shape whose sizes may be symbolic.
using Sizes = std::vector<Size>;

Sizes to_sizes(const Shape& shape);
/// Throws `NotANumber` if a size has symbols.
Shape to_numbers(const Sizes& sizes);
/// With `kFree` for each size that has symbols.
Shape to_free_shape(const Sizes& sizes);
std::string to_string(const Sizes& sizes);

bool are_numbers(const Sizes& sizes);
/// Whether the ranks, or the sizes along some axis, differ for every input.
bool shapes_differ(const Sizes& a, const Sizes& b);

/// Throws if the rank or the numbers among the sizes are beyond the limits of a tensor.
void check_sizes(const Sizes& sizes);
/// The number of elements, after that check.
Size count_of(const Sizes& sizes);

/// Whether two sizes of one axis break NumPy's rule for every input.
bool cannot_broadcast(Size a, Size b);
/// Throws if they do along some axis.
Sizes broadcast_sizes(const Sizes& a, const Sizes& b);

}  // namespace ingot
