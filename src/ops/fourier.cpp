#include "ops/fourier.h"

#include <bit>
#include <numbers>

namespace ingot::ops {
namespace {

/// exp(-2 pi i part / whole)
Complex root_of_unity(size_t part, size_t whole) {
  const double turns = static_cast<double>(part) / static_cast<double>(whole);
  return std::polar(1.0, -2 * std::numbers::pi * turns);
}

void reverse_bits_of_positions(std::span<Complex> signal) {
  size_t reversed = 0;
  for (size_t i = 1; i < signal.size(); ++i) {
    size_t bit = signal.size() / 2;
    for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
    reversed |= bit;
    if (i < reversed) std::swap(signal[i], signal[reversed]);
  }
}

}  // namespace

FourierTransform::FourierTransform(size_t length) {
  const bool is_power_of_two = std::has_single_bit(length);
  const size_t padded = is_power_of_two ? length : std::bit_ceil(2 * length - 1);
  for (size_t i = 0; i < padded / 2; ++i) roots_.push_back(root_of_unity(i, padded));
  if (is_power_of_two) return;

  filter_spectrum_.resize(padded);
  for (size_t i = 0; i < length; ++i) {
    chirp_.push_back(root_of_unity(i * i % (2 * length), 2 * length));
    filter_spectrum_[i] = std::conj(chirp_[i]);
    filter_spectrum_[(padded - i) % padded] = filter_spectrum_[i];
  }
  transform_power_of_two(filter_spectrum_);
}

void FourierTransform::operator()(std::span<Complex> signal) const {
  if (chirp_.empty()) return transform_power_of_two(signal);

  std::vector<Complex> work(filter_spectrum_.size());
  for (size_t i = 0; i < signal.size(); ++i) work[i] = signal[i] * chirp_[i];
  transform_power_of_two(work);
  // The inverse transform is the forward one between two conjugations.
  for (size_t i = 0; i < work.size(); ++i) work[i] = std::conj(work[i] * filter_spectrum_[i]);
  transform_power_of_two(work);
  const auto count = static_cast<double>(work.size());
  for (size_t i = 0; i < signal.size(); ++i) signal[i] = std::conj(work[i]) * chirp_[i] / count;
}

void FourierTransform::transform_power_of_two(std::span<Complex> signal) const {
  reverse_bits_of_positions(signal);
  for (size_t half = 1; half < signal.size(); half *= 2) {
    const size_t root_step = roots_.size() / half;
    for (size_t start = 0; start < signal.size(); start += 2 * half) {
      for (size_t i = 0; i < half; ++i) {
        const Complex even = signal[start + i];
        const Complex odd = signal[start + half + i] * roots_[i * root_step];
        signal[start + i] = even + odd;
        signal[start + half + i] = even - odd;
      }
    }
  }
}

}  // namespace ingot::ops
