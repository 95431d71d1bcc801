#include "backend/cuda/backend.h"
#include "backend/cuda/gpu.h"
#include "backend/harness.h"
#include "support/gpu.h"

namespace ingot::cuda {
namespace {

class GpuKernels : public testing::TestWithParam<size_t> {
 protected:
  void SetUp() override { SKIP_WITHOUT_GPU(); }

  static void check(const std::string& architecture, const Arithmetic& arithmetic,
                    Form form = Form::fixed) {
    const int capability = static_cast<Gpu&>(*open_processor(0)).target().capability;
    if (architecture == "compute_80" && capability < 80) GTEST_SKIP() << "the GPU is older";
    const auto backend =
        create_backend(open_processor(0), {.use_cache = true, .architecture = architecture});
    if (!backend->computes_in(arithmetic)) GTEST_SKIP() << "the GPU has no " << arithmetic.name;
    const Graph graph = test::kernel_cases()[GetParam()].graph();
    EXPECT_FALSE(test::check_every_tactic(graph, *backend, arithmetic, form).empty());
  }
};

TEST_P(GpuKernels, InEachArithmetic) {
  for (const Arithmetic& arithmetic : kRealArithmetics) check("", arithmetic);
}
TEST_P(GpuKernels, InTheGeneralForm) {
  check("", kFloat16, Form::general);
  check("", kFloat32, Form::general);
}
TEST_P(GpuKernels, AsTuring) { check("compute_75", kFloat16); }
TEST_P(GpuKernels, AsAmpere) { check("compute_80", kFloat16); }
TEST_P(GpuKernels, AsAmpereInTheGeneralForm) { check("compute_80", kFloat16, Form::general); }
TEST_P(GpuKernels, AsAmpereInBrainFloat16) { check("compute_80", kBrainFloat16); }
TEST_P(GpuKernels, AsAmpereInTensorFloat32) { check("compute_80", kTensorFloat32); }

INSTANTIATE_TEST_SUITE_P(Cuda, GpuKernels, testing::Range<size_t>(0, test::kernel_cases().size()),
                         test::case_name);

}  // namespace
}  // namespace ingot::cuda
