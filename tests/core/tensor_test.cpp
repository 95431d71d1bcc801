#include <cmath>

#include "core/shape.h"
#include "core/types.h"
#include "support/errors.h"

namespace ingot {
namespace {

TEST(Half, EveryValueSurvivesARoundTrip) {
  for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
    Half half;
    half.bits = bits;
    const float value = half;
    if (std::isnan(value))
      ASSERT_TRUE(std::isnan(static_cast<float>(Half(value))));
    else
      ASSERT_EQ(Half(value).bits, bits);
  }
}

TEST(Half, RoundsToNearestEven) {
  EXPECT_EQ(Half(2049.0f), 2048.0f);
  EXPECT_EQ(Half(2051.0f), 2052.0f);
  EXPECT_EQ(Half(65519.0f), 65504.0f);
  EXPECT_EQ(Half(65520.0f), INFINITY);
  EXPECT_EQ(Half(0x1p-25f), 0.0f);
  EXPECT_EQ(Half(0x3p-25f), 0x1p-23f);
}

TEST(Tensor, CastsToIntegersSaturate) {
  EXPECT_THAT(to_vector<int8_t>(make_vector<float>({-1e9f, -1.7f, NAN, 1e9f})),
              testing::ElementsAre(-128, -1, 0, 127));
}

TEST(Tensor, CastsToBooleansCompareWithZero) {
  EXPECT_EQ(to_vector<bool>(make_vector<float>({0, -0.5f, 0})), (std::vector{false, true, false}));
}

TEST(Tensor, RefusesImpossibleShapes) {
  EXPECT_ERROR(Tensor(DataType::float32, {2, -3}), "negative");
  EXPECT_ERROR(Tensor(DataType::float32, {1LL << 40, 1LL << 40}), "more than 2^40");
  EXPECT_ERROR(Tensor(DataType::float32, {2, 3}).reshaped({7}), "cannot reshape 2x3 to 7");
}

TEST(Shape, Broadcasts) {
  EXPECT_EQ(broadcast_shapes({3, 1}, {2, 1, 0}), (Shape{2, 3, 0}));
  EXPECT_ERROR(broadcast_shapes({3}, {2, 4}), "3 and 2x4 do not broadcast");
}

}  // namespace
}  // namespace ingot
