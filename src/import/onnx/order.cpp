#include "import/onnx/order.h"

#include <algorithm>
#include <queue>

namespace ingot::onnx {

std::vector<size_t> topological_order(const std::vector<Node>& nodes) {
  std::unordered_map<std::string, size_t> makers;
  for (size_t i = 0; i < nodes.size(); ++i)
    for (const std::string& name : nodes[i].outputs) makers.emplace(name, i);

  std::vector<std::vector<size_t>> readers(nodes.size());
  std::vector<size_t> awaited(nodes.size());
  std::vector<size_t> order;
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : tensors_read(nodes[i])) {
      if (!makers.contains(name)) continue;
      readers[makers[name]].push_back(i);
      ++awaited[i];
    }
    if (awaited[i] == 0) ready.push(i);
  }
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const size_t reader : readers[order.back()])
      if (--awaited[reader] == 0) ready.push(reader);
  }
  if (order.size() < nodes.size()) {
    const auto stuck = std::ranges::find_if(awaited, [](size_t count) { return count > 0; });
    fail("the graph has a cycle, on which {} depends", nodes[stuck - awaited.begin()].title());
  }
  return order;
}

}  // namespace ingot::onnx
