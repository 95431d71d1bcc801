#pragma once

#include "lower/rules/rules.h"

// What the rules that select, gather and scatter share.
namespace ingot {

/// The view with `axis` last, behind at least one other.
View as_lines(const View& view, size_t axis);

/// In a real type that the backend computes in, which it may be already.
View as_computable(StepBuilder& builder, const View& view);

struct Ranked {
  View values;
  View positions;
};
Ranked emit_top_k(StepBuilder& builder, const View& x, size_t axis, int64_t k, bool largest);

/// Takes the anchor's inputs. Gives the boxes that are kept, and how many they are.
std::vector<View> emit_suppression(StepBuilder& builder, const Suppression& suppression,
                                   const std::vector<View>& inputs, int64_t most_kept);

/// As GatherElements does.
View emit_gather_elements(StepBuilder& builder, const View& x, size_t axis, const View& indices);
/// Slices of `x` along `axis`, whose place the axes of `indices` take. The result has `type`.
View emit_gather(StepBuilder& builder, const View& x, size_t axis, View indices, DataType type);
/// The same for known indices, of one axis. It is a view if they are evenly spaced.
View gather_known(StepBuilder& builder, const View& x, size_t axis,
                  const std::vector<int64_t>& indices);

/// The node's tuples of indices, which are its second input, as numbers of the slices that they
/// pick from its first. The last axis is dropped. A run checks each index.
View emit_slice_numbers(StepBuilder& builder);
/// `factor` times each index, counted from the start of an axis of `extent`, which a run checks.
View emit_scaled_indices(StepBuilder& builder, const View& indices, int64_t extent, int64_t factor);
/// Int64 indices that a run checks to be in [0, extent), and that are safe to use if they are not.
View emit_checked_indices(StepBuilder& builder, const View& indices, int64_t extent);
/// The int64 numbers 0, step, 2 step and so on.
Tensor multiples_of(int64_t step, int64_t count);

}  // namespace ingot
