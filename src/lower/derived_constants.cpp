#include "lower/derived_constants.h"

#include <algorithm>

#include "core/mapped_file.h"
#include "core/types.h"

namespace ingot {
namespace {

std::string key_of(const std::vector<Tensor>& sources, const std::string& recipe) {
  std::string key;
  for (const Tensor& source : sources)
    key += fmt::format("{} {} {};", source.data(), to_string(source.type()),
                       to_string(source.shape()));
  return key + recipe;
}

}  // namespace

void DerivedConstants::mark_as_lasting(const Tensor& tensor) {
  if (tensor.size() > 0) lasting_.try_emplace(tensor.data(), tensor);
}

bool DerivedConstants::lasts(const Tensor& tensor) const {
  return !tensor || lasting_.contains(tensor.data());
}

void DerivedConstants::add_constants_of(const Graph& graph) {
  for (const Node& node : graph.nodes)
    for (const auto& [role, body] : node.bodies) add_constants_of(*body);
  const std::lock_guard lock(mutex_);
  for (const auto& [name, value] : graph.constants) mark_as_lasting(value);
}

DerivedConstants::TensorList DerivedConstants::get_all(const TensorList& sources,
                                                       const std::string& recipe,
                                                       const std::function<TensorList()>& compute) {
  std::unique_lock lock(mutex_);
  const bool sources_last =
      std::ranges::all_of(sources, [&](const Tensor& source) { return lasts(source); });
  if (!sources_last) {
    lock.unlock();
    return compute();
  }
  const std::string key = key_of(sources, recipe);
  const auto found = results_.find(key);
  if (found != results_.end()) return found->second;

  lock.unlock();
  TensorList computed = compute();
  if (store_) store_(computed);
  lock.lock();
  // If another thread was quicker, its results stand.
  const TensorList& results = results_.try_emplace(key, computed).first->second;
  for (const Tensor& result : results) mark_as_lasting(result);
  return results;
}

Tensor DerivedConstants::get(const TensorList& sources, const std::string& recipe,
                             const std::function<Tensor()>& compute) {
  return get_all(sources, recipe, [&] { return TensorList{compute()}; }).front();
}

Tensor DerivedConstants::cast(const Tensor& tensor, DataType type) {
  if (tensor.type() == type) return tensor;
  return get({tensor}, fmt::format("cast {}", to_string(type)), [&] { return tensor.cast(type); });
}

float DerivedConstants::largest_magnitude(const Tensor& tensor) {
  constexpr int64_t kQuickerToScan = 1024;
  if (tensor.size() <= kQuickerToScan) return ingot::largest_magnitude(tensor);
  const auto scan = [&] { return make_scalar(ingot::largest_magnitude(tensor)); };
  return *get({tensor}, "largest magnitude", scan).data<float>();
}

Tensor DerivedConstants::zeros_for(const Tensor& owner, int64_t count) {
  const auto make_zeros = [&] { return Tensor(DataType::float32, {count}); };
  return get({owner}, fmt::format("{} zeros", count), make_zeros);
}

void DerivedConstants::release_pages() {
  const std::lock_guard lock(mutex_);
  for (const auto& [address, tensor] : lasting_) release_if_mapped(address, tensor.bytes());
}

}  // namespace ingot
