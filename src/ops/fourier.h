#pragma once

#include <complex>
#include <span>
#include <vector>

namespace ingot::ops {

using Complex = std::complex<double>;

/// The forward discrete Fourier transform of one length, in time n log n whatever that length is.
class FourierTransform {
 public:
  explicit FourierTransform(size_t length);

  /// In place.
  void operator()(std::span<Complex> signal) const;

 private:
  void transform_power_of_two(std::span<Complex> signal) const;

  /// The first half of the roots of unity, for the power of two that is transformed.
  std::vector<Complex> roots_;
  // Any other length is Bluestein's convolution with a chirp. Both are empty for a power of two.
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_spectrum_;
};

}  // namespace ingot::ops
