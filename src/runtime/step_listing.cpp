#include "runtime/step_listing.h"

#include <algorithm>

namespace ingot {

StepListing::StepListing(const Executable& executable, std::vector<SharedProgram> programs)
    : programs_(std::move(programs)), ranges_(programs_.size()) {
  const Body& main = executable.stages().main;
  const std::vector<std::string>& outputs = executable.graph().outputs;
  for (const std::string& name : main.inputs) bindings_[name] = name;
  for (size_t i = 0; i < outputs.size(); ++i) bindings_[main.outputs[i]] = outputs[i];

  const bool is_on_gpu = !executable.processor().is_cpu();
  for_each_stage(main, [&](const Stage& stage) {
    ranges_[stage.id].begin = steps_.size();
    if (stage.as<HostNode>()) {
      add_node(*stage.node(), "reference", is_on_gpu);
    } else if (stage.node()) {
      add_node(*stage.node(), "read the condition", false);
    } else if (programs_[stage.id]) {
      add_program(stage.as<Straight>()->graph, *programs_[stage.id]);
    } else {
      for (const Node& node : stage.as<Straight>()->graph.nodes)
        add_node(node, "chosen in the run", false);
    }
    ranges_[stage.id].end = steps_.size();
  });
}

size_t StepListing::shared_block(const std::string& tensor, size_t bytes) {
  const auto [entry, is_new] = shared_blocks_.emplace(tensor, blocks_.size());
  if (is_new) blocks_.push_back({bindings_.contains(tensor) ? bindings_.at(tensor) : ""});
  BlockInfo& block = blocks_[entry->second];
  block.bytes = std::max(block.bytes, bytes);
  return entry->second;
}

void StepListing::add_program(const Graph& graph, const Program& program) {
  std::vector<size_t> block_of_storage;
  for (const Storage& storage : program.storage) {
    const size_t offset = program.schedule.offsets[block_of_storage.size()];
    size_t block = blocks_.size();
    if (storage.kind == Storage::Kind::input) {
      block = shared_block(graph.inputs[storage.binding].name, storage.bytes);
    } else if (storage.kind == Storage::Kind::output) {
      // An input of the same name, or a tensor of another body, is other memory.
      shared_blocks_.erase(graph.outputs[storage.binding]);
      block = shared_block(graph.outputs[storage.binding], storage.bytes);
    } else {
      blocks_.push_back({.bytes = storage.bytes});
      if (offset != Schedule::kNowhere) blocks_.back().offset = offset;
    }
    block_of_storage.push_back(block);
  }
  for (const Program::Task& task : program.tasks) {
    StepInfo& step = steps_.emplace_back(task.info);
    for (size_t& block : step.reads) block = block_of_storage[block];
    for (size_t& block : step.writes) block = block_of_storage[block];
  }
  arena_bytes_ = std::max(arena_bytes_, program.schedule.arena_bytes);
}

void StepListing::add_node(const Node& node, const std::string& tactic, bool falls_back) {
  StepInfo step{.name = layer_name(node),
                .kind = node.op,
                .tactic = tactic,
                .output = {.shape = {kFree}},
                .falls_back = falls_back};
  for (const std::string& name : node.inputs)
    if (shared_blocks_.contains(name) || bindings_.contains(name))
      step.reads.push_back(shared_block(name, 0));
  for (const std::string& name : node.outputs)
    if (!name.empty()) step.writes.push_back(shared_block(name, 0));
  steps_.push_back(std::move(step));
}

/// The one of the same name and kind, else one that begins with the same layer, else the last.
size_t StepListing::step_most_like(const StepInfo& step, Range range) const {
  const auto first_layer = [](const StepInfo& info) {
    return info.name.substr(0, info.name.find(" + "));
  };
  for (size_t i = range.begin; i < range.end; ++i)
    if (steps_[i].name == step.name && steps_[i].kind == step.kind) return i;
  for (size_t i = range.begin; i < range.end; ++i)
    if (first_layer(steps_[i]) == first_layer(step)) return i;
  return range.end - 1;
}

std::vector<double> StepListing::times_in(const StageLog& log) const {
  std::vector<double> times(steps_.size());
  for (const auto& [stage_and_program, milliseconds] : log.milliseconds) {
    const auto& [stage, program] = stage_and_program;
    const Range range = ranges_[stage];
    if (range.begin == range.end) continue;
    const bool is_as_listed = program == programs_[stage];
    for (size_t task = 0; task < milliseconds.size(); ++task) {
      const size_t step =
          is_as_listed ? range.begin + task : step_most_like(program->tasks[task].info, range);
      times[step] += milliseconds[task];
    }
  }
  return times;
}

}  // namespace ingot
