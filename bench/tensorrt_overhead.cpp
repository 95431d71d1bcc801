// Times one plan through the TensorRT headers and through Ingot's own API, in turns, on the same
// memory.
#include <NvOnnxParser.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>

#include "ingot/ingot.h"

namespace {

using namespace nvinfer1;
using Action = std::function<void()>;

struct Logger : ILogger {
  void log(Severity severity, const char* message) override {
    if (severity <= Severity::kERROR) std::fprintf(stderr, "%s\n", message);
  }
};

void require(bool done) {
  if (!done) throw ingot::Error("a call through the TensorRT headers failed");
}

std::unique_ptr<IHostMemory> build_fp16(const char* onnx, Logger& logger) {
  const std::unique_ptr<IBuilder> builder(createInferBuilder(logger));
  const std::unique_ptr<INetworkDefinition> network(builder->createNetworkV2(1));
  const std::unique_ptr<IBuilderConfig> config(builder->createBuilderConfig());
  require(std::unique_ptr<nvonnxparser::IParser>(nvonnxparser::createParser(*network, logger))
              ->parseFromFile(onnx, 0));
  for (int i = 0; i < network->getNbInputs(); ++i) {
    Dims dims = network->getInput(i)->getDimensions();
    std::replace(dims.d, dims.d + dims.nbDims, -1, 1);
    network->getInput(i)->setDimensions(dims);
  }
  config->setFlag(BuilderFlag::kFP16);
  std::unique_ptr<IHostMemory> plan(builder->buildSerializedNetwork(*network, *config));
  require(plan != nullptr);
  return plan;
}

double ms_per_call(const Action& call, int calls, const ingot::Stream& stream) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) call();
  stream.synchronize();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
             .count() /
         calls;
}

void compare(const char* title, const Action& own, const Action& compatible,
             const ingot::Stream& stream) {
  constexpr int kRounds = 41;
  constexpr double kWindowMs = 20;
  ms_per_call(compatible, 3, stream), ms_per_call(own, 3, stream);
  const int calls = 1 + static_cast<int>(kWindowMs / ms_per_call(own, 3, stream));
  std::vector<double> times[2];
  for (int round = 0; round < kRounds; ++round)
    for (const int side : {round % 2, 1 - round % 2})
      times[side].push_back(ms_per_call(side ? compatible : own, calls, stream));
  for (std::vector<double>& side : times) std::ranges::sort(side);
  const double ours = times[0][kRounds / 2];
  const double theirs = times[1][kRounds / 2];
  std::printf("%-10s Ingot %.4f ms   TensorRT headers %.4f ms   %+.2f%%\n", title, ours, theirs,
              100 * (theirs / ours - 1));
}

}  // namespace

int main(int count, char** words) try {
  if (count != 2) return std::fputs("usage: tensorrt_overhead MODEL.onnx\n", stderr), 2;
  Logger logger;
  const std::unique_ptr<IHostMemory> plan = build_fp16(words[1], logger);
  const std::unique_ptr<ICudaEngine> loaded(
      std::unique_ptr<IRuntime>(createInferRuntime(logger))
          ->deserializeCudaEngine(plan->data(), plan->size()));
  require(loaded != nullptr);
  const std::unique_ptr<IExecutionContext> compatible(loaded->createExecutionContext());
  const ingot::Engine engine = ingot::Engine::deserialize(plan->data(), plan->size());
  ingot::Context own = engine.create_context();
  const ingot::Stream stream(engine.device());

  std::vector<ingot::Buffer> buffers;
  std::vector<void*> bindings;
  for (const auto* list : {&engine.inputs(), &engine.outputs()})
    for (const ingot::Binding& binding : *list) {
      bindings.push_back(
          buffers.emplace_back(engine.device(), ingot::MemoryKind::device, binding.bytes).data());
      stream.copy(bindings.back(), ingot::Tensor(binding.type, binding.default_shape).data(),
                  binding.bytes);
      stream.synchronize();
      own.bind(binding.name, bindings.back());
    }

  std::printf("%s, %s; medians of windows that alternate\n", engine.device_name().c_str(),
              ingot::to_string(engine.precision()).data());
  const auto handle = static_cast<cudaStream_t>(stream.handle());
  compare(
      "executeV2", [&] { own.execute(); }, [&] { require(compatible->executeV2(bindings.data())); },
      stream);
  compare(
      "enqueueV2", [&] { own.enqueue(handle); },
      [&] { require(compatible->enqueueV2(bindings.data(), handle, nullptr)); }, stream);
  compare(
      "enqueueV3", [&] { own.enqueue(handle); }, [&] { require(compatible->enqueueV3(handle)); },
      stream);
} catch (const ingot::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
