// Opening and saving as programs do it, with the real cache behind it.
#include "backend/cuda/backend.h"
#include "engine/engine_state.h"
#include "import/onnx/model.pb.h"
#include "ingot/ingot.h"
#include "lower/lower.h"
#include "support/errors.h"
#include "support/graph_builder.h"
#include "support/scoped_variable.h"
#include "support/scratch_folder.h"

namespace ingot::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

/// y = Relu(product), where product = x w, for an x of ?x1 and a w of 1x1 in the file "w.bin".
std::string onnx_with_external_weight() {
  onnx::ModelProto model;
  model.add_opset_import()->set_version(17);
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.add_input()->set_name("x");
  auto& input = *graph.mutable_input(0)->mutable_type()->mutable_tensor_type();
  input.set_elem_type(1);
  input.mutable_shape()->add_dim();
  input.mutable_shape()->add_dim()->set_dim_value(1);
  onnx::TensorProto& weight = *graph.add_initializer();
  weight.set_name("w"), weight.set_data_type(1), weight.add_dims(1), weight.add_dims(1),
      weight.set_is_external(true);
  weight.add_external_data()->set_key("location");
  weight.mutable_external_data(0)->set_value("w.bin");
  onnx::NodeProto &product = *graph.add_node(), &relu = *graph.add_node();
  product.set_op_type("MatMul"), product.add_input("x"), product.add_input("w"),
      product.add_output("product");
  relu.set_op_type("Relu"), relu.add_input("product"), relu.add_output("y");
  graph.add_output()->set_name("y");
  return model.SerializeAsString();
}

class Opening : public testing::Test {
 protected:
  fs::path write_model(const std::string& folder, float weight) const {
    fs::create_directories(scratch / folder);
    write_file(scratch / folder / "w.bin",
               {reinterpret_cast<const char*>(&weight), sizeof(weight)});
    write_file(scratch / folder / "model.onnx", onnx_with_external_weight());
    return scratch / folder / "model.onnx";
  }
  static float answer_of(const Engine& engine) {
    return *engine.create_context()
                .run({{"x", make_tensor<float>({1, 1}, {1})}})
                .begin()
                ->second.data<float>();
  }

  const ScratchFolder scratch;
  const ScopedVariable cache{"INGOT_CACHE_DIR", scratch / "cache"};
  const Options on_cpu{.device = {Device::Kind::cpu}, .threads = 1};
  std::string messages;
  const ScopedLogSink sink{[this](Severity, std::string_view message) { messages += message; }};
};

TEST_F(Opening, TheCacheFollowsTheWeightsAndNotThePathOrTheTime) {
  const fs::path model = write_model("first", 2), weights = scratch / "first/w.bin";
  EXPECT_EQ(answer_of(Engine::open(model, on_cpu)), 2);
  EXPECT_THAT(std::exchange(messages, ""),
              testing::AllOf(HasSubstr("building an engine for model.onnx"),
                             HasSubstr("as the cache has none")));
  EXPECT_TRUE(Engine::open(write_model("moved", 2), on_cpu).from_cache());
  EXPECT_EQ(messages, "");
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch / "moved"), {}), 2)
      << "it wrote beside the model";

  const fs::file_time_type trained = fs::last_write_time(weights);
  write_model("first", 3);
  fs::last_write_time(weights, trained);
  EXPECT_EQ(answer_of(Engine::open(model, on_cpu)), 3);
}

TEST_F(Opening, EachOptionThatChangesTheEngineHasAnEntryOfItsOwn) {
  const fs::path model = write_model("model", 2);
  const std::function<void(Options&)> changes[] = {
      [](Options&) {},
      [](Options& options) { options.outputs = {"product"}; },
      [](Options& options) { options.shapes = {{{"x", {5, 1}}}}; },
      [](Options& options) { options.precision = Precision::fp16; },
      [](Options& options) {
        options.precision = Precision::int8, options.int8.ranges = {{"x", 1}, {"product", 2}};
      },
      [](Options& options) { options.int8.ranges["x"] = 4; },
  };
  Options options = on_cpu;
  for (const auto& change : changes) {
    change(options);
    EXPECT_FALSE(Engine::open(model, options).from_cache());
    EXPECT_TRUE(Engine::open(model, options).from_cache());
  }
}

TEST_F(Opening, ACachedEngineWithAChangedByteIsBuiltAgain) {
  const fs::path model = write_model("model", 2);
  Engine::open(model, on_cpu);
  std::string entry(read_file(list_cache().at(0).file).view);
  entry.end()[-62] ^= 0x40;  // in the weight
  write_file(list_cache().at(0).file, entry);
  EXPECT_EQ(answer_of(Engine::open(model, on_cpu)), 2);
  EXPECT_THAT(messages, HasSubstr("replacing the cached engine"));
  EXPECT_TRUE(Engine::open(model, on_cpu).from_cache());
}

TEST_F(Opening, APlanFromAnotherDeviceOrReleaseRuns) {
  Plan plan = read_plan(Bytes::copy_of(Engine::open(write_model("model", 2), on_cpu).serialize()));
  plan.kernels["0123"] = "code for another GPU";
  plan.tuning_records = "4567\t1\ta tactic that is gone\n";
  const std::string bytes = write_plan(plan);
  EXPECT_EQ(answer_of(Engine::deserialize(bytes.data(), bytes.size(), on_cpu)), 2);

  Options wary = on_cpu;
  wary.use_stored_kernels = false;
  EXPECT_THAT(Engine::deserialize(bytes.data(), bytes.size(), wary).serialize(),
              testing::Not(HasSubstr("another GPU")));
}

TEST_F(Opening, SavingReplacesNothingButAPlan) {
  const fs::path model = write_model("model", 2), engine_file = scratch / "model.engine";
  const Engine engine = Engine::open(model, on_cpu);
  write_file(engine_file, "ftrt and more");
  EXPECT_ERROR(Engine::open(engine_file), "this is a TensorRT engine");
  EXPECT_ERROR(engine.save(engine_file), "exists and is a TensorRT engine");
  EXPECT_EQ(read_file(engine_file).view, "ftrt and more");
  EXPECT_ERROR(engine.save(model), "exists and is not an Ingot plan");
  EXPECT_ERROR(engine.save(scratch / "absent/plan"), "absent/plan': No such file");

  write_file(engine_file, "");
  engine.save(engine_file);
  Engine::open(write_model("model", 3), on_cpu).save(engine_file);
  EXPECT_EQ(answer_of(Engine::open(engine_file, on_cpu)), 3);
}

TEST(Deserializing, SaysWhatElseTheBytesAre) {
  for (const auto& [bytes, message] : std::map<std::string, std::string>{
           {"", "the plan is empty"},
           {"version https://git-lfs.github.com/spec/v1\nsize 12\n", "git lfs pull"},
           {"<html>", "a web page"},
           {"PK\3\4data.pkl", "a PyTorch checkpoint"},
           {onnx_with_external_weight(), "not an Ingot plan"}})
    EXPECT_ERROR(Engine::deserialize(bytes.data(), bytes.size()), message);
}

TEST(Names, DoNotCutAMessageShort) {
  EXPECT_ERROR(Network().type_of(std::string("a\0b", 3)), "there is no tensor 'a\\x00b'");
}

TEST(Names, NeverReachKernelSource) {
  GraphBuilder g;
  const std::string features = g.add("Relu", {g.conv(g.input({1, 16, 8, 8}), {16, 16, 3, 3})});
  const std::string pooled = g.add("MaxPool", {features}, {{"kernel_shape", Ints{2, 2}}});
  Graph graph =
      g.finish({g.add("Softmax", {g.add("Gather", {pooled, g.input({2}, DataType::int64)})})});
  const std::unique_ptr<Backend> backend = cuda::create_backend(cuda::Target{90, 132, 227 * 1024});
  const auto sources = [&] {
    std::vector<Operand> inputs;
    for (const GraphInput& input : graph.inputs) inputs.push_back({{input.type, input.shape}});
    const StepList step_list = lower(graph, inputs, *backend, {kFloat16});
    std::vector<std::string> all;
    for (size_t i = 0; i < step_list.steps.size(); ++i)
      for (const Tactic& tactic : backend->tactics(step_list, i)) all.push_back(tactic.source());
    return all;
  };
  const std::vector<std::string> before = sources();
  ASSERT_GE(before.size(), 4);

  const auto rename = [](std::string& name) { name += "*/\n#error \"../"; };
  Tensors constants;
  for (auto [name, value] :
       std::vector<std::pair<std::string, Tensor>>(graph.constants.begin(), graph.constants.end()))
    rename(name), constants[name] = value;
  graph.constants = constants;
  for (GraphInput& input : graph.inputs) rename(input.name);
  for (Node& node : graph.nodes) {
    rename(node.name);
    std::ranges::for_each(node.inputs, rename);
    std::ranges::for_each(node.outputs, rename);
  }
  rename(graph.outputs[0]);
  EXPECT_EQ(sources(), before);
}

}  // namespace
}  // namespace ingot::test
