// Networks that are defined in code, and custom layers in whole engines.
#include <fstream>

#include "ingot/ingot.h"
#include "support/engines.h"
#include "support/errors.h"
#include "support/one_node_onnx.h"
#include "support/scratch_folder.h"

namespace ingot {
namespace {

using Floats = std::vector<float>;

Floats run(Context& context, const Floats& x) {
  return to_vector<float>(context.run({{"x", make_vector(x)}}).begin()->second);
}

Floats run(const Engine& engine, const Floats& x) {
  Context context = engine.create_context();
  return run(context, x);
}

class Networks : public test::OnEachDevice {};
INSTANTIATE_ON_EACH_DEVICE(Networks);

TEST_P(Networks, AreDefinedEditedAndBuilt) {
  Network network;
  const std::string x = network.add_input({"x", DataType::float32, {3}});
  network.set_outputs(
      {network.add("Relu", {network.add("Mul", {x, network.add_constant(make_scalar(2.f))})})});
  EXPECT_EQ(run(Engine::build(network, options()), {-1, 0, 3}), (Floats{0, 0, 6}));

  Layer last = network.layer(1);
  last.op = "Abs";
  network.set_layer(1, last);
  EXPECT_EQ(run(Engine::build(network, options()), {-1, 0, 3}), (Floats{2, 0, 6}));
}

TEST(Network, KnowsShapesAsItGrowsAndChanges) {
  for (const int64_t batch : {int64_t{2}, kFree}) {
    Network network;
    const std::string x = network.add_input({"x", DataType::float32, {batch, 3, 8, 8}});
    const std::string pooled = network.add("MaxPool", {x}, {{"kernel_shape", Shape{3, 3}}});
    EXPECT_EQ(network.type_of(pooled).shape, (Shape{batch, 3, 6, 6}));
    const std::string sizes = network.add("Shape", {pooled});
    EXPECT_EQ(network.type_of(sizes).type, DataType::int64);
    const std::string like = network.add("ConstantOfShape", {sizes});
    EXPECT_EQ(network.type_of(like).shape, (Shape{batch, 3, 6, 6}));

    Layer pooling = network.layer(0);
    pooling.attributes["strides"] = Shape{2, 2};
    network.set_layer(0, pooling);
    EXPECT_EQ(network.type_of(like).shape, (Shape{batch, 3, 3, 3}));
  }
}

TEST(Network, HandsTheMetadataOfAnOnnxModelToThePlan) {
  // An entry of `metadata_props`, with a key and a value of one letter each.
  auto entry = [](char key, char value) {
    return std::string{0x72, 6, 0x0A, 1, key, 0x12, 1, value};
  };
  const std::string model = test::one_node_onnx("Relu", {3}) + entry('a', '1') + entry('b', '2');
  const test::ScratchFolder folder;
  std::ofstream(folder / "model.onnx", std::ios::binary) << model;
  const Options options{.device = Device::parse("cpu"), .metadata = {{"b", "given"}}};
  const std::map<std::string, std::string> expected{{"a", "1"}, {"b", "given"}};

  EXPECT_EQ(Engine::build(Network::open(folder / "model.onnx"), options).metadata(), expected);
  const std::string plan = Engine::build(Network::from_onnx(model), options).serialize();
  EXPECT_EQ(Engine::deserialize(plan.data(), plan.size(), {.device = options.device}).metadata(),
            expected);
}

TEST(Network, NamesWhatIsWrong) {
  Network network;
  const std::string x = network.add_input({"x", DataType::float32, {3}});
  EXPECT_ERROR(network.add("Relu", {"z"}), "there is no tensor 'z'");
  EXPECT_ERROR(network.add_input({"x"}), "'x' is defined twice");
  EXPECT_ERROR(network.layer(0), "there is no layer 0");
  EXPECT_ERROR(Engine::build(network), "no outputs");

  const std::string good = network.add("Relu", {x});
  const std::string bad =
      network.add("Add", {good, network.add_constant(Tensor(DataType::float32, {2}))});
  EXPECT_EQ(network.type_of(good).shape, Shape{3});
  EXPECT_ERROR(network.type_of(bad), "Add");
  EXPECT_ERROR(network.set_layer(0, {"Relu", "", {bad}, {good}}), "is not made before layer 0");
  network.truncate(1);
  EXPECT_ERROR(network.type_of(bad), "there is no tensor");
}

/// Adds `factor` times its input to a total that it keeps, and gives the total.
class RunningTotal : public CustomLayer {
 public:
  explicit RunningTotal(const Attributes& attributes)
      : factor_(std::get<int64_t>(attributes.at("factor"))) {}
  std::vector<TensorType> infer(const std::vector<TensorType>& inputs) override {
    return ++inferences, inputs;
  }
  bool runs_on(Device::Kind device) const override { return device == Device::Kind::cpu; }

  void run(const Call& call) override {
    total_.resize(element_count(call.inputs[0].type.shape));
    for (size_t i = 0; i < total_.size(); ++i)
      total_[i] += factor_ * static_cast<float*>(call.inputs[0].data)[i];
    std::ranges::copy(total_, static_cast<float*>(call.outputs[0].data));
  }

  static void enrol() {
    register_custom_layer("RunningTotal", "1", [](const Attributes& given) {
      return std::make_unique<RunningTotal>(given);
    });
  }

  static inline int inferences = 0;

 private:
  float factor_;
  Floats total_;
};

TEST(Network, InfersEachLayerOnceWhenAskedAfterEveryOne) {
  RunningTotal::enrol();
  for (const auto& [size, samples] : {std::pair<int64_t, int>(3, 1), std::pair(kFree, 2)}) {
    Network network;
    std::string x = network.add_input({"x", DataType::float32, {size}});
    RunningTotal::inferences = 0;
    for (int i = 0; i < 50; ++i) {
      x = network.add("RunningTotal", {x}, {{"factor", int64_t{1}}});
      EXPECT_EQ(network.type_of(x).shape, Shape{size});
    }
    EXPECT_EQ(RunningTotal::inferences, 50 * samples);
  }
}

TEST_P(Networks, KeepCustomLayersInPlansAndTheirStateInContexts) {
  RunningTotal::enrol();
  Network network;
  const std::string x = network.add("Relu", {network.add_input({"x", DataType::float32, {2}})});
  network.set_outputs(
      {network.add("Neg", {network.add("RunningTotal", {x}, {{"factor", int64_t{3}}})})});
  const std::string plan = Engine::build(network, options()).serialize();
  const Engine engine = Engine::deserialize(plan.data(), plan.size(), options());
  Context first = engine.create_context(), second = engine.create_context();
  EXPECT_EQ(run(first, {1, -1}), (Floats{-3, 0}));
  EXPECT_EQ(run(first, {1, 2}), (Floats{-6, -6}));
  EXPECT_EQ(run(second, {1, 2}), (Floats{-3, -6}));
}

TEST_P(Networks, FindCustomLayersForOnnxNodes) {
  RunningTotal::enrol();
  const Network network =
      Network::from_onnx(test::one_node_onnx("RunningTotal", {kFree}, "com.example", 5));
  EXPECT_EQ(network.layer(0).op, "com.example.RunningTotal");
  EXPECT_EQ(run(Engine::build(network, options()), {1, 2, 3}), (Floats{5, 10, 15}));
}

}  // namespace
}  // namespace ingot
