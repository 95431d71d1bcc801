#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace ingot {

/// Remembers what lowering computes from a model's constants, such as dequantised weights and
/// folded biases. Each shape then gets the very same tensors, and so finds them already packed.
///
/// A result is kept only if all its sources last: they are a graph's constants or earlier results.
/// What depends on a shape is computed each time, so the cache does not grow with the shapes seen.
class DerivedConstants {
 public:
  using TensorList = std::vector<Tensor>;

  /// May put the same elements in other memory.
  using Store = std::function<void(TensorList&)>;

  /// `store` is given the results that are to be kept.
  explicit DerivedConstants(Store store = {}) : store_(std::move(store)) {}

  /// Declares that the constants of the graph and of its bodies last.
  void add_constants_of(const Graph& graph);

  /// `recipe` must name all that `compute` depends on, bar the types, shapes and elements of
  /// `sources`. Nothing may write to the results.
  TensorList get_all(const TensorList& sources, const std::string& recipe,
                     const std::function<TensorList()>& compute);
  Tensor get(const TensorList& sources, const std::string& recipe,
             const std::function<Tensor()>& compute);

  Tensor cast(const Tensor& tensor, DataType type);
  float largest_magnitude(const Tensor& tensor);
  /// Float32 zeros that last as `owner` does, such as the bias of weights that have none.
  Tensor zeros_for(const Tensor& owner, int64_t count);

  /// Gives back the pages of the lasting tensors that lie in mapped files.
  void release_pages();

 private:
  void mark_as_lasting(const Tensor& tensor);
  bool lasts(const Tensor& tensor) const;

  const Store store_;
  std::mutex mutex_;
  /// By address. Holding each tensor keeps another from taking that address.
  std::unordered_map<const void*, Tensor> lasting_;
  std::unordered_map<std::string, TensorList> results_;
};

}  // namespace ingot
