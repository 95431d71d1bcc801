// Ingot on a GPU whose memory is the host's, as a Jetson's is.
#include <fstream>

#include "backend/cuda/small_model.h"
#include "ingot/cache.h"
#include "ingot/installation.h"
#include "support/scoped_variable.h"
#include "support/scratch_folder.h"

namespace ingot::test {
namespace {

class DriverIntegrated : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_GPU();
    integrated_.emplace(is_stand_in_driver() ? "STAND_IN_INTEGRATED" : "INGOT_CUDA_INTEGRATED",
                        "1");
    // A GPU's properties are read once for each context.
    call_driver("cuCtxCreate_v2", &context_, 0u, 0);
  }
  void TearDown() override {
    if (context_) call_driver("cuCtxDestroy_v2", context_);
  }

  ScratchFolder cache_;

 private:
  ScopedVariable cache_variable_{"INGOT_CACHE_DIR", cache_.path()};
  std::optional<ScopedVariable> integrated_;
  void* context_ = nullptr;
};

/// With 2 MiB of weights.
Graph weighty_graph() {
  GraphBuilder g;
  Graph graph = g.finish({g.conv(g.input({1, 512, 2, kFree}), {1024, 512, 1, 1})});
  graph.inputs[0].default_shape = {1, 512, 2, 2};
  return graph;
}

/// What the process has in memory of the files in `folder`, or nothing if it maps none.
std::optional<int> resident_kilobytes_of(const std::string& folder) {
  std::ifstream mappings("/proc/self/smaps");
  std::optional<int> total;
  bool is_in_folder = false;
  for (std::string line; std::getline(mappings, line);) {
    if (line.find(folder) != line.npos) is_in_folder = true;
    if (!is_in_folder || !line.starts_with("Rss:")) continue;
    total = total.value_or(0) + std::stoi(line.substr(4));
    is_in_folder = false;
  }
  return total;
}

TEST_F(DriverIntegrated, TheModelsWeightsWaitOnDiskUntilTheyAreNeeded) {
  ASSERT_TRUE(is_integrated_gpu({Device::Kind::cuda}));
  const Graph graph = weighty_graph();
  const std::string plan = Engine::State::build(graph, on_gpu()).serialize();
  EXPECT_EQ(resident_kilobytes_of(cache_.path()), std::nullopt);

  const Engine engine = Engine::deserialize(plan.data(), plan.size(), on_gpu());
  EXPECT_EQ(resident_kilobytes_of(cache_.path()), 0);
  EXPECT_TRUE(list_cache().empty());

  expect_right(engine, graph);
  const Tensors wider{{"x", random_tensor({1, 512, 2, 7}, 1)}};
  expect_near(engine.create_context().run(wider).at(graph.outputs[0]), evaluate(graph, wider)[0]);
  EXPECT_TRUE(engine.serialize() == plan);
}

TEST_F(DriverIntegrated, SoDoWeightsThatAreComputedFromThem) {
  GraphBuilder g;
  const std::string x = g.input({1, 512, 2, 2});
  const Graph graph = g.finish(
      {g.add("ConvTranspose", {x, g.random({512, 128, 2, 2}, 0.05f)}, {{"strides", Ints{2, 2}}})});
  const Engine engine = Engine::State::build(graph, on_gpu());
  std::ifstream mappings("/proc/self/maps");
  int files = 0;
  for (std::string line; std::getline(mappings, line);)
    files += line.find(cache_.path()) != line.npos;
  EXPECT_EQ(files, 1 + 4);  // the given weights, and those of each phase
  EXPECT_EQ(resident_kilobytes_of(cache_.path()), 0);
  expect_right(engine, graph);
}

TEST_F(DriverIntegrated, AnEngineNeedsNoDisk) {
  const ScopedVariable no_folder("INGOT_CACHE_DIR", "/dev/null/cache");
  expect_right(Engine::State::build(weighty_graph(), on_gpu()), weighty_graph());
}

TEST_F(DriverIntegrated, ARunOnHostTensorsHasTheDriverCopyNothing) {
  const Graph graph = small_graph();
  Context context = Engine::State::build(graph, on_gpu()).create_context();
  const ScopedVariable no_copies("STAND_IN_COPY_RESULT", "1");
  for (const unsigned seed : {1, 2}) {
    const Tensors inputs{{"x", random_tensor({1, 3, 12, 12}, seed)}};
    expect_near(context.run(inputs).at("Softmax"), evaluate(graph, inputs)[0]);
  }
}

}  // namespace
}  // namespace ingot::test
