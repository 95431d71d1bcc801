#include "generations.h"

#include <NvCaffeParser.h>
#include <NvInferPlugin.h>
#include <NvOnnxParser.h>
#include <NvUffParser.h>

#include <iostream>
#include <memory>
#include <sstream>

static_assert(__cplusplus == 201103L, "this file shows that the headers need no more than C++11");

namespace generations {
namespace {

class OldLogger : public nvinfer1::ILogger {
  void log(Severity severity, const char* message) override {
    if (severity <= Severity::kERROR) std::cerr << message << '\n';
  }
} old_logger;

struct NewLogger : nvinfer1::ILogger {
  void log(Severity severity, const nvinfer1::AsciiChar* message) noexcept override {
    if (severity <= Severity::kERROR) std::cerr << message << '\n';
  }
} new_logger;

static_assert(sizeof(nvinfer1::Dims) == 36 && std::is_trivial<nvinfer1::Dims>::value,
              "plugins copy Dims into plans");

nvinfer1::Dims labelled(int32_t channels) {
#if __GNUC__ >= 9 && !defined(__clang__)
  nvinfer1::Dims dims{1, {channels}, {nvinfer1::DimensionType::kSPATIAL}};
  dims.type[0] = nvinfer1::DimensionType::kCHANNEL;
  return dims;
#else
  return {1, {channels}};
#endif
}

std::string text(const nvinfer1::Dims& dims) {
  std::string sizes;
  for (int i = 0; i < dims.nbDims; ++i) sizes += (i ? "x" : "") + std::to_string(dims.d[i]);
  return sizes;
}

template <class T>
std::unique_ptr<T> own(T* object) {
  return std::unique_ptr<T>(object);
}

/// Takes batches of 1 to 4.
std::unique_ptr<nvinfer1::ICudaEngine> onnx_engine(const char* onnx,
                                                   nvinfer1::NetworkDefinitionCreationFlags flags) {
  using namespace nvinfer1;
  const auto builder = own(createInferBuilder(new_logger));
  const auto network = own(builder->createNetworkV2(flags));
  const auto parser = own(nvonnxparser::createParser(*network, new_logger));
  if (!initLibNvInferPlugins(&new_logger, "") || !parser->parseFromFile(onnx, 0)) return nullptr;
  IOptimizationProfile* profile = builder->createOptimizationProfile();
  const ITensor* input = network->getInput(0);
  for (const OptProfileSelector select :
       {OptProfileSelector::kMIN, OptProfileSelector::kOPT, OptProfileSelector::kMAX}) {
    Dims dims = input->getDimensions();
    dims.d[0] = 1 << static_cast<int>(select);
    profile->setDimensions(input->getName(), select, dims);
  }
  const auto config = own(builder->createBuilderConfig());
  config->addOptimizationProfile(profile);
  config->setMemoryPoolLimit(MemoryPoolType::kWORKSPACE, 1 << 20);
  const auto plan = own(builder->buildSerializedNetwork(*network, *config));
  return own(
      plan ? own(createInferRuntime(new_logger))->deserializeCudaEngine(plan->data(), plan->size())
           : nullptr);
}

}  // namespace

std::string first(const char* prototxt, int batch, float* input, float* output) {
  nvinfer1::IBuilder* builder = createInferBuilder(old_logger);
  nvinfer1::INetworkDefinition* network = builder->createNetwork();
  nvcaffeparser1::ICaffeParser* parser = nvcaffeparser1::createCaffeParser();
  const nvcaffeparser1::IBlobNameToTensor* blobs =
      parser->parse(prototxt, nullptr, *network, nvinfer1::DataType::kHALF);
  if (!blobs) return "";
  network->markOutput(*blobs->find("prob"));
  builder->setMaxBatchSize(4);
  builder->setMinFindIterations(3);
  builder->setHalf2Mode(builder->platformHasFastFp16());
  nvinfer1::ICudaEngine* built = builder->buildCudaEngine(*network);
  if (!built) return "";
  std::stringstream plan;
  built->serialize(plan);
  network->destroy(), parser->destroy(), built->destroy(), builder->destroy();

  nvinfer1::IRuntime* runtime = createInferRuntime(old_logger);
  nvinfer1::ICudaEngine* engine = runtime->deserializeCudaEngine(plan);
  if (!engine) return "";
  nvinfer1::IExecutionContext* context = engine->createExecutionContext();
  const nvinfer1::Dims3 dims = engine->getBindingDimensions(engine->getBindingIndex("prob"));
  void* bindings[] = {input, output};
  const bool done = context->execute(batch, bindings);
  runtime->destroy(), engine->destroy(), context->destroy();
  return done ? text(nvinfer1::DimsCHW(labelled(dims.c).c, dims.h, dims.w)) : "";
}

std::string seventh(const char* prototxt, int batch, float* input, float* output) {
  using namespace nvinfer1;
  IBuilder* builder = createInferBuilder(old_logger);
  INetworkDefinition* network = builder->createNetworkV2(0U);
  IBuilderConfig* config = builder->createBuilderConfig();
  nvcaffeparser1::shutdownProtobufLibrary();
  nvcaffeparser1::ICaffeParser* parser = nvcaffeparser1::createCaffeParser();
  const nvcaffeparser1::IBlobNameToTensor* blobs =
      parser->parse(prototxt, nullptr, *network, DataType::kFLOAT);
  if (!blobs) return "";
  network->markOutput(*blobs->find("prob"));
  builder->setMaxBatchSize(4);
  config->setMaxWorkspaceSize(1 << 20);
  config->setFlag(BuilderFlag::kFP16);
  ICudaEngine* built = builder->buildEngineWithConfig(*network, *config);
  if (!built) return "";
  IHostMemory* plan = built->serialize();
  IRuntime* runtime = createInferRuntime(old_logger);
  ICudaEngine* engine = runtime->deserializeCudaEngine(plan->data(), plan->size(), nullptr);
  plan->destroy(), parser->destroy(), network->destroy(), config->destroy(), builder->destroy(),
      built->destroy();
  if (!engine) return "";

  IExecutionContext* context = engine->createExecutionContext();
  context->setDebugSync(true);
  void* bindings[] = {input, output};
  const std::string dims = context->enqueue(batch, bindings, nullptr, nullptr)
                               ? text(engine->getBindingDimensions(1))
                               : "";
  context->destroy(), engine->destroy(), runtime->destroy();
  return dims;
}

std::string eighth(const char* onnx, int batch, float* input, float* output) {
  const auto engine = onnx_engine(
      onnx, 1U << static_cast<int>(nvinfer1::NetworkDefinitionCreationFlag::kEXPLICIT_BATCH));
  if (!engine) return "";
  const auto context = own(engine->createExecutionContext());
  nvinfer1::Dims dims = engine->getBindingDimensions(0);
  dims.d[0] = batch;
  void* bindings[] = {input, output};
  return context->setBindingDimensions(0, dims) && context->executeV2(bindings)
             ? text(context->getBindingDimensions(1))
             : "";
}

std::string tenth(const char* onnx, int batch, float* input, float* output) {
  const auto engine = onnx_engine(onnx, 0);
  if (!engine) return "";
  const auto context =
      own(engine->createExecutionContext(nvinfer1::ExecutionContextAllocationStrategy::kSTATIC));
  for (int i = 0; i < engine->getNbIOTensors(); ++i) {
    const char* name = engine->getIOTensorName(i);
    const bool is_input = engine->getTensorIOMode(name) == nvinfer1::TensorIOMode::kINPUT;
    nvinfer1::Dims dims = engine->getTensorShape(name);
    dims.d[0] = batch;
    if (is_input) context->setInputShape(name, dims);
    context->setTensorAddress(name, is_input ? input : output);
  }
  context->setDebugSync(true);
  return context->enqueueV3(nullptr) ? text(context->getTensorShape(engine->getIOTensorName(1)))
                                     : "";
}

}  // namespace generations
