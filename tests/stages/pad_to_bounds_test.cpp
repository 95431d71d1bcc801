#include "stages/pad_to_bounds.h"

#include <gmock/gmock.h>

#include <numeric>

#include "backend/cpu/backend.h"
#include "backend/cuda/backend.h"
#include "backend/cuda/compiler.h"
#include "backend/cuda/varieties.h"
#include "runtime/execution.h"
#include "stages/compact_selections.h"
#include "support/gpu_targets.h"
#include "support/graph_builder.h"

namespace ingot::test {
namespace {

using Names = std::vector<std::string>;
using std::string;

constexpr int64_t kBound = 12;
const Shapes kShapes{{"x", {kBound, 4}}, {"mask", {kBound}}};

Attributes along(int64_t axis) { return {{"axis", axis}}; }

/// `define` gets the rows of "x" that "mask" keeps, and gives the outputs.
Graph selecting_graph(const std::function<Names(GraphBuilder&, const string& rows)>& define) {
  GraphBuilder g;
  const string x = g.input({kFree, 4});
  Graph graph = g.finish(define(g, g.add("Compress", {x, "mask"}, along(0))));
  graph.inputs.push_back({"mask", DataType::boolean, {kFree}});
  return graph;
}

/// The rows that are not kept are NaN.
Tensors inputs_keeping(int64_t count, unsigned seed) {
  Ints order(kBound);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937(seed));
  const Tensor x = random_tensor({kBound, 4}, seed);
  const Tensor mask(DataType::boolean, {kBound});
  for (int64_t i = 0; i < kBound; ++i) {
    mask.data<bool>()[order[i]] = i < count;
    if (i >= count) std::fill_n(x.data<float>() + order[i] * 4, 4, NAN);
  }
  return {{"x", x}, {"mask", mask}};
}

/// Runs it on reference kernels, and cuts its outputs to their counts.
std::vector<Tensor> evaluate_padded(const PaddedGraph& padded, const Tensors& inputs) {
  std::vector<Tensor> outputs = evaluate(padded.graph, inputs);
  for (const auto& [output, axis, count] : padded.bounded_outputs) {
    Shape shape = outputs[output].shape();
    shape[axis] = *outputs[count].data<int64_t>();
    outputs[output] = Tensor(outputs[output].type(), shape, outputs[output].data()).clone();
  }
  return outputs;
}

void expect_same(const Tensor& got, const Tensor& expected) {
  EXPECT_EQ(got.type(), expected.type());
  EXPECT_EQ(got.shape(), expected.shape());
  EXPECT_THAT(to_vector<float>(got),
              testing::Pointwise(testing::NanSensitiveFloatEq(), to_vector<float>(expected)));
}

/// Gives whether the padded graph is one stage. It checks the graph that is cut at each count too.
bool check_padding(const Graph& graph, unsigned seed = 1) {
  const PaddedGraph padded = pad_to_bounds(graph, kShapes, kMostPaddedBytesOnGpu);
  const Graph cut = compact_selections(graph);
  check_structure(padded.graph);
  for (const int64_t count : {int64_t{0}, int64_t{1}, int64_t{5}, kBound}) {
    const Tensors inputs = inputs_keeping(count, seed);
    const std::vector<Tensor> expected = evaluate(graph, inputs);
    for (const std::vector<Tensor>& got : {evaluate_padded(padded, inputs), evaluate(cut, inputs)})
      for (size_t i = 0; i < expected.size(); ++i) {
        SCOPED_TRACE(fmt::format("seed {}, count {}, output {}", seed, count, graph.outputs[i]));
        expect_same(got[i], expected[i]);
      }
  }
  return split_into_stages(padded.graph).is_whole;
}

string first_size(GraphBuilder& g, const string& tensor) {
  return g.add("Gather", {g.add("Shape", {tensor}), g.ints({0})});
}

string first_rows(GraphBuilder& g, const string& tensor, int64_t start, int64_t end) {
  return g.add("Slice", {tensor, g.ints({start}), g.ints({end})});
}

string suppressed(GraphBuilder& g, const string& boxes, const string& scores, int64_t most_kept) {
  return g.add("NonMaxSuppression", {boxes, scores, g.ints({most_kept}), g.scalar(0.1f)});
}

/// As PyTorch exports the end of a detector: filter, suppress, take the best 3, and fill up.
Names exported_detector(GraphBuilder& g, const string& boxes) {
  const string all_scores = g.add("ReduceSum", {"x", g.ints({1})}, {{"keepdims", int64_t{0}}});
  const string chosen = g.add("Transpose", {g.add("NonZero", {"mask"})});
  const string scores = g.add("GatherND", {all_scores, chosen});
  const string rows = suppressed(g, g.add("Unsqueeze", {boxes, g.ints({0})}),
                                 g.add("Unsqueeze", {scores, g.ints({0, 1})}), INT64_MAX);
  const string column = g.add("Gather", {rows, g.ints({2})}, along(1));
  const string keep = first_rows(g, g.add("Squeeze", {column, g.ints({1})}), 0, 3);
  const string kept_scores = g.add("Reshape", {g.add("Gather", {scores, keep}), g.ints({-1, 1})});
  const string found = g.add("Concat", {g.add("Gather", {boxes, keep}), kept_scores}, along(1));
  const string width = g.add("Gather", {g.add("Shape", {found}), g.ints({1})});
  const string missing = g.add("Mul", {g.add("Sub", {g.ints({3}), first_size(g, found)}), width});
  const string pads = g.add("Concat", {g.ints({0}), missing}, along(0));
  const string filled = g.add("Pad", {g.add("Reshape", {found, g.ints({-1})}), pads, g.scalar(7)});
  return {g.add("Reshape", {filled, g.add("Concat", {g.ints({3}), width}, along(0))}), found};
}

Names readers_of_counts(GraphBuilder& g, const string& rows) {
  const string count = first_size(g, rows);
  const string shape = g.add("Concat", {g.ints({2}), count, g.ints({4})}, along(0));
  const string zero = g.constant(make_scalar(int64_t{0}));
  const string one = g.constant(make_scalar(int64_t{1}));
  const string numbers = g.add("Range", {zero, g.add("Squeeze", {count}), one});
  const string from_the_end = g.add("Sub", {g.add("Neg", {numbers}), one});
  const string positive = g.add("Greater", {g.add("Gather", {rows, zero}, along(1)), g.scalar(0)});
  return {g.add("Add", {g.add("ConstantOfShape", {shape}), rows}),
          g.add("Expand", {rows, shape}),
          g.add("Expand", {g.random({1, 4}), shape}),
          g.add("Reshape", {rows, g.add("Concat", {count, g.ints({2, 2})}, along(0))},
                {{"allowzero", int64_t{1}}}),
          g.add("Add", {first_rows(g, rows, 2, 7), first_rows(g, g.add("Neg", {rows}), 2, 7)}),
          g.add("Gather", {rows, from_the_end}),
          g.add("Compress", {rows, positive}, along(0)),
          g.add("NonZero", {g.add("Transpose", {rows})}),
          g.add("Shape", {rows}, {{"end", int64_t{1}}})};
}

Names row_wise_readers(GraphBuilder& g, const string& rows) {
  const string columns = g.add("Transpose", {rows});
  const string found = g.add("Transpose", {g.add("NonZero", {"mask"})});
  return {g.add("Softmax", {g.add("MatMul", {rows, g.random({4, 3})})}),
          g.add("Gemm", {rows, g.random({4, 3}), g.random({3})}),
          g.add("LayerNormalization", {rows, g.random({4})}),
          g.add("Concat", {rows, g.add("Relu", {rows})}, along(1)),
          g.add("Add", {columns, g.random({2, 4, 1})}),
          g.add("Slice", {rows, g.ints({1}), g.ints({3}), g.ints({1})}),
          g.add("Gather", {columns, g.constant(make_scalar(int64_t{2}))}),
          g.add("GatherND", {"x", found}),
          g.add("ArgMax", {columns}, {{"keepdims", int64_t{0}}}),
          g.add_many("TopK", {rows, g.ints({2})}, {}, 2)[1],
          g.add("NonZero", {g.add("Greater", {"x", g.scalar(0)})}),
          g.add("Shape", {columns}),
          g.add("Size", {columns})};
}

TEST(PadToBounds, RowWiseNodesRunAtTheBoundInOneStage) {
  EXPECT_TRUE(check_padding(selecting_graph(row_wise_readers)));
}

TEST(PadToBounds, NodesThatReadOrChangeACountRunInOneStage) {
  for (unsigned seed = 0; seed < 5; ++seed)
    EXPECT_TRUE(check_padding(selecting_graph(readers_of_counts), seed));
}

TEST(PadToBounds, AnExportedDetectorIsOneStage) {
  for (unsigned seed = 0; seed < 5; ++seed)
    EXPECT_TRUE(check_padding(selecting_graph(exported_detector), seed));
}

TEST(PadToBounds, SuppressionTakesSeveralImagesAndClasses) {
  EXPECT_TRUE(check_padding(selecting_graph([](GraphBuilder& g, const string& rows) {
    const string boxes = g.add("Mul", {rows, g.random({2, 1, 4})});
    return Names{suppressed(g, boxes, g.add("Transpose", {boxes}, {{"perm", Ints{0, 2, 1}}}), 3)};
  })));
}

TEST(PadToBounds, AnIndexBeyondTheCountIsStillAnError) {
  for (const int64_t index : {5, -6}) {
    const Graph graph = selecting_graph([&](GraphBuilder& g, const string& rows) {
      return Names{g.add("Gather", {rows, g.ints({index})})};
    });
    const PaddedGraph padded = pad_to_bounds(graph, kShapes, kMostPaddedBytesOnGpu);
    EXPECT_TRUE(split_into_stages(padded.graph).is_whole);
    expect_same(evaluate_padded(padded, inputs_keeping(6, 1))[0],
                evaluate(graph, inputs_keeping(6, 1))[0]);
    EXPECT_THROW(evaluate_padded(padded, inputs_keeping(5, 1)), Error);
  }
}

TEST(PadToBounds, ReductionsIgnoreThePadding) {
  EXPECT_TRUE(check_padding(selecting_graph([](GraphBuilder& g, const string& rows) {
    Names outputs;
    for (const char* op : {"ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceL2"}) {
      outputs.push_back(g.add(op, {rows}));
      outputs.push_back(g.add(op, {rows, g.ints({0})}));
    }
    return outputs;
  })));
}

TEST(PadToBounds, AReaderWithNoRuleCutsAStage) {
  EXPECT_FALSE(check_padding(selecting_graph([](GraphBuilder& g, const string& rows) {
    return Names{g.add("Softmax", {rows}, along(0)), g.add("Neg", {rows}),
                 g.add("MatMul", {rows, g.add("Transpose", {rows})})};
  })));
}

TEST(PadToBounds, ALargeBoundCutsAStage) {
  const Graph graph =
      selecting_graph([](GraphBuilder&, const string& rows) { return Names{rows}; });
  constexpr size_t kRowsBytes = kBound * 4 * sizeof(float);
  EXPECT_EQ(pad_to_bounds(graph, kShapes, kRowsBytes).bounded_outputs.size(), 1);
  EXPECT_EQ(pad_to_bounds(graph, kShapes, kRowsBytes - 1).bounded_outputs.size(), 0);
}

TEST(PadToBounds, RandomChainsAgreeWithThePlainGraph) {
  int whole_graphs = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 generator(seed);
    const Graph graph = selecting_graph([&](GraphBuilder& g, string x) {
      int64_t rank = 2;
      Names outputs;
      for (int i = 0; i < 5; ++i) {
        const auto axis = static_cast<int64_t>(generator() % rank);
        switch (generator() % 9) {
          case 0: x = g.add("Transpose", {x}); break;
          case 1: x = g.add("Mul", {x, g.add("Tanh", {x})}); break;
          case 2: x = g.add("Softmax", {x}, along(axis)); break;
          case 3: x = g.add("Concat", {x, x}, along(axis)); break;
          case 4: x = g.add("Sub", {x, g.add("ReduceMax", {x, g.ints({axis})})}); break;
          case 5:
            x = g.add("Unsqueeze", {x, g.ints({axis})});
            ++rank;
            break;
          case 6: x = g.add("Slice", {x, g.ints({0}), g.ints({3}), g.ints({axis})}); break;
          case 7:
            x = g.add("Flatten", {x}, along(axis));
            rank = 2;
            break;
          default:
            outputs.push_back(g.add("ReduceSum", {x, g.ints({axis})}, {{"keepdims", int64_t{0}}}));
        }
      }
      outputs.push_back(x);
      return outputs;
    });
    whole_graphs += check_padding(graph, seed);
  }
  EXPECT_GT(whole_graphs, 50);
  EXPECT_LT(whole_graphs, 200);
}

TEST(PadToBounds, AllThatItAddsHasGpuKernelsThatCompile) {
  const Graph graph = selecting_graph([](GraphBuilder& g, const string& rows) {
    return Names{g.add("Transpose", {rows}), g.add("ReduceMax", {rows}),
                 g.add("Size", {rows}),      g.add("Shape", {rows}),
                 g.add("NonZero", {"x"}),    exported_detector(g, rows)[0]};
  });
  const cuda::Target target = test::kGpuTargets[0];
  const auto backend = cuda::create_backend(target);
  const std::vector<Operand> inputs{{{DataType::float32, {kBound, 4}}},
                                    {{DataType::boolean, {kBound}}}};
  const Graph padded = pad_to_bounds(graph, kShapes, kMostPaddedBytesOnGpu).graph;
  const StepList step_list = lower(padded, inputs, *backend, {kFloat16});
  for (size_t i = 0; i < step_list.steps.size(); ++i) {
    const Opaque* opaque = step_list.steps[i].as<Opaque>();
    ASSERT_EQ(opaque, nullptr) << opaque->node.title();
    if (!has_compiler()) continue;
    const Tactic tactic = backend->tactics(step_list, i).front();
    EXPECT_EQ(cuda::compile(tactic.source(), target).warnings, "");
  }
}

TEST(PadToBounds, OneProgramServesEveryCountOnBoundMemory) {
  const Graph graph = selecting_graph([](GraphBuilder& g, const string& rows) {
    return Names{g.add("Transpose", {g.add("Neg", {rows})})};
  });
  Executable executable(graph, cpu::create_backend(1), {.pad_for = kShapes});
  ASSERT_TRUE(executable.stages().is_whole);
  Execution execution(executable, {{kBound, 4}, {kBound}});
  const Tensor output(DataType::float32, execution.max_shape(0));
  execution.bind_output(0, output.data());
  for (const int64_t count : {int64_t{5}, int64_t{0}, kBound}) {
    const Tensors inputs = inputs_keeping(count, 2);
    const Tensor expected = evaluate(graph, inputs)[0];
    execution.bind_input(0, inputs.at("x").data());
    execution.bind_input(1, inputs.at("mask").data());
    execution.enqueue(nullptr);
    expect_same(Tensor(output.type(), execution.result_shape(0), output.data()), expected);
    expect_same(execution.run(inputs).at("Transpose"), expected);
    EXPECT_EQ(execution.profile().size(), execution.listing().steps().size());
    EXPECT_EQ(execution.result_shape(0), expected.shape());
  }
}

}  // namespace
}  // namespace ingot::test
