// Paired products must be as good as plain ones, whatever the sizes of inputs and weights.
#include <gmock/gmock.h>

#include <cmath>

#include "backend/cpu/backend.h"
#include "backend/cpu/runnable.h"

namespace ingot::test {
namespace {

class CpuPairedProducts : public testing::Test {
 protected:
  static constexpr int64_t kRows = 19, kDepth = 200, kColumns = 70;

  void SetUp() override {
    if (!offers_paired_tactic()) GTEST_SKIP() << "this processor has no paired products";
  }

  Graph graph() const {
    GraphBuilder g;
    return g.finish({g.add("MatMul", {g.input(x_.shape()), g.constant(weights_)})});
  }

  /// Gives the first of them.
  std::optional<Tactic> offers_paired_tactic() {
    step_list_ = lower_case(graph(), *backend_, kFloat32);
    for (const Tactic& tactic : backend_->tactics(step_list_, 0))
      if (tactic.name.starts_with("paired")) return tactic;
    return std::nullopt;
  }

  Tensor product() {
    const Runnable runnable(graph(), *backend_, {x_}, "paired");
    EXPECT_TRUE(runnable.has_preferred);
    runnable.run();
    return runnable.outputs[0];
  }

  /// Each result is judged by the size of its own terms.
  void expect_accurate_product() {
    const Tensor y = product();
    for (int64_t row = 0; row < kRows; ++row)
      for (int64_t column = 0; column < kColumns; ++column) {
        double sum = 0, squares = 0;
        for (int64_t k = 0; k < kDepth; ++k) {
          const double term = static_cast<double>(x(row, k)) * weight(k, column);
          sum += term;
          squares += term * term;
        }
        ASSERT_NEAR(y.data<float>()[row * kColumns + column], sum, 2e-6 * std::sqrt(squares))
            << "at " << row << ", " << column;
      }
  }

  float& x(int64_t row, int64_t k) const { return x_.data<float>()[row * kDepth + k]; }
  float& weight(int64_t k, int64_t column) const {
    return weights_.data<float>()[k * kColumns + column];
  }

 private:
  Tensor x_ = random_tensor({kRows, kDepth}, 1);
  Tensor weights_ = random_tensor({kDepth, kColumns}, 2);
  std::unique_ptr<Backend> backend_ = cpu::create_backend(2);
  StepList step_list_;
};

TEST_F(CpuPairedProducts, TakeRowsOfAnySize) {
  for (int64_t row = 0; row < kRows; ++row)
    for (int64_t k = 0; k < kDepth; ++k)
      x(row, k) *= std::pow(10.0f, 3.5f * static_cast<float>(row) - 31.5f);
  std::fill_n(&x(3, 0), kDepth, 0);
  expect_accurate_product();
}

TEST_F(CpuPairedProducts, TakeFeaturesAndOutputsInAnyUnits) {
  for (int64_t k = 0; k < kDepth; ++k) {
    const float unit = std::pow(10.0f, static_cast<float>(k % 13 - 6));
    for (int64_t row = 0; row < kRows; ++row) x(row, k) = std::abs(x(row, k)) * unit;
    for (int64_t column = 0; column < kColumns; ++column)
      weight(k, column) *= std::pow(10.0f, static_cast<float>(column % 7 * 3 - 9)) / unit;
  }
  expect_accurate_product();
}

TEST_F(CpuPairedProducts, IgnoreAnInputThatNoWeightUses) {
  std::fill_n(&weight(7, 0), kColumns, 0);
  for (int64_t k = 0; k < kDepth; ++k) weight(k, 5) = 0;
  for (int64_t row = 0; row < kRows; ++row) x(row, 7) = 1e20f;
  expect_accurate_product();
}

TEST_F(CpuPairedProducts, KeepWhatIsNotFiniteInItsRow) {
  x(4, 9) = NAN;
  x(6, 30) = INFINITY;
  const Tensor y = product();
  for (int64_t i = 0; i < y.size(); ++i)
    ASSERT_EQ(std::isfinite(y.data<float>()[i]), i / kColumns != 4 && i / kColumns != 6) << i;
}

TEST_F(CpuPairedProducts, RefuseAnOutputOfFewInputs) {
  for (int64_t k = 20; k < kDepth; ++k) weight(k, 66) = 0;
  EXPECT_THROW(offers_paired_tactic()->make(), TacticRefused);
}

TEST_F(CpuPairedProducts, RefuseAnInputOfFewOutputs) {
  std::fill_n(&weight(150, 0), kColumns - 3, 0);
  EXPECT_THROW(offers_paired_tactic()->make(), TacticRefused);
}

TEST_F(CpuPairedProducts, AreNotOfferedForPrunedWeights) {
  for (int64_t k = 0; k < kDepth; ++k)
    for (int64_t column = k % 2; column < kColumns; column += 2) weight(k, column) = 0;
  EXPECT_FALSE(offers_paired_tactic());
}

TEST_F(CpuPairedProducts, RefuseWeightsThatAreNotFinite) {
  weight(3, 4) = INFINITY;
  EXPECT_THROW(offers_paired_tactic()->make(), TacticRefused);
}

}  // namespace
}  // namespace ingot::test
