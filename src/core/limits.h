#pragma once

#include <cstddef>
#include <cstdint>

// What a model may ask for. docs/safety.md states these.
namespace ingot {

inline constexpr size_t kMostAxes = 32;
/// Beyond any memory, as fused attention never stores its scores; yet byte counts and padded
/// strides cannot overflow.
inline constexpr int64_t kMostElements = int64_t{1} << 40;
/// Of a tensor whose elements are not in the file: random weights, and the zeros of a sparse
/// tensor.
inline constexpr int64_t kMostMadeUpElements = int64_t{1} << 29;
/// A larger result that grows out of constants is left for the run.
inline constexpr size_t kMostFoldedBytes = size_t{256} << 20;

/// With those in bodies and in expanded functions.
inline constexpr size_t kMostNodes = 250'000;
/// Of bodies, functions and a prototxt's braces.
inline constexpr int kDeepestNesting = 64;

// Each throws beyond its limit.
void check_rank(size_t axes);
void check_node_count(size_t nodes);
void check_nesting(size_t depth);

}  // namespace ingot
