// A small detector that is defined in code and ends in a CUDA plugin, checked against plain loops
// on the host.
#include <NvInfer.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#define REQUIRE(condition) \
  if (!(condition))        \
  std::fprintf(stderr, "line %d: not true: %s\n", __LINE__, #condition), std::exit(1)

using namespace nvinfer1;

namespace {

constexpr int kSkipped = 77;
constexpr int kColours = 3, kSide = 16, kGrid = 8, kCells = kGrid * kGrid, kFeatures = 16,
              kFields = 5, kMaxBatch = 4;

/// Field 0 is the score, 1 and 2 are the centre, and 3 and 4 the size.
__host__ __device__ float decode_field(float raw, int field, int cell, float stride) {
  const float unit = 1 / (1 + expf(-raw));
  return field == 0   ? unit
         : field == 1 ? (cell % kGrid + unit) * stride
         : field == 2 ? (cell / kGrid + unit) * stride
                      : 4 * unit * stride;
}

__global__ void decode(const float* head, float* boxes, float stride) {
  const int first = blockIdx.x * kFields * kCells, cell = threadIdx.x;
  for (int field = 0; field < kFields; ++field)
    boxes[first + cell * kFields + field] =
        decode_field(head[first + field * kCells + cell], field, cell, stride);
}

class Decode : public IPluginV2IOExt {
 public:
  explicit Decode(float stride) : stride_(stride) {}
  const char* getPluginType() const noexcept override { return "Decode"; }
  const char* getPluginVersion() const noexcept override { return "1"; }
  int getNbOutputs() const noexcept override { return 1; }
  Dims getOutputDimensions(int, const Dims* inputs, int) noexcept override {
    return Dims2(inputs[0].d[1] * inputs[0].d[2], kFields);
  }
  DataType getOutputDataType(int, const DataType*, int) const noexcept override {
    return DataType::kFLOAT;
  }
  bool supportsFormatCombination(int position, const PluginTensorDesc* tensors, int,
                                 int) const noexcept override {
    return tensors[position].format == TensorFormat::kLINEAR &&
           tensors[position].type == DataType::kFLOAT;
  }
  bool isOutputBroadcastAcrossBatch(int, const bool*, int) const noexcept override { return false; }
  bool canBroadcastInputAcrossBatch(int) const noexcept override { return false; }
  void configurePlugin(const PluginTensorDesc*, int, const PluginTensorDesc*,
                       int) noexcept override {}
  int initialize() noexcept override { return 0; }
  void terminate() noexcept override {}
  size_t getWorkspaceSize(int batch) const noexcept override {
    return sizeof(float) * batch * kCells * kFields;
  }

  /// It goes through the workspace, so that this is tested too.
  int enqueue(int batch, const void* const* inputs, void* const* outputs, void* workspace,
              cudaStream_t stream) noexcept override {
    decode<<<batch, kCells, 0, stream>>>(static_cast<const float*>(inputs[0]),
                                         static_cast<float*>(workspace), stride_);
    cudaMemcpyAsync(outputs[0], workspace, getWorkspaceSize(batch), cudaMemcpyDeviceToDevice,
                    stream);
    return cudaGetLastError();
  }

  size_t getSerializationSize() const noexcept override { return sizeof stride_; }
  void serialize(void* buffer) const noexcept override {
    std::memcpy(buffer, &stride_, sizeof stride_);
  }
  void destroy() noexcept override { delete this; }
  IPluginV2IOExt* clone() const noexcept override { return new Decode(stride_); }
  void setPluginNamespace(const char*) noexcept override {}
  const char* getPluginNamespace() const noexcept override { return ""; }

 private:
  float stride_;
};

class DecodeCreator : public IPluginCreator {
 public:
  const char* getPluginName() const noexcept override { return "Decode"; }
  const char* getPluginVersion() const noexcept override { return "1"; }
  const PluginFieldCollection* getFieldNames() noexcept override { return nullptr; }
  IPluginV2* createPlugin(const char* name, const PluginFieldCollection* given) noexcept override {
    return deserializePlugin(name, given->fields[0].data, sizeof(float));
  }
  IPluginV2* deserializePlugin(const char*, const void* data, size_t) noexcept override {
    return new Decode(*static_cast<const float*>(data));
  }
  void setPluginNamespace(const char*) noexcept override {}
  const char* getPluginNamespace() const noexcept override { return ""; }
};

REGISTER_TENSORRT_PLUGIN(DecodeCreator);

struct Logger : ILogger {
  void log(Severity severity, const char* message) noexcept override {
    if (severity <= Severity::kWARNING) std::fprintf(stderr, "%s\n", message);
  }
} logger;

using Floats = std::vector<float>;

Floats waves(int count, float amplitude) {
  Floats values(count);
  for (int i = 0; i < count; ++i)
    values[i] = amplitude * static_cast<float>(std::sin(1.0 * i * i + count));
  return values;
}

const float kStride = kSide / kGrid;
const Floats kStem = waves(kFeatures * kColours * 4, 0.5f), kScale = waves(kFeatures, 2),
             kShift = waves(kFeatures, 0.3f);
const Floats kHead = waves(kFields * kFeatures, 0.4f), kBias = waves(kFields, 1);

Weights weights(const Floats& values) {
  return {DataType::kFLOAT, values.data(), static_cast<int64_t>(values.size())};
}

std::unique_ptr<IHostMemory> build(bool fp16) {
  const std::unique_ptr<IBuilder> builder(createInferBuilder(logger));
  const std::unique_ptr<INetworkDefinition> network(builder->createNetworkV2(0));
  ITensor* x = network->addInput("image", DataType::kFLOAT, Dims3(kColours, kSide, kSide));
  IConvolutionLayer* stem =
      network->addConvolutionNd(*x, kFeatures, DimsHW(2, 2), weights(kStem), Weights{});
  stem->setStrideNd(DimsHW(2, 2));
  x = network
          ->addScale(*stem->getOutput(0), ScaleMode::kCHANNEL, weights(kShift), weights(kScale),
                     Weights{})
          ->getOutput(0);
  IActivationLayer* leaky = network->addActivation(*x, ActivationType::kLEAKY_RELU);
  leaky->setAlpha(0.1f);
  x = network
          ->addConvolutionNd(*leaky->getOutput(0), kFields, DimsHW(1, 1), weights(kHead),
                             weights(kBias))
          ->getOutput(0);

  const PluginField stride("stride", &kStride, PluginFieldType::kFLOAT32, 1);
  const PluginFieldCollection fields{1, &stride};
  IPluginV2* plugin =
      getPluginRegistry()->getPluginCreator("Decode", "1")->createPlugin("decode", &fields);
  x = network->addPluginV2(&x, 1, *plugin)->getOutput(0);
  plugin->destroy();
  REQUIRE(x->getDimensions().d[0] == kCells);
  network->markOutput(*x);

  const std::unique_ptr<IBuilderConfig> config(builder->createBuilderConfig());
  builder->setMaxBatchSize(kMaxBatch);
  if (fp16) config->setFlag(BuilderFlag::kFP16);
  return std::unique_ptr<IHostMemory>(builder->buildSerializedNetwork(*network, *config));
}

float expected_field(const float* image, int cell, int field) {
  float raw = kBias[field];
  for (int feature = 0; feature < kFeatures; ++feature) {
    float sum = 0;
    for (int tap = 0; tap < kColours * 4; ++tap)
      sum += kStem[feature * kColours * 4 + tap] *
             image[(tap / 4 * kSide + cell / kGrid * 2 + tap / 2 % 2) * kSide + cell % kGrid * 2 +
                   tap % 2];
    sum = sum * kScale[feature] + kShift[feature];
    raw += kHead[field * kFeatures + feature] * std::max(sum, 0.1f * sum);
  }
  return decode_field(raw, field, cell, kStride);
}

enum class Call { execute, enqueue, graph };

float largest_error(IExecutionContext& context, int batch, Call call) {
  const Floats images = waves(batch * kColours * kSide * kSide, 1);
  Floats boxes(batch * kCells * kFields);
  void* bindings[2];
  cudaStream_t stream;
  cudaEvent_t consumed;
  REQUIRE(!cudaMalloc(&bindings[0], 4 * images.size()) &&
          !cudaMalloc(&bindings[1], 4 * boxes.size()));
  REQUIRE(!cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) &&
          !cudaEventCreate(&consumed));
  // `execute` must wait for the default stream by itself.
  REQUIRE(!cudaMemcpyAsync(bindings[0], images.data(), 4 * images.size(), cudaMemcpyHostToDevice,
                           call == Call::execute ? nullptr : stream));
  REQUIRE(call == Call::execute ? context.execute(batch, bindings)
                                : context.enqueue(batch, bindings, stream, &consumed));
  if (call == Call::graph) {
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    REQUIRE(!cudaMemsetAsync(bindings[1], 0, 4 * boxes.size(), stream) &&
            !cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    REQUIRE(context.enqueue(batch, bindings, stream, nullptr) &&
            !cudaStreamEndCapture(stream, &graph));
    REQUIRE(!cudaGraphInstantiateWithFlags(&replay, graph, 0) && !cudaGraphLaunch(replay, stream));
  }
  REQUIRE(!cudaStreamSynchronize(stream) &&
          !cudaMemcpy(boxes.data(), bindings[1], 4 * boxes.size(), cudaMemcpyDeviceToHost));
  REQUIRE(!cudaFree(bindings[0]) && !cudaFree(bindings[1]) && !cudaStreamDestroy(stream));

  float largest = 0;
  for (int i = 0; i < batch * kCells * kFields; ++i) {
    REQUIRE(std::isfinite(boxes[i]));
    const float* image = &images[i / (kCells * kFields) * kColours * kSide * kSide];
    largest = std::max(
        largest, std::abs(boxes[i] - expected_field(image, i / kFields % kCells, i % kFields)));
  }
  return largest;
}

}  // namespace

int main() {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0)
    return std::puts("skipped: there is no GPU"), kSkipped;
  for (const bool fp16 : {false, true}) {
    const std::unique_ptr<IHostMemory> plan = build(fp16);
    REQUIRE(plan);
    const std::unique_ptr<IRuntime> runtime(createInferRuntime(logger));
    const std::unique_ptr<ICudaEngine> engine(
        runtime->deserializeCudaEngine(plan->data(), plan->size()));
    REQUIRE(engine);
    const std::unique_ptr<IExecutionContext> context(engine->createExecutionContext());
    for (const int batch : {kMaxBatch, 1, 3})
      for (const Call call : {Call::execute, Call::enqueue, Call::graph}) {
        const float error = largest_error(*context, batch, call);
        std::printf("fp16 %d, batch %d, call %d: largest error %g\n", fp16, batch,
                    static_cast<int>(call), error);
        // A size changes by at most twice the error of its raw value, which is a few roundings of
        // numbers up to 4.
        REQUIRE(error < (fp16 ? 3e-2f : 1e-4f));
      }
  }
}
