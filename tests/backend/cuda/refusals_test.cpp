// What Ingot does when the driver will not start, load a kernel or launch one.
#include "backend/cuda/backend.h"
#include "backend/cuda/compiler.h"
#include "backend/cuda/launch.h"
#include "backend/cuda/small_model.h"
#include "backend/harness.h"
#include "ingot/log.h"
#include "support/errors.h"
#include "support/scoped_variable.h"

namespace ingot::test {
namespace {

using testing::HasSubstr;

class DriverRefusals : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_GPU();
    set_log_sink([this](Severity severity, std::string_view message) {
      if (severity != Severity::detail) log_ += std::string(message) + "\n";
    });
  }
  void TearDown() override { set_log_sink(nullptr); }

  std::string log_;
};

/// Squeeze and excitation, whose best tactics use clusters.
Graph gated_graph() {
  GraphBuilder g;
  const std::string x = g.conv(g.input({1, 8, 28, 28}), {256, 8, 1, 1});
  const std::string squeezed =
      g.add("Relu", {g.conv(g.add("GlobalAveragePool", {x}), {16, 256, 1, 1})});
  const std::string gate = g.add("Sigmoid", {g.conv(squeezed, {256, 16, 1, 1})});
  return g.finish({inside(g, g.add("Mul", {x, gate}))});
}

TEST_F(DriverRefusals, ABuildWarnsOfEachStepOnTheHostWithItsShare) {
  Engine::State::build(small_graph(), on_gpu());
  EXPECT_THAT(log_, testing::Not(HasSubstr("on the host")));

  GraphBuilder g;
  const std::string determinants = g.add("Det", {g.add("Neg", {g.input({8, 2, 2})})});
  Engine::State::build(g.finish({g.add("Unique", {determinants})}), on_gpu());
  EXPECT_THAT(log_, testing::ContainsRegex("on the host: .*'Det' .[0-9]+% of a run"));
  EXPECT_THAT(log_, testing::ContainsRegex("on the host: .*'Unique' .[0-9]+% of a run"));
}

TEST_F(DriverRefusals, KernelsFromANewerCompilerAreCompiledAfresh) {
  Plan plan = read_plan(Bytes::copy_of(Engine::State::build(small_graph(), on_gpu()).serialize()));
  ASSERT_EQ(plan.kernels.at("NVRTC"), cuda::version_text(cuda::compiler_version()));
  for (auto& [key, code] : plan.kernels) code = ".version 99.0\n.target sm_75\n.address_size 64\n";
  plan.kernels["NVRTC"] = "99.0";
  const std::string newer = write_plan(plan);

  const Engine engine = Engine::deserialize(newer.data(), newer.size(), on_gpu());
  expect_right(engine, small_graph());
  EXPECT_THAT(log_, HasSubstr("the plan's kernels are from NVRTC 99.0"));
  EXPECT_THAT(engine.serialize(), testing::Not(HasSubstr(".version 99")));
}

TEST_F(DriverRefusals, ALaunchThatCannotFitIsRefusedWhenItsKernelIsMade) {
  const std::shared_ptr<Processor> processor = cuda::open_processor(0);
  const auto& gpu = static_cast<const cuda::Gpu&>(*processor);
  auto load = [&](const std::string& traits) {
    const std::string source = fmt::format("extern \"C\" __global__ void {} run() {{}}", traits);
    return cuda::Module(gpu, cuda::compile(source, gpu.target()).code);
  };
  EXPECT_NO_THROW(cuda::launch_of(load(""), 16, 128, 1024));
  EXPECT_THROW(cuda::launch_of(load(""), 16, 128, 1 << 20), TacticRefused);
  EXPECT_THROW(cuda::launch_of(load(""), 16, 2048), TacticRefused);
  if (!gpu.target().has_clusters()) return;
  EXPECT_NO_THROW(cuda::launch_of(load("__cluster_dims__(2)"), 16, 128));
  EXPECT_THROW(cuda::launch_of(load("__cluster_dims__(16)"), 16, 128), TacticRefused);
}

TEST_F(DriverRefusals, ALaunchKeepsItsSharedMemoryWhenASmallerOneIsMade) {
  const std::shared_ptr<Processor> processor = cuda::open_processor(0);
  const auto& gpu = static_cast<const cuda::Gpu&>(*processor);
  const std::string source = "extern \"C\" __global__ void run(long long) {}";
  const cuda::Module module(gpu, cuda::compile(source, gpu.target()).code);
  const cuda::Launch large = cuda::launch_of(module, 1, 32, 60 << 10);
  cuda::launch_of(module, 1, 32, 1 << 10);

  const cuda::Gpu::Scope scope(gpu);
  const cuda::LaunchConfig config{large.shape};
  cuda::StepArguments unused{};
  void* arguments[] = {&unused};
  EXPECT_EQ(cuda::driver().launch(&config, large.function, arguments, nullptr), 0);
  processor->synchronize(nullptr);
}

TEST_F(DriverRefusals, ClustersThatDoNotFitGiveWayToOtherTactics) {
  if (!is_stand_in_driver()) GTEST_SKIP() << "a real GPU cannot be made smaller";
  const ScopedVariable limit("STAND_IN_LARGEST_CLUSTER", "2");
  for (const bool tune : {false, true}) {
    log_.clear();
    expect_right(Engine::State::build(gated_graph(), on_gpu(tune)), gated_graph());
    EXPECT_THAT(log_, HasSubstr("the tactic 'gate by 8 and applied' is left out"));
  }
}

TEST_F(DriverRefusals, ACardWithoutAFormatSaysSoAndTakesTheNextWider) {
  Options options = on_gpu();
  options.precision = Precision::tf32;
  const ScopedVariable turing("INGOT_CUDA_ARCH", "compute_75");
  const Engine engine = Engine::State::build(small_graph(), options);
  EXPECT_EQ(engine.precision(), Precision::fp32);
  EXPECT_THAT(log_, HasSubstr("has no tf32, so this runs in fp32"));
  expect_right(engine, small_graph());

  // The plan keeps what was asked for.
  const ScopedVariable own("INGOT_CUDA_ARCH", "");
  const std::string plan = engine.serialize();
  const Engine moved = Engine::deserialize(plan.data(), plan.size(), on_gpu());
  const bool is_newer = static_cast<cuda::Gpu&>(*cuda::open_processor(0)).target().capability >= 80;
  EXPECT_EQ(moved.precision(), is_newer ? Precision::tf32 : Precision::fp32);
  expect_right(moved, small_graph());
}

TEST(Clusters, NoneIsOfferedThatIsLargerThanTheGpu) {
  auto names_with = [](int multiprocessors) {
    const auto backend = cuda::create_backend(cuda::Target{90, multiprocessors, 227 << 10});
    const StepList step_list = lower_case(gated_graph(), *backend, kFloat16);
    std::string names;
    for (size_t i = 0; i < step_list.steps.size(); ++i)
      for (const Tactic& tactic : backend->tactics(step_list, i)) names += tactic.name + "\n";
    return names;
  };
  EXPECT_THAT(names_with(8), HasSubstr("gate by 8"));
  EXPECT_THAT(names_with(6),
              testing::AllOf(HasSubstr("gate by 4"), testing::Not(HasSubstr("gate by 8"))));
}

TEST(DriverStart, OneThatFailsIsReportedAndNotTakenForAMissingGpu) {
  const ScopedVariable mismatch("STAND_IN_INIT_RESULT", "803");
  if (!cuda::may_have_gpu() || cuda_device_count() > 0)
    GTEST_SKIP() << "only the stand-in can be made to fail";
  EXPECT_ERROR(Engine::State::build(small_graph(), on_gpu()), "cannot start the NVIDIA driver");
  std::string warnings;
  const ScopedLogSink sink([&](Severity severity, std::string_view message) {
    if (severity == Severity::warning) warnings += message;
  });
  EXPECT_EQ(Engine::State::build(small_graph(), {.tune = false}).device().kind, Device::Kind::cpu);
  EXPECT_THAT(warnings, testing::ContainsRegex("running on the CPU: cannot start .* 803"));
}

}  // namespace
}  // namespace ingot::test
