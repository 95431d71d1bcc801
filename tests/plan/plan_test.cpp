#include "plan/plan.h"

#include <cstring>

#include "plan/header.h"
#include "support/errors.h"
#include "support/graph_builder.h"

namespace ingot {
namespace {

using namespace std::string_literals;

/// One of everything that a plan can hold.
Plan sample_plan() {
  Graph branch{.outputs = {"inner"}, .constants = {{"two", make_scalar(2.0f)}}};
  branch.nodes.push_back({{"Mul", "", {"x", "two"}, {"inner"}}});
  const Attributes attributes = {{"int", int64_t{-7}},
                                 {"float", -0.0f},
                                 {"text", "a\0b"s},
                                 {"ints", test::Ints{1, 2}},
                                 {"floats", std::vector{0.5f}},
                                 {"texts", std::vector{"p"s, ""s}},
                                 {"tensor", make_vector<int32_t>({3, 4, 5})}};
  Plan plan{.precision = Precision::fp16,
            .shapes = {{{"x", {4, 3}}}},
            .workspace_limit = uint64_t{5} << 32,
            .metadata = {{"labels", "cat\ndog"}},
            .tuning_records = "records",
            .kernels = {{"ab12", "\0\xFF code"s}}};
  plan.graph.inputs = {{"x", DataType::float16, {kFree, 3}, {1, 3}}};
  plan.graph.constants = {{"flag", make_scalar(true)}, {"empty", Tensor(DataType::int64, {0, 2})}};
  plan.graph.nodes.push_back({{"If", "choice", {"flag", ""}, {"y"}, attributes},
                              {{"then_branch", std::make_shared<Graph>(branch)}}});
  plan.graph.outputs = {"y"};
  return plan;
}

Plan read(std::string_view bytes) { return read_plan(Bytes::copy_of(bytes)); }

std::string with_right_checksum(std::string bytes) {
  const uint64_t checksum = checksum_of({bytes});
  std::memcpy(&bytes[offsetof(PlanHeader, checksum)], &checksum, sizeof(checksum));
  return bytes;
}

TEST(Plan, HoldsAllThatWasWritten) {
  const Plan written = sample_plan(), plan = read(write_plan(written));
  EXPECT_EQ(write_plan(plan), write_plan(written));
  EXPECT_EQ(std::tie(plan.precision, plan.shapes, plan.workspace_limit, plan.metadata,
                     plan.tuning_records, plan.kernels),
            std::tie(written.precision, written.shapes, written.workspace_limit, written.metadata,
                     written.tuning_records, written.kernels));
  const GraphInput& input = plan.graph.inputs.at(0);
  EXPECT_EQ(std::tie(input.type, input.shape, input.default_shape),
            std::tuple(DataType::float16, Shape{kFree, 3}, Shape{1, 3}));
  const Node& node = plan.graph.nodes.at(0);
  EXPECT_EQ(node.title(), "If 'choice'");
  EXPECT_THAT(node.inputs, testing::ElementsAre("flag", ""));
  EXPECT_EQ(node.get<int64_t>("int"), -7);
  EXPECT_TRUE(std::signbit(node.get<float>("float")));
  EXPECT_EQ(node.get<std::string>("text"), "a\0b"s);
  EXPECT_EQ(node.get<test::Ints>("ints"), (test::Ints{1, 2}));
  EXPECT_EQ(node.get<std::vector<float>>("floats"), std::vector{0.5f});
  EXPECT_EQ(node.get<std::vector<std::string>>("texts"), (std::vector{"p"s, ""s}));
  EXPECT_EQ(to_vector<int32_t>(node.get<Tensor>("tensor")), (std::vector{3, 4, 5}));
  EXPECT_EQ(*node.bodies.at("then_branch")->constants.at("two").data<float>(), 2);
}

TEST(Plan, WeightsAreStoredOnceAlignedAndUsedInPlace) {
  Plan plan = sample_plan();
  plan.graph.constants["a"] = plan.graph.constants["b"] = test::random_tensor({1001}, 1);
  const Bytes bytes = Bytes::copy_of(write_plan(plan));
  const Tensors constants = read_plan(bytes).graph.constants;
  const auto offset = constants.at("a").data<char>() - bytes.view.data();
  EXPECT_LT(static_cast<size_t>(offset), bytes.view.size());
  EXPECT_EQ(offset % 64, 0);
  EXPECT_EQ(constants.at("a").data(), constants.at("b").data());
}

TEST(Plan, EveryCutAndEveryChangedByteIsRefused) {
  const std::string bytes = write_plan(sample_plan());
  for (size_t i = 0; i < bytes.size(); ++i) {
    EXPECT_THROW(read(bytes.substr(0, i)), Error) << i;
    for (const char flip : {'\x01', '\x80', '\xFF'}) {
      std::string changed = bytes;
      changed[i] ^= flip;
      EXPECT_THROW(read(changed), Error) << i;
    }
  }
  EXPECT_ERROR(read(bytes.substr(0, 100)), "cut short: it has 100 bytes");
  EXPECT_ERROR(read(bytes + "\n"), "damaged");
}

TEST(Plan, ChangesBehindARightChecksumAreRefusedOrGiveASoundPlan) {
  const std::string bytes = write_plan(sample_plan());
  int refused = 0;
  for (size_t i = offsetof(PlanHeader, length); i < bytes.size(); ++i) {
    for (const char flip : {'\x01', '\x04', '\x40', '\xFF'}) {
      std::string changed = bytes;
      changed[i] ^= flip;
      std::optional<Plan> plan;
      try {
        plan = read(with_right_checksum(changed));
      } catch (const Error&) {
        ++refused;
      }
      if (!plan) continue;
      EXPECT_NO_THROW(read(write_plan(*plan))) << i;
    }
  }
  EXPECT_GT(refused, bytes.size());
}

TEST(Plan, ForeignFilesGetAdvice) {
  std::string newer = write_plan(sample_plan());
  newer[offsetof(PlanHeader, version)] = 9;
  EXPECT_ERROR(read(newer), "damaged");
  EXPECT_ERROR(read(with_right_checksum(newer)),
               "version 9, and this Ingot reads up to 1; upgrade");
  EXPECT_ERROR(read("ptrt and more"), "NVIDIA's TensorRT");
  EXPECT_ERROR(read("ftrt and more"), "NVIDIA's TensorRT");
  EXPECT_ERROR(read("<html>"), "not an Ingot plan");
  EXPECT_ERROR(read(""), "empty");
}

TEST(Plan, TheDigestFollowsContent) {
  const std::string digest = digest_of(sample_plan().graph);
  EXPECT_EQ(digest_of(read(write_plan(sample_plan())).graph), digest);
  Graph retrained = sample_plan().graph, edited = sample_plan().graph;
  retrained.constants["flag"] = make_scalar(false);
  edited.nodes[0].attributes["int"] = int64_t{8};
  EXPECT_NE(digest_of(retrained), digest);
  EXPECT_NE(digest_of(edited), digest);
}

}  // namespace
}  // namespace ingot
