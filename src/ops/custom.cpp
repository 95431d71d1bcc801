#include "ops/custom.h"

#include <mutex>

#include "ops/operator.h"

namespace ingot {
namespace {

using Versions = std::map<std::string, CustomLayerFactory>;

class Registry {
 public:
  void add(const std::string& op, const std::string& version, CustomLayerFactory factory) {
    const std::lock_guard lock(mutex_);
    layers_[op][version] = std::move(factory);
  }

  /// An operator of another ONNX domain is called "domain.op", and may be registered with or
  /// without the domain.
  Versions versions_of(const std::string& op) {
    const std::lock_guard lock(mutex_);
    auto found = layers_.find(op);
    if (found == layers_.end()) found = layers_.find(op.substr(op.rfind('.') + 1));
    return found == layers_.end() ? Versions{} : found->second;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Versions> layers_;
};

Registry& registry() {
  // Never destroyed: a factory's code may be in a library that is unloaded before the program ends.
  static auto* instance = new Registry;
  return *instance;
}

}  // namespace

void register_custom_layer(const std::string& op, const std::string& version,
                           CustomLayerFactory factory) {
  if (op.empty() || !factory) fail("a custom layer needs a name and a factory");
  registry().add(op, version, std::move(factory));
}

bool is_custom_layer(const Node& node) {
  return !ops::find_operator(node.op) && !registry().versions_of(node.op).empty();
}

std::unique_ptr<CustomLayer> create_custom_layer(const Node& node) {
  const std::string version = node.get<std::string>("plugin_version", "1");
  const Versions versions = registry().versions_of(node.op);
  if (!versions.contains(version)) {
    std::vector<std::string> known;
    for (const auto& [other, factory] : versions) known.push_back(other);
    fail("version '{}' of custom layer '{}' is not registered; the registered ones are: {}",
         version, node.op, known.empty() ? "none" : quoted_list(known));
  }
  std::unique_ptr<CustomLayer> layer = versions.at(version)(node.attributes);
  if (!layer) fail("the factory of custom layer '{}' made nothing", node.op);
  return layer;
}

}  // namespace ingot
