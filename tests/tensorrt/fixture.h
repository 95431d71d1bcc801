#pragma once

#include <NvInfer.h>
#include <gmock/gmock.h>

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "ingot/device.h"

namespace trt_test {

using namespace nvinfer1;
using Floats = std::vector<float>;
using Sizes = std::vector<int>;

inline Sizes sizes(const Dims& dims) { return {dims.d, dims.d + std::max(dims.nbDims, 0)}; }

inline auto near(const Floats& expected, float tolerance = 1e-5f) {
  return testing::Pointwise(testing::FloatNear(tolerance), expected);
}

/// Floats that both the host and the device reach.
struct Shared {
  explicit Shared(const Floats& values) : buffer({}, ingot::MemoryKind::mapped, 4 * values.size()) {
    std::copy(values.begin(), values.end(), data());
  }
  float* data() const { return static_cast<float*>(buffer.data()); }
  Floats values() const { return {data(), data() + buffer.bytes() / 4}; }
  ingot::Buffer buffer;
};

struct Log : ILogger {
  void log(Severity severity, const char* message) override {
    if (severity <= Severity::kWARNING) text += message + std::string("\n");
  }
  std::string text;
};

/// A builder with a network, and short ways to fill and run it.
struct Workshop {
  explicit Workshop(bool is_explicit = true) : network(builder->createNetworkV2(is_explicit)) {
    config->setBuilderOptimizationLevel(0);
  }

  ITensor& input(const Dims& dims) { return *network->addInput("x", DataType::kFLOAT, dims); }
  Weights weights(const Floats& values) {
    return {DataType::kFLOAT, kept.emplace_back(values).data(),
            static_cast<int64_t>(values.size())};
  }

  std::unique_ptr<ICudaEngine> build(ILayer* last = nullptr) {
    if (last) last->getOutput(0)->setName("y"), network->markOutput(*last->getOutput(0));
    return std::unique_ptr<ICudaEngine>(builder->buildEngineWithConfig(*network, *config));
  }

  /// Gives nothing if the run fails.
  static Floats run(IExecutionContext& context, const Floats& x, size_t output_size,
                    int batch = 1) {
    const Shared input(x), output{Floats(output_size)};
    void* bindings[] = {input.data(), output.data()};
    return context.execute(batch, bindings) ? output.values() : Floats();
  }
  static Floats run(const std::unique_ptr<ICudaEngine>& engine, const Floats& x, size_t output_size,
                    int batch = 1) {
    return engine ? run(*std::unique_ptr<IExecutionContext>(engine->createExecutionContext()), x,
                        output_size, batch)
                  : Floats();
  }

  std::unique_ptr<ICudaEngine> load(const IHostMemory& plan) {
    return std::unique_ptr<ICudaEngine>(std::unique_ptr<IRuntime>(createInferRuntime(log))
                                            ->deserializeCudaEngine(plan.data(), plan.size()));
  }

  Log log;
  std::deque<Floats> kept;
  std::unique_ptr<IBuilder> builder{createInferBuilder(log)};
  std::unique_ptr<INetworkDefinition> network;
  std::unique_ptr<IBuilderConfig> config{builder->createBuilderConfig()};
};

}  // namespace trt_test

#define EXPECT_LOGGED(workshop, part) EXPECT_THAT((workshop).log.text, testing::HasSubstr(part))
