// The life of plugins, and the third generation. These compute on the host.
#include "fixture.h"
#include "host_plugins.h"

namespace trt_test {
namespace {

class HostPlugins : public testing::Test {
  void SetUp() override {
    if (ingot::cuda_device_count() > 0) GTEST_SKIP() << "run with CUDA_VISIBLE_DEVICES= for it";
  }
};

void allow_lengths(Workshop& w, int least, int best, int most) {
  IOptimizationProfile* profile = w.builder->createOptimizationProfile();
  profile->setDimensions("x", OptProfileSelector::kMIN, Dims{1, {least}});
  profile->setDimensions("x", OptProfileSelector::kOPT, Dims{1, {best}});
  profile->setDimensions("x", OptProfileSelector::kMAX, Dims{1, {most}});
  w.config->addOptimizationProfile(profile);
}

Floats run_length(IExecutionContext& context, const Floats& x, size_t output_size) {
  context.setInputShape("x", Dims{1, {static_cast<int>(x.size())}});
  return Workshop::run(context, x, output_size);
}

/// Negates, in half precision alone, and notes what is done to it.
struct HalfNegation : TimesDynamic {
  static inline std::string calls;

  HalfNegation() : TimesDynamic(0) {}
  IPluginV2DynamicExt* clone() const override { return new HalfNegation; }
  bool supportsFormatCombination(int32_t position, const PluginTensorDesc* tensors, int32_t,
                                 int32_t) noexcept override {
    return tensors[position].type == DataType::kHALF;
  }
  void configurePlugin(const DynamicPluginTensorDesc* in, int32_t,
                       const DynamicPluginTensorDesc* out, int32_t) noexcept override {
    if (in->desc.dims.d[0] == -1)
      calls +=
          "from " + std::to_string(in->min.d[0]) + " to " + std::to_string(out->max.d[0]) + ", ";
    length = in->desc.dims.d[0];
  }
  void serialize(void*) const override { calls += "serialize, "; }
  int32_t initialize() override {
    calls += "initialize, ";
    return TimesDynamic::initialize();
  }
  int32_t enqueue(const PluginTensorDesc*, const PluginTensorDesc*, const void* const* inputs,
                  void* const* outputs, void*, cudaStream_t) noexcept override {
    for (int64_t i = 0; i < length; ++i)
      static_cast<uint16_t*>(outputs[0])[i] = static_cast<const uint16_t*>(inputs[0])[i] ^ 0x8000;
    return 0;
  }

  int64_t length = 0;
};

TEST_F(HostPlugins, OneIsConfiguredForTheProfileAndInitialisedOnceForEachContext) {
  Workshop w;
  ITensor* x = &w.input(Dims{1, {-1}});
  allow_lengths(w, 1, 2, 8);
  const auto engine = w.build(w.network->addPluginV2(&x, 1, *std::make_unique<HalfNegation>()));
  ASSERT_TRUE(engine) << w.log.text;
  const std::unique_ptr<IExecutionContext> context(engine->createExecutionContext());
  const std::string expected = "from 1 to 8, serialize, initialize, ";
  EXPECT_EQ(HalfNegation::calls, expected);
  EXPECT_EQ(run_length(*context, {1, 2, 3}, 3), (Floats{-1, -2, -3}));
  EXPECT_EQ(run_length(*context, {4}, 1), Floats{-4});
  EXPECT_EQ(HalfNegation::calls, expected);
}

TEST_F(HostPlugins, TwoThatSaveTheSameAreNotTakenForEachOther) {
  struct Forgetful : TimesDynamic {
    explicit Forgetful(int factor) : TimesDynamic(factor), factor(factor) {}
    IPluginV2DynamicExt* clone() const override { return new Forgetful(factor); }
    void serialize(void*) const override {}
    int factor;
  };
  Workshop workshops[2];
  std::vector<std::unique_ptr<ICudaEngine>> engines;
  for (Workshop& w : workshops) {
    ITensor* x = &w.input(Dims{1, {1}});
    Forgetful plugin(2 + static_cast<int>(engines.size()));
    engines.push_back(w.build(w.network->addPluginV2(&x, 1, plugin)));
  }
  EXPECT_EQ(Workshop::run(engines[0], {1}, 1), Floats{2});
  EXPECT_EQ(Workshop::run(engines[1], {1}, 1), Floats{3});
}

/// Gives the elements above a threshold, and their count as a size tensor. With a shape input it
/// gives so many of the first elements instead. One that is made for a run cannot build.
class Selection : public IPluginV3, IPluginV3OneCore, IPluginV3OneBuild, IPluginV3OneRuntime {
 public:
  Selection(float threshold, bool builds) : threshold_(threshold), builds_(builds) {}

  IPluginCapability* getCapabilityInterface(PluginCapabilityType type) override {
    if (type == PluginCapabilityType::kCORE) return static_cast<IPluginV3OneCore*>(this);
    if (type == PluginCapabilityType::kRUNTIME) return static_cast<IPluginV3OneRuntime*>(this);
    return builds_ ? static_cast<IPluginV3OneBuild*>(this) : nullptr;
  }
  IPluginV3* clone() override { return new Selection(threshold_, builds_); }

 private:
  const char* getPluginName() const override { return "Selection"; }
  const char* getPluginVersion() const override { return "1"; }
  const char* getPluginNamespace() const override { return ""; }

  int32_t getNbOutputs() const override { return 2; }
  int32_t getOutputDataTypes(DataType* outputs, int32_t, const DataType*, int32_t) const override {
    outputs[0] = DataType::kFLOAT;
    outputs[1] = DataType::kINT32;
    return 0;
  }
  int32_t getOutputShapes(const DimsExprs* inputs, int32_t, const DimsExprs* shapes,
                          int32_t shape_count, DimsExprs* outputs, int32_t,
                          IExprBuilder& builder) override {
    const IDimensionExpr& length = *inputs[0].d[0];
    outputs[0] = {
        1,
        {shape_count > 0 ? builder.operation(DimensionOperation::kMIN, *shapes[0].d[0], length)
                         : builder.declareSizeTensor(1, length, length)}};
    outputs[1] = {0};
    return 0;
  }
  bool supportsFormatCombination(int32_t, const DynamicPluginTensorDesc*, int32_t,
                                 int32_t) override {
    return true;
  }
  int32_t configurePlugin(const DynamicPluginTensorDesc*, int32_t, const DynamicPluginTensorDesc*,
                          int32_t) override {
    return 0;
  }

  int32_t onShapeChange(const PluginTensorDesc*, int32_t count, const PluginTensorDesc* outputs,
                        int32_t) override {
    length_ = outputs[0].dims.d[0];
    return count == 1 ? 0 : -1;
  }
  int32_t enqueue(const PluginTensorDesc*, const PluginTensorDesc*, const void* const* inputs,
                  void* const* outputs, void*, cudaStream_t) override {
    const auto* x = static_cast<const float*>(inputs[0]);
    auto* y = static_cast<float*>(outputs[0]);
    const float* end =
        std::copy_if(x, x + length_, y, [&](float value) { return value > threshold_; });
    *static_cast<int32_t*>(outputs[1]) = static_cast<int32_t>(end - y);
    return 0;
  }
  IPluginV3* attachToContext(IPluginResourceContext* context) override {
    return context->getGpuAllocator() ? clone() : nullptr;
  }
  const PluginFieldCollection* getFieldsToSerialize() override { return &fields_; }

  float threshold_;
  bool builds_;
  int64_t length_ = 0;
  PluginField field_{"threshold", &threshold_, PluginFieldType::kFLOAT32, 1};
  PluginFieldCollection fields_{1, &field_};
};

struct SelectionCreator : IPluginCreatorV3One {
  const char* getPluginName() const override { return "Selection"; }
  const char* getPluginVersion() const override { return "1"; }
  const char* getPluginNamespace() const override { return ""; }
  const PluginFieldCollection* getFieldNames() override { return nullptr; }
  IPluginV3* createPlugin(const char*, const PluginFieldCollection* given,
                          TensorRTPhase phase) override {
    return new Selection(*static_cast<const float*>(given->fields[0].data),
                         phase == TensorRTPhase::kBUILD);
  }
};

/// From a plan, when no plugin of the build is left.
std::unique_ptr<IExecutionContext> restored_context(Workshop& w, ILayer* last) {
  allow_lengths(w, 1, 2, 8);
  auto engine = w.build(last);
  if (!engine) return nullptr;
  const std::unique_ptr<IHostMemory> plan(engine->serialize());
  engine.reset();
  w.network.reset();
  const PluginRegistrar<SelectionCreator> registrar;
  engine = w.load(*plan);
  return std::unique_ptr<IExecutionContext>(engine ? engine->createExecutionContext() : nullptr);
}

TEST_F(HostPlugins, TheThirdGenerationSizesItsOutputAsItRuns) {
  Workshop w;
  ITensor* x = &w.input(Dims{1, {-1}});
  Selection plugin(2.5f, true);
  ITensor* chosen = w.network->addPluginV3(&x, 1, nullptr, 0, plugin)->getOutput(0);
  const auto context =
      restored_context(w, w.network->addReduce(*chosen, ReduceOperation::kSUM, 1, true));
  ASSERT_TRUE(context) << w.log.text;
  EXPECT_EQ(run_length(*context, {1, 5, 2, 7}, 1), Floats{12}) << w.log.text;
  EXPECT_EQ(run_length(*context, {3, 1}, 1), Floats{3});
}

TEST_F(HostPlugins, TheThirdGenerationTakesShapeInputs) {
  Workshop w;
  ITensor* x = &w.input(Dims{1, {-1}});
  const int32_t most = 2;
  ITensor* shape = w.network->addConstant(Dims{1, {1}}, {DataType::kINT32, &most, 1})->getOutput(0);
  Selection plugin(0, true);
  const auto context = restored_context(w, w.network->addPluginV3(&x, 1, &shape, 1, plugin));
  ASSERT_TRUE(context) << w.log.text;
  EXPECT_EQ(run_length(*context, {1, 5, 2, 7}, 3), (Floats{1, 5, 0})) << w.log.text;
  EXPECT_EQ(sizes(context->getTensorShape("y")), Sizes{2});
}

TEST(TensorRtRegistry, AResourceLastsFromItsFirstUserToItsLast) {
  struct Resource : IPluginResource {
    explicit Resource(int& releases) : releases(releases) {}
    int32_t release() override { return ++releases == 1 ? 0 : -1; }
    IPluginResource* clone() override { return new Resource(releases); }
    int& releases;
  };
  int releases = 0;
  Resource resource(releases);
  IPluginRegistry& registry = *getPluginRegistry();
  const IPluginResource* first = registry.acquirePluginResource("key", &resource);
  EXPECT_EQ(registry.acquirePluginResource("key", &resource), first);
  for (const int expected : {0, 1}) {
    EXPECT_EQ(registry.releasePluginResource("key"), 0);
    EXPECT_EQ(releases, expected);
  }
  EXPECT_EQ(registry.releasePluginResource("key"), -1);
}

}  // namespace
}  // namespace trt_test
