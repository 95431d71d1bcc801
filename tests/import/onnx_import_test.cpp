#include "core/files.h"
#include "core/types.h"
#include "import/onnx/import.h"
#include "import/onnx/model.pb.h"
#include "ops/evaluate.h"
#include "ops/onnx_types.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace ingot::onnx {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;
using Floats = std::vector<float>;
using Ints = std::vector<int64_t>;
using Names = std::vector<std::string>;

void fill(TensorProto& proto, const Tensor& tensor) {
  proto.set_data_type(static_cast<int>(to_onnx_type(tensor.type())));
  proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
  proto.set_raw_data(tensor.data(), tensor.bytes());
}

AttributeProto& add_attribute(NodeProto& node, const std::string& name, AttributeProto::Kind kind) {
  AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(kind);
  return attribute;
}

/// To a graph or a function. The node is named after its first output.
template <class Parent>
NodeProto& add_node(Parent& parent, const std::string& op, const Names& inputs,
                    const Names& outputs, const Attributes& attributes = {}) {
  NodeProto& node = *parent.add_node();
  node.set_op_type(op);
  node.set_name("to_" + outputs.front());
  *node.mutable_input() = {inputs.begin(), inputs.end()};
  *node.mutable_output() = {outputs.begin(), outputs.end()};
  for (const auto& [name, value] : attributes) {
    if (const auto* i = std::get_if<int64_t>(&value))
      add_attribute(node, name, AttributeProto::INT).set_i(*i);
    if (const auto* f = std::get_if<float>(&value))
      add_attribute(node, name, AttributeProto::FLOAT).set_f(*f);
    if (const auto* s = std::get_if<std::string>(&value))
      add_attribute(node, name, AttributeProto::STRING).set_s(*s);
    if (const auto* t = std::get_if<Tensor>(&value))
      fill(*add_attribute(node, name, AttributeProto::TENSOR).mutable_t(), *t);
    if (const auto* ints = std::get_if<Ints>(&value))
      add_attribute(node, name, AttributeProto::INTS)
          .mutable_ints()
          ->Add(ints->begin(), ints->end());
    if (const auto* floats = std::get_if<Floats>(&value))
      add_attribute(node, name, AttributeProto::FLOATS)
          .mutable_floats()
          ->Add(floats->begin(), floats->end());
  }
  return node;
}

GraphProto& add_body(NodeProto& node, const std::string& role) {
  return *add_attribute(node, role, AttributeProto::GRAPH).mutable_g();
}

void declare(ValueInfoProto& value, const std::string& name, const Shape& shape,
             DataType type = DataType::float32) {
  value.set_name(name);
  auto& tensor = *value.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int>(to_onnx_type(type)));
  auto& sizes = *tensor.mutable_shape();
  for (const int64_t size : shape) {
    auto& dimension = *sizes.add_dim();
    if (size != kFree) dimension.set_dim_value(size);
  }
}

/// A model from "x" to "y".
struct Model {
  ModelProto proto;
  GraphProto& graph = *proto.mutable_graph();
  Shape shape;

  explicit Model(const Shape& input, int64_t opset = 17) : shape(input) {
    proto.add_opset_import()->set_version(opset);
    declare(*graph.add_input(), "x", input);
    graph.add_output()->set_name("y");
  }
  TensorProto& add_initializer(const std::string& name, const Tensor& value) {
    TensorProto& tensor = *graph.add_initializer();
    tensor.set_name(name);
    fill(tensor, value);
    return tensor;
  }
  /// In the domain "local", from "in" to "out".
  FunctionProto& add_function(const std::string& name) {
    FunctionProto& function = *proto.add_functions();
    function.set_domain("local");
    function.set_name(name);
    function.add_input("in");
    function.add_output("out");
    return function;
  }
  Graph import(const std::filesystem::path& folder = "") const {
    return import_onnx(proto.SerializeAsString(), folder);
  }
  Floats run(const Floats& x) const {
    return to_vector<float>(evaluate(import(), {{"x", make_tensor(shape, x)}})[0]);
  }
};

TEST(OnnxImport, OldNearestResizeRoundsEachAxisByItsOwnScale) {
  for (const char* op : {"Resize", "Upsample"}) {
    for (const bool is_computed : {false, true}) {
      Model model({5, 2}, 10);
      model.add_initializer("given", make_vector(Floats{0.6f, 1.5f}));
      add_node(model.graph, "Abs", {"given"}, {"computed"});
      add_node(model.graph, op, {"x", is_computed ? "computed" : "given"}, {"y"});
      EXPECT_THAT(model.run({0, 1, 2, 3, 4, 5, 6, 7, 8, 9}),
                  ElementsAre(0, 0, 1, 4, 4, 5, 8, 8, 9));
    }
  }
}

TEST(OnnxImport, AlignsCornersAsTheProducerDoes) {
  const Attributes aligned = {{"mode", "linear"},
                              {"coordinate_transformation_mode", "align_corners"}};
  const Tensor scales = make_vector(Floats{1.5f});
  Model plain({3});
  plain.add_initializer("scales", scales);
  add_node(plain.graph, "Resize", {"x", "", "scales"}, {"y"}, aligned);

  Model branching({3});
  branching.add_initializer("scales", scales);
  branching.add_initializer("yes", make_scalar(true));
  NodeProto& choice = add_node(branching.graph, "If", {"yes"}, {"y"});
  for (const std::string role : {"then_branch", "else_branch"}) {
    GraphProto& body = add_body(choice, role);
    add_node(body, "Resize", {"x", "", "scales"}, {role}, aligned);
    body.add_output()->set_name(role);
  }

  Model calling({3});
  FunctionProto& function = calling.add_function("Grow");
  add_node(function, "Constant", {}, {"scales"}, {{"value", scales}});
  add_node(function, "Resize", {"in", "", "scales"}, {"out"}, aligned);
  add_node(calling.graph, "Grow", {"x"}, {"y"}).set_domain("local");

  for (Model* model : {&plain, &branching, &calling}) {
    EXPECT_THAT(model->run({0, 21, 42}), Pointwise(FloatNear(1e-5), Floats{0, 12, 24, 36}));
    model->proto.set_producer_name("pytorch");
    EXPECT_THAT(model->run({0, 21, 42}), Pointwise(FloatNear(1e-5), Floats{0, 14, 28, 42}));
  }
}

TEST(OnnxImport, GivesOldNodesTheirOldMeaning) {
  struct Case {
    int64_t opset;
    std::string op;
    Attributes attributes;
    std::vector<Tensor> constants;
    Floats expected;
  };
  const auto scales = [](float last) { return make_vector(Floats{1, 1, last}); };
  const Case cases[] = {
      {9, "Clip", {{"max", 2.5f}}, {}, {1, 2, 2.5, 2.5}},
      {9, "Pad", {{"pads", Ints{0, 0, 1, 0, 0, 0}}, {"value", 9.0f}}, {}, {9, 1, 2, 9, 3, 4}},
      {9, "Slice", {{"starts", Ints{1}}, {"ends", Ints{99}}, {"axes", Ints{2}}}, {}, {2, 4}},
      {9, "TopK", {{"k", int64_t{1}}, {"axis", int64_t{1}}}, {}, {3, 4}},
      {9, "Dropout", {{"ratio", 0.5f}}, {}, {1, 2, 3, 4}},
      {11, "Squeeze", {{"axes", Ints{0}}}, {}, {1, 2, 3, 4}},
      {11, "ReduceSum", {{"axes", Ints{1}}}, {}, {4, 6}},
      {17, "ReduceMean", {{"axes", Ints{-1}}}, {}, {1.5, 3.5}},
      {12, "Softmax", {}, {}, {0.0320586, 0.0871443, 0.2368828, 0.6439143}},
      {12, "Softmax", {{"axis", int64_t{2}}}, {}, {0.2689414, 0.7310586, 0.2689414, 0.7310586}},
      {13, "Softmax", {{"axis", int64_t{1}}}, {}, {0.1192029, 0.1192029, 0.8807971, 0.8807971}},
      {11, "Hardmax", {}, {}, {0, 0, 0, 1}},
      {7, "Upsample", {{"scales", Floats{1, 1, 1.5}}}, {}, {1, 1, 2, 3, 3, 4}},
      {9, "Upsample", {{"mode", "linear"}}, {scales(2)}, {1, 1.5, 2, 2, 3, 3.5, 4, 4}},
      {10, "Resize", {{"mode", "linear"}}, {scales(2)}, {1, 1.5, 2, 2, 3, 3.5, 4, 4}},
      {11,
       "Resize",
       {{"mode", "linear"}},
       {make_vector(Floats{}), scales(2)},
       {1, 1.25, 1.75, 2, 3, 3.25, 3.75, 4}},
      {18,
       "GroupNormalization",
       {{"num_groups", int64_t{1}}, {"epsilon", 2.75f}},
       {make_vector(Floats{4}), make_vector(Floats{3})},
       {0, 2, 4, 6}},
      {6, "Relu", {}, {}, {1, 2, 3, 4}},
  };
  for (const auto& [opset, op, attributes, constants, expected] : cases) {
    Model model({1, 2, 2}, opset);
    Names inputs = {"x"};
    for (const Tensor& constant : constants)
      model.add_initializer(inputs.emplace_back(inputs.back() + "'"), constant);
    add_node(model.graph, op, inputs, {"y"}, attributes);
    EXPECT_THAT(model.run({1, 2, 3, 4}), Pointwise(FloatNear(1e-6), expected))
        << op << "-" << opset;
  }
}

TEST(OnnxImport, LeavesAnOldSoftmaxOverTheLastAxisWhole) {
  Model model({kFree, 4}, 11);
  add_node(model.graph, "Unsqueeze", {"x"}, {"a"}, {{"axes", Ints{1, 2}}});
  add_node(model.graph, "Mul", {"x", "a"}, {"b"});
  add_node(model.graph, "Softmax", {"b"}, {"y"}, {{"axis", int64_t{3}}});
  EXPECT_EQ(model.import().nodes.size(), 3);
}

TEST(OnnxImport, RefusesWhatMeantSomethingElseBeforeOpset7) {
  Model model({2}, 6);
  add_node(model.graph, "Add", {"x", "x"}, {"y"}, {{"broadcast", int64_t{1}}});
  EXPECT_ERROR(model.import(), "Add 'to_y': opset 6 is older than 7");
}

TEST(OnnxImport, MakesConstantsAndFreeSizes) {
  Model model({kFree, 2});
  model.add_initializer("w", make_scalar(2.0f));
  declare(*model.graph.add_input(), "w", {});
  add_node(model.graph, "Constant", {}, {"c"}, {{"value_floats", Floats{1, 2}}});
  add_node(model.graph, "Sum", {"x", "w", "c"}, {"y"});
  const Graph graph = model.import();
  ASSERT_EQ(graph.inputs.size(), 1);
  EXPECT_THAT(graph.inputs[0].shape, ElementsAre(kFree, 2));
  EXPECT_EQ(graph.nodes.size(), 1);
  EXPECT_THAT(to_vector<float>(graph.constants.at("c")), ElementsAre(1, 2));
}

TEST(OnnxImport, ReadsTensorsInEveryForm) {
  Model model({1});
  add_node(model.graph, "Relu", {"x"}, {"y"});
  TensorProto& halves = model.add_initializer("halves", Tensor(DataType::float16, {2}));
  halves.clear_raw_data();
  for (const float value : {1.5f, -2.0f}) halves.add_int32_data(Half(value).bits);
  model.add_initializer("flags", Tensor(DataType::boolean, {2}))
      .set_raw_data(std::string("\0\7", 2));
  SparseTensorProto& sparse = *model.graph.add_sparse_initializer();
  sparse.add_dims(3);
  sparse.mutable_values()->set_name("sparse");
  fill(*sparse.mutable_values(), make_vector(Floats{5}));
  fill(*sparse.mutable_indices(), make_vector(Ints{2}));
  const Graph graph = model.import();
  EXPECT_THAT(to_vector<float>(graph.constants.at("halves")), ElementsAre(1.5, -2));
  EXPECT_THAT(to_vector<float>(graph.constants.at("flags")), ElementsAre(0, 1));
  EXPECT_THAT(to_vector<float>(graph.constants.at("sparse")), ElementsAre(0, 0, 5));
}

TEST(OnnxImport, SortsNodesAndFindsCycles) {
  Model model({1});
  add_node(model.graph, "Neg", {"a"}, {"y"});
  NodeProto& first = add_node(model.graph, "Add", {"x", "x"}, {"a"});
  EXPECT_THAT(model.run({3}), ElementsAre(-6));
  first.set_input(1, "y");
  EXPECT_ERROR(model.import(), "cycle");
  first.set_input(1, "nowhere");
  EXPECT_ERROR(model.import(), "Add 'to_a' reads 'nowhere'");
}

TEST(OnnxImport, ReadsExternalDataOnlyFromTheModelsFolder) {
  const test::ScratchFolder scratch;
  const std::filesystem::path folder = scratch / "model";
  std::filesystem::create_directories(folder / "data");
  const Floats values = {1, 2, 3, 4};
  for (const auto& path : {folder / "data/w.bin", scratch / "other.bin"})
    write_file(path, {reinterpret_cast<const char*>(values.data()), 16});
  std::filesystem::create_symlink(scratch / "other.bin", folder / "link.bin");

  const auto read = [&](const std::map<std::string, std::string>& entries) {
    Model model({2});
    add_node(model.graph, "Add", {"x", "w"}, {"y"});
    TensorProto& weights = model.add_initializer("w", Tensor(DataType::float32, {2}));
    weights.clear_raw_data();
    weights.set_is_external(true);
    for (const auto& [key, value] : entries) {
      TensorProto::Entry& entry = *weights.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    return to_vector<float>(model.import(folder).constants.at("w"));
  };
  EXPECT_THAT(read({{"location", "data/w.bin"}, {"offset", "8"}, {"length", "8"}}),
              ElementsAre(3, 4));
  EXPECT_ERROR(read({{"location", "gone.bin"}}), "model/gone.bin': No such file");
  EXPECT_ERROR(read({{"location", "data/w.bin"}, {"offset", "12"}}),
               "has 16 bytes, too few for 8 at offset 12");
  EXPECT_ERROR(read({{"location", "data/w.bin"}, {"length", "4"}}), "takes 8 bytes, but has 4");
  EXPECT_ERROR(read({{"location", "data/w.bin"}, {"offset", "-1"}}), "not a number of bytes");
  for (const std::string& location : Names{"../other.bin", scratch / "other.bin", "link.bin"})
    EXPECT_ERROR(read({{"location", location}}), "leads outside the model's folder");
}

TEST(OnnxImport, InlinesFunctionsWithTheirAttributes) {
  Model model({1});
  FunctionProto& leak = model.add_function("Leak");
  add_node(leak, "Neg", {"in"}, {"x"});
  add_attribute(add_node(leak, "LeakyRelu", {"x"}, {"out"}), "alpha", AttributeProto::FLOAT)
      .set_ref_attr_name("slope");
  AttributeProto& fallback = *leak.add_attribute_proto();
  fallback.set_name("slope");
  fallback.set_type(AttributeProto::FLOAT);
  fallback.set_f(0.5f);
  add_node(model.add_function("Outer"), "Leak", {"in"}, {"out"}).set_domain("local");

  add_node(model.graph, "Leak", {"x"}, {"a"}, {{"slope", 0.25f}}).set_domain("local");
  add_node(model.graph, "Outer", {"x"}, {"b"}).set_domain("local");
  add_node(model.graph, "Concat", {"a", "b", "x"}, {"y"}, {{"axis", int64_t{0}}});
  EXPECT_THAT(model.run({8}), ElementsAre(-2, -4, 8));
}

TEST(OnnxImport, RefusesAFunctionThatCallsItself) {
  Model model({1});
  add_node(model.add_function("Again"), "Again", {"in"}, {"out"}).set_domain("local");
  add_node(model.graph, "Again", {"x"}, {"y"}).set_domain("local");
  EXPECT_ERROR(model.import(), "nested more than");
}

TEST(OnnxImport, LetsBranchesReadTensorsThatComeLaterInTheFile) {
  Model model({1}, 11);
  add_node(model.graph, "Cast", {"x"}, {"is_set"}, {{"to", to_onnx_type(DataType::boolean)}});
  NodeProto& choice = add_node(model.graph, "If", {"is_set"}, {"y"});
  GraphProto& then_branch = add_body(choice, "then_branch");
  add_node(then_branch, "Clip", {"late"}, {"result"}, {{"min", -2.0f}});
  then_branch.add_output()->set_name("result");
  GraphProto& else_branch = add_body(choice, "else_branch");
  add_node(else_branch, "Constant", {}, {"result"}, {{"value_float", 7.0f}});
  else_branch.add_output()->set_name("result");
  add_node(model.graph, "Neg", {"x"}, {"late"});
  EXPECT_THAT(model.run({5}), ElementsAre(-2));
  EXPECT_THAT(model.run({0}), ElementsAre(7));
}

TEST(OnnxImport, KeepsTheTypesOfALoopThatNeverRuns) {
  Model model({});
  add_node(model.graph, "Cast", {"x"}, {"count"}, {{"to", to_onnx_type(DataType::int64)}});
  GraphProto& body = add_body(add_node(model.graph, "Loop", {"count", ""}, {"y"}), "body");
  declare(*body.add_input(), "i", {}, DataType::int64);
  declare(*body.add_input(), "go", {}, DataType::boolean);
  add_node(body, "Constant", {}, {"pair"}, {{"value_ints", Ints{1, 10}}});
  add_node(body, "Mul", {"i", "pair"}, {"item"});
  declare(*body.add_output(), "go", {}, DataType::boolean);
  declare(*body.add_output(), "item", {2}, DataType::int64);
  EXPECT_THAT(model.run({3}), ElementsAre(0, 0, 1, 10, 2, 20));
  const Tensor none = evaluate(model.import(), {{"x", make_scalar(0.0f)}})[0];
  EXPECT_EQ(none.type(), DataType::int64);
  EXPECT_THAT(none.shape(), ElementsAre(0, 2));
}

TEST(OnnxImport, SpellsOutQuantisedOperators) {
  Model model({1, 1, 1, 2});
  model.add_initializer("half", make_scalar(0.5f));
  model.add_initializer("ten", make_scalar<uint8_t>(10));
  model.add_initializer("w", make_tensor<int8_t>({2, 1, 1, 1}, {2, -1}));
  model.add_initializer("w_scale", make_vector(Floats{1, 2}));
  model.add_initializer("w_zero", make_vector<int8_t>({0, 0}));
  model.add_initializer("bias", make_vector<int32_t>({2, 3}));
  add_node(model.graph, "QuantizeLinear", {"x", "half", "ten"}, {"a"});
  add_node(model.graph, "QLinearConv",
           {"a", "half", "ten", "w", "w_scale", "w_zero", "half", "ten", "bias"}, {"b"});
  add_node(model.graph, "QLinearAdd", {"a", "half", "ten", "b", "half", "ten", "half", "ten"},
           {"c"})
      .set_domain("com.microsoft");
  add_node(model.graph, "DequantizeLinear", {"c", "half", "ten"}, {"y"});
  EXPECT_EQ(std::ranges::count(model.import().nodes, "Conv", &Node::op), 1);
  // 3 x + 1, and 3 - x.
  EXPECT_THAT(model.run({1, 2.5}), ElementsAre(4, 8.5, 2, 0.5));
}

TEST(OnnxImport, ListsAllUnsupportedOperatorsAtOnce) {
  Model model({1});
  add_node(model.graph, "StringSplit", {"x"}, {"a"});
  add_node(model.graph, "StringSplit", {"a"}, {"b"});
  add_node(model.graph, "BeamSearch", {"b"}, {"c"}).set_domain("com.microsoft");
  GraphProto& body = add_body(add_node(model.graph, "Scan", {"c"}, {"y"}), "body");
  add_node(body, "ImageDecoder", {"x"}, {"d"});
  EXPECT_ERROR(check_operators(model.import()),
               "unsupported operators: ImageDecoder (at 'to_d'); StringSplit (at 'to_a', 'to_b'); "
               "com.microsoft.BeamSearch (at 'to_c')");
}

TEST(OnnxImport, NamesWhatIsWrongWithATensorOrAnInput) {
  Model model({1});
  add_node(model.graph, "Add", {"x", "w"}, {"y"});
  TensorProto& weights = model.add_initializer("w", make_vector(Floats{1}));
  weights.set_dims(0, int64_t{1} << 36);
  EXPECT_ERROR(model.import(),
               "tensor 'w': it is float32 68719476736, which takes 274877906944 bytes, but has 4");
  weights.set_dims(0, -2);
  EXPECT_ERROR(model.import(), "tensor 'w': shape -2 has a size that is negative");
  weights.set_dims(0, 1);
  weights.set_data_type(14);
  EXPECT_ERROR(model.import(), "tensor 'w': element type complex64 is not supported");
  weights.set_data_type(1);
  model.graph.mutable_input(0)->mutable_type()->clear_tensor_type();
  EXPECT_ERROR(model.import(), "input 'x': it is not a tensor");
}

TEST(OnnxImport, RefusesAFileThatIsCutShortAnywhere) {
  Model model({2});
  model.add_initializer("w", make_vector(Floats{1, 2}));
  add_node(model.graph, "Add", {"x", "w"}, {"y"});
  const std::string bytes = model.proto.SerializeAsString();
  EXPECT_EQ(import_onnx(bytes, "").nodes.size(), 1);
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_THROW(import_onnx(bytes.substr(0, size), ""), Error) << size;
}

}  // namespace
}  // namespace ingot::onnx
