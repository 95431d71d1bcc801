// How a StagedRun runs a Loop.
#include <algorithm>
#include <limits>

#include "core/types.h"
#include "ops/control_flow.h"
#include "ops/loop_limits.h"
#include "runtime/staged_run.h"

namespace ingot {

int64_t StagedRun::read_trip_count(const Node& loop, const Scope& scope) {
  if (!loop.has_input(0)) return std::numeric_limits<int64_t>::max();
  const SharedTensor count = scope.find(loop.inputs[0]);
  if (is_floating(count->type) || element_count(count->shape) != 1)
    fail("the trip count is {} {}, but must be one integer", to_string(count->type),
         to_string(count->shape));
  return to_vector<int64_t>(on_host(*count)).front();
}

/// Sending a number to the device waits for the stream, so those of many iterations go together.
SharedTensor StagedRun::counter_of(int64_t iteration, const Shape& shape, SharedTensor& upcoming) {
  constexpr int64_t kAtOnce = 128;
  constexpr int64_t kPitch = 256 / sizeof(int64_t);  // as inputs are aligned
  const SharedTensor counter = host_tensor(make_scalar(iteration).reshaped(shape));
  if (processor_.is_cpu()) return counter;

  const int64_t place = iteration % kAtOnce;
  if (place == 0) {
    const Tensor numbers(DataType::int64, {kAtOnce, kPitch});
    for (int64_t i = 0; i < kAtOnce; ++i) numbers.data<int64_t>()[i * kPitch] = iteration + i;
    upcoming = host_tensor(numbers);
  }
  counter->address = static_cast<int64_t*>(on_device(*upcoming)) + place * kPitch;
  counter->memory = upcoming->memory;
  counter->is_on_device = true;
  return counter;
}

/// The body takes the iteration, the condition and the state. It gives the condition, the state and
/// what to stack.
std::vector<SharedTensor> StagedRun::run_loop(const Stage& stage, const Scope& scope) {
  const auto& [node, body] = *stage.as<Loop>();
  const Graph& graph = *node.bodies.at("body");
  const size_t carried = ops::carried_count(node);
  const int64_t trip_count = read_trip_count(node, scope);
  const ops::LoopLimits limits(graph, trip_count);
  const Shape counter_shape(graph.inputs[0].shape.size(), 1);

  std::vector<SharedTensor> arguments(2 + carried);
  arguments[1] = host_tensor(make_scalar(true));
  for (size_t i = 1; i < arguments.size(); ++i)
    if (node.has_input(i)) arguments[i] = scope.find(node.inputs[i]);

  std::vector<Stack> stacks(node.outputs.size() - carried);
  SharedTensor upcoming_counters;
  for (int64_t iteration = 0; iteration < trip_count; ++iteration) {
    const bool goes_on =
        limits.repeats_condition(iteration) || read_condition(stage, *arguments[1]);
    if (!goes_on) break;
    limits.admit(iteration);
    if (limits.settles_at(iteration))
      for (Stack& stack : stacks) reserve(stack, trip_count, limits.bytes_of_stack(stack.item));

    arguments[0] = counter_of(iteration, counter_shape, upcoming_counters);
    const std::vector<SharedTensor> results = run_body(body, arguments, &scope);
    std::copy_n(results.begin(), 1 + carried, arguments.begin() + 1);
    for (size_t i = 0; i < stacks.size(); ++i) {
      const size_t body_output = 1 + carried + i;
      push(stacks[i], *results[body_output], body_output);
    }
  }

  std::vector<SharedTensor> outputs(arguments.begin() + 2, arguments.end());
  for (const Stack& stack : stacks) {
    TensorType type = stack.count > 0 ? stack.item : ops::declared_type(node, 1 + outputs.size());
    type.shape.insert(type.shape.begin(), stack.count);
    outputs.push_back(device_tensor(type, stack.memory.get(), stack.memory));
  }
  return outputs;
}

void StagedRun::reserve(Stack& stack, int64_t capacity, size_t bytes) {
  const std::string purpose =
      fmt::format("stacking {} tensors of {}", capacity, to_string(stack.item.shape));
  const Memory larger = with_error_context(purpose, [&] { return pool_.take(bytes); });
  processor_.copy(larger.get(), stack.memory.get(), stack.count * bytes_of(stack.item), stream_);
  stack.memory = larger;
  stack.capacity = capacity;
}

void StagedRun::push(Stack& stack, StageTensor& item, size_t body_output) {
  if (stack.count == 0) stack.item = {item.type, item.shape};
  if (item.type != stack.item.type || item.shape != stack.item.shape)
    fail("output {} of the body changes from {} {} to {} {}", body_output,
         to_string(stack.item.type), to_string(stack.item.shape), to_string(item.type),
         to_string(item.shape));
  const size_t item_bytes = bytes_of(item);
  if (stack.count == stack.capacity) {
    const int64_t capacity = std::max<int64_t>(2 * stack.capacity, 1);
    reserve(stack, capacity, capacity * item_bytes);
  }
  char* const end = static_cast<char*>(stack.memory.get()) + stack.count * item_bytes;
  processor_.copy(end, on_device(item), item_bytes, stream_);
  ++stack.count;
}

}  // namespace ingot
