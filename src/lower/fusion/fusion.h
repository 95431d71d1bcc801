#pragma once

#include <set>
#include <vector>

#include "device/backend.h"
#include "lower/derived_constants.h"

// Passes over a step list.
namespace ingot {

/// Drops steps whose results nothing reads, as when only a tensor's shape was wanted.
void remove_dead_steps(StepList& step_list);

/// Has convolutions that each got the same copy of their input read just one.
void share_copies(StepList& step_list);

/// Merges each Map into the step that makes its operand, if nothing else reads that. As a
/// concatenation, a change of layout and a change of type are Maps too, a kernel ends up writing
/// its result where and how it is wanted. A Map of a concatenation joins the makers of its parts.
/// A short one that only a few other Maps read is repeated in each.
void fuse_epilogues(StepList& step_list, const Backend& backend);

/// Makes one Map of two that write alike from alike views, as the halves of a rotary embedding do.
/// It can then merge with its reader. Gives whether there were any.
bool join_halves(StepList& step_list, const Backend& backend);

/// Makes one Resample of copies of copies that move whole rows, as when an image is rolled along
/// two axes and then cut into windows. Gives whether there were any.
bool compose_moves(StepList& step_list, const Backend& backend);

/// Moves a known value for each channel that an epilogue adds first into the convolution's bias.
void fold_biases(StepList& step_list, DerivedConstants& derived);

/// Replaces a product, a softmax and a second product by one Attention step.
void fuse_attention(StepList& step_list, const Backend& backend);

/// Gives each Attention whose mask is known its band, if the mask is just that. Other known masks
/// get rows of an even pitch, so that a kernel can load two numbers at once.
void prepare_known_masks(StepList& step_list, DerivedConstants& derived);

/// Moves a step to just before its only reader, if one tactic may cover both, as a shortcut
/// convolution with the one that adds it.
void bring_partners_close(StepList& step_list);

/// Makes one copy of two in a row whose sources are neighbours as their destinations are, as when
/// the halves of a Split go into one Concat. Gives whether there were any.
bool join_copies(StepList& step_list);

/// Removes the copies that fusion had to leave, by moving their source into their destination.
void remove_copies(StepList& step_list, const Backend& backend);

/// Drops a copy whose result is only copied on in parts, as a channel shuffle's is. The parts then
/// come straight from its source.
void bypass_copies(StepList& step_list, const Backend& backend);

/// Drops a concatenation whose parts already lie side by side in another, as cat(a, b) does in
/// cat(a, b, c). Its readers read them there.
void share_concatenations(StepList& step_list, const Backend& backend);

/// Makes one wider convolution of those that read the same input in the same way, as attention's
/// queries, keys and values do. Their results then lie side by side.
void merge_siblings(StepList& step_list, const Backend& backend, DerivedConstants& derived);

/// Who reads and writes each storage, kept up to date while a pass replaces and removes steps.
class StepEditor {
 public:
  explicit StepEditor(StepList& step_list);
  /// Closes the gaps that removed steps left.
  ~StepEditor();
  StepEditor(const StepEditor&) = delete;
  StepEditor& operator=(const StepEditor&) = delete;

  const std::set<size_t>& readers(StorageId id) const { return readers_[id]; }
  const std::set<size_t>& writers(StorageId id) const { return writers_[id]; }
  /// The one step that writes the activation `id`, if `reader` alone reads it.
  std::optional<size_t> sole_source(StorageId id, size_t reader) const;

  void add_storage(Storage storage);
  void replace(size_t index, Step step);
  void remove(size_t index) { replace(index, {}); }

 private:
  void note_accesses(size_t index);

  StepList& step_list_;
  /// By StorageId.
  std::vector<std::set<size_t>> readers_;
  std::vector<std::set<size_t>> writers_;
};

}  // namespace ingot
