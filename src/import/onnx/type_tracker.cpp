#include "import/onnx/type_tracker.h"

#include <algorithm>

namespace ingot::onnx {
namespace {

/// A larger constant decides no shape. Without its value the walk computes nothing from weights.
constexpr int64_t kLongestList = 1024;

}  // namespace

void TypeTracker::declare(const std::string& name, const TensorType& type) {
  walk_.define_input({name, type.type, type.shape});
}

const TracedTensor* TypeTracker::find(const std::string& name) {
  const bool needs_no_nodes = graph_.constant(name) || walk_.tensors().contains(name);
  while (!needs_no_nodes && followed_nodes_ < graph_.nodes.size())
    follow(graph_.nodes[followed_nodes_++]);
  return make_known(name) ? &walk_[name] : nullptr;
}

void TypeTracker::follow(const Node& node) {
  const auto is_known = [&](const std::string& name) { return make_known(name); };
  try {
    if (std::ranges::all_of(tensors_read(node), is_known)) return walk_.walk(node);
  } catch (const Error&) {
    // The build reports it, if the node is used.
  }
  unknown_.insert(node.outputs.begin(), node.outputs.end());
}

bool TypeTracker::make_known(const std::string& name) {
  if (walk_.tensors().contains(name)) return true;
  if (unknown_.contains(name)) return false;
  if (const Tensor* constant = graph_.constant(name)) {
    if (constant->size() <= kLongestList)
      walk_.define_constant(name, *constant);
    else
      declare(name, {constant->type(), constant->shape()});
    return true;
  }
  const TracedTensor* outside = outer_ ? outer_->find(name) : nullptr;
  if (!outside) return false;
  if (outside->value)
    walk_.define_constant(name, outside->value);
  else
    declare(name, outside->declared_type());
  return true;
}

}  // namespace ingot::onnx
