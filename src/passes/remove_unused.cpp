#include <list>
#include <memory_resource>

#include "passes/simplify.h"

namespace ingot {

// It runs after every pass, so it copies no names and keeps its table in one piece of memory.
void remove_unused(Graph& graph) {
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_set<std::string_view> needed(graph.outputs.begin(), graph.outputs.end(),
                                                   graph.constants.size(), &memory);
  std::list<std::string> read_by_bodies;
  std::vector<bool> is_kept(graph.nodes.size());
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    for (const std::string& name : node.outputs) {
      const bool was_needed = needed.erase(name) > 0;
      if (was_needed && !name.empty()) is_kept[i] = true;
    }
    if (!is_kept[i]) continue;
    needed.insert(node.inputs.begin(), node.inputs.end());
    if (node.bodies.empty()) continue;
    for (std::string& name : tensors_read(node)) {
      read_by_bodies.push_back(std::move(name));
      needed.insert(read_by_bodies.back());
    }
  }
  std::erase_if(graph.constants,
                [&](const auto& constant) { return !needed.contains(constant.first); });
  std::erase_if(graph.nodes,
                [&](const Node& node) { return !is_kept[&node - graph.nodes.data()]; });
}

}  // namespace ingot
