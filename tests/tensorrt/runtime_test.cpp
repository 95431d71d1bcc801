#include <NvCaffeParser.h>
#include <NvOnnxParser.h>
#include <NvUffParser.h>

#include <cmath>
#include <fstream>

#include "fixture.h"
#include "generations.h"
#include "host_plugins.h"
#include "ingot/ingot.h"
#include "support/allocations.h"
#include "support/one_node_onnx.h"
#include "support/scratch_folder.h"

namespace trt_test {
namespace {

using ingot::test::one_node_onnx;

#define SKIP_ON_GPU(reason)           \
  if (ingot::cuda_device_count() > 0) \
  GTEST_SKIP() << (reason) << "; run with CUDA_VISIBLE_DEVICES= for it"

constexpr std::string_view kPrototxt = R"(
  input: "data" input_shape { dim: 10 dim: 3 dim: 9 dim: 9 }
  layer { name: "conv" type: "Convolution" bottom: "data" top: "conv" convolution_param { num_output: 8 kernel_size: 3 } }
  layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
  layer { name: "pool" type: "Pooling" bottom: "conv" top: "pool" pooling_param { kernel_size: 2 stride: 2 } }
  layer { name: "fc" type: "InnerProduct" bottom: "pool" top: "fc" inner_product_param { num_output: 5 } }
  layer { name: "prob" type: "Softmax" bottom: "fc" top: "prob" })";

Floats waves(size_t count) {
  Floats values(count);
  for (size_t i = 0; i < count; ++i) values[i] = std::sin(static_cast<float>(i * i));
  return values;
}

bool parse_onnx(Workshop& w, const std::string& model) {
  return std::unique_ptr<nvonnxparser::IParser>(nvonnxparser::createParser(*w.network, w.log))
      ->parse(model.data(), model.size());
}

void parse_caffe(Workshop& w) {
  const std::unique_ptr<nvcaffeparser1::ICaffeParser> parser(nvcaffeparser1::createCaffeParser());
  const auto* blobs = parser->parseBuffers(kPrototxt.data(), kPrototxt.size(), nullptr, 0,
                                           *w.network, DataType::kFLOAT);
  EXPECT_EQ(blobs->find("nothing"), nullptr);
  w.network->markOutput(*blobs->find("prob"));
}

void add_profile(Workshop& w, int least, int most) {
  IOptimizationProfile* profile = w.builder->createOptimizationProfile();
  profile->setDimensions("x", OptProfileSelector::kMIN, Dims{1, {least}});
  profile->setDimensions("x", OptProfileSelector::kOPT, Dims{1, {least}});
  profile->setDimensions("x", OptProfileSelector::kMAX, Dims{1, {most}});
  w.config->addOptimizationProfile(profile);
}

TEST(TensorRt, EachGenerationsProgramGetsWhatIngotsOwnApiGives) {
  const ingot::test::ScratchFolder folder;
  const std::string prototxt = folder / "net.prototxt", onnx = folder / "net.onnx";
  std::ofstream(onnx) << one_node_onnx("Softmax", {-1, 10});
  std::ofstream(prototxt) << kPrototxt;
  for (const auto& [program, model, dims] : {std::tuple(&generations::first, prototxt, "5x1x1"),
                                             std::tuple(&generations::seventh, prototxt, "5x1x1"),
                                             std::tuple(&generations::eighth, onnx, "3x10"),
                                             std::tuple(&generations::tenth, onnx, "3x10")}) {
    const auto engine = ingot::Engine::open(model, {.device = {ingot::Device::Kind::cpu},
                                                    .random_weights = model == prototxt,
                                                    .batch = 3,
                                                    .tune = false,
                                                    .use_cache = false});
    const ingot::Binding& x = engine.inputs()[0];
    const Shared input(waves(x.bytes / 4)), output{Floats(engine.outputs()[0].bytes / 4)};
    const ingot::Tensor expected = engine.create_context()
                                       .run({{x.name, {x.type, x.default_shape, input.data()}}})
                                       .begin()
                                       ->second;
    EXPECT_EQ(program(model.c_str(), 3, input.data(), output.data()), dims);
    EXPECT_THAT(output.values(),
                near({expected.data<float>(), expected.data<float>() + expected.size()}, 5e-3f));
  }
}

TEST(TensorRt, ParsedLayersAreWalkedAndEdited) {
  Workshop w(false);
  parse_caffe(w);
  ASSERT_EQ(w.network->getLayer(0)->getType(), LayerType::kCONVOLUTION);
  auto* convolution = dynamic_cast<IConvolutionLayer*>(w.network->getLayer(0));
  EXPECT_EQ(std::tuple(convolution->getNbInputs(), convolution->getNbOutputMaps(),
                       convolution->getKernelWeights().count),
            std::tuple(1, 8, 216));
  const auto* pooling = dynamic_cast<IPoolingLayer*>(w.network->getLayer(2));
  EXPECT_EQ(sizes(pooling->getStrideNd()), (Sizes{2, 2}));
  EXPECT_EQ(sizes(pooling->getOutput(0)->getDimensions()), (Sizes{8, 4, 4}));

  const Floats x = waves(243), before = w.run(w.build(), x, 5);
  convolution->setNbGroups(1);
  EXPECT_THAT(w.run(w.build(), x, 5), near(before));
  convolution->setBiasWeights(w.weights(Floats(8, 1)));
  EXPECT_THAT(w.run(w.build(), x, 5),
              testing::AllOf(testing::SizeIs(5), testing::Not(near(before, 1e-3f))));
}

TEST(TensorRt, AParsedAxisIsCountedFromTheFront) {
  Workshop onnx;
  ASSERT_TRUE(parse_onnx(onnx, one_node_onnx("Softmax", {-1, 4, 10})));
  EXPECT_EQ(dynamic_cast<ISoftMaxLayer*>(onnx.network->getLayer(0))->getAxes(), 1U << 2);

  constexpr std::string_view kJoin = R"(input: "data" input_shape { dim: [2, 3, 4] }
    layer { name: "both" type: "Concat" bottom: "data" bottom: "data" top: "both" concat_param { axis: -1 } })";
  Workshop caffe(false);
  const std::unique_ptr<nvcaffeparser1::ICaffeParser> parser(nvcaffeparser1::createCaffeParser());
  ASSERT_TRUE(parser->parseBuffers(kJoin.data(), kJoin.size(), nullptr, 0, *caffe.network, {}));
  EXPECT_EQ(dynamic_cast<IConcatenationLayer*>(caffe.network->getLayer(0))->getAxis(), 1);
}

TEST(TensorRt, AnOutputThatMergesTheBatchIsSizedBySample) {
  constexpr std::string_view kFlatten = R"(input: "data" input_shape { dim: 2 dim: 3 }
    layer { name: "all" type: "Flatten" bottom: "data" top: "all" flatten_param { axis: 0 } })";
  Workshop w(false);
  const std::unique_ptr<nvcaffeparser1::ICaffeParser> parser(nvcaffeparser1::createCaffeParser());
  w.network->markOutput(
      *parser->parseBuffers(kFlatten.data(), kFlatten.size(), nullptr, 0, *w.network, {})
           ->find("all"));
  w.builder->setMaxBatchSize(4);
  const auto engine = w.build();
  EXPECT_EQ(sizes(engine->getBindingDimensions(1)), Sizes{3});
  EXPECT_EQ(w.run(engine, waves(6), 6, 2), waves(6));
}

TEST(TensorRt, ProfilesBoundTheShapes) {
  Workshop w;
  ASSERT_TRUE(parse_onnx(w, one_node_onnx("Neg", {-1})));
  add_profile(w, 1, 2), add_profile(w, 3, 4);
  const auto engine = w.load(
      *std::unique_ptr<IHostMemory>(w.builder->buildSerializedNetwork(*w.network, *w.config)));
  EXPECT_EQ(engine->getBindingIndex("y [profile 1]"), 3);
  EXPECT_EQ(sizes(engine->getProfileShape("x", 1, OptProfileSelector::kMAX)), Sizes{4});
  const std::unique_ptr<IExecutionContext> context(engine->createExecutionContext());
  EXPECT_EQ(w.run(*context, {1}, 1), Floats());
  EXPECT_LOGGED(w, "set its shape first");
  EXPECT_FALSE(context->setInputShape("x", Dims{1, {3}}));
  EXPECT_LOGGED(w, "profile 0 allows 1 to 2");

  const Shared x({1, 2, 3}), y({0, 0, 0});
  void* bindings[] = {nullptr, nullptr, x.data(), y.data()};
  EXPECT_TRUE(context->setOptimizationProfile(1) &&
              context->setBindingDimensions(2, Dims{1, {3}}) && context->executeV2(bindings));
  EXPECT_EQ(y.values(), (Floats{-1, -2, -3}));
}

TEST(TensorRt, FailuresAreLoggedAndReturned) {
  Workshop w(false);
  parse_caffe(w);
  const auto engine = w.build();
  EXPECT_EQ(engine->getBindingIndex("nothing"), -1);
  EXPECT_LOGGED(w, "there are 'data', 'prob'");
  EXPECT_EQ(engine->getBindingDimensions(-1).nbDims, -1);
  EXPECT_EQ(engine->getBindingDimensions(1).d[3], 0);
  EXPECT_EQ(w.run(engine, waves(486), 10, 2), Floats());
  EXPECT_LOGGED(w, "must be from 1 to 1");

  const std::unique_ptr<IRuntime> runtime(createInferRuntime(w.log));
  const std::unique_ptr<IHostMemory> plan(engine->serialize());
  EXPECT_EQ(runtime->deserializeCudaEngine(plan->data(), plan->size() / 2), nullptr);
  EXPECT_EQ(runtime->deserializeCudaEngine(nullptr, 0), nullptr);
  EXPECT_EQ(runtime->deserializeCudaEngine("ftrt, then a plan", 17), nullptr);
  EXPECT_LOGGED(w, "built by NVIDIA's TensorRT");
  EXPECT_FALSE(std::unique_ptr<nvuffparser::IUffParser>(nvuffparser::createUffParser())
                   ->parse("net.uff", *w.network));
  EXPECT_LOGGED(w, "tf2onnx");

  w.config->setDLACore(0);
  w.config->setFlags(1 << int(BuilderFlag::kFP8) | 1 << int(BuilderFlag::kINT8));
  EXPECT_NE(w.build(), nullptr);
  for (const char* part : {"DLA", "fp8", "building fp16 instead"}) EXPECT_LOGGED(w, part);
}

TEST(TensorRt, TheOnnxParserListsItsErrors) {
  Workshop w;
  const std::unique_ptr<nvonnxparser::IParser> parser(
      nvonnxparser::createParser(*w.network, w.log));
  const std::string model = one_node_onnx("Mystery", {2});
  EXPECT_FALSE(parser->parseFromFile("missing.onnx", 0));
  EXPECT_FALSE(parser->parse(model.data(), model.size()));
  ASSERT_EQ(parser->getNbErrors(), 2);
  EXPECT_THAT(parser->getError(0)->desc(), testing::HasSubstr("missing.onnx"));
  EXPECT_EQ(parser->getError(1)->code(), nvonnxparser::ErrorCode::kUNSUPPORTED_NODE);
}

TEST(TensorRt, RunsOnTheCallersMemoryWithoutAllocating) {
  Workshop w(false);
  parse_caffe(w);
  const auto engine = w.build();
  const Floats x = waves(243), expected = w.run(engine, x, 5);
  const ingot::Buffer arena({}, ingot::MemoryKind::mapped, engine->getDeviceMemorySize());
  const std::string_view contents(static_cast<char*>(std::memset(arena.data(), 0, arena.bytes())),
                                  arena.bytes());
  const std::unique_ptr<IExecutionContext> context(
      engine->createExecutionContextWithoutDeviceMemory());
  context->setDeviceMemory(arena.data());
  const Shared input(x), output{Floats(5)};
  void* bindings[] = {input.data(), output.data()};
  ASSERT_TRUE(context->execute(1, bindings));
  EXPECT_EQ(output.values(), expected);
  EXPECT_NE(contents.find_first_not_of('\0'), contents.npos);

  const int64_t before = ingot::test::allocations_so_far();
  const bool done = context->execute(1, bindings);
  EXPECT_EQ(ingot::test::allocations_so_far(), before);
  EXPECT_TRUE(done);

  struct : IProfiler {
    void reportLayerTime(const char*, float) override { ++steps; }
    int steps = 0;
  } profiler;
  context->setProfiler(&profiler);
  EXPECT_EQ(w.run(*context, x, 5), expected);
  EXPECT_EQ(profiler.steps, engine->getNbLayers());
}

TEST(TensorRt, AnAllocatorTakesAnOutputThatTheDataSizes) {
  Workshop w;
  ASSERT_TRUE(parse_onnx(w, one_node_onnx("NonZero", {4})));
  const auto engine = w.build();
  EXPECT_EQ(engine->getTensorDataType("y"), DataType::kINT32);
  struct : IOutputAllocator {
    void* reallocateOutput(const char*, void*, uint64_t, uint64_t) override {
      return memory.data();
    }
    void notifyShape(const char*, const Dims& dims) override { shape = sizes(dims); }
    Shared memory{Floats(4)};
    Sizes shape;
  } allocator;
  const Shared x({0, 7, 0, 7});
  const std::unique_ptr<IExecutionContext> context(engine->createExecutionContext());
  ASSERT_TRUE(context->setTensorAddress("x", x.data()) &&
              context->setOutputAllocator("y", &allocator) && context->enqueueV3(nullptr))
      << w.log.text;
  EXPECT_EQ(allocator.shape, (Sizes{1, 2}));
  EXPECT_EQ(static_cast<int32_t*>(allocator.memory.buffer.data())[1], 3);
}

TEST(TensorRt, AFixedOutputBehindAShapeFromTheDataGoesToItsAddress) {
  ingot::Network network;
  const std::string x = network.add_input({"x", ingot::DataType::float32, {4}});
  const std::string count = network.add("Size", {network.add("NonZero", {x})});
  network.set_outputs({network.add("Cast", {count}, {{"to", int64_t{1}}})});
  const std::string plan = ingot::Engine::build(network, {.tune = false}).serialize();

  Workshop w;
  const std::unique_ptr<IRuntime> runtime(createInferRuntime(w.log));
  const std::unique_ptr<ICudaEngine> engine(
      runtime->deserializeCudaEngine(plan.data(), plan.size()));
  ASSERT_TRUE(engine) << w.log.text;
  // Aligned blocks for NonZero's steps. Those after it run in the same program.
  EXPECT_EQ(engine->getDeviceMemorySize(), 768);
  EXPECT_EQ(w.run(engine, {0, 7, 7, 7}, 1), Floats{3}) << w.log.text;
}

TEST(TensorRt, CalibratesOnceAndThenReadsTheCache) {
  struct : IInt8MinMaxCalibrator {
    int32_t getBatchSize() const override { return 2; }
    bool getBatch(void* bindings[], const char*[], int32_t) override {
      return bindings[0] = batch.data(), ++calls < 3;
    }
    const void* readCalibrationCache(size_t& length) override {
      return length = cache.size(), cache.data();
    }
    void writeCalibrationCache(const void* text, size_t length) override {
      cache.assign(static_cast<const char*>(text), length);
    }
    Shared batch{waves(486)};
    std::string cache;
    int calls = 0;
  } calibrator;
  Workshop w(false);
  parse_caffe(w);
  const Floats x = waves(243), exact = w.run(w.build(), x, 5);
  const auto close_but_quantised =
      testing::AllOf(near(exact, 3e-2f), testing::Not(near(exact, 1e-6f)));
  w.config->setFlag(BuilderFlag::kINT8);
  w.config->setInt8Calibrator(&calibrator);
  for (int build = 0; build < 2; ++build) {
    EXPECT_THAT(w.run(w.build(), x, 5), close_but_quantised) << w.log.text;
    EXPECT_EQ(calibrator.calls, 3);
  }
  EXPECT_THAT(calibrator.cache, testing::HasSubstr("\ndata: "));

  // A range that is far too small must show.
  w.network->getInput(0)->setDynamicRange(-0.01f, 0.01f);
  EXPECT_THAT(w.run(w.build(), x, 5),
              testing::AllOf(testing::SizeIs(5), testing::Not(near(exact, 3e-2f))));
}

TEST(TensorRt, ALayerThatIsSetToFloatIsExactInAnyEngine) {
  for (const BuilderFlag flag : {BuilderFlag::kFP16, BuilderFlag::kINT8}) {
    Workshop w;
    ITensor& input = w.input(Dims4(1, 16, 2, 2));
    ILayer* layer = w.network->addConvolutionNd(input, 16, DimsHW{1, 1}, w.weights(waves(256)), {});
    const Floats x = waves(64), exact = w.run(w.build(layer), x, 64);
    w.config->setFlag(flag);
    input.setDynamicRange(-1, 1), layer->getOutput(0)->setDynamicRange(-16, 16);
    if (flag == BuilderFlag::kINT8 ||
        ingot::cuda_device_count() > 0) {  // a CPU computes fp16 in float32
      EXPECT_THAT(w.run(w.build(), x, 64),
                  testing::AllOf(near(exact, 0.1f), testing::Not(near(exact))));
    }
    layer->setPrecision(DataType::kFLOAT);
    EXPECT_THAT(w.run(w.build(), x, 64), near(exact)) << w.log.text;
  }
}

template <class Plugin>
void check_plugin() {
  SCOPED_TRACE(Plugin::kName);
  Workshop w(false);
  w.builder->setMaxBatchSize(2);
  ITensor* x = w.network->addActivation(w.input(Dims{1, {2}}), ActivationType::kRELU)->getOutput(0);
  auto engine = w.build(w.network->addPluginV2(&x, 1, *std::make_unique<Plugin>(3)));
  w.network.reset();
  ASSERT_EQ(w.run(engine, {1, -2, 3, 4}, 4, 2), (Floats{3, 0, 9, 12})) << w.log.text;
  const std::unique_ptr<IHostMemory> plan(engine->serialize());
  engine.reset();
  EXPECT_EQ(std::tuple(live_plugins, running_plugins), std::tuple(0, 0));

  EXPECT_EQ(w.load(*plan), nullptr);
  EXPECT_LOGGED(w, "no creator is registered");
  const PluginRegistrar<Creator<Plugin>> registrar;
  EXPECT_EQ(w.run(w.load(*plan), {1, 2}, 2), (Floats{3, 6}));
}

TEST(TensorRt, PluginsOfEachGenerationRunAndGoThroughPlans) {
  SKIP_ON_GPU("these plugins compute on the host");
  check_plugin<TimesV2>();
  check_plugin<TimesExt>();
  check_plugin<TimesIOExt>();
  check_plugin<TimesDynamic>();
}

TEST(TensorRt, AnOnnxNodeFindsItsPlugin) {
  SKIP_ON_GPU("this plugin computes on the host");
  const PluginRegistrar<Creator<TimesDynamic>> registrar;
  Workshop w;
  ASSERT_TRUE(parse_onnx(w, one_node_onnx("TimesDynamic", {-1}, "com.example", 5))) << w.log.text;
  add_profile(w, 1, 4);
  const std::unique_ptr<IExecutionContext> context(w.build()->createExecutionContext());
  context->setInputShape("x", Dims{1, {3}});
  EXPECT_EQ(w.run(*context, {1, 2, 3}, 3), (Floats{5, 10, 15}));

  const Shared x({1, 2, 3}), y({0, 0, 0});
  void* bindings[] = {x.data(), y.data()};
  const int64_t before = ingot::test::allocations_so_far();
  const bool done = context->executeV2(bindings);
  EXPECT_EQ(ingot::test::allocations_so_far(), before);
  EXPECT_TRUE(done);
}

}  // namespace
}  // namespace trt_test
