#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backend/cuda/launch.h"
#include "lower/weight_cache.h"

namespace ingot::cuda {

/// What tactics are made with.
struct Workshop {
  Gpu* gpu;
  Target target;
  ModuleStore modules;
  WeightCache weights;
};

/// A tactic, as a family of kernels proposes it.
struct Offer {
  std::string name;
  /// A rough time in cycles. It only ranks the offers, and those far behind are not timed.
  double estimate = 0;
  std::function<std::string()> source;
  std::function<Launches(const Module&)> prepare;
  size_t covers = 1;
  size_t workspace_bytes = 0;
  /// Offers of one family differ so little that the second best of them is less worth timing than its estimate says.
  std::string family;
};

/// Collects the offers for one step.
class Offers {
 public:
  Offers(Workshop& workshop, const Schedule& schedule, size_t first)
      : workshop_(workshop), schedule_(schedule), first_(first) {}

  Workshop& workshop() const { return workshop_; }
  const Target& target() const { return workshop_.target; }
  const Step& step() const { return schedule_.steps[first_]; }
  /// The step after the one that is `ahead` places on, if it alone reads that one's result.
  const Step* sole_reader(size_t ahead = 0) const;

  /// Whether a step of the schedule should walk its rows backwards: it goes against the convolution before it.
  bool walks_backwards(const Step& last) const;

  bool is_empty() const { return offers_.empty(); }
  /// A second offer of the same name is dropped.
  void add(Offer offer);
  /// The best estimate first.
  std::vector<Tactic> take();

 private:
  Workshop& workshop_;
  const Schedule& schedule_;
  size_t first_;
  std::vector<Offer> offers_;
};

void offer_attention(Offers& offers);
void offer_dense(Offers& offers);
void offer_gate(Offers& offers);
void offer_gemm(Offers& offers);
void offer_map(Offers& offers);
void offer_patch(Offers& offers);
void offer_reduce(Offers& offers);
void offer_resize_images(Offers& offers);
void offer_stem(Offers& offers);
void offer_wgmma(Offers& offers);
void offer_window(Offers& offers);

bool can_fuse_attention(const Step& step);

inline bool is_depthwise(const Convolution& convolution, const View& input) {
  return convolution.groups > 1 && convolution.groups == input.shape[1] &&
         convolution.groups == convolution.bias.size();
}

/// So few channels that a channels-last copy would be mostly padding.
inline bool is_stem(const Convolution& convolution, const View& input) {
  return convolution.groups == 1 && input.shape[1] <= 4 && convolution.arithmetic != DataType::int8;
}

/// Whether each pixel of a channels-last image starts at a multiple of 16 bytes.
inline bool has_aligned_pixels(const View& image) {
  const auto packet = static_cast<int64_t>(16 / size_of(image.type));
  return image.offset % packet == 0 && image.pixel_pitch() % packet == 0;
}

}  // namespace ingot::cuda
