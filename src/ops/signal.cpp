// A signal's last axis holds a real number, or a real and an imaginary part.
#include <cmath>
#include <numbers>

#include "ops/arrays.h"
#include "ops/fourier.h"
#include "ops/onnx_types.h"

namespace ingot::ops {
namespace {

void expect_signal(const ShapeCall& call) {
  call.expect_least_rank(0, 2);
  const Size parts = call.sizes(0).back();
  if (surely_differ(parts, 1) && surely_differ(parts, 2))
    call.reject(0, "have a last size of 1 or 2, for real or complex numbers");
}

Size positive(Size length, std::string_view role) {
  if (surely_less(length, 1)) fail("the {} is {}, but must be positive", role, length.number());
  return length;
}

/// Cuts or pads the numbers to the signal's length.
void load(std::span<const double> numbers, int64_t parts, std::span<Complex> signal) {
  std::ranges::fill(signal, 0);
  const size_t count = std::min(signal.size(), numbers.size() / parts);
  for (size_t i = 0; i < count; ++i)
    signal[i] = {numbers[i * parts], parts == 2 ? numbers[2 * i + 1] : 0};
}

void store(std::span<const Complex> signal, int64_t parts, std::span<double> numbers) {
  for (size_t i = 0; i < numbers.size() / parts; ++i) {
    numbers[i * parts] = signal[i].real();
    if (parts == 2) numbers[2 * i + 1] = signal[i].imag();
  }
}

enum DftInput : size_t { kLength = 1, kAxis };

size_t dft_axis(const ShapeCall& call) {
  const size_t axis = resolve_axis(call.integer(kAxis, -2), call.rank(0));
  if (axis + 1 == call.rank(0)) fail("the last axis holds a number's parts, and is no signal");
  return axis;
}

/// From half a spectrum to a real signal.
bool is_real_inverse(const ShapeCall& call) {
  return call.flag("inverse") && call.flag("onesided");
}

Size dft_length(const ShapeCall& call) {
  if (call.has(kLength)) return positive(call.listed_size(kLength), "length");
  const Size given = call.sizes(0)[dft_axis(call)];
  return positive(is_real_inverse(call) ? (given - 1) * 2 : given, "length");
}

Types dft_types(const ShapeCall& call) {
  expect_signal(call);
  Sizes sizes = call.sizes(0);
  if (call.varies(kAxis)) {
    sizes = call.unknown_sizes(sizes.size());
  } else {
    const bool is_halved = call.flag("onesided") && !call.flag("inverse");
    sizes[dft_axis(call)] = is_halved ? dft_length(call) / 2 + 1 : dft_length(call);
  }
  sizes.back() = is_real_inverse(call) ? 1 : 2;
  return {{call.type(0), sizes}};
}

/// A real signal's upper bins are the conjugates of its lower ones.
void mirror(std::span<Complex> spectrum) {
  for (size_t i = spectrum.size() / 2 + 1; i < spectrum.size(); ++i)
    spectrum[i] = std::conj(spectrum[spectrum.size() - i]);
}

Results dft(const Call& call) {
  const std::vector<size_t> axes = {dft_axis(call), call.rank(0) - 1};
  const Shape& shape = call.output_shape();
  const Tensor x = to_rows(call.doubles(0), axes);
  const Tensor y(DataType::float64, {x.shape()[0], shape[axes[0]] * shape.back()});
  const bool is_inverse = call.flag("inverse");
  std::vector<Complex> signal(dft_length(call).number());
  const FourierTransform transform(signal.size());
  for (int64_t i = 0; i < x.shape()[0]; ++i) {
    load(row<double>(x, i), call.shape(0).back(), signal);
    if (is_real_inverse(call)) mirror(signal);
    if (is_inverse) {
      // It is the forward transform of the spectrum read backwards.
      std::reverse(signal.begin() + 1, signal.end());
      for (Complex& bin : signal) bin /= static_cast<double>(signal.size());
    }
    transform(signal);
    store(signal, shape.back(), row<double>(y, i));
  }
  return {from_rows(y, shape, axes)};
}

enum StftInput : size_t { kFrameStep = 1, kWindow, kFrameLength };

Size frame_length(const ShapeCall& call) {
  if (call.has(kFrameLength)) return positive(call.listed_size(kFrameLength), "frame's length");
  if (!call.has(kWindow)) fail("it needs a window or a frame length");
  return positive(call.sizes(kWindow)[0], "window's length");
}

/// Exporters leave out the last axis of a real signal.
Types stft_types(const ShapeCall& call) {
  if (call.rank(0) != 2) {
    call.expect_rank(0, 3);
    expect_signal(call);
  }
  call.expect_rank(kWindow, 1);
  const Size length = frame_length(call);
  call.expect_shape(kWindow, {length});
  const Size samples = call.sizes(0)[1];
  if (surely_less(samples, length)) call.reject(0, "hold at least one frame");
  const Size step = positive(call.listed_size(kFrameStep), "step");
  const Size frames = (samples - length) / step + 1;
  const Size bins = call.flag("onesided", true) ? length / 2 + 1 : length;
  return {{call.type(0), {call.sizes(0)[0], frames, bins, 2}}};
}

Results stft(const Call& call) {
  const Shape& shape = call.output_shape();
  const int64_t parts = call.rank(0) == 3 ? call.shape(0)[2] : 1;
  const int64_t step = call.integer(kFrameStep);
  const Tensor x = call.doubles(0).reshaped({shape[0], call.shape(0)[1] * parts});
  const Tensor y(DataType::float64, {shape[0] * shape[1], shape[2] * 2});
  std::vector<Complex> frame(frame_length(call).number());
  const std::vector<double> window = call.has(kWindow) ? to_vector<double>(call.value(kWindow))
                                                       : std::vector<double>(frame.size(), 1);
  const FourierTransform transform(frame.size());
  for (int64_t i = 0; i < y.shape()[0]; ++i) {
    const int64_t start = i % shape[1] * step;
    load(row<double>(x, i / shape[1]).subspan(start * parts), parts, frame);
    for (size_t t = 0; t < frame.size(); ++t) frame[t] *= window[t];
    transform(frame);
    store(frame, 2, row<double>(y, i));
  }
  return {y};
}

DataType output_type(const ShapeCall& call) {
  return from_onnx_type(call.integer("output_datatype", to_onnx_type(DataType::float32)));
}

Types window_types(const ShapeCall& call) { return {{output_type(call), {call.listed_size(0)}}}; }

/// a0 - a1 cos(t) + a2 cos(2 t), over one turn.
Operator cosine_window(std::string_view name, double a0, double a1, double a2) {
  const auto run = [=](const Call& call) -> Results {
    const Tensor y(DataType::float64, call.output_shape());
    const auto period = static_cast<double>(call.flag("periodic", true) ? y.size() : y.size() - 1);
    for (int64_t i = 0; i < y.size(); ++i) {
      const double angle = 2 * std::numbers::pi * static_cast<double>(i) / period;
      y.data<double>()[i] = a0 - a1 * std::cos(angle) + a2 * std::cos(2 * angle);
    }
    return {y};
  };
  return {name, "size!:index", "output", "output_datatype:int periodic:flag", window_types, run};
}

enum MelInput : size_t { kBands, kDftLength, kSampleRate, kLowerEdge, kUpperEdge };

Types mel_types(const ShapeCall& call) {
  const Size bins = positive(call.listed_size(kDftLength), "length") / 2 + 1;
  return {{output_type(call), {bins, call.listed_size(kBands)}}};
}

/// Band i rises from the bin at i to that at i + 1, and falls to that at i + 2.
Ints mel_corners(const Call& call) {
  const auto to_mel = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
  const int64_t count = call.integer(kBands) + 2;
  const double lowest = to_mel(call.real(kLowerEdge));
  const double spacing = (to_mel(call.real(kUpperEdge)) - lowest) / static_cast<double>(count);
  Ints corners;
  for (int64_t i = 0; i < count; ++i) {
    const double mel = lowest + spacing * static_cast<double>(i);
    const double hertz = 700 * (std::pow(10, mel / 2595) - 1);
    const double bin = std::floor((call.real(kDftLength) + 1) * hertz / call.real(kSampleRate));
    const bool is_inside = bin >= 0 && bin < static_cast<double>(call.output_shape()[0]);
    if (!is_inside) fail("the edges must lie between 0 and half the sample rate");
    corners.push_back(static_cast<int64_t>(bin));
  }
  return corners;
}

Results mel_weights(const Call& call) {
  const Ints corners = mel_corners(call);
  const Tensor y(DataType::float64, call.output_shape());
  for (int64_t band = 0; band < y.shape()[1]; ++band) {
    const int64_t peak = corners[band + 1];
    for (int64_t bin = corners[band] + 1; bin < corners[band + 2]; ++bin) {
      const int64_t foot = corners[bin < peak ? band : band + 2];
      row<double>(y, bin)[band] =
          static_cast<double>(bin - foot) / static_cast<double>(peak - foot);
    }
    row<double>(y, peak)[band] = 1;
  }
  return {y};
}

}  // namespace

std::vector<Operator> signal_operators() {
  return {
      {"DFT", "input:real dft_length?!:index axis?!:index", "output", "inverse:flag onesided:flag",
       dft_types, dft},
      {"STFT", "signal:real frame_step!:index window?:signal frame_length?!:index", "output",
       "onesided:flag", stft_types, stft},
      cosine_window("HannWindow", 0.5, 0.5, 0),
      cosine_window("HammingWindow", 25.0 / 46, 21.0 / 46, 0),
      cosine_window("BlackmanWindow", 0.42, 0.5, 0.08),
      {"MelWeightMatrix",
       "num_mel_bins!:index dft_length!:index sample_rate:index lower_edge_hertz:real "
       "upper_edge_hertz:real",
       "output", "output_datatype:int", mel_types, mel_weights},
  };
}

}  // namespace ingot::ops
