// ONNX's random operators, in terms of RandomNumbers.
#include "core/digest.h"
#include "import/onnx/expansions/expansions.h"
#include "ingot/log.h"
#include "ops/onnx_types.h"

namespace ingot::onnx {
namespace {

/// A node without a seed gets one of its own, so that no two draw the same numbers.
int64_t seed_of(Expansion& e) {
  if (e.node().has("seed")) return to_vector<int64_t>(make_scalar(e.real("seed", 0))).front();
  log(Severity::warning,
      fmt::format("{} has no seed, but will draw the same numbers in every run", e.node().title()));
  const std::string digits = Digest().add(e.node().outputs.at(0)).hex();
  return std::stoll(digits.substr(0, 8), nullptr, 16);
}

Name draw(Expansion& e, const Name& shape, Attributes attributes) {
  if (!e.node().has_output(0)) fail("it has no outputs");
  Names inputs = {shape};
  for (const Name& counter : e.writer().iterations) {
    if (counter.empty()) fail("random numbers inside a Scan are not supported");
    inputs.push_back(counter);
  }
  attributes["seed"] = seed_of(e);
  return e.add_main("RandomNumbers", inputs, attributes);
}

void normal_or_uniform(Expansion& e) {
  Attributes attributes = e.attributes({"dtype"});
  if (e.node().op.starts_with("RandomNormal")) {
    attributes["distribution"] = "normal";
    attributes["offset"] = e.real("mean", 0);
    attributes["scale"] = e.real("scale", 1);
  } else {
    attributes["offset"] = e.real("low", 0);
    attributes["scale"] = e.real("high", 1) - e.real("low", 0);
  }
  if (!e.node().op.ends_with("Like"))
    return e.set_output(draw(e, e.ints(e.integers("shape")), attributes));
  const Name numbers = draw(e, e.add("Shape", {e.input(0)}), attributes);
  e.set_output(e.node().has("dtype") ? numbers : e.add("CastLike", {numbers, e.input(0)}));
}

void bernoulli(Expansion& e) {
  const Name chances = e.input(0);
  const Name numbers = draw(e, e.add("Shape", {chances}), {});
  const Name hits = e.add("Less", {numbers, e.cast(chances, DataType::float32)});
  const int64_t type = e.integer("dtype", 0);
  e.set_output(type == 0 ? e.add("CastLike", {hits, chances}) : e.cast(hits, from_onnx_type(type)));
}

/// A sample's class is the number of cumulative chances that a uniform number passes.
void multinomial(Expansion& e) {
  const Name chances = e.add("Softmax", {e.cast(e.input(0), DataType::float32)});
  const Name cumulative = e.add("CumSum", {chances, e.scalar(1)});
  const Name bounds = e.add("Slice", {cumulative, e.ints({0}), e.ints({-1}), e.ints({1})});
  const Name shape = e.concat({e.size_of(chances, 0), e.ints({e.integer("sample_size", 1), 1})}, 0);
  const Name numbers = draw(e, shape, {{"dtype", to_onnx_type(DataType::float64)}});
  const Name passes =
      e.add("LessOrEqual", {e.unsqueeze(bounds, {1}), e.cast(numbers, DataType::float32)});
  const Name classes =
      e.add("ReduceSum", {e.cast(passes, DataType::float32), e.ints({2})}, {{"keepdims", 0}});
  e.set_output(e.cast(classes, from_onnx_type(e.integer("dtype", to_onnx_type(DataType::int32)))));
}

}  // namespace

void add_random_expanders(Expanders& table) {
  for (const char* op : {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"})
    table[op] = normal_or_uniform;
  table["Bernoulli"] = bernoulli;
  table["Multinomial"] = multinomial;
}

}  // namespace ingot::onnx
