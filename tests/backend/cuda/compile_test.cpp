// Needs NVRTC, but no GPU.
#include <gmock/gmock.h>

#include <fstream>
#include <set>

#include "backend/cuda/backend.h"
#include "backend/cuda/compiler.h"
#include "backend/harness.h"

namespace ingot::cuda {
namespace {

bool has_compiler() try {
  require_compiler();
  return true;
} catch (const Error&) {
  return false;
}

class KernelFamilies : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override {
    if (!has_compiler()) GTEST_SKIP() << "there is no NVRTC";
    if (GetParam().has_wgmma() && compiler_version() < kFirstCompilerForHopper) GTEST_SKIP() << "NVRTC is too old";
  }
};

/// The kernel's file and, as one file holds several, its anchor and whether it is integer, split, fused and so on.
std::string variety_of(const Step& step, const Tactic& tactic, const std::string& source) {
  const size_t name = source.rfind("#include \"") + 10;
  std::string traits;
  for (const char* trait : {"split", "halo", "in turns", "on wgmma"})
    if (tactic.name.find(trait) != std::string::npos) traits += trait;
  return fmt::format("{} {} {} {} {}", source.substr(name, source.size() - name - 2),
                     (!step.inputs.empty() && size_of(step.inputs[0].type) == 1) || size_of(step.output().type) == 1,
                     step.anchor.index(), tactic.covers, traits);
}

/// Only a GPU has a kernel for it, so it is not among the common cases.
std::vector<std::string> resized_images(test::GraphBuilder& g) {
  const std::vector inputs{g.input({999}, DataType::uint8), g.input({2, 7}, DataType::int64)};
  return {g.add("ResizeImages", inputs, {{"height", int64_t{5}}, {"width", int64_t{6}}})};
}

TEST_P(KernelFamilies, CompileWithoutSpillsOrSerialisedProducts) {
  const auto backend = create_backend(GetParam());
  const bool is_newer_than_compiler = GetParam().capability == 120 && compiler_version() < 12080;
  std::set<std::string> varieties, files;
  std::vector<test::KernelCase> cases = test::kernel_cases();
  cases.push_back({"resize_images", resized_images});
  for (const DataType real_type : {DataType::float16, DataType::float32})
    for (const test::KernelCase& each : cases) {
      const StepList step_list = test::lower_case(each.graph(), *backend, real_type);
      for (size_t i = 0; i < step_list.steps.size(); ++i)
        for (const Tactic& tactic : backend->tactics(step_list, i)) {
          const std::string source = tactic.source(), variety = variety_of(step_list.steps[i], tactic, source);
          if (!varieties.insert(variety).second) continue;
          const Compiled compiled = compile(source, GetParam());
          EXPECT_THAT(compiled.code, testing::HasSubstr(is_newer_than_compiler ? ".target sm_90\n" : "\177ELF"));
          EXPECT_EQ(compiled.warnings, "") << each.name << ": " << tactic.name;
          files.insert(variety.substr(0, variety.find(' ')));
        }
    }
  for (const KernelFile& file : kernel_files()) {
    const bool is_kernel = std::string_view(file.text).find("run(PARAMETER") != std::string_view::npos;
    const bool is_for_target =
        std::string_view(file.name) != (GetParam().has_wgmma() ? "conv_patch.cuh" : "conv_wgmma.cuh");
    EXPECT_EQ(files.contains(file.name), is_kernel && is_for_target) << file.name;
  }
}

TEST(Nvrtc, ComesWithTheBuiltinsFromItsOwnFolder) {
  if (!has_compiler()) GTEST_SKIP() << "there is no NVRTC";
  std::map<std::string, std::filesystem::path> folders;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);)
    for (const char* name : {"/libnvrtc.so", "/libnvrtc-builtins.so"})
      if (line.find(name) != std::string::npos) folders[name] = line.substr(0, line.find(name)).substr(line.find('/'));
  ASSERT_EQ(folders.size(), 2);
  EXPECT_EQ(folders.begin()->second, folders.rbegin()->second);
}

TEST(NvrtcDeathTest, OneThatIsTooOldForHopperIsNamedWithTheRemedy) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a new process, which has not opened the real one
  const auto programs = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const auto compile_for = [&](int capability) {
    setenv("INGOT_NVRTC", (programs / "../lib/libingot_old_nvrtc.so").c_str(), 1);
    try {
      compile("", {capability});
    } catch (const Error& error) {
      fmt::print(stderr, "{}\n", error.what());
    }
    _exit(0);
  };
  EXPECT_EXIT(compile_for(90), testing::ExitedWithCode(0), "NVRTC 12.2 is too old .* install 12.4 or newer");
  EXPECT_EXIT(compile_for(87), testing::ExitedWithCode(0), "a kernel does not compile for sm_87");
}

INSTANTIATE_TEST_SUITE_P(Cuda, KernelFamilies,
                         testing::Values(Target{75, 40, 64 * 1024}, Target{87, 16, 163 * 1024},
                                         Target{89, 128, 99 * 1024}, Target{90, 132, 227 * 1024},
                                         Target{120, 170, 99 * 1024}),
                         [](const auto& info) { return info.param.name(); });

}  // namespace
}  // namespace ingot::cuda
