// Steps that read an image at places that a run decides. A row of the output is a place, and the
// columns are the channels.
#include <atomic>
#include <cmath>

#include "backend/cpu/kernels/selection.h"
#include "ops/resize.h"

namespace ingot::cpu {
namespace {

/// The pixels along one axis that make up a value. Those outside the image are left out.
struct AxisTaps {
  int count = 0;
  std::array<int64_t, 4> offsets;
  std::array<float, 4> weights;

  void add(int64_t offset, float weight) {
    offsets[count] = offset;
    weights[count] = weight;
    ++count;
  }
};

class AxisSampler {
 public:
  AxisSampler(const Sampling& sampling, int64_t size, int64_t stride)
      : sampling_(sampling),
        last_(static_cast<float>(size - 1)),
        margin_(sampling.units == Sampling::Units::to_edges ? 0.5f : 0),
        stride_(stride) {}

  float in_pixels(float place) const {
    const bool is_in_pixels = sampling_.units == Sampling::Units::pixels;
    return is_in_pixels ? place : (place + 1) / 2 * (last_ + 2 * margin_) - margin_;
  }
  bool is_between_pixels(float x) const { return x >= 0 && x < last_; }

  AxisTaps taps_at(float place) const {
    const float x = in_pixels(place);
    AxisTaps taps;
    const auto add = [&](float pixel, float weight) {
      if (pixel >= 0 && pixel <= last_) taps.add(static_cast<int64_t>(pixel) * stride_, weight);
    };
    if (sampling_.mode == Sampling::Mode::nearest) {
      add(std::nearbyint(padded(x)), 1);
      return taps;
    }
    const float below = std::floor(x);
    const int reach = sampling_.mode == Sampling::Mode::cubic ? 2 : 1;
    for (int i = 1 - reach; i <= reach; ++i) {
      const float pixel = below + static_cast<float>(i);
      const float distance = std::abs(pixel - x);
      add(padded(pixel),
          reach == 2 ? static_cast<float>(ops::cubic_weight(distance, -0.75)) : 1 - distance);
    }
    return taps;
  }

 private:
  float padded(float x) const {
    if (sampling_.padding == Sampling::Padding::zeros) return x;
    const float span = last_ + 2 * margin_;
    if (sampling_.padding == Sampling::Padding::reflection && span > 0)
      x = span - std::abs(std::fmod(std::abs(x + margin_), 2 * span) - span) - margin_;
    return std::clamp(x, 0.0f, last_);
  }

  Sampling sampling_;
  float last_;
  float margin_;
  int64_t stride_;
};

/// Adds up weighted pixels, for a run of channels.
class Blend {
 public:
  Blend(const Routines& routines, int64_t channels, int64_t stride, float* out)
      : routines_(routines), channels_(channels), stride_(stride), out_(out) {}

  /// Every combination of a tap from each axis.
  void add(const float* pixel, std::span<const AxisTaps> axes, float weight) {
    const AxisTaps& taps = axes.front();
    for (int i = 0; i < taps.count; ++i) {
      if (axes.size() > 1)
        add(pixel + taps.offsets[i], axes.subspan(1), weight * taps.weights[i]);
      else
        add(pixel + taps.offsets[i], weight * taps.weights[i]);
    }
  }

  /// Adds what is pending to the output, which the first call sets.
  void flush() {
    if (stride_ == 1 && count_ > 0 && !has_begun_) {
      routines_.weighted_sum(pixels_, weights_, count_, channels_, out_);
    } else {
      for (int64_t channel = 0; channel < channels_; ++channel) {
        float sum = has_begun_ ? out_[channel] : 0;
        for (int i = 0; i < count_; ++i) sum += weights_[i] * pixels_[i][channel * stride_];
        out_[channel] = sum;
      }
    }
    has_begun_ = true;
    count_ = 0;
  }

 private:
  static constexpr int kMostPending = 256;

  void add(const float* pixel, float weight) {
    if (count_ == kMostPending) flush();
    pixels_[count_] = pixel;
    weights_[count_] = weight;
    ++count_;
  }

  const Routines& routines_;
  int64_t channels_;
  int64_t stride_;
  float* out_;
  bool has_begun_ = false;
  int count_ = 0;
  const float* pixels_[kMostPending];
  float weights_[kMostPending];
};

/// What both anchors share: the walk over the output, and its epilogue.
class ImageSampler : public Kernel {
 public:
  ImageSampler(SharedMachine machine, const Step& step, const Sampling& sampling)
      : machine_(std::move(machine)),
        images_(step.inputs[0]),
        epilogue_(machine_->routines, step.epilogue,
                  transposed(epilogue_views(step), channels_last_order(step.output().rank()))) {
    for (size_t axis = 2; axis < images_.rank(); ++axis)
      axes_.emplace_back(sampling, images_.shape[axis], images_.strides[axis]);
  }

  void launch(const Addresses& addresses, StreamHandle) const final {
    const auto sample_region = [&](const Region& region) {
      alignas(64) float results[kRegionElements];
      sample(addresses, region, results);
      epilogue_.apply(addresses, region, Block::of(results, region.columns));
    };
    for_each_region(machine_->pool, epilogue_.rows(), epilogue_.columns(), kRegionElements,
                    sample_region);
  }

 protected:
  virtual void sample(const Addresses& addresses, const Region& region, float* out) const = 0;

  const float* first_pixel(const Addresses& addresses, int64_t image, int64_t channel) const {
    return addresses.of<float>(images_) + image * images_.strides[0] + channel * images_.strides[1];
  }
  Blend blend_into(float* out, int64_t channels) const {
    return {machine_->routines, channels, images_.strides[1], out};
  }

  SharedMachine machine_;
  View images_;
  Epilogue epilogue_;
  std::vector<AxisSampler> axes_;
};

class SamplingKernel : public ImageSampler {
 public:
  SamplingKernel(SharedMachine machine, const Step& step)
      : ImageSampler(std::move(machine), step, *step.as<Sampling>()),
        places_(step.inputs[1]),
        points_(places_.rows() / images_.shape[0]),
        is_bilinear_(axes_.size() == 2 && step.as<Sampling>()->mode == Sampling::Mode::linear) {}

 private:
  void sample(const Addresses& addresses, const Region& region, float* out) const override {
    int64_t count = 0;
    for (int64_t row = region.row; row < region.row + region.rows; row += count) {
      count = std::min(
          {region.row + region.rows - row, places_.even_rows_from(row), points_ - row % points_});
      const Block places = places_.at(addresses, row, 0);
      const float* first = first_pixel(addresses, row / points_, region.column);
      for (int64_t i = 0; i < count; ++i, out += region.columns) {
        const std::span results(out, region.columns);
        const bool is_done = is_bilinear_ && sample_inside(first, places.element<float>(i, 0),
                                                           places.element<float>(i, 1), results);
        if (!is_done) sample_anywhere(first, places.at(i, 0), results);
      }
    }
  }

  /// The usual case, of four pixels with no padding among them. Gives false for any other.
  bool sample_inside(const float* first, float down, float across, std::span<float> out) const {
    const float y = axes_[0].in_pixels(down);
    const float x = axes_[1].in_pixels(across);
    if (!axes_[0].is_between_pixels(y) || !axes_[1].is_between_pixels(x)) return false;
    const auto top = static_cast<int64_t>(y);
    const auto left = static_cast<int64_t>(x);
    const float lower = y - static_cast<float>(top);
    const float right = x - static_cast<float>(left);
    const float weights[] = {(1 - lower) * (1 - right), (1 - lower) * right, lower * (1 - right),
                             lower * right};
    const int64_t row_pitch = images_.strides[2];
    const int64_t pixel_pitch = images_.strides[3];
    const float* const corner = first + top * row_pitch + left * pixel_pitch;
    const float* const pixels[] = {corner, corner + pixel_pitch, corner + row_pitch,
                                   corner + row_pitch + pixel_pitch};
    if (images_.strides[1] == 1 && out.size() > 4) {
      machine_->routines.weighted_sum(pixels, weights, 4, std::ssize(out), out.data());
      return true;
    }
    int64_t at = 0;
    for (float& result : out) {
      result = (weights[0] * pixels[0][at] + weights[1] * pixels[1][at]) +
               (weights[2] * pixels[2][at] + weights[3] * pixels[3][at]);
      at += images_.strides[1];
    }
    return true;
  }

  void sample_anywhere(const float* first, const Block& place, std::span<float> out) const {
    std::array<AxisTaps, 3> taps;
    for (int64_t axis = 0; axis < std::ssize(axes_); ++axis)
      taps[axis] = axes_[axis].taps_at(place.element<float>(0, axis));
    Blend blend = blend_into(out.data(), std::ssize(out));
    blend.add(first, std::span(taps).first(axes_.size()), 1);
    blend.flush();
  }

  Matrix places_;
  int64_t points_;
  bool is_bilinear_;
};

class RegionPoolingKernel : public ImageSampler {
 public:
  RegionPoolingKernel(SharedMachine machine, const Step& step)
      : ImageSampler(std::move(machine), step, Sampling()),
        pooling_(*step.as<RegionPooling>()),
        corners_(step.inputs[1]),
        owners_(step.inputs[2]),
        bins_{step.output().shape[2], step.output().shape[3]} {}

 private:
  /// The samples of one bin along one axis.
  struct Bin {
    float start;
    float width;
    int64_t samples;
  };

  Bin bin_along(size_t axis, const Block& corners, int64_t index) const {
    const float shift = pooling_.is_centred ? 0.5f : 0;
    const int64_t coordinate = axis == 0 ? 1 : 0;  // x comes first
    const float origin = corners.element<float>(0, coordinate) * pooling_.scale - shift;
    const float end = corners.element<float>(0, coordinate + 2) * pooling_.scale - shift;
    const float length = pooling_.is_centred ? end - origin : std::max(end - origin, 1.0f);
    const float width = length / static_cast<float>(bins_[axis]);
    const int64_t adaptive = std::max<int64_t>(std::llround(std::ceil(width)), 0);
    return {origin + width * static_cast<float>(index), width,
            pooling_.samples > 0 ? pooling_.samples : adaptive};
  }

  /// None if the sample is more than a pixel outside.
  AxisTaps taps_of(size_t axis, const Bin& bin, int64_t sample) const {
    const float fraction = (static_cast<float>(sample) + 0.5f) / static_cast<float>(bin.samples);
    const float x = bin.start + bin.width * fraction;
    const auto size = static_cast<float>(images_.shape[2 + axis]);
    if (x < -1 || x > size) return {};
    return axes_[axis].taps_at(std::clamp(x, 0.0f, size - 1));
  }

  /// Notes the fault if it is not.
  bool is_sound(const Addresses& addresses, int64_t index, int64_t image,
                const Block& corners) const {
    const auto note = [&](size_t check, int64_t value) {
      if (addresses.bad_indices)
        std::atomic_ref(addresses.bad_indices[check]).store(value, std::memory_order_relaxed);
    };
    const bool has_image = image >= 0 && image < images_.shape[0];
    bool is_near = true;
    for (int64_t i = 0; i < 4; ++i)
      is_near &= std::abs(corners.element<float>(0, i) * pooling_.scale) < pooling_.kFarthestCorner;
    if (!has_image) note(pooling_.check, image);
    if (!is_near) note(pooling_.check + 1, index + 1);
    return has_image && is_near;
  }

  void sample(const Addresses& addresses, const Region& region, float* out) const override {
    for (int64_t row = 0; row < region.rows; ++row)
      pool_bin(addresses, {region.row + row, 1, region.column, region.columns},
               out + row * region.columns);
  }

  void pool_bin(const Addresses& addresses, const Region& region, float* out) const {
    const int64_t index = region.row / (bins_[0] * bins_[1]);
    const Block corners = corners_.at(addresses, index, 0);
    const int64_t image = owners_.at(addresses, index, 0).element<int64_t>(0, 0);
    const std::span results(out, region.columns);
    if (!is_sound(addresses, index, image, corners)) {
      std::ranges::fill(results, 0);
      return;
    }

    const Bin down = bin_along(0, corners, region.row / bins_[1] % bins_[0]);
    const Bin across = bin_along(1, corners, region.row % bins_[1]);
    const float* first = first_pixel(addresses, image, region.column);
    const auto samples = static_cast<float>(down.samples * across.samples);
    Blend blend = blend_into(out, region.columns);
    if (!pooling_.averages) std::ranges::fill(results, samples > 0 ? -kInfinity : 0);
    for (int64_t y = 0; y < down.samples; ++y) {
      std::array taps{taps_of(0, down, y), AxisTaps()};
      // A row outside the image is all zeros, of which one is enough.
      const int64_t count =
          taps[0].count > 0 ? across.samples : std::min<int64_t>(across.samples, 1);
      for (int64_t x = 0; x < count; ++x) {
        taps[1] = taps_of(1, across, x);
        if (pooling_.averages)
          blend.add(first, taps, 1 / samples);
        else
          raise_to_terms(first, taps, results);
      }
    }
    if (pooling_.averages) blend.flush();
  }

  /// ONNX takes the largest weighted pixel, where one outside the image is a 0.
  void raise_to_terms(const float* first, const std::array<AxisTaps, 2>& taps,
                      std::span<float> results) const {
    const auto& [rows, columns] = taps;
    for (float& result : results) {
      if (rows.count * columns.count < 4) result = std::max(result, 0.0f);
      for (int y = 0; y < rows.count; ++y)
        for (int x = 0; x < columns.count; ++x) {
          const float pixel = first[rows.offsets[y] + columns.offsets[x]];
          result = std::max(result, rows.weights[y] * columns.weights[x] * pixel);
        }
      first += images_.strides[1];
    }
  }

  RegionPooling pooling_;
  Matrix corners_;
  Matrix owners_;
  std::array<int64_t, 2> bins_;
};

}  // namespace

Tactic sampling_tactic(const SharedMachine& machine, const Step& step) {
  if (step.as<Sampling>()) return tactic_of<SamplingKernel>("sampling", machine, step);
  return tactic_of<RegionPoolingKernel>("region pooling", machine, step);
}

}  // namespace ingot::cpu
