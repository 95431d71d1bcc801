#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ingot/layer.h"
#include "ingot/options.h"

namespace ingot {

/// A model to define or edit in code, and then give to `Engine::build`. Tensors are known by name,
/// and each layer comes after those that it reads. One thread may use it at a time.
class INGOT_API Network {
 public:
  struct Input {
    std::string name;
    DataType type = DataType::float32;
    /// With `kFree` for each size that may change between runs.
    Shape shape;
    /// Empty, or the shape to build for if `Options` gives none.
    Shape default_shape;
  };

  /// For the layers of a Caffe model that a program computes itself, whatever their types.
  struct CaffeOverrides {
    /// Whether the layer of this name is one.
    std::function<bool(const std::string& name)> claims;
    /// Sets the operator and the attributes of one, and gives the shapes of its outputs.
    std::function<std::vector<Shape>(Layer& layer, const std::vector<Shape>& inputs,
                                     const std::vector<Tensor>& weights)>
        define;
  };

  Network();
  Network(Network&&) noexcept;
  Network& operator=(Network&&) noexcept;
  ~Network();

  /// Reads an ONNX file or a prototxt. Of the options it heeds `weights`, `random_weights` and
  /// `outputs`.
  static Network open(const std::filesystem::path& model, const Options& options = {});
  /// External data is looked for in `folder`.
  static Network from_onnx(std::string_view bytes, const std::filesystem::path& folder = ".");
  /// One node, read as if from an ONNX file, so that it may be any that the importer spells out. It
  /// gives the network's inputs and outputs their names.
  static Network from_onnx_node(Layer node, const std::vector<TensorType>& inputs);
  /// Without a caffemodel the weights are random. `inner_product_4d` makes that layer give NxCx1x1
  /// instead of NxC.
  static Network from_caffe(std::string_view prototxt, std::optional<std::string_view> caffemodel,
                            bool inner_product_4d = false, const CaffeOverrides& overrides = {});
  /// Whether `op` is built in or a registered custom layer.
  static bool supports(const std::string& op);
  /// Reads what `serialize` wrote, or the simplified graph of any plan.
  static Network deserialize(std::string_view plan);
  /// A plan of the network as it stands: nothing is folded, and nothing tuned.
  std::string serialize() const;

  // Each of these three gives the name of the new tensor, and makes one up where it gets none.
  std::string add_input(Input input);
  /// The elements are shared with `value`, also by the engines that are built.
  std::string add_constant(const Tensor& value, const std::string& name = "");
  std::string add(const std::string& op, std::vector<std::string> inputs,
                  Attributes attributes = {});

  /// Appends a layer with a name, or with any number of outputs.
  void add_layer(Layer layer);
  /// Appends `layer` with the subgraphs (the branches of If, the body of Loop) that layer `index`
  /// of `source` has.
  void add_layer(Layer layer, const Network& source, size_t index);
  /// Appends `layer` with these subgraphs, by the names of its attributes. An input of theirs that
  /// has the name of one of this network's tensors stands for that tensor.
  void add_layer(Layer layer, const std::map<std::string, const Network*>& subgraphs);
  /// Replaces a layer, keeping its subgraphs. Whether the layers still fit together is checked by
  /// the build.
  void set_layer(size_t index, Layer layer);
  /// Removes the layers from `count` on.
  void truncate(size_t count);
  void set_outputs(std::vector<std::string> tensors);

  std::vector<Input> inputs() const;
  const std::vector<std::string>& outputs() const;
  const Tensors& constants() const;
  size_t layer_count() const;
  /// The reference lasts until the network changes.
  const Layer& layer(size_t index) const;

  /// A size is `kFree` if it depends on a free size or on the data. Throws if a layer does not suit
  /// its inputs.
  TensorType type_of(const std::string& tensor) const;

 private:
  friend class Engine;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot
