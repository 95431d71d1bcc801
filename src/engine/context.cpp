#include "ingot/context.h"

#include "core/exhaustion.h"
#include "core/shape.h"
#include "engine/context_state.h"

namespace ingot {
namespace {

/// Gives one call the use of a context's state.
class Exclusive {
 public:
  explicit Exclusive(const std::unique_ptr<Context::State>& state) : state_(state.get()) {
    if (!state_) fail("the context was moved from");
    if (state_->busy.exchange(true, std::memory_order_acquire))
      fail("a context is in use by another thread; create one for each thread");
  }
  ~Exclusive() { state_->busy.store(false, std::memory_order_release); }
  Exclusive(const Exclusive&) = delete;
  Exclusive& operator=(const Exclusive&) = delete;

  Context::State* operator->() const { return state_; }

 private:
  Context::State* state_;
};

}  // namespace

Context::Context(std::unique_ptr<State> state) : state_(std::move(state)) {}
Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

Tensors Context::run(const Tensors& inputs) {
  return reporting_exhaustion([&] { return Exclusive(state_)->run(inputs); });
}

void Context::bind(const std::string& name, void* address) {
  Exclusive(state_)->bind(name, address);
}

void Context::bind(const std::string& input, void* address, const Shape& shape) {
  set_shape(input, shape);
  bind(input, address);
}

void Context::set_shape(const std::string& input, const Shape& shape) {
  Exclusive(state_)->set_shape(input, shape);
}

Shape Context::shape(const std::string& name) { return Exclusive(state_)->type_of(name).shape; }

size_t Context::bytes(const std::string& name) {
  const TensorType type = Exclusive(state_)->type_of(name);
  if (has_free_size(type.shape))
    fail("'{}' is {}, so its size is not known yet", name, to_string(type.shape));
  return element_count(type.shape) * size_of(type.type);
}

void Context::enqueue(StreamHandle stream) { Exclusive(state_)->enqueue(stream); }

void Context::synchronize(StreamHandle stream) { Exclusive(state_)->synchronize(stream); }

void Context::execute() {
  const Exclusive state(state_);
  state->enqueue(state->own_stream());
  state->synchronize(state->own_stream());
}

size_t Context::arena_bytes() {
  const Exclusive state(state_);
  return state->engine().stages().front().is_data_dependent ? 0
                                                            : state->program().schedule.arena_bytes;
}

void Context::set_arena(void* address, size_t bytes) {
  Exclusive(state_)->set_arena(address, bytes);
}

std::vector<StepInfo> Context::steps() {
  const Exclusive state(state_);
  const std::vector<Stage>& stages = state->engine().stages();
  std::vector<StepInfo> steps;
  if (!stages.front().is_data_dependent)
    for (const Program::Task& task : state->program().tasks) steps.push_back(task.info);
  // Later stages have no steps before the data gives their shapes.
  const bool on_gpu = !state->engine().processor().is_cpu();
  for (const Stage& stage : stages)
    if (const Node* node = stage.graph.nodes.data(); stage.is_data_dependent)
      steps.push_back({.name = node->name,
                       .kind = node->op,
                       .tactic = "reference",
                       .output = {.shape = {kFree}},
                       .falls_back = on_gpu});
  return steps;
}

std::vector<BlockInfo> Context::blocks() {
  const Exclusive state(state_);
  const Stage& stage = state->engine().stages().front();
  if (stage.is_data_dependent) return {};
  const Program& program = state->program();
  std::vector<BlockInfo> blocks;
  for (const Storage& storage : program.storage) {
    const size_t offset = program.schedule.offsets[blocks.size()];
    BlockInfo& block = blocks.emplace_back(BlockInfo{.bytes = storage.bytes});
    if (storage.kind == Storage::Kind::input)
      block.binding = stage.graph.inputs[storage.binding].name;
    if (storage.kind == Storage::Kind::output) block.binding = stage.graph.outputs[storage.binding];
    if (offset != Schedule::kNowhere) block.offset = offset;
  }
  return blocks;
}

std::vector<double> Context::profile() { return Exclusive(state_)->profile(); }

}  // namespace ingot
