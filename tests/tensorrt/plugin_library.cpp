// A library of plugins that was written for TensorRT 8, with an implicit batch.
#include <fstream>
#include <memory>

#include "host_plugins.h"

using trt_test::TimesIOExt;

/// Saves an engine that multiplies up to 4 samples of 2 numbers by 3.
extern "C" TENSORRTAPI void save_engine(const char* path) {
  using namespace nvinfer1;
  struct : ILogger {
    void log(Severity, const char*) override {}
  } logger;
  const std::unique_ptr<IBuilder> builder(createInferBuilder(logger));
  const std::unique_ptr<INetworkDefinition> network(builder->createNetworkV2(0));
  ITensor* x = network->addInput("x", DataType::kFLOAT, Dims{1, {2}});
  network->markOutput(*network->addPluginV2(&x, 1, *std::make_unique<TimesIOExt>(3))->getOutput(0));
  builder->setMaxBatchSize(4);
  std::ofstream file(path, std::ios::binary);
  std::unique_ptr<ICudaEngine>(builder->buildCudaEngine(*network))->serialize(file);
}

using TimesCreator = trt_test::Creator<TimesIOExt>;
REGISTER_TENSORRT_PLUGIN(TimesCreator);
