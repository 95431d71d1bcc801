// Each node case passes, or does not for the reason that unsupported_node_cases.txt gives.
#include "ops/node_cases.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>

#include "core/files.h"
#include "core/types.h"
#include "import/onnx/import.h"
#include "ingot/engine.h"
#include "ops/evaluate.h"
#include "support/symbolic_check.h"
#include "support/test_device.h"

namespace ingot::test {
namespace {

namespace fs = std::filesystem;

constexpr int kShards = 16;

/// Gives a model's outputs, in order, for the inputs in a data set's folder.
using Runner = std::function<std::vector<Tensor>(const fs::path& model, const fs::path& data)>;

template <class Inputs>
Tensors load_inputs(const Inputs& inputs, const fs::path& data) {
  const std::vector<Tensor> stored = load_tensors(data, "input");
  Tensors tensors;
  if (stored.size() < inputs.size()) fail("an optional input must be given");
  for (size_t i = 0; i < inputs.size(); ++i) tensors[inputs[i].name] = stored[i];
  return tensors;
}

/// Empty if the tensors agree within the tolerance of ONNX's own runner.
std::string difference(const Tensor& got, const Tensor& expected) {
  if (got.type() != expected.type() || got.shape() != expected.shape())
    return fmt::format("{} {} instead of {} {}", to_string(got.type()), to_string(got.shape()),
                       to_string(expected.type()), to_string(expected.shape()));
  if (!is_floating(got.type()))
    return to_vector<int64_t>(got) == to_vector<int64_t>(expected) ? "" : "other integers";
  const std::vector<double> a = to_vector<double>(got), b = to_vector<double>(expected);
  for (size_t i = 0; i < a.size(); ++i) {
    const bool is_close =
        std::isfinite(b[i]) && std::abs(a[i] - b[i]) <= 1e-7 + 1e-3 * std::abs(b[i]);
    if (!is_close && a[i] != b[i] && !(std::isnan(a[i]) && std::isnan(b[i])))
      return fmt::format("element {} is {} instead of {}", i, a[i], b[i]);
  }
  return "";
}

/// Empty if the case passes.
std::string run_case(const Runner& run, const fs::path& folder) {
  const fs::path data = folder / "test_data_set_0";
  const std::vector<Tensor> outputs = run(folder / "model.onnx", data);
  const std::vector<Tensor> expected = load_tensors(data, "output");
  if (outputs.size() != expected.size()) return "another number of outputs";
  for (size_t i = 0; i < outputs.size(); ++i)
    if (const std::string fault = difference(outputs[i], expected[i]); !fault.empty())
      return fmt::format("output {}: {}", i, fault);
  return "";
}

class NodeCases : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    if (folders_.empty())
      GTEST_SKIP() << "INGOT_ONNX_NODE_CASES does not name the onnx package's node cases";
  }

  void run_shard(size_t shard, size_t shards, const Runner& run) {
    int passed = 0, refused = 0, failed = 0;
    for (size_t i = shard; i < folders_.size(); i += shards) {
      const auto listed =
          std::ranges::find_if(refusals_, [&](const Refusal& r) { return r.covers(folders_[i]); });
      std::string fault;
      try {
        fault = run_case(run, folders_[i]);
        if (listed != refusals_.end() && fault.empty()) fault = "it passes, but is listed";
      } catch (const Error& error) {
        fault = error.what();
      }
      if (listed != refusals_.end() && fault.find(listed->reason) != std::string::npos)
        fault.clear();
      if (!fault.empty()) ADD_FAILURE() << folders_[i].filename().string() << ": " << fault;
      ++(!fault.empty() ? failed : listed == refusals_.end() ? passed : refused);
    }
    fmt::print("node cases: {} passed, {} listed, {} failed\n", passed, refused, failed);
  }

  const std::vector<fs::path> folders_ = case_folders();
  const std::vector<Refusal> refusals_ = listed_refusals();
};

TEST_F(NodeCases, EachListedRefusalHasACase) {
  for (const Refusal& refusal : refusals_)
    EXPECT_TRUE(std::ranges::any_of(folders_, [&](const fs::path& folder) {
      return refusal.covers(folder);
    })) << refusal.pattern;
}

TEST_F(NodeCases, OnTheReference) {
  run_shard(0, 1, [](const fs::path& model, const fs::path& data) {
    const Graph graph = import_onnx(read_file(model).view, model.parent_path());
    check_operators(graph);
    return evaluate(graph, load_inputs(graph.inputs, data));
  });
}

/// Makes constants of the inputs that hold a few numbers, as those that decide shapes do.
void freeze_parameters(Graph& graph, const Tensors& stored) {
  const auto is_parameter = [&](const GraphInput& input) {
    const Tensor& value = stored.at(input.name);
    return input.name != graph.inputs.front().name && value.shape().size() <= 1 &&
           value.size() <= 8;
  };
  std::vector<GraphInput> kept;
  for (const GraphInput& input : graph.inputs) {
    if (is_parameter(input))
      graph.constants[input.name] = stored.at(input.name);
    else
      kept.push_back(input);
  }
  graph.inputs = kept;
}

/// Frees most sizes of the inputs, and changes some of those. Equal sizes change alike, so that the
/// case often runs.
Tensors free_and_change_sizes(Graph& graph, const Tensors& stored, std::mt19937& random) {
  constexpr int64_t kSizes[] = {0, 1, 2, 3, 5, 7, 11, 12};
  std::map<int64_t, std::optional<int64_t>> changes;
  Tensors inputs;
  for (GraphInput& input : graph.inputs) {
    const Tensor& value = stored.at(input.name);
    Shape shape = value.shape();
    input.shape = shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto [change, is_new] = changes.try_emplace(shape[axis]);
      if (is_new && random() % 2 == 0) change->second = kSizes[random() % std::size(kSizes)];
      if (change->second || random() % 2 == 0) input.shape[axis] = kFree;
      shape[axis] = change->second.value_or(shape[axis]);
    }
    inputs[input.name] = shape == value.shape() ? value : Tensor(value.type(), shape);
  }
  return inputs;
}

TEST_F(NodeCases, HaveSymbolicSizesThatComeToTheConcreteOnes) {
  SymbolicCheck check;
  std::mt19937 random(1);
  for (const auto& [name, original, stored] : supported_node_cases()) {
    EXPECT_EQ(check.mismatch(original, stored), "") << name;
    for (int round = 0; round < 12; ++round) {
      Graph graph = original;
      if (round % 3 != 0) freeze_parameters(graph, stored);
      const Tensors inputs = free_and_change_sizes(graph, stored, random);
      EXPECT_EQ(check.mismatch(graph, inputs), "") << name;
    }
  }
  fmt::print("{} runs, {} symbolic sizes\n", check.runs, check.symbolic_sizes);
  EXPECT_GT(check.runs, 4 * std::ssize(folders_));
  EXPECT_GT(check.symbolic_sizes, check.runs);
}

TEST_P(NodeCases, OnAnEngine) {
  run_shard(GetParam(), kShards, [](const fs::path& model, const fs::path& data) {
    const Engine engine = Engine::open(
        model,
        {.device = test_device(), .precision = Precision::fp32, .tune = false, .use_cache = false});
    const Tensors results = engine.create_context().run(load_inputs(engine.inputs(), data));
    std::vector<Tensor> outputs;
    for (const Binding& output : engine.outputs()) outputs.push_back(results.at(output.name));
    return outputs;
  });
}

INSTANTIATE_TEST_SUITE_P(Shard, NodeCases, testing::Range(0, kShards));

}  // namespace
}  // namespace ingot::test
