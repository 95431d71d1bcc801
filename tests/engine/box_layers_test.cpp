#include "passes/box_layers.h"

#include "engine/engine_state.h"
#include "support/engines.h"

namespace ingot::test {
namespace {

/// As PyTorch's batched_nms: a class's boxes are moved away from the others'.
Graph graph_that_moves_boxes(float offset) {
  GraphBuilder g;
  const Tensor identity = make_vector<float>({1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1});
  const std::string features = g.add("Relu", {g.input({1, 3, 4})});
  const std::string boxes = g.add("MatMul", {features, g.constant(identity.reshaped({4, 4}))});
  const std::string moved = g.add("Add", {boxes, g.scalar(offset)});
  const std::string scores = g.add("Sigmoid", {g.input({1, 1, 3})});
  const std::string kept = g.add("NonMaxSuppression", {moved, scores, g.ints({3}), g.scalar(0.5f)});
  return g.finish({kept, g.add("Neg", {boxes})});
}

TEST(BoxLayers, AreThoseBetweenTheLastWeightsAndTheSuppression) {
  EXPECT_EQ(layers_before_suppression(graph_that_moves_boxes(1)),
            (std::set<std::string>{"Add", "Sigmoid"}));
}

TEST(BoxLayers, AreFoundForASuppressionInABranch) {
  Graph graph = graph_that_moves_boxes(1);
  Node& suppression = graph.nodes[graph.nodes.size() - 2];
  Node branch{{"If", "branch", {"flag"}, {"chosen"}}};
  branch.bodies["then_branch"] =
      std::make_shared<Graph>(Graph{{}, suppression.outputs, {suppression}});
  suppression = branch;
  EXPECT_EQ(layers_before_suppression(graph), (std::set<std::string>{"Add", "Sigmoid"}));
}

class MovedBoxes : public OnEachDevice {};
INSTANTIATE_ON_EACH_DEVICE(MovedBoxes);

// At 40,000 float16 has steps of 32, which would leave these boxes no area. It also has no
// number between these scores and 1.
TEST_P(MovedBoxes, AreSuppressedAsInFloat32) {
  const Graph graph = graph_that_moves_boxes(40'000);
  const Tensor boxes = make_vector<float>({0, 0, 10, 10, 1, 1, 11, 11, 6, 6, 14, 14});
  const Tensor logits = make_vector<float>({10, 11, 9});
  const Tensors results = Engine::State::build(graph, options())
                              .create_context()
                              .run({{graph.inputs[0].name, boxes.reshaped({1, 3, 4})},
                                    {graph.inputs[1].name, logits.reshaped({1, 1, 3})}});
  EXPECT_EQ(to_vector<int64_t>(results.at(graph.outputs[0])), (Ints{0, 0, 1, 0, 0, 2}));
}

}  // namespace
}  // namespace ingot::test
