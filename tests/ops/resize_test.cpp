// Where Resize takes its samples, in the cases that runtimes differ on.
#include <gmock/gmock.h>

#include <numeric>

#include "ops/arrays.h"

namespace ingot::ops {
namespace {

using testing::ElementsAre;

Ints chosen_pixels(int64_t input, const Tensor& scales, const Tensor& sizes,
                   const std::string& mapping, const std::string& rounding) {
  Ints pixels(input);
  std::iota(pixels.begin(), pixels.end(), 0);
  const Attributes attributes = {{"coordinate_transformation_mode", mapping},
                                 {"nearest_mode", rounding}};
  return to_vector<int64_t>(
      compute("Resize", {make_vector(pixels), {}, scales, sizes}, attributes));
}

struct Fraction {
  int64_t above, below;
};

Fraction source(const std::string& mapping, int64_t x, int64_t input, int64_t output) {
  if (mapping == "asymmetric") return {x * input, output};
  if (mapping == "align_corners") return {x * (input - 1), output - 1};
  if (mapping == "tf_half_pixel_for_nn") return {(2 * x + 1) * input, 2 * output};
  return {(2 * x + 1) * input - output, 2 * output};
}

/// Searches for the first pixel that the rounding allows, in whole numbers.
int64_t expected_pixel(const std::string& rounding, Fraction place, int64_t input) {
  for (int64_t pixel = 0; pixel < input - 1; ++pixel) {
    const int64_t beyond = place.above - pixel * place.below;
    if (rounding == "ceil" && beyond <= 0) return pixel;
    if (rounding == "floor" && beyond < place.below) return pixel;
    if (rounding == "round_prefer_floor" && 2 * beyond <= place.below) return pixel;
    if (rounding == "round_prefer_ceil" && 2 * beyond < place.below) return pixel;
  }
  return input - 1;
}

TEST(Resize, ToGivenSizesBreaksEveryTieAsAsked) {
  const std::pair<int64_t, int64_t> pairs[] = {{20, 6},  {14, 8},  {30, 2},  {46, 29}, {40, 42},
                                               {36, 42}, {54, 30}, {30, 35}, {10, 6},  {7, 13}};
  for (const char* mapping : {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                              "asymmetric", "align_corners", "tf_half_pixel_for_nn"}) {
    for (const char* rounding : {"floor", "ceil", "round_prefer_floor", "round_prefer_ceil"}) {
      for (const auto& [input, output] : pairs) {
        Ints expected;
        for (int64_t x = 0; x < output; ++x)
          expected.push_back(expected_pixel(rounding, source(mapping, x, input, output), input));
        EXPECT_EQ(chosen_pixels(input, {}, make_vector(Ints{output}), mapping, rounding), expected)
            << mapping << " " << rounding << " from " << input << " to " << output;
      }
    }
  }
}

TEST(Resize, ByAnInexactScaleStillSeesATie) {
  const Tensor scales = make_vector<float>({0.3f});
  EXPECT_THAT(chosen_pixels(20, scales, {}, "half_pixel", "round_prefer_ceil"),
              ElementsAre(1, 5, 8, 11, 15, 18));
  EXPECT_THAT(chosen_pixels(20, scales, {}, "half_pixel", "round_prefer_floor"),
              ElementsAre(1, 4, 8, 11, 14, 18));
}

TEST(Resize, ThatChangesNoSizeIsACopy) {
  EXPECT_THAT(chosen_pixels(4, make_vector<float>({1.2f}), {}, "asymmetric", "floor"),
              ElementsAre(0, 1, 2, 3));
}

TEST(Resize, CropsToTheEndOfTheRegionUnderAnyScale) {
  const Tensor pixels = make_vector<float>({0, 4, 8, 12, 16});
  const Tensor region = make_vector<float>({0.25f, 0.75f});
  const Attributes cropping = {{"mode", "linear"},
                               {"coordinate_transformation_mode", "tf_crop_and_resize"}};
  const Tensor result = compute("Resize", {pixels, region, make_vector<float>({0.7f})}, cropping);
  EXPECT_THAT(to_vector<float>(result), ElementsAre(4, 8, 12));
}

}  // namespace
}  // namespace ingot::ops
