#include "vision/codecs/deep_samples.h"

#include <algorithm>
#include <cmath>

#include "ingot/log.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

struct Range {
  double low = 0;
  double high = 0;

  bool operator==(const Range&) const = default;
  bool holds(const Range& other) const { return low <= other.low && other.high <= high; }
};

Range unsigned_range(int bits) { return {0, std::exp2(bits) - 1}; }

/// Of the finite samples.
template <class Sample>
Range extremes_of(std::span<const Sample> samples) {
  Range range{INFINITY, -INFINITY};
  for (const double sample : samples) {
    if (!std::isfinite(sample)) continue;
    range.low = std::min(range.low, sample);
    range.high = std::max(range.high, sample);
  }
  if (range.low > range.high) fail("none of the image's samples is a finite number");
  return range;
}

/// Whether these are bytes that were multiplied by 257 or 256, and so span the whole type.
template <class Sample>
bool are_widened_bytes(std::span<const Sample> samples) {
  const auto are_multiples_of = [&](uint32_t factor) {
    return std::ranges::all_of(
        samples, [&](Sample sample) { return static_cast<uint32_t>(sample) % factor == 0; });
  };
  return are_multiples_of(257) || are_multiples_of(256);
}

/// The least of the depths that cameras and converters use that holds the samples.
Range shallowest_range(const Range& extremes, const Range& otherwise) {
  for (const int bits : {8, 10, 12, 14, 16}) {
    const Range range = unsigned_range(bits);
    if (range.holds(extremes) && otherwise.holds(range)) return range;
  }
  return otherwise;
}

Range signed_range(const Range& extremes, int bits) {
  const double half = std::exp2(bits - 1);
  if (extremes.low >= 0) return shallowest_range(extremes, {0, half - 1});
  // A scan or a height map uses a sliver of its type, which would be an even grey.
  const bool uses_type = extremes.high - extremes.low >= half / 2;
  return uses_type ? Range{-half, half - 1} : extremes;
}

Range real_range(const Range& extremes) {
  // Highlights pass 1 by a little; bytes that were only converted pass it by far.
  constexpr double kBrightestHighlight = 16;
  if (Range{0, 1}.holds(extremes)) return {0, 1};
  if (Range{-1, 1}.holds(extremes)) return {-1, 1};
  if (extremes.low < 0) return extremes;
  const Range from_zero{0, extremes.high};
  if (extremes.high <= kBrightestHighlight) return from_zero;
  return unsigned_range(16).holds(extremes) ? shallowest_range(extremes, unsigned_range(16))
                                            : from_zero;
}

template <class Sample>
Range black_to_white(std::span<const Sample> samples, const Range& extremes, SampleType type) {
  if (type.kind == SampleKind::real) return real_range(extremes);
  if (type.kind == SampleKind::signed_integer) return signed_range(extremes, type.bits);
  const Range whole = unsigned_range(type.bits);
  // A file that declares 10, 12 or 14 bits means it.
  if (type.bits < 16) return whole;
  if (type.bits == 16 && are_widened_bytes(samples)) return whole;
  return shallowest_range(extremes, whole);
}

void warn_of_guess(const Range& extremes, const Range& range, SampleType type) {
  const bool is_real = type.kind == SampleKind::real;
  const bool is_signed = type.kind == SampleKind::signed_integer;
  const Range usual = is_real ? Range{0, 1} : unsigned_range(type.bits);
  if (range == usual) return;
  const char* kind = is_real ? " floating-point" : is_signed ? " signed" : "";
  log(Severity::warning,
      fmt::format(
          "the {}-bit{} samples run from {:g} to {:g}; taking {:g} as black and {:g} as white",
          type.bits, kind, extremes.low, extremes.high, range.low, range.high));
}

template <class Sample>
void scale_to_bytes(Image& image, std::span<const Sample> samples, SampleType type) {
  const Range extremes = extremes_of(samples);
  const Range range = black_to_white(samples, extremes, type);
  warn_of_guess(extremes, range, type);

  const double scale = range.high > range.low ? 255 / (range.high - range.low) : 0;
  const size_t copies = image.pixels.size() / samples.size();
  auto pixel = image.pixels.begin();
  for (const double sample : samples) {
    const double level = (sample - range.low) * scale;
    const double byte = std::isnan(level) ? 0 : std::clamp(level + 0.5, 0.0, 255.0);
    pixel = std::fill_n(pixel, copies, static_cast<uint8_t>(byte));
  }
}

}  // namespace

void set_pixels(Image& image, std::span<const uint16_t> samples) {
  scale_to_bytes(image, samples, {});
}

void set_pixels(Image& image, std::span<const float> samples, SampleType type) {
  const auto is_finite = [](float sample) { return std::isfinite(sample); };
  scale_to_bytes(image, samples, type);
  if (!std::ranges::all_of(samples, is_finite))
    log(Severity::warning, "some samples are not finite; taking NaN as black");
}

}  // namespace ingot::vision
