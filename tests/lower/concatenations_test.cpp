// Concatenations that hold the same parts share one buffer.
#include <gmock/gmock.h>

#include "backend/cpu/backend.h"
#include "backend/cuda/backend.h"
#include "backend/harness.h"
#include "steps/describe.h"

namespace ingot {
namespace {

using test::GraphBuilder;
using Names = std::vector<std::string>;

std::string cat(GraphBuilder& g, const Names& parts) {
  return g.add("Concat", parts, {{"axis", int64_t{1}}});
}

/// A channels-last activation of 16 channels.
std::string first_layer(GraphBuilder& g) { return g.conv(g.input({2, 3, 7, 7}), {16, 3, 2, 2}); }

std::string layer(GraphBuilder& g, const std::string& x, int64_t channels) {
  return g.conv(x, {16, channels, 1, 1});
}

/// Leaves out the change of the input's layout.
int inner_copies(const StepList& step_list) {
  int copies = 0;
  for (const Step& step : step_list.steps) {
    if (describe({&step, 1}).kind != "copy") continue;
    if (step_list.storage[step.operands[0].storage].kind != Storage::Kind::input) ++copies;
  }
  return copies;
}

void expect_right_with_copies(const Graph& graph, int copies) {
  const auto cpu = cpu::create_backend(1);
  const auto gpu = cuda::create_backend({90, 132, 227 * 1024});
  EXPECT_EQ(inner_copies(test::lower_case(graph, *cpu, kFloat32)), copies);
  EXPECT_EQ(inner_copies(test::lower_case(graph, *gpu, kFloat16)), copies);
  test::check_every_tactic(graph, *cpu, kFloat32);
}

TEST(Concatenations, ThatRepeatAllEarlierPartsCopyNothing) {
  for (const bool prepends : {false, true}) {
    GraphBuilder g;
    Names parts{first_layer(g)};
    for (int64_t count = 1; count <= 5; ++count) {
      const std::string all = cat(g, parts);
      const std::string part = layer(g, count % 2 == 0 ? all : g.add("Relu", {all}), 16 * count);
      parts.insert(prepends ? parts.begin() : parts.end(), part);
    }
    expect_right_with_copies(g.finish({layer(g, cat(g, parts), 96)}), 0);
  }
}

TEST(Concatenations, InAChainCopyNothing) {
  GraphBuilder g;
  std::string y = first_layer(g);
  for (int64_t count = 1; count <= 5; ++count) y = cat(g, {y, layer(g, y, 16 * count)});
  expect_right_with_copies(g.finish({layer(g, y, 96)}), 0);
}

TEST(Concatenations, ShareARunOfPartsWhicheverComesFirst) {
  GraphBuilder g;
  const std::string a = first_layer(g);
  const std::string b = layer(g, a, 16);
  const std::string c = layer(g, b, 16);
  const std::string of_three = layer(g, cat(g, {a, b, c}), 48);
  expect_right_with_copies(g.finish({of_three, layer(g, cat(g, {b, c}), 32)}), 0);
}

TEST(Concatenations, OfPartsInAnotherOrderOrApartAreCopied) {
  GraphBuilder g;
  const std::string a = first_layer(g);
  const std::string b = layer(g, a, 16);
  const std::string c = layer(g, b, 16);
  Names outputs{layer(g, cat(g, {a, b, c}), 48)};
  for (const Names& parts : {Names{b, a}, Names{a, c}, Names{a, a}})
    outputs.push_back(layer(g, cat(g, parts), 32));
  expect_right_with_copies(g.finish(outputs), 6);
}

}  // namespace
}  // namespace ingot
