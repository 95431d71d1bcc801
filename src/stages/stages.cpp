#include "stages/stages.h"

namespace ingot {

const Node* Stage::node() const {
  if (as<Branch>()) return &as<Branch>()->node;
  if (as<Loop>()) return &as<Loop>()->node;
  if (as<HostNode>()) return &as<HostNode>()->node;
  return nullptr;
}

std::vector<std::string> Stage::reads() const {
  if (node()) return tensors_read(*node());
  std::vector<std::string> names;
  for (const GraphInput& input : as<Straight>()->graph.inputs) names.push_back(input.name);
  return names;
}

const std::vector<std::string>& Stage::writes() const {
  return node() ? node()->outputs : as<Straight>()->graph.outputs;
}

void for_each_stage(const Body& body, const std::function<void(const Stage&)>& visit) {
  for (const Stage& stage : body.stages) {
    visit(stage);
    if (stage.as<Branch>()) {
      for_each_stage(stage.as<Branch>()->then_body, visit);
      for_each_stage(stage.as<Branch>()->else_body, visit);
    }
    if (stage.as<Loop>()) for_each_stage(stage.as<Loop>()->body, visit);
  }
}

}  // namespace ingot
