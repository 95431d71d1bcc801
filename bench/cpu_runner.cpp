// The few calls that bench/cpu.py makes of Ingot, for ctypes. Each gives an error's message, or
// null.
#include <optional>
#include <string>

#include "ingot/ingot.h"

namespace {

ingot::Tensors inputs;
std::optional<ingot::Context> context;
ingot::Tensor output;

template <class Action>
const char* guarded(Action action) {
  static std::string message;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

}  // namespace

/// The caller keeps `data` alive. It is float32 or int64.
extern "C" const char* add_input(const char* name, void* data, bool is_real, const int64_t* sizes,
                                 int rank) {
  const auto type = is_real ? ingot::DataType::float32 : ingot::DataType::int64;
  return guarded(
      [&] { inputs[name] = ingot::Tensor(type, ingot::Shape(sizes, sizes + rank), data); });
}

/// Builds a model with one output for the inputs added since the last, and binds them.
extern "C" const char* open_model(const char* path, int threads, float** result,
                                  int64_t* multiply_adds) {
  return guarded([&] {
    ingot::Options options{.device = {ingot::Device::Kind::cpu},
                           .shapes = {{}},
                           .threads = threads,
                           .use_cache = false};
    for (const auto& [name, tensor] : inputs) options.shapes[0][name] = tensor.shape();
    context.reset();
    const auto engine = ingot::Engine::open(path, options);
    context = engine.create_context();
    for (const auto& [name, tensor] : inputs) context->bind(name, tensor.data(), tensor.shape());
    inputs.clear();
    const std::string& name = engine.outputs().front().name;
    output = ingot::Tensor(ingot::DataType::float32, context->shape(name));
    context->bind(name, *result = output.data<float>());
    for (const ingot::StepInfo& step : context->steps()) *multiply_adds += step.multiply_adds;
  });
}

extern "C" const char* run_model() {
  return guarded([] { context->execute(); });
}
