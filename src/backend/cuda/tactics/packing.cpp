#include "backend/cuda/tactics/packing.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/half.h"
#include "core/parallel.h"
#include "core/shape.h"

namespace ingot::cuda {
namespace {

constexpr int64_t kWidestTile = 256;
constexpr int64_t kLongestTileRow = 128;

template <class T>
Memory upload_lines(Gpu& gpu, int64_t lines, int64_t width,
                    const std::function<void(int64_t, float*)>& fill) {
  constexpr int64_t kNumbersPerTask = 1 << 16;
  constexpr int64_t kNumbersPerThread = 1 << 19;
  const int64_t count = lines * width;
  const int64_t slack = kWidestTile * kLongestTileRow;
  const int64_t lines_per_task = ceil_div(kNumbersPerTask, width);
  const Memory host = allocate_host((count + slack) * sizeof(T));
  T* packed = static_cast<T*>(host.get());
  std::fill_n(packed + count, slack, T{});
  in_parallel(ceil_div(lines, lines_per_task),
              std::min<int64_t>(ceil_div(count, kNumbersPerThread), 8), [&](size_t task) {
                std::vector<float> values(width);
                const int64_t first = static_cast<int64_t>(task) * lines_per_task;
                for (int64_t line = first; line < std::min(lines, first + lines_per_task); ++line) {
                  std::ranges::fill(values, 0.0f);
                  fill(line, values.data());
                  std::ranges::transform(values, packed + line * width,
                                         [](float value) { return T(value); });
                }
              });
  return gpu.upload(packed, (count + slack) * sizeof(T));
}

/// wgmma would cut the spare bits off, which shrinks every weight a little.
struct TensorFloat32 {
  TensorFloat32() = default;
  explicit TensorFloat32(float value) : bits(std::bit_cast<uint32_t>(value)) {
    constexpr uint32_t kLastPlace = 1 << 13;
    if (!std::isnan(value)) bits = (bits + kLastPlace / 2) & ~(kLastPlace - 1);
  }

  uint32_t bits = 0;
};

struct BrainFloat16 {
  BrainFloat16() = default;
  explicit BrainFloat16(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    const uint32_t to_even = 0x7FFF + (wide >> 16 & 1);
    bits = std::isnan(value) ? 0x7FC0 : (wide + to_even) >> 16;
  }

  uint16_t bits = 0;
};

/// For a number that E4M3 holds. Its bits are those of a float16 that is 256 times smaller.
struct Float8 {
  Float8() = default;
  explicit Float8(float value) {
    const auto half = std::bit_cast<uint16_t>(Half(value / 256));
    bits = std::isnan(value) ? 0x7F : (half >> 8 & 0x80) | (half >> 7 & 0x7F);
  }

  uint8_t bits = 0;
};

auto uploader_of(const Arithmetic& arithmetic) {
  if (arithmetic == kFloat16) return upload_lines<Half>;
  if (arithmetic == kBrainFloat16) return upload_lines<BrainFloat16>;
  if (arithmetic == kFloat8) return upload_lines<Float8>;
  if (arithmetic == kTensorFloat32) return upload_lines<TensorFloat32>;
  if (arithmetic == kInt8) return upload_lines<int8_t>;
  return upload_lines<float>;
}

}  // namespace

PackedWeights pack_weights(KernelResources& resources, const Convolution& convolution,
                           const std::string& layout, int64_t lines, int64_t width,
                           const std::function<void(int64_t, float*)>& fill) {
  const std::string key = fmt::format("{} {} {}x{} in {}", layout, convolution.arithmetic.name,
                                      lines, width, convolution.groups);
  const auto upload = uploader_of(convolution.arithmetic);
  auto per_channel = [&](const Tensor& values) {
    return resources.weights.get(values, "padded", [&] {
      std::vector<float> padded(values.size() + kWidestTile);
      std::copy_n(values.data<float>(), values.size(), padded.begin());
      return resources.gpu->upload(padded.data(), padded.size() * sizeof(float));
    });
  };
  return {resources.weights.get(convolution.filter, key,
                                [&] { return upload(*resources.gpu, lines, width, fill); }),
          per_channel(convolution.bias),
          convolution.scales ? per_channel(convolution.scales) : nullptr};
}

GroupedProduct::GroupedProduct(const Step& step) : convolution_(step.as<Convolution>()) {
  groups = convolution_->groups;
  channels = step.inputs[0].shape[1] / groups;
  columns = convolution_->bias.size() / groups;
  rows = step.output().size() / convolution_->bias.size();
  const int64_t packet = std::max<int64_t>(16 / size_of(convolution_->arithmetic.factor), 8);
  auto suffices = [&] {
    return groups % joined_ == 0 && channels * joined_ % packet == 0 &&
           columns * joined_ % packet == 0 && std::max(channels, columns) * joined_ >= 32;
  };
  while (joined_ < groups && !suffices()) ++joined_;
  groups /= joined_;
  channels *= joined_;
  columns *= joined_;
}

void GroupedProduct::read(int64_t group, int64_t column, int64_t tap, int64_t first, int64_t count,
                          float* to) const {
  if (column >= columns) return;
  const int64_t own_channels = channels / joined_;
  const int64_t own_first = column / (columns / joined_) * own_channels;
  const int64_t y = tap / convolution_->window.size[1];
  const int64_t x = tap % convolution_->window.size[1];
  const Filter& filter = convolution_->filter;
  const int64_t begin = std::max(first, own_first);
  const int64_t end = std::min(first + count, own_first + own_channels);
  const int64_t start = (group * columns + column) * filter.strides[0] + y * filter.strides[2] +
                        x * filter.strides[3];
  auto copy = [&, stride = filter.strides[1]](const auto* values) {
    for (int64_t channel = begin; channel < end; ++channel)
      to[channel - first] = static_cast<float>(values[start + (channel - own_first) * stride]);
  };
  if (filter.values.type() == DataType::float16) return copy(filter.values.data<Half>());
  filter.values.type() == DataType::int8 ? copy(filter.values.data<int8_t>())
                                         : copy(filter.values.data<float>());
}

}  // namespace ingot::cuda
