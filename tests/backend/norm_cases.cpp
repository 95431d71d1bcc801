// Norms and reductions whose sets are few and long, and the ways in which exporters spell them.
#include "backend/harness.h"

namespace ingot::test {
namespace {

using Names = std::vector<std::string>;
using std::string;

/// Its mean is far from 0, and differs between channels.
string off_centre_image(GraphBuilder& g, const Shape& shape) {
  return inside(g, g.add("Add", {g.input(shape), g.random({shape[1], 1, 1}, 2)}));
}

KernelCase of_large_image(const string& name, const string& op, const Shape& shape) {
  return {name, [=](GraphBuilder& g) {
            Names inputs{off_centre_image(g, shape)};
            if (op == "InstanceNormalization")
              inputs.insert(inputs.end(), {g.random({shape[1]}), g.random({shape[1]})});
            return Names{g.add(op, inputs)};
          }};
}

Names group_norm_as_pytorch_writes_it(GraphBuilder& g) {
  const Shape shape{2, 30, 23, 29};
  const string groups = g.add("Reshape", {off_centre_image(g, shape), g.ints({0, 3, -1})});
  const string normalized =
      g.add("InstanceNormalization", {groups, g.constant(make_vector<float>({1, 1, 1})),
                                      g.constant(make_vector<float>({0, 0, 0}))});
  const string image = g.add("Reshape", {normalized, g.ints(shape)});
  return {
      inside(g, g.add("Add", {g.add("Mul", {image, g.random({30, 1, 1})}), g.random({30, 1, 1})}))};
}

Names standardized_channels(GraphBuilder& g) {
  const Attributes attributes{{"axes", Ints{1}}, {"centres", kOne}};
  return {g.add("Standardize", {off_centre_image(g, {2, 21, 5, 7})}, attributes)};
}

/// The global response of a ConvNeXt V2.
Names norm_of_each_channel(GraphBuilder& g) {
  return {g.add("ReduceL2", {off_centre_image(g, {2, 19, 33, 35}), g.ints({2, 3})})};
}

/// How a sentence's tokens are pooled.
Names masked_sum(GraphBuilder& g) {
  const string masked = g.add("Mul", {g.input({3, 45, 20}), g.input({3, 45, 1})});
  return {g.add("Div", {g.add("ReduceSum", {masked, g.ints({1})}), g.random({20})})};
}

Names norm_into_windows(GraphBuilder& g) {
  const string x = g.add("Tanh", {g.conv(g.input({2, 8, 6, 10}), {32, 8, 1, 1})});
  const string tokens = g.add("Transpose", {x}, {{"perm", Ints{0, 2, 3, 1}}});
  const string normalized = g.add("LayerNormalization", {tokens, g.random({32})});
  const string cut = g.add("Reshape", {normalized, g.ints({2, 2, 3, 2, 5, 32})});
  const string windows = g.add("Transpose", {cut}, {{"perm", Ints{0, 1, 3, 2, 4, 5}}});
  return {g.add("Reshape", {windows, g.ints({8, 15, 32})})};
}

}  // namespace

std::vector<KernelCase> norm_cases() {
  return {
      of_large_image("instance_norm_of_a_large_image", "InstanceNormalization", {1, 77, 41, 37}),
      of_large_image("average_of_a_large_image", "GlobalAveragePool", {2, 5, 67, 61}),
      of_large_image("maximum_of_a_large_image", "ReduceMax", {1, 6, 67, 61}),
      {"group_norm_as_pytorch_writes_it", group_norm_as_pytorch_writes_it},
      {"standardized_channels", standardized_channels},
      {"norm_of_each_channel", norm_of_each_channel},
      {"masked_sum", masked_sum},
      {"norm_into_windows", norm_into_windows}};
}

}  // namespace ingot::test
