#pragma once

#include "backend/cpu/kernels/convolution.h"
#include "backend/cpu/kernels/paired_weights.h"

namespace ingot::cpu {

/// The words of a window as `multiplier` reads it, with their padding.
int64_t window_words(const Multiplier& multiplier, const Step& step);

/// Roughly how many `ExcessRow`s the filter has for each ordinary row.
double excess_share(const Step& step);

/// A convolution's weights, scales and bias, in panels of output channels for one multiplier.
class PackedFilter {
 public:
  struct Panel {
    int64_t group;
    int64_t column;
    int64_t columns;
    /// Of its first channel, when each group's are padded to the multiplier's grain.
    int64_t position;
  };

  /// Windows will be read in `segments` equal pieces.
  PackedFilter(Machine& machine, const Multiplier& multiplier, const Step& step, int64_t segments);

  int64_t panel_count() const { return groups_ * group_panels_; }
  Panel panel(int64_t index) const;

  /// Adds what `Multiplier::gather` needs of the weights.
  PanelProduct for_gathering(PanelProduct pieces) const {
    if (weights_->paired) pieces.balance = weights_->paired->balance.data();
    pieces.limits = weights_->limits.data();
    return pieces;
  }
  /// Makes a panel the right-hand factor of `product`, and the panel `next` the upcoming one.
  void select(int64_t index, int64_t next, PanelProduct& product) const;

 private:
  struct Weights {
    Memory panels;
    /// For each panel.
    std::vector<std::vector<ExcessRow>> excess;
    std::optional<PairedWeights> paired;
    std::vector<float> limits;
  };

  Weights pack(ThreadPool& pool, const Step& step, int64_t segments) const;

  const Multiplier& multiplier_;
  int64_t groups_;
  int64_t group_outputs_;
  int64_t padded_outputs_;
  int64_t group_panels_;
  int64_t panel_rows_;
  std::vector<float> bias_;
  /// Empty unless the input is of bytes.
  std::vector<float> scales_;
  std::shared_ptr<const Weights> weights_;
};

}  // namespace ingot::cpu
