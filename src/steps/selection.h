#pragma once

#include <cstddef>
#include <cstdint>

// Anchors that pick or combine elements along lines, or by their values. None takes an epilogue.
namespace ingot {

/// The best elements along the last axis, in order. A NaN is above every number, and of equals the
/// earlier comes first. One input of any numbers, with two axes or more; the outputs are the
/// values, in the input's type, and their int64 positions.
struct TopK {
  bool largest = true;
};

/// One dense input of bools. The first output, dense and as long, lists the int64 positions of
/// those that are set, and then zeros. The second is how many are set.
struct Compact {};

/// The operator Suppress. The inputs are reals: boxes [B, C, N, 4], scores [B, C, N], and as
/// float32 the most overlap and the least score. The outputs are dense and int64: the boxes that
/// are kept [B, C, M], followed by -1, and how many they are [B, C].
struct Suppression {
  bool has_centres = false;
  /// Only so many of a class's best boxes take part.
  int64_t candidates = 0;
};

/// Running sums or products along the last axis. One input, of reals, int32 or int64, with two axes
/// or more. The output has its shape, and the type that it is computed in.
struct Accumulation {
  bool multiplies = false;
  /// Whether a result leaves out its own element.
  bool is_exclusive = false;
};

/// The output is the first input, [rows, width], after each row of the third, [n, width], is
/// combined in turn with the row that the second gives, [n]. Those are int64 and in range. All are
/// dense, and all but the second have one type.
struct Scatter {
  enum class Kind { replace, add, multiply, max, min };
  Kind kind = Kind::replace;
};

}  // namespace ingot
