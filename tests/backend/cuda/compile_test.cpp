// Needs NVRTC, but no GPU.
#include <gmock/gmock.h>

#include <fstream>
#include <set>

#include "backend/cuda/backend.h"
#include "backend/cuda/compiler.h"
#include "backend/cuda/varieties.h"
#include "support/gpu_targets.h"

namespace ingot::cuda {
namespace {

using test::has_compiler;

class KernelFamilies : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override {
    if (!has_compiler()) GTEST_SKIP() << "there is no NVRTC";
    if (GetParam().has_wgmma() && compiler_version() < kFirstCompilerForHopper)
      GTEST_SKIP() << "NVRTC is too old";
  }
};

TEST_P(KernelFamilies, CompileWithoutSpillsOrSerialisedProducts) {
  const bool is_newer_than_compiler = GetParam().capability == 120 && compiler_version() < 12080;
  std::set<std::string> files;
  for (const test::KernelVariety& variety : test::kernel_varieties(GetParam(), Form::fixed)) {
    const Compiled compiled = compile(variety.source, GetParam());
    EXPECT_THAT(compiled.code,
                testing::HasSubstr(is_newer_than_compiler ? ".target sm_90\n" : "\177ELF"));
    EXPECT_EQ(compiled.warnings, "") << variety.title;
    files.insert(variety.file);
  }
  for (const KernelFile& file : kernel_files()) {
    const std::string_view name = file.name;
    // A chain's source includes the file of its products, and a spread reduction has three kernels.
    const char* const sign = name.starts_with("chain") ? "ChainProducts {"
                             : name == "reduce_spread.cuh"
                                 ? "kLeastBlocks"
                                 : "\n  static constexpr int kLeastBlocks";
    const bool is_kernel = std::string_view(file.text).find(sign) != std::string_view::npos;
    const bool is_for_target = GetParam().has_wgmma()
                                   ? name != "conv_patch.cuh" && name != "chain_mma.cuh"
                                   : !name.ends_with("_wgmma.cuh");
    EXPECT_EQ(files.contains(file.name), is_kernel && is_for_target) << file.name;
  }
}

TEST(CudaKernelFiles, EachCompilesAlone) {
  if (!has_compiler() || compiler_version() < kFirstCompilerForHopper)
    GTEST_SKIP() << "there is no NVRTC for Hopper";
  for (const KernelFile& file : kernel_files())
    EXPECT_NO_THROW(compile(fmt::format("#include \"{}\"\n", file.name), {90})) << file.name;
}

TEST(CudaKernelFiles, GeneralFormsCompileWithoutSpillsOrSerialisedProducts) {
  if (!has_compiler() || compiler_version() < kFirstCompilerForHopper)
    GTEST_SKIP() << "there is no NVRTC for Hopper";
  const Target hopper{90, 132, 227 << 10};
  for (const test::KernelVariety& variety : test::kernel_varieties(hopper, Form::general))
    EXPECT_EQ(compile(variety.source, hopper).warnings, "") << variety.title;
}

// The compiler works a constant out, so its code shows what a GPU would store.
TEST(CudaKernelFiles, ARealSaturatesInANarrowInteger) {
  if (!has_compiler()) GTEST_SKIP() << "there is no NVRTC";
  const auto code_of = [](std::string_view value) {
    const std::string source = fmt::format(R"(
        #include "functions.cuh"
        extern "C" __global__ void run(int* y) {{ *y = {}; }})",
                                           value);
    return compile(source, {80}).code;
  };
  EXPECT_EQ(code_of("exact::truncate<signed char>(-254.f)"), code_of("-128"));
  EXPECT_EQ(code_of("exact::truncate<signed char>(-3.9f)"), code_of("-3"));
  EXPECT_EQ(code_of("exact::truncate<unsigned char>(300.f)"), code_of("255"));
  EXPECT_EQ(code_of("exact::truncate<short>(4e4)"), code_of("32767"));
  EXPECT_EQ(code_of("exact::truncate<unsigned short>(-7.f)"), code_of("0"));
  EXPECT_NE(code_of("exact::truncate<signed char>(-254.f)"), code_of("2"));
}

TEST(Nvrtc, ComesWithTheBuiltinsFromItsOwnFolder) {
  if (!has_compiler()) GTEST_SKIP() << "there is no NVRTC";
  std::map<std::string, std::filesystem::path> folders;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);)
    for (const char* name : {"/libnvrtc.so", "/libnvrtc-builtins.so"})
      if (line.find(name) != std::string::npos)
        folders[name] = line.substr(0, line.find(name)).substr(line.find('/'));
  ASSERT_EQ(folders.size(), 2);
  EXPECT_EQ(folders.begin()->second, folders.rbegin()->second);
}

TEST(Nvrtc, ACopyCompilesTheSameCode) {
  if (!has_compiler()) GTEST_SKIP() << "there is no NVRTC";
  const std::string source = "extern \"C\" __global__ void run(float* x) { *x = expf(*x); }";
  EXPECT_EQ(compile(source, {80}, 1).code, compile(source, {80}).code);
  std::ifstream maps("/proc/self/maps");
  EXPECT_THAT(std::string(std::istreambuf_iterator<char>(maps), {}),
              testing::HasSubstr("memfd:nvrtc"));
}

TEST(NvrtcDeathTest, OneThatIsTooOldForHopperIsNamedWithTheRemedy) {
  testing::GTEST_FLAG(death_test_style) =
      "threadsafe";  // a new process, which has not opened the real one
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
  EXPECT_EXIT(compile_for(90), testing::ExitedWithCode(0),
              "NVRTC 12.2 is too old .* install 12.4 or newer");
  EXPECT_EXIT(compile_for(87), testing::ExitedWithCode(0), "a kernel does not compile for sm_87");
}

INSTANTIATE_TEST_SUITE_P(Cuda, KernelFamilies, testing::ValuesIn(test::kGpuTargets),
                         test::target_name);

}  // namespace
}  // namespace ingot::cuda
