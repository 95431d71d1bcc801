// Which sizes are declared fixed, and which free.
#include "shapes/free_shapes.h"

#include "ingot/custom_layer.h"
#include "support/errors.h"
#include "support/graph_builder.h"

namespace ingot::test {
namespace {

using Name = std::string;
using testing::ElementsAre;

constexpr int64_t kInt64 = 7, kFloat32 = 1;  // ONNX's numbers

class FreeShapes : public testing::Test, protected GraphBuilder {
 protected:
  Shape declared(const Name& name) {
    const Graph graph = finish({name});
    return infer_free_shapes(graph, graph.inputs).at(name).shape;
  }
  Name size(const Name& x, int64_t axis) {
    return add("Gather", {add("Shape", {x}), ints({axis})});
  }
  Name list(std::vector<Name> parts) {
    return add("Concat", std::move(parts), {{"axis", int64_t{0}}});
  }
};

TEST_F(FreeShapes, AClampedSizeIsFree) {
  const Name x = input({1, kFree, 8});
  EXPECT_THAT(declared(add("Slice", {x, ints({0}), ints({32}), ints({1})})),
              ElementsAre(1, kFree, 8));
  const Name clamped = add("Min", {add("Shape", {x}), ints({1, 48, 48})});
  EXPECT_THAT(declared(add("Resize", {x, "", "", clamped})), ElementsAre(1, kFree, 8));
  const Name positions = add("Slice", {random({77, 8}), ints({0}), size(x, 1)});
  EXPECT_THAT(declared(add("Add", {x, positions})), ElementsAre(1, kFree, 8));
}

TEST_F(FreeShapes, ASizeThatChangesInLargeStepsIsFree) {
  const Name x = input({1, 2, kFree});
  const Attributes tiles = {
      {"kernel_shape", Ints{512}}, {"strides", Ints{512}}, {"ceil_mode", int64_t{1}}};
  EXPECT_THAT(declared(add("MaxPool", {x}, tiles)), ElementsAre(1, 2, kFree));
  EXPECT_THAT(declared(conv(x, {4, 2, 400}, {{"strides", Ints{160}}})), ElementsAre(1, 4, kFree));
  const Name frames = add("Add", {add("Div", {add("Shape", {x}), ints({2, 2, 1000})}), ints({1})});
  EXPECT_THAT(declared(add("ConstantOfShape", {frames})), ElementsAre(1, 2, kFree));
  const Name margins = add("Mod", {add("Neg", {add("Shape", {x})}), ints({1, 1, 128})});
  EXPECT_THAT(declared(add("Pad", {x, list({ints({0, 0, 0}), margins})})),
              ElementsAre(1, 2, kFree));
}

TEST_F(FreeShapes, FreeSizesVarySeparately) {
  const Name x = input({kFree, kFree});
  const Name width = add("Div", {add("Mul", {size(x, 1), ints({32})}), size(x, 0)});
  EXPECT_THAT(declared(add("Resize", {x, "", "", list({ints({32}), width})})),
              ElementsAre(32, kFree));
}

TEST_F(FreeShapes, AFreeBatchCancels) {
  const Name x = input({kFree, 10, 2, 2});
  EXPECT_THAT(declared(add("Flatten", {x})), ElementsAre(kFree, 40));
  EXPECT_THAT(declared(add("Reshape", {x, ints({0, -1})})), ElementsAre(kFree, 40));
  EXPECT_THAT(declared(add("Reshape", {x, list({size(x, 0), ints({-1})})})),
              ElementsAre(kFree, 40));
  const Name rows = add("Reshape", {x, ints({-1, 16})});
  EXPECT_THAT(declared(add("Reshape", {rows, list({size(x, 0), ints({-1})})})),
              ElementsAre(kFree, 40));
}

TEST_F(FreeShapes, HeadsSplitAndMerge) {
  const Name x = input({kFree, kFree, 384});
  const Name heads = add("Reshape", {x, list({size(x, 0), size(x, 1), ints({12, -1})})});
  EXPECT_THAT(declared(heads), ElementsAre(kFree, kFree, 12, 32));
  const Name tokens = add("Mul", {size(x, 1), size(x, 0)});
  EXPECT_THAT(declared(add("Reshape", {heads, list({tokens, ints({-1})})})),
              ElementsAre(kFree, 384));
}

TEST_F(FreeShapes, AFixedSizeSettlesABroadcastOrAConcatenation) {
  const Name x = input({kFree, kFree, kFree});
  EXPECT_THAT(declared(add("Add", {x, random({77, 1})})), ElementsAre(kFree, 77, kFree));
  EXPECT_THAT(declared(add("Concat", {x, random({2, 4, 3})}, {{"axis", int64_t{1}}})),
              ElementsAre(2, kFree, 3));
}

TEST_F(FreeShapes, SizesPassThroughRealNumbers) {
  const Name x = input({kFree, 3, 10, kFree});
  const Name real = add("Cast", {add("Shape", {x})}, {{"to", kFloat32}});
  const Name scaled =
      add("Floor", {add("Mul", {real, constant(make_vector<float>({1, 1, 0.75f, 0.75f}))})});
  const Name resized = add("Resize", {x, "", "", add("Cast", {scaled}, {{"to", kInt64}})});
  EXPECT_THAT(declared(resized), ElementsAre(kFree, 3, 7, kFree));
  const Name columns = add("Reshape", {resized, list({size(x, 0), ints({-1}), size(resized, 3)})});
  EXPECT_THAT(declared(columns), ElementsAre(kFree, 21, kFree));
}

TEST_F(FreeShapes, DataDecidesOnlySomeSizes) {
  const Name x = input({2, 3, 8});
  EXPECT_THAT(declared(add("NonZero", {x})), ElementsAre(3, kFree));
  EXPECT_THAT(declared(add("NonMaxSuppression", {input({2, 8, 4}), x})), ElementsAre(kFree, 3));
  EXPECT_THAT(declared(add("TopK", {x, input({1}, DataType::int64)})), ElementsAre(2, 3, kFree));
  const Name scales = list({constant(make_vector<float>({1, 1})), input({1})});
  EXPECT_THAT(declared(add("Resize", {x, "", scales})), ElementsAre(2, 3, kFree));
}

TEST_F(FreeShapes, ATensorWhoseRankMayChangeIsNeverWhollyFixed) {
  const Name features = add("Squeeze", {input({kFree, 6, 1, 1})});
  EXPECT_THAT(declared(features), ElementsAre(kFree));
  EXPECT_THAT(declared(add("MatMul", {features, random({6, 10})})), ElementsAre(kFree));
  EXPECT_THAT(declared(add("Reshape", {features, ints({-1, 6})})), ElementsAre(kFree, 6));
  EXPECT_THAT(declared(add("Squeeze", {input({1, kFree, 80})})), ElementsAre(kFree, 80));
}

TEST_F(FreeShapes, FixedSizesThatBreakARuleAreAnError) {
  EXPECT_ERROR(declared(add("MatMul", {input({kFree, 3}), random({4, 2})})),
               "cannot multiply ?x3 by 4x2");
}

TEST_F(FreeShapes, ASuggestedBatchThatBreaksARuleIsNoError) {
  const Name x = input({kFree, kFree});
  const Name y = add("MatMul", {random({5, 2}), x});
  const Graph graph = finish({y});
  EXPECT_THAT(infer_shapes_at(graph, {{x, {1, kFree}}}).at(y).shape, ElementsAre(5, kFree));
  EXPECT_THAT(infer_shapes_at(graph, {{x, {2, 7}}}).at(y).shape, ElementsAre(5, 7));
  EXPECT_ERROR(infer_shapes_at(graph, {{x, {1, 7}}}), "cannot multiply 5x2 by 1x7");
}

TEST_F(FreeShapes, ADetectorsHeadKeepsItsRows) {
  const Name image = input({kFree, 3, kFree, kFree});
  const Name batch = size(image, 0);
  std::vector<Name> levels;
  for (const int64_t stride : {8, 16}) {
    const Name level = conv(image, {144, 3, 3, 3}, {{"strides", Ints{stride, stride}}});
    levels.push_back(add("Reshape", {level, list({batch, ints({144, -1})})}));
  }
  const Name all = add("Concat", levels, {{"axis", int64_t{2}}});
  const std::vector<Name> parts =
      add_many("Split", {all, ints({64, 80})}, {{"axis", int64_t{1}}}, 2);
  const Name bins = add("Reshape", {parts[0], list({batch, ints({4, 16}), size(all, 2)})});
  const Name sides = add("ReduceSum", {bins, ints({2})}, {{"keepdims", int64_t{0}}});
  const Name half = add("Div", {add("Add", {size(sides, 1), ints({1})}), ints({2})});
  const Name low = add("Slice", {sides, ints({0}), half, ints({1})});
  const Name high = add("Slice", {sides, half, add("Mul", {half, ints({2})}), ints({1})});
  const Name rows = add("Concat", {low, high, parts[1]}, {{"axis", int64_t{1}}});
  EXPECT_THAT(declared(rows), ElementsAre(kFree, 84, kFree));
}

/// Takes N x C x W to N x 2C x min(W, 8) x W.
class Widen : public CustomLayer {
 public:
  std::vector<TensorType> infer(const std::vector<TensorType>& inputs) override {
    const Shape& x = inputs[0].shape;
    return {{DataType::float32, {x[0], 2 * x[1], std::min<int64_t>(x[2], 8), x[2]}}};
  }
  bool runs_on(Device::Kind) const override { return true; }
  void run(const Call&) override {}
};

TEST_F(FreeShapes, ACustomLayerIsFreeWhereAnInputIsAndWhereItFollowsOne) {
  register_custom_layer("Widen", "1", [](const Attributes&) { return std::make_unique<Widen>(); });
  EXPECT_THAT(declared(add("Widen", {input({kFree, 3, 20})})), ElementsAre(kFree, 6, 8, 20));
  EXPECT_THAT(declared(add("Widen", {input({1, 3, kFree})})), ElementsAre(1, 6, kFree, kFree));
}

Node node(const std::string& op, std::vector<Name> inputs, std::vector<Name> outputs,
          Attributes attributes = {}) {
  return {{op, "", std::move(inputs), std::move(outputs), std::move(attributes)}};
}

std::shared_ptr<Graph> body(const std::vector<Name>& inputs, std::vector<Node> nodes,
                            std::vector<Name> outputs) {
  Graph graph{{}, std::move(outputs), std::move(nodes)};
  for (const Name& name : inputs) graph.inputs.push_back({name});
  return std::make_shared<Graph>(std::move(graph));
}

std::vector<Shape> declared_outputs(Graph graph, const Node& last) {
  graph.nodes.push_back(last);
  const auto types = infer_free_shapes(graph, graph.inputs);
  std::vector<Shape> shapes;
  for (const Name& name : last.outputs) shapes.push_back(types.at(name).shape);
  return shapes;
}

const Attributes kAlongRows = {{"axis", int64_t{0}}};

TEST_F(FreeShapes, AnIfKeepsWhatItsBranchesShare) {
  const Name x = input({2, 3});
  Node choice = node("If", {input({}, DataType::boolean)}, {"y"});
  choice.bodies["then_branch"] =
      body({}, {node("Concat", {x, x}, {"twice"}, kAlongRows)}, {"twice"});
  choice.bodies["else_branch"] = body({}, {node("Relu", {x}, {"once"})}, {"once"});
  EXPECT_THAT(declared_outputs(finish({}), choice), ElementsAre(Shape{kFree, 3}));

  choice.inputs = {add("Equal", {size(x, 0), ints({2})})};
  EXPECT_THAT(declared_outputs(finish({}), choice), ElementsAre(Shape{4, 3}));
  choice.inputs = {add("Less", {size(input({kFree}), 0), ints({1000})})};
  EXPECT_THAT(declared_outputs(finish({}), choice), ElementsAre(Shape{kFree, 3}));
}

TEST_F(FreeShapes, ALoopKeepsWhatNoIterationChanges) {
  const Name x = input({2, 3});
  Node loop = node("Loop", {constant(make_scalar<int64_t>(5)), "", x, x, x},
                   {"grown", "late", "same", "stack"});
  // The second state gets what the first one was, and so changes only in the second iteration.
  loop.bodies["body"] =
      body({"i", "go", "a", "b", "c"}, {node("Concat", {"a", x}, {"more"}, kAlongRows)},
           {"go", "more", "a", "c", "c"});
  EXPECT_THAT(declared_outputs(finish({}), loop),
              ElementsAre(Shape{kFree, 3}, Shape{kFree, 3}, Shape{2, 3}, Shape{5, 2, 3}));

  // Without an iteration, the stack has the shape that the model declares: here 2 x unknown.
  loop.inputs[0] = input({}, DataType::int64);
  loop.attributes["body_output_types"] = Ints{9, 0, 1, 0, 1, 0, 1, 0, 1, 2, 2, 0};
  EXPECT_THAT(declared_outputs(finish({}), loop).back(), ElementsAre(kFree, 2, kFree));
}

TEST_F(FreeShapes, AScanStacksAsManyAsItReads) {
  Node scan = node("Scan", {input({3}), input({7, 3})}, {"total", "totals"},
                   {{"num_scan_inputs", int64_t{1}}});
  scan.bodies["body"] =
      body({"sum", "row"}, {node("Add", {"sum", "row"}, {"next"})}, {"next", "next"});
  EXPECT_THAT(declared_outputs(finish({}), scan), ElementsAre(Shape{3}, Shape{7, 3}));
}

}  // namespace
}  // namespace ingot::test
