// Symbolic sizes, evaluated for some inputs, must be the sizes that a run with those inputs gives.
#include <gtest/gtest.h>

#include "engine/random_graph.h"
#include "ops/evaluate.h"
#include "support/graph_builder.h"
#include "support/symbolic_check.h"

namespace ingot::test {
namespace {

using Name = std::string;

constexpr int64_t kOnnxInt64 = 7, kOnnxFloat = 1;  // ONNX's numbers

/// Grows a graph of tensors of rank 3, whose sizes are computed from each other's as exporters
/// write it.
class ShapeGraph {
 public:
  explicit ShapeGraph(unsigned seed) : random_(seed) {
    tensors_ = {g_.input({kFree, 4, kFree}), g_.input({kFree, kFree, 6})};
    for (int i = 0; i < 4; ++i)
      tensors_.push_back(new_tensor(tensors_[between(0, std::ssize(tensors_) - 1)]));
  }

  Graph finish() { return g_.finish({tensors_.back()}); }

 private:
  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random_() % (most - least + 1));
  }
  std::string one_of(std::initializer_list<const char*> options) {
    return options.begin()[random_() % options.size()];
  }
  Name number(int64_t least, int64_t most) { return g_.ints({between(least, most)}); }
  Name list(std::vector<Name> parts) {
    return g_.add("Concat", std::move(parts), {{"axis", int64_t{0}}});
  }
  Name size_of(const Name& x, int64_t axis) {
    return g_.add("Gather", {g_.add("Shape", {x}), g_.ints({axis})});
  }

  Name real_size(int depth) {
    const Name real = g_.add("Cast", {size(depth)}, {{"to", kOnnxFloat}});
    const Name factor = g_.scalar(static_cast<float>(between(1, 8)) / 4);
    const Name scaled = g_.add(one_of({"Mul", "Div", "Add"}), {real, factor});
    return g_.add("Cast", {g_.add(one_of({"Floor", "Ceil", "Identity"}), {scaled})},
                  {{"to", kOnnxInt64}});
  }

  /// A vector of one integer.
  Name size(int depth = 2) {
    if (depth == 0) return size_of(tensors_[between(0, std::ssize(tensors_) - 1)], between(0, 2));
    switch (between(0, 8)) {
      case 0: return number(1, 4);
      case 1:
        return g_.add(one_of({"Add", "Sub", "Mul", "Min", "Max", "Div"}),
                      {size(depth - 1), size(0)});
      case 2:
        return g_.add(one_of({"Add", "Sub", "Mul", "Div", "Mod", "Min"}),
                      {size(depth - 1), number(1, 4)});
      case 3: return real_size(depth - 1);
      case 4: {
        const Name test =
            g_.add(one_of({"Equal", "Less", "GreaterOrEqual"}), {size(depth - 1), number(-1, 3)});
        return g_.add("Where", {test, size(0), size(depth - 1)});
      }
      case 5:
        return g_.add(one_of({"ReduceProd", "ReduceSum", "ReduceMax"}),
                      {list({size(0), number(1, 2)})});
      case 6: return g_.add("Mod", {g_.add("Neg", {size(depth - 1)}), number(1, 4)});
      default: return size(0);
    }
  }

  Name index() { return between(0, 1) ? size() : number(-4, 5); }

  Name window(const Name& x) {
    const int64_t kernel = between(1, 3);
    Attributes attributes = {{"kernel_shape", Ints{kernel}}, {"strides", Ints{between(1, 3)}}};
    if (between(0, 2) == 0)
      attributes["auto_pad"] = "SAME_UPPER";
    else
      attributes["pads"] = Ints{between(0, kernel - 1), between(0, kernel - 1)};
    attributes["ceil_mode"] = between(0, 1);
    return g_.add("MaxPool", {x}, attributes);
  }

  Name new_tensor(const Name& x) {
    const int64_t axis = between(0, 2);
    const Name one = g_.ints({1});
    switch (between(0, 11)) {
      case 0: return g_.add("Slice", {x, index(), index(), g_.ints({axis}), number(1, 3)});
      case 1: return g_.add("Slice", {x, index(), index(), g_.ints({axis}), number(-2, -1)});
      case 2: return g_.add("Pad", {x, list({number(-1, 2), size(1)}), "", g_.ints({axis})});
      case 3: return g_.add("Tile", {x, list({one, size(0), number(1, 2)})});
      case 4: return g_.add("Reshape", {x, list({size_of(x, axis), g_.ints({-1}), number(1, 2)})});
      case 5: return g_.add("Reshape", {x, list({size(1), g_.ints({-1}), one})});
      case 6: return g_.add("Resize", {x, "", "", list({size_of(x, 0), size(), number(1, 5)})});
      case 7: return g_.add("Resize", {x, "", g_.constant(make_vector<float>({1, 2, 0.7f}))});
      case 8:
        return g_.add("Add", {x, g_.add("ConstantOfShape", {list({size_of(x, 0), one, size(1)})})});
      case 9:
        return g_
            .add_many("Split", {g_.add("Concat", {x, x}, {{"axis", axis}})}, {{"axis", axis}}, 3)
            .back();
      case 10:
        return g_.add("Expand", {g_.add("ReduceSum", {x, g_.ints({1})}), list({one, size(), one})});
      default: return window(x);
    }
  }

  std::mt19937 random_;
  GraphBuilder g_;
  std::vector<Name> tensors_;
};

/// Zeros, with a random number for each free size.
Tensors inputs_of_any_size(const Graph& graph, std::mt19937& random) {
  constexpr int64_t kSizes[] = {0, 1, 1, 2, 2, 3, 4, 5, 6, 7, 13};
  Tensors inputs;
  for (const GraphInput& input : graph.inputs) {
    Shape shape = input.shape;
    for (int64_t& size : shape)
      if (size == kFree) size = kSizes[random() % std::size(kSizes)];
    inputs[input.name] = Tensor(input.type, shape);
  }
  return inputs;
}

TEST(SymbolicSizes, ComeToTheConcreteOnesInShapeArithmetic) {
  SymbolicCheck check;
  for (unsigned seed = 0; seed < 2000; ++seed) {
    const Graph graph = ShapeGraph(seed).finish();
    std::mt19937 random(seed);
    for (int round = 0; round < 6; ++round)
      ASSERT_EQ(check.mismatch(graph, inputs_of_any_size(graph, random)), "") << seed << "\n"
                                                                              << listing(graph);
  }
  fmt::print("{} runs, {} symbolic sizes\n", check.runs, check.symbolic_sizes);
  EXPECT_GT(check.runs, 3000);
  EXPECT_GT(check.symbolic_sizes, 5 * check.runs);
}

TEST(SymbolicSizes, ComeToTheConcreteOnesInNetworks) {
  SymbolicCheck check;
  for (unsigned seed = 0; seed < 400; ++seed) {
    const Graph graph = random_graph(seed);
    std::mt19937 random(seed);
    for (const Tensors& inputs :
         {random_inputs(graph, 0), random_inputs(graph, 3), inputs_of_any_size(graph, random)})
      ASSERT_EQ(check.mismatch(graph, inputs), "") << seed << "\n" << listing(graph);
  }
  fmt::print("{} runs, {} symbolic sizes\n", check.runs, check.symbolic_sizes);
  EXPECT_GT(check.runs, 600);
  EXPECT_GT(check.symbolic_sizes, check.runs);
}

}  // namespace
}  // namespace ingot::test
