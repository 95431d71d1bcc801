#include "engine/disk_constants.h"

#include <atomic>
#include <random>

#include "core/cache_files.h"
#include "core/mapped_file.h"
#include "core/memory.h"
#include "ingot/log.h"

namespace ingot {
namespace {

/// Less is not worth a file.
constexpr size_t kLeastBytesOnDisk = 256 << 10;
constexpr size_t kConstantAlignment = 64;

bool is_in_memory(const Tensor& tensor) {
  return tensor && !is_mapped(tensor.data(), tensor.bytes());
}

/// Those of attributes too, as any one of a plan's keeps the whole plan in memory.
void collect_tensors_in_memory(Graph& graph, std::vector<Tensor*>& tensors) {
  const auto collect = [&](Tensor* tensor) {
    if (tensor && is_in_memory(*tensor)) tensors.push_back(tensor);
  };
  for (auto& [name, constant] : graph.constants) collect(&constant);
  for (Node& node : graph.nodes) {
    for (auto& [name, attribute] : node.attributes) collect(std::get_if<Tensor>(&attribute));
    for (auto& [role, body] : node.bodies) {
      const auto own_body = std::make_shared<Graph>(*body);
      collect_tensors_in_memory(*own_body, tensors);
      body = own_body;
    }
  }
}

std::optional<Bytes> mapped_copy_of(const std::vector<std::string_view>& pieces) {
  std::random_device random;
  const std::string key = fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
  const std::optional<std::filesystem::path> path = cache_path(kEngineShelf, key);
  if (!path) return std::nullopt;
  try {
    write_cache_file(*path, pieces);
  } catch (const Error& error) {
    static std::atomic_flag has_warned;
    if (!has_warned.test_and_set())
      log(Severity::warning, fmt::format("the weights stay in memory twice: {}", error.what()));
    return std::nullopt;
  }
  std::optional<Bytes> copy = map_file(*path);
  std::error_code ignored;
  remove(*path, ignored);
  return copy;
}

void move_to_one_file(const std::vector<Tensor*>& tensors) {
  static constexpr char kPadding[kConstantAlignment] = {};
  std::vector<std::string_view> pieces;
  // Tensors that share their elements go on doing so.
  std::map<std::pair<const void*, size_t>, size_t> offsets;
  size_t total = 0;
  for (const Tensor* tensor : tensors) {
    const bool is_new = offsets.try_emplace({tensor->data(), tensor->bytes()}, total).second;
    if (!is_new) continue;
    const size_t padding =
        (kConstantAlignment - tensor->bytes() % kConstantAlignment) % kConstantAlignment;
    pieces.emplace_back(tensor->data<const char>(), tensor->bytes());
    pieces.emplace_back(kPadding, padding);
    total += tensor->bytes() + padding;
  }
  const std::optional<Bytes> file =
      total < kLeastBytesOnDisk ? std::nullopt : mapped_copy_of(pieces);
  if (!file) return;

  for (Tensor* tensor : tensors) {
    const char* data = file->view.data() + offsets.at({tensor->data(), tensor->bytes()});
    *tensor = Tensor(tensor->type(), tensor->shape(), const_cast<char*>(data), file->owner);
  }
  release_freed_memory();
}

}  // namespace

void move_constants_to_disk(Graph& graph) {
  std::vector<Tensor*> tensors;
  collect_tensors_in_memory(graph, tensors);
  move_to_one_file(tensors);
}

void move_tensors_to_disk(std::vector<Tensor>& tensors) {
  std::vector<Tensor*> in_memory;
  for (Tensor& tensor : tensors)
    if (is_in_memory(tensor)) in_memory.push_back(&tensor);
  move_to_one_file(in_memory);
}

void release_constants_on_disk(const Graph& graph) {
  for (const auto& [name, constant] : graph.constants)
    release_if_mapped(constant.data(), constant.bytes());
  for (const Node& node : graph.nodes)
    for (const auto& [role, body] : node.bodies) release_constants_on_disk(*body);
}

}  // namespace ingot
