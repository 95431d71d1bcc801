#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "import/caffe/import.h"
#include "import/caffe/parameters.h"
#include "import/caffe/prototxt.pb.h"
#include "ops/evaluate.h"

namespace ingot::caffe {

using Ints = std::vector<int64_t>;

/// A tensor of the graph. Its shape is the one that follows from the inputs' declared shapes: it
/// tells the rank and the size of learned parameters, but any other size must reach the graph
/// through `Emitter::sizes`, as it may change.
struct Value : Operand {
  std::string name;
  /// Roughly, under random weights and inputs of unit variance.
  Moments moments;
  /// For indices, which Caffe holds as floats: the tensor that has them exactly, if one does.
  std::string exact_indices;

  int64_t rank() const { return std::ssize(shape); }
};
using Values = std::vector<Value>;

/// Writes the nodes that stand for one layer, and hands it its learned parameters.
class Emitter {
 public:
  /// `stored` is null if parameters are to be random.
  Emitter(Graph& graph, NameSource& names, const CaffeSource& source, const Layer& layer,
          const std::vector<Tensor>* stored);

  const CaffeSource& source() const { return source_; }
  const Layer& layer() const { return layer_; }

  Values add_many(const std::string& op, const Values& inputs, Attributes attributes,
                  size_t output_count);
  Value add(const std::string& op, const Values& inputs, Attributes attributes = {});
  /// For an operator whose output's shape depends on the data: later layers take it to be shaped
  /// like `inputs[0]`.
  Value add_selection(const std::string& op, const Values& inputs, Attributes attributes);

  /// For a layer that the source claims. It takes all the stored blobs.
  Values add_claimed(const Values& inputs);

  /// Writes a body of this layer's control flow, which may read all that is written here.
  Emitter for_body(Graph& body) const { return {body, names_, source_, layer_, stored_}; }
  Value input(const Shape& shape);
  void set_outputs(const Values& outputs);
  /// The outputs have the shapes of `like`.
  Values add_with_bodies(const std::string& op, const Values& inputs, Attributes attributes,
                         const std::map<std::string, Graph>& bodies, Values like);

  Value constant(const Tensor& tensor);
  Value scalar(double value);
  Value ints(const Ints& values);

  /// The sizes of the axes [first, last) of `x` at run time.
  Value sizes(const Value& x, int64_t first, int64_t last);
  /// Reshapes to `parts`, which are lists of sizes, joined.
  Value reshape(const Value& x, const Values& parts);
  /// Appends axes of size 1 until `x` has this rank.
  Value extend(const Value& x, int64_t rank);
  /// x * scale + shift, without the steps that change nothing.
  Value affine(Value x, double scale, double shift);
  Value to_float(const Value& indices);
  Value to_indices(const Value& x);

  /// How many blobs the caffemodel has for the layer; 0 under random weights.
  size_t stored_count() const { return stored_ ? stored_->size() : 0; }
  /// The layer's next learned blob. `random` is what it is like under random weights.
  Tensor parameter(const Shape& shape, Moments random);
  /// The next blob, whose first axis counts filters that are applied to `x`. Random ones give sums
  /// of unit variance.
  Tensor filters(const Shape& shape, const Value& x);
  /// The same for any other layout, where each sum has `fan_in` terms.
  Tensor transposed_filters(const Shape& shape, const Value& x, double fan_in);
  Tensor bias(const Shape& shape) { return parameter(shape, {0, 1e-3}); }

  /// Gives the layer's results their names in the graph, and checks that no stored blob is left
  /// over.
  void finish(Values& tops, const std::vector<std::string>& names);

 private:
  Node& append(const std::string& op, const Values& inputs, Attributes attributes,
               size_t output_count);

  Graph& graph_;
  NameSource& names_;
  const CaffeSource& source_;
  const Layer& layer_;
  const std::vector<Tensor>* stored_;
  size_t first_node_;
  size_t parameters_taken_ = 0;
};

/// first, first + 1, ..., last - 1
Ints axes_from(int64_t first, int64_t last);

/// Counts a negative axis from the end. Throws if `x` has no such axis.
int64_t axis_of(const Value& x, int64_t axis);

/// Throws unless `x` is NxCxHxW.
void require_image(const Value& x);

}  // namespace ingot::caffe
