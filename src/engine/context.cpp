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
  return reporting_exhaustion([&] { return Exclusive(state_)->execution().run(inputs); });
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

Shape Context::max_shape(const std::string& name) { return Exclusive(state_)->max_shape(name); }

Shape Context::result_shape(const std::string& output) {
  return Exclusive(state_)->result_shape(output);
}

void Context::enqueue(StreamHandle stream) { Exclusive(state_)->execution().enqueue(stream); }

void Context::synchronize(StreamHandle stream) {
  Exclusive(state_)->execution().synchronize(stream);
}

void Context::execute() {
  const Exclusive state(state_);
  Execution& execution = state->execution();
  execution.enqueue(execution.own_stream());
  execution.synchronize(execution.own_stream());
}

size_t Context::arena_bytes() { return Exclusive(state_)->execution().arena_bytes(); }

void Context::set_arena(void* address, size_t bytes) {
  Exclusive(state_)->execution().set_arena(address, bytes);
}

std::vector<StepInfo> Context::steps() { return Exclusive(state_)->execution().listing().steps(); }

std::vector<BlockInfo> Context::blocks() {
  return Exclusive(state_)->execution().listing().blocks();
}

std::vector<double> Context::profile() { return Exclusive(state_)->execution().profile(); }

}  // namespace ingot
