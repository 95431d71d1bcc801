// IPlugin, and the factories that give plugins to the Caffe parser and to the runtime.
#include <NvCaffeParser.h>
#include <NvInferPlugin.h>

#include "fixture.h"
#include "host_plugins.h"

namespace trt_test {
namespace {

using nvcaffeparser1::ICaffeParser;

/// Gives its input times a factor, and then its input.
class TimesAndSame : public IPlugin {
 public:
  TimesAndSame(std::string& calls, float factor, int32_t count = 0)
      : calls_(calls), state_{factor, count} {}

  int32_t getNbOutputs() const override { return 1; }
  Dims getOutputDimensions(int32_t, const Dims* inputs, int32_t) override {
    return Dims3(2 * inputs->d[0], inputs->d[1], inputs->d[2]);
  }
  void configure(const Dims* inputs, int32_t, const Dims*, int32_t, int32_t max_batch) override {
    calls_ += "configure " + std::to_string(max_batch) + ", ";
    state_.count = inputs->d[0] * inputs->d[1] * inputs->d[2];
  }
  int32_t initialize() override {
    calls_ += "initialize, ";
    return 0;
  }
  void terminate() override { calls_ += "terminate, "; }
  size_t getWorkspaceSize(int32_t) const override { return 0; }
  int32_t enqueue(int32_t batch, const void* const* inputs, void** outputs, void*,
                  cudaStream_t) override {
    auto* to = static_cast<float*>(outputs[0]);
    for (int32_t sample = 0; sample < batch; ++sample) {
      const float* from = static_cast<const float*>(inputs[0]) + sample * state_.count;
      to =
          std::transform(from, from + state_.count, to, [&](float x) { return x * state_.factor; });
      to = std::copy_n(from, state_.count, to);
    }
    return 0;
  }
  size_t getSerializationSize() override { return sizeof state_; }
  void serialize(void* buffer) override { std::memcpy(buffer, &state_, sizeof state_); }

  struct State {
    float factor;
    int32_t count;
  };

 private:
  std::string& calls_;
  State state_;
};

struct FirstFactory : nvinfer1::IPluginFactory, nvcaffeparser1::IPluginFactory {
  bool isPlugin(const char* name) override { return name == std::string("mine"); }
  IPlugin* createPlugin(const char*, const Weights* weights, int32_t count) override {
    if (count != 1) return nullptr;
    return &plugins.emplace_back(calls, *static_cast<const float*>(weights->values));
  }
  IPlugin* createPlugin(const char* name, const void* data, size_t length) override {
    TimesAndSame::State state{};
    if (!isPlugin(name) || length != sizeof state) return nullptr;
    std::memcpy(&state, data, length);
    return &plugins.emplace_back(calls, state.factor, state.count);
  }

  std::string calls;
  std::deque<TimesAndSame> plugins;
};

struct SecondFactory : nvcaffeparser1::IPluginFactoryV2 {
  bool isPluginV2(const char* name) override { return name == std::string("mine"); }
  IPluginV2* createPlugin(const char*, const Weights*, int32_t, const char*) override {
    return plugin;
  }
  IPluginV2* plugin = nullptr;
};

class PluginFactories : public testing::Test {
 protected:
  void SetUp() override {
    if (ingot::cuda_device_count() > 0) GTEST_SKIP() << "run with CUDA_VISIBLE_DEVICES= for it";
    w.builder->setMaxBatchSize(2);
  }

  /// The layer "mine" has a type and settings of some fork's, and a weight of 3.
  bool parse(const std::string& weights = "blobs { shape { dim: 1 } data: 3 }") {
    const std::string text = R"(input: "x" input_shape { dim: 1 dim: 2 dim: 1 dim: 1 }
      layer { name: "mine" type: "Fork" bottom: "x" top: "y" fork_param { size: 1 } )" +
                             weights + R"(}
      layer { name: "after" type: "Power" bottom: "y" top: "y" power_param { shift: 1 } })";
    const auto* blobs =
        parser->parseBuffers(text.data(), text.size(), nullptr, 0, *w.network, DataType::kFLOAT);
    if (blobs) w.network->markOutput(*blobs->find("y"));
    return blobs != nullptr;
  }

  FirstFactory first;
  Workshop w{false};
  std::unique_ptr<ICaffeParser> parser{nvcaffeparser1::createCaffeParser()};
};

TEST_F(PluginFactories, OneServesACaffeLayerAndIsInitialisedForTheEnginesLife) {
  parser->setPluginFactory(&first);
  ASSERT_TRUE(parse()) << w.log.text;
  EXPECT_EQ(sizes(w.network->getOutput(0)->getDimensions()), (Sizes{4, 1, 1}));
  auto engine = w.build();
  EXPECT_THAT(w.run(engine, {1, 2, 3, 4}, 8, 2), near({4, 7, 2, 3, 10, 13, 4, 5})) << w.log.text;
  EXPECT_THAT(w.run(engine, {1, 2}, 4), near({4, 7, 2, 3}));
  EXPECT_EQ(first.calls, "configure 2, initialize, ");
  engine.reset();
  EXPECT_EQ(first.calls, "configure 2, initialize, terminate, ");
}

TEST_F(PluginFactories, APlanTakesItsPluginFromTheFactoryAndDoesNotConfigureIt) {
  ITensor* x = &w.input(Dims3(2, 1, 1));
  IPluginLayer* layer = w.network->addPlugin(&x, 1, first.plugins.emplace_back(first.calls, 5));
  EXPECT_EQ(&layer->getPlugin(), &first.plugins[0]);
  layer->setName("mine");
  auto built = w.build(layer);
  ASSERT_TRUE(built) << w.log.text;
  const std::unique_ptr<IHostMemory> plan(built->serialize());

  FirstFactory other;
  const std::unique_ptr<IRuntime> runtime(createInferRuntime(w.log));
  std::unique_ptr<ICudaEngine> loaded(
      runtime->deserializeCudaEngine(plan->data(), plan->size(), &other));
  built.reset();
  EXPECT_EQ(first.calls, "configure 2, initialize, terminate, ");
  EXPECT_THAT(w.run(loaded, {1, 2, 3, 4}, 8, 2), near({5, 10, 1, 2, 15, 20, 3, 4})) << w.log.text;
  loaded.reset();
  EXPECT_EQ(other.calls, "initialize, terminate, ");

  EXPECT_FALSE(w.load(*plan));
  EXPECT_LOGGED(w, "layer 'mine' is an IPlugin, so deserializeCudaEngine needs an IPluginFactory");
}

TEST_F(PluginFactories, ALayerThatTheFactoryFailsToMakeIsNamed) {
  parser->setPluginFactory(&first);
  EXPECT_FALSE(parse(""));
  EXPECT_LOGGED(w, "layer 'mine': the factory made no plugin for it");
}

TEST_F(PluginFactories, TheSecondKindGivesAProgramsPlugin) {
  TimesV2 times(2);
  SecondFactory second;
  second.plugin = &times;
  parser->setPluginFactoryV2(&second);
  ASSERT_TRUE(parse()) << w.log.text;
  EXPECT_THAT(w.run(w.build(), {1, 2, 3, 4}, 4, 2), near({3, 5, 7, 9})) << w.log.text;
}

TEST_F(PluginFactories, TheSecondKindGivesAStockPlugin) {
  initLibNvInferPlugins(&w.log, "");
  const float slope = 0.5f;
  const PluginField field("negSlope", &slope, PluginFieldType::kFLOAT32, 1);
  const PluginFieldCollection fields{1, &field};
  SecondFactory second;
  second.plugin =
      getPluginRegistry()->getPluginCreator("LReLU_TRT", "1")->createPlugin("", &fields);
  parser->setPluginFactoryV2(&second);
  EXPECT_TRUE(parse()) << w.log.text;
  second.plugin->destroy();
  EXPECT_THAT(w.run(w.build(), {-4, 2}, 2), near({-1, 3})) << w.log.text;
}

}  // namespace
}  // namespace trt_test
