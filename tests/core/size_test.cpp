#include "core/size.h"

#include "core/symbols.h"
#include "support/errors.h"

namespace ingot {
namespace {

class SizeAlgebra : public testing::Test {
 protected:
  SymbolTable symbols_;
  const Size n_ = symbols_.unknown();
  const Size h_ = symbols_.unknown();
};

TEST_F(SizeAlgebra, CancelsProductsQuotientsAndOffsets) {
  EXPECT_TRUE((64 * n_ * h_ / (h_ * 8 * n_)).is(8));
  EXPECT_TRUE((n_ + 3 - n_).is(3));
  EXPECT_TRUE(surely_equal(h_ + 2 - 2, h_));
  EXPECT_TRUE(surely_equal(n_ + n_, 2 * n_));
  EXPECT_TRUE(surely_equal((2 * h_ + 1) / 2, h_));
  EXPECT_TRUE(surely_equal(exact_quotient(n_ * h_, 49) * 98, 2 * n_ * h_));
  EXPECT_FALSE(surely_equal(h_ / 2 * 2, h_));
}

TEST_F(SizeAlgebra, NamesTheSameOperationOnce) {
  EXPECT_TRUE(surely_equal(min(n_, h_), min(h_, n_)));
  EXPECT_TRUE(surely_equal(broadcast(broadcast(n_, h_), n_), broadcast(h_, n_)));
  EXPECT_FALSE(surely_equal(min(n_, h_), max(n_, h_)));
}

TEST_F(SizeAlgebra, NeverGuesses) {
  EXPECT_FALSE(surely_differ(n_, h_));
  EXPECT_FALSE(surely_less(n_, 1000));
  EXPECT_FALSE(min(n_, 32).is_number());
  EXPECT_FALSE(broadcast(n_, 1).is_number());
  EXPECT_TRUE(broadcast(n_, 77).is(77));
  EXPECT_TRUE(is_equal(n_, -1).is(0));
  EXPECT_FALSE(is_equal(n_ - h_, -1).is_number());
  EXPECT_THROW(n_.number(), NotANumber);
}

TEST_F(SizeAlgebra, RefusesOverflow) {
  EXPECT_ERROR(Size(INT64_MAX) + 1, "overflows");
  EXPECT_ERROR(n_ * INT64_MAX * 2, "overflows");
  EXPECT_ERROR(n_ / 0, "divided by zero");
}

TEST_F(SizeAlgebra, EvaluatesLongChains) {
  Size size = n_;
  Size power = h_;
  for (int i = 0; i < 50'000; ++i) size = max(size, 1) + 1;
  for (int i = 0; i < 100; ++i) power = power * power;
  Valuation valuation;
  valuation.assign(n_, 0);
  valuation.assign(h_, 1);
  EXPECT_EQ(valuation.value_of(size), 50'001);
  EXPECT_EQ(valuation.value_of(power), 1);
  EXPECT_EQ(valuation.value_of(symbols_.unknown()), std::nullopt);
}

}  // namespace
}  // namespace ingot
