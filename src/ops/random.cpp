// Random numbers that follow from a seed and a shape alone, so that every run draws the same ones
// and lowering can draw them ahead.
#include <random>

#include "ops/arrays.h"
#include "ops/onnx_types.h"

namespace ingot::ops {
namespace {

Types random_types(const ShapeCall& call) {
  call.expect_rank(0, 1);
  const DataType type = from_onnx_type(call.integer("dtype", to_onnx_type(DataType::float32)));
  if (!is_floating(type)) fail("the output is {}, but must be real", to_string(type));
  return {{type, call.listed_sizes(0)}};
}

/// Outside loops it is ONNX Runtime's, so a seed gives the numbers of its first run.
std::minstd_rand0 generator_of(const Call& call) {
  const auto seed = static_cast<uint32_t>(call.integer("seed", 0));
  if (call.input_count() == 1) return std::minstd_rand0(seed);
  std::vector<uint32_t> words = {seed};
  for (size_t input = 1; input < call.input_count(); ++input)
    words.push_back(static_cast<uint32_t>(call.integer(input)));
  std::seed_seq mixed(words.begin(), words.end());
  return std::minstd_rand0(mixed);
}

template <class Real>
Tensor draw(const Call& call) {
  std::minstd_rand0 generator = generator_of(call);
  std::normal_distribution<Real> normal;
  std::uniform_real_distribution<Real> uniform;
  const bool is_normal = call.text("distribution", "uniform") == "normal";
  const Real scale = call.real("scale", 1);
  const Real offset = call.real("offset", 0);
  const Tensor y(type_of<Real>(), call.output_shape());
  for (Real& value : elements<Real>(y)) {
    const Real standard = is_normal ? normal(generator) : uniform(generator);
    value = standard * scale + offset;
  }
  return y;
}

Results random(const Call& call) {
  return {call.outputs[0].type == DataType::float64 ? draw<double>(call) : draw<float>(call)};
}

}  // namespace

std::vector<Operator> random_operators() {
  return {{"RandomNumbers", "shape!:index iterations?*:index", "output",
           "distribution:normal|uniform dtype:int offset:float scale:float seed:int", random_types,
           random}};
}

}  // namespace ingot::ops
