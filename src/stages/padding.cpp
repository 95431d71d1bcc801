#include "stages/padding.h"

#include <algorithm>

namespace ingot {

Padding::Padding(const Graph& graph, const Shapes& sample, size_t most_bytes)
    : most_bytes_(most_bytes), writer_(graph), walk_(free_sizes_), sample_walk_(free_sizes_) {
  for (const GraphInput& input : graph.inputs) {
    walk_.define_input(input);
    sample_walk_.define_input({input.name, input.type, sample.at(input.name)});
  }
  walk_.walk(graph);
}

const Padded* Padding::find(const std::string& name) const {
  const auto found = padded_.find(name);
  return found == padded_.end() ? nullptr : &found->second;
}

const Padded* Padding::counted_by(Size size) const {
  const auto found = by_size_.find({size.symbols(), size.factor()});
  return found == by_size_.end() ? nullptr : &found->second;
}

bool Padding::define(const std::string& name, const Padded& padded) {
  if (!is_small_enough(padded.tensor)) return false;
  padded_[name] = padded;
  const Size size = sizes(name)[padded.axis];
  if (!size.is_number()) by_size_.try_emplace({size.symbols(), size.factor()}, padded);
  return true;
}

bool Padding::is_small_enough(const std::string& written) {
  const Graph& graph = writer_.graph();
  for (; sampled_nodes_ < graph.nodes.size(); ++sampled_nodes_) {
    const Node& node = graph.nodes[sampled_nodes_];
    for (const std::string& name : tensors_read(node))
      if (graph.constant(name)) sample_walk_.define_constant(name, *graph.constant(name));
    sample_walk_.walk(node);
  }
  const TracedTensor& tensor = sample_walk_[written];
  if (!are_numbers(tensor.sizes)) return false;
  auto bytes = static_cast<double>(size_of(tensor.type));
  for (const Size size : tensor.sizes) bytes *= static_cast<double>(size.number());
  return bytes <= static_cast<double>(most_bytes_);
}

void Padding::make_exact(const std::string& name) {
  const Padded* padded = find(name);
  if (!padded) return;
  once("exact " + name, [&] {
    const std::string axes = writer_.integers({static_cast<int64_t>(padded->axis)});
    const std::string start = writer_.integers({0});
    return writer_.add("Slice", {padded->tensor, start, padded->count, axes}, {}, name);
  });
}

std::string Padding::filled(const std::string& name, double value) {
  const Padded& padded = padded_.at(name);
  if (padded.filling == value) return padded.tensor;
  return once(fmt::format("{} in {}", value, name), [&] {
    const std::string filling = writer_.constant(make_scalar(value).cast(walk_[name].type));
    return writer_.add("Where", {valid_places(name), padded.tensor, filling});
  });
}

std::string Padding::valid_places(const std::string& name) {
  const Padded& padded = padded_.at(name);
  Shape along_axis(sizes(name).size() - padded.axis, 1);
  along_axis[0] = -1;
  const std::string numbers = numbers_below(bound_of(padded));
  const std::string places = writer_.add("Reshape", {numbers, writer_.integers(along_axis)});
  return writer_.add("Less", {places, padded.count});
}

std::string Padding::made_dense(const std::string& name) {
  const Padded& padded = padded_.at(name);
  const auto axis = static_cast<int64_t>(padded.axis);
  const bool is_outermost =
      std::all_of(sizes(name).begin(), sizes(name).begin() + axis, [](Size s) { return s.is(1); });
  if (is_outermost) return writer_.add("Identity", {padded.tensor});

  // As rows, it is groups of `bound`, of which the first `count` are valid.
  const std::string rows = writer_.add("Flatten", {padded.tensor}, {{"axis", axis + 1}});
  const std::string row_count = writer_.sizes(rows, 0, 1);
  const std::string one = writer_.integers({1});
  const std::string valid = writer_.add("Max", {padded.count, one});
  const std::string skipped_in_group = writer_.add("Sub", {bound_of(padded), valid});
  const std::string targets = numbers_below(row_count);
  const std::string groups = writer_.add("Div", {targets, valid});
  const std::string skipped = writer_.add("Mul", {groups, skipped_in_group});
  const std::string sources = writer_.add("Add", {targets, skipped});
  const std::string last_row = writer_.add("Sub", {row_count, one});
  const std::string sources_inside = writer_.add("Min", {sources, last_row});
  const std::string moved = writer_.add("Gather", {rows, sources_inside});
  const std::string shape = writer_.add("Shape", {padded.tensor});
  return writer_.add("Reshape", {moved, shape}, {{"allowzero", int64_t{1}}});
}

std::string Padding::bound_of(const Padded& padded) {
  const auto axis = static_cast<int64_t>(padded.axis);
  return writer_.sizes(padded.tensor, axis, axis + 1);
}

std::string Padding::numbers_below(const std::string& limit) {
  const std::string zero = writer_.constant(make_scalar(int64_t{0}));
  const std::string one = writer_.constant(make_scalar(int64_t{1}));
  const std::string end = writer_.add("Squeeze", {limit, writer_.integers({0})});
  return writer_.add("Range", {zero, end, one});
}

std::string Padding::once(const std::string& key, const std::function<std::string()>& write) {
  if (!written_once_.contains(key)) written_once_.emplace(key, write());
  return written_once_.at(key);
}

}  // namespace ingot
