// The few calls that bench/cpu.py makes of Ingot, for ctypes. Each gives an error's message, or
// null.
#include <string>
#include <vector>

#include "ingot/ingot.h"

namespace {

ingot::Tensors inputs;
std::vector<ingot::Context> contexts;
std::vector<ingot::Tensor> outputs;

template <class Action>
const char* guarded(Action action) {
  thread_local std::string message;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

}  // namespace

/// The caller keeps `data` alive. Its elements are uint8, float32 or int64.
extern "C" const char* add_input(const char* name, void* data, int element_bytes,
                                 const int64_t* sizes, int rank) {
  auto type = ingot::DataType::float32;
  if (element_bytes == 1) type = ingot::DataType::uint8;
  if (element_bytes == 8) type = ingot::DataType::int64;
  return guarded(
      [&] { inputs[name] = ingot::Tensor(type, ingot::Shape(sizes, sizes + rank), data); });
}

/// Builds a model with one output for the inputs added since the last, and binds them in each of
/// `count` contexts. `result` is the first one's.
extern "C" const char* open_model(const char* path, int threads, int count, float** result,
                                  int64_t* multiply_adds) {
  return guarded([&] {
    ingot::Options options{.device = {ingot::Device::Kind::cpu},
                           .shapes = {{}},
                           .threads = threads,
                           .use_cache = false};
    for (const auto& [name, tensor] : inputs) options.shapes[0][name] = tensor.shape();
    contexts.clear();
    outputs.clear();
    const auto engine = ingot::Engine::open(path, options);
    const std::string& output = engine.outputs().front().name;
    for (int i = 0; i < count; ++i) {
      ingot::Context& context = contexts.emplace_back(engine.create_context());
      for (const auto& [name, tensor] : inputs) context.bind(name, tensor.data(), tensor.shape());
      outputs.emplace_back(ingot::DataType::float32, context.shape(output));
      context.bind(output, outputs.back().data());
    }
    inputs.clear();
    *result = outputs.front().data<float>();
    for (const ingot::StepInfo& step : contexts.front().steps())
      *multiply_adds += count * step.multiply_adds;
  });
}

extern "C" const char* run_model(int context) {
  return guarded([&] { contexts[context].execute(); });
}
