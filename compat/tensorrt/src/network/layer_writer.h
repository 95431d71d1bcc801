#pragma once

#include "translation.h"

namespace ingot::trt {

/// Writes one of TensorRT's layers in Ingot's operators. An implicit batch is their first axis.
/// Most calls add something to the network, and give the name of its result.
class LayerWriter {
 public:
  LayerWriter(Translation& out, const Node& node, const Names& inputs, const Names& outputs);

  void write();

  std::string add(std::string_view op, Names inputs, Attributes attributes = {});
  /// Appends a layer with several outputs.
  Names add(std::string_view op, Names inputs, size_t output_count, Attributes attributes);
  std::string constant(const Tensor& value);
  std::string ints(Shape values);
  /// In the type that the layer computes in.
  std::string scalar(float value);
  std::string scalar(long double value, DataType type);
  std::string cast(const std::string& x, DataType type);
  /// As a list of int64.
  std::string as_sizes(const std::string& x);
  std::string concatenate(const Names& parts, int64_t axis = 0);
  /// What comes from constants alone has an implicit batch of 1, which only some operators
  /// broadcast.
  Names with_common_batch(Names tensors);
  /// Makes `y` the layer's output of that index.
  void give(size_t output, const std::string& y);

  TensorType type(size_t input) const;
  int64_t rank(size_t input = 0) const { return std::ssize(type(input).shape); }
  bool has(size_t input) const { return input < in.size() && !in[input].empty(); }

  Translation& out;
  const Node& node;
  const Settings& settings;
  Names in;
  const Names& outputs;

 private:
  std::string compute();
  /// The first input's type if that is real, else float32.
  DataType real_type() const;
  /// `what` names them in a message.
  std::string constant(const nv::Weights& weights, const Shape& shape, std::string_view what,
                       nv::WeightsRole role);
  /// As `cast`, but a network that is not strongly typed only rounds to a real type.
  std::string convert(const std::string& x, DataType type);
  /// The inputs, with those from `first` on in the widest of their types.
  Names in_one_type(size_t first = 0);
  void require_real_input();
  void require_explicit(std::string_view what) const;
  int64_t axis() const { return settings.axis < 0 ? settings.axis : settings.axis + batch_; }
  Shape axes() const;
  int64_t only_axis() const;
  Shape batched(Shape values, int64_t first) const;
  std::string times(const std::string& x, float factor);
  /// The values from 0 to below `count`, a scalar, along one axis of so many.
  std::string positions(const std::string& count, int64_t along, int64_t rank);

  template <size_t N>
  std::string_view chosen(const std::string_view (&names)[N]) const {
    return element(names, settings.operation, "operation");
  }

  // In write_images.cpp.
  Attributes window() const;
  bool rounds_up() const;
  std::string on_images(const std::function<std::string(const std::string&)>& action);
  std::string convolution(bool is_transposed);
  std::string pooling();
  std::string padding();
  std::string resize();
  std::string grid_sample();
  std::string suppress_non_maxima();

  // In write_arithmetic.cpp.
  std::string fully_connected();
  std::string activation();
  std::string scale();
  std::string elementwise();
  std::string matrix_multiply();
  std::string normalization();
  std::string group_normalization();
  std::string attention();
  std::string ragged_softmax();
  std::string fill();
  Attributes scaling(Names& operands);
  std::string identity();
  std::string quantize();
  std::string dequantize();

  // In write_indexing.cpp.
  std::string transpose(const std::string& x, const nv::Permutation& permutation, int64_t rank);
  std::string shuffle();
  Shape sliced_axes();
  std::string slice();
  std::string slice_by_tensors(const Shape& axes);
  std::string slice_past_edges(const Shape& axes);
  std::string slice_part(size_t input, const nv::Dims& fixed);
  std::string fold_into_axis(const std::string& indices, const std::string& length);
  std::string top_k();
  std::string gather();
  std::string scatter();
  std::string boundary();

  // In write_recurrent.cpp.
  std::string gate_weights(int32_t layer, bool of_input, int64_t depth);
  std::string gate_biases(int32_t layer);
  std::string recurrent();

  /// 1 if there is an implicit batch.
  const int64_t batch_;
};

}  // namespace ingot::trt
