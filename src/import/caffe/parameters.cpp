#include "import/caffe/parameters.h"

#include <xxhash.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>

#include "core/error.h"

namespace ingot::caffe {
namespace {

/// The SplitMix64 generator.
uint64_t next_random(uint64_t& state) {
  uint64_t bits = state += 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

Shape shape_of(const Blob& blob) {
  if (blob.has_num() || blob.has_channels() || blob.has_height() || blob.has_width())
    return {blob.num(), blob.channels(), blob.height(), blob.width()};
  return {blob.shape().dim().begin(), blob.shape().dim().end()};
}

/// As `read_blob`, but the usual list of floats is taken from the parser and not copied.
Tensor take_blob(Blob& blob) {
  const Shape shape = shape_of(blob);
  const bool has_only_floats = blob.double_data().empty() && !blob.has_raw_data();
  if (!has_only_floats || blob.data().empty() || blob.data_size() != element_count(shape))
    return read_blob(blob);
  const auto values = std::make_shared<google::protobuf::RepeatedField<float>>();
  values->Swap(blob.mutable_data());
  return {DataType::float32, shape, values->mutable_data(), values};
}

template <class StoredLayer>
void take_blobs(StoredLayer& layer, StoredParameters& parameters) {
  if (layer.blobs().empty()) return;
  std::vector<Tensor> blobs;
  with_error_context(fmt::format("the caffemodel's layer '{}'", layer.name()), [&] {
    for (Blob& blob : *layer.mutable_blobs()) blobs.push_back(take_blob(blob));
  });
  parameters[layer.name()] = std::move(blobs);
  StoredLayer().Swap(&layer);  // frees the parser's copy
}

}  // namespace

Tensor read_blob(const Blob& blob) {
  const Shape shape = shape_of(blob);
  DataType type = DataType::float32;
  const void* data = blob.data().data();
  size_t bytes = blob.data().size() * sizeof(float);
  if (!blob.double_data().empty()) {
    type = DataType::float64;
    data = blob.double_data().data();
    bytes = blob.double_data().size() * sizeof(double);
  } else if (blob.has_raw_data()) {
    constexpr DataType kRawTypes[] = {DataType::float64, DataType::float32, DataType::float16};
    if (blob.raw_data_type() < 0 || blob.raw_data_type() >= std::ssize(kRawTypes))
      fail("a blob has the unknown type {}", blob.raw_data_type());
    type = kRawTypes[blob.raw_data_type()];
    data = blob.raw_data().data();
    bytes = blob.raw_data().size();
  }
  if (bytes != element_count(shape) * size_of(type))
    fail("a blob of shape {} holds {} values", to_string(shape), bytes / size_of(type));
  const Tensor tensor(type, shape);
  if (bytes > 0) std::memcpy(tensor.data(), data, bytes);
  return tensor.cast(DataType::float32);
}

StoredParameters read_caffemodel(std::string_view bytes) {
  Weights weights;
  if (bytes.size() > INT_MAX ||
      !weights.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    fail("the caffemodel is damaged or cut short");
  StoredParameters parameters;
  for (Weights::Layer& layer : *weights.mutable_layer()) take_blobs(layer, parameters);
  for (Weights::V1Layer& layer : *weights.mutable_layers())
    layer.has_layer() ? take_blobs(*layer.mutable_layer(), parameters)
                      : take_blobs(layer, parameters);
  return parameters;
}

Tensor random_blob(const Shape& shape, Moments moments, std::string_view seed) {
  const Tensor tensor(DataType::float32, shape);
  const auto step = static_cast<float>(std::sqrt(3 * moments.variance) / 32768);
  const auto mean = static_cast<float>(moments.mean);
  float* values = tensor.data<float>();
  uint64_t state = XXH3_64bits(seed.data(), seed.size());
  uint64_t bits = 0;
  for (int64_t i = 0, count = tensor.size(); i < count; ++i, bits >>= 16) {
    if (i % 4 == 0) bits = next_random(state);
    values[i] = mean + step * static_cast<float>(static_cast<int16_t>(bits));
  }
  return tensor;
}

void scale_row_means(const Tensor& matrix, double factor) {
  if (matrix.size() == 0) return;
  const int64_t length = matrix.size() / matrix.shape()[0];
  for (float *row = matrix.data<float>(), *end = row + matrix.size(); row != end; row += length) {
    const auto shift = static_cast<float>((factor - 1) * std::reduce(row, row + length) /
                                          static_cast<double>(length));
    std::for_each(row, row + length, [shift](float& value) { value += shift; });
  }
}

Moments rectified(Moments x) {
  const double deviation = std::sqrt(x.variance);
  const double z = x.mean / deviation;
  const double positive = std::erfc(-z / std::numbers::sqrt2) / 2;
  const double density = std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
  const double mean = x.mean * positive + deviation * density;
  const double mean_square =
      (x.mean * x.mean + x.variance) * positive + x.mean * deviation * density;
  return {mean, mean_square - mean * mean};
}

}  // namespace ingot::caffe
