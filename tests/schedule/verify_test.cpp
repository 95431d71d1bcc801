// The verifier itself, on programs that are written by hand to be right or wrong.
#include "schedule/verify.h"

#include <gmock/gmock.h>

#include "schedule/footprint.h"
#include "schedule/placement.h"
#include "schedule/support.h"

namespace ingot::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// Copies between blocks of 8 x 8 floats, with a tactic for each.
class Verify : public testing::Test {
 protected:
  static constexpr size_t kBlockBytes = 256;

  View block(Storage::Kind kind = Storage::Kind::activation) {
    const View whole{
        static_cast<StorageId>(list_.storage.size()), DataType::float32, 0, {8, 8}, {8, 1}};
    list_.storage.push_back({.kind = kind, .bytes = kBlockBytes, .whole = whole});
    return whole;
  }
  View copy(const View& from, const View& to) {
    list_.steps.push_back(copy_step(from, to));
    list_.note_uses();
    tactics_.emplace_back();
    return to;
  }
  /// Each activation has a place of its own.
  Schedule with_waits(Predecessors waits) const {
    Schedule schedule{std::move(waits)};
    for (const Storage& each : list_.storage) {
      const bool is_placed = each.kind == Storage::Kind::activation;
      schedule.offsets.push_back(is_placed ? schedule.offsets.size() * kBlockBytes
                                           : Schedule::kNowhere);
    }
    schedule.workspace = list_.storage.size() * kBlockBytes;
    schedule.arena_bytes = schedule.workspace + kBlockBytes;
    return schedule;
  }
  std::vector<std::string> hazards(const Schedule& schedule) const {
    std::vector<std::string> texts;
    for (const Hazard& hazard : verify(list_, tactics_, schedule))
      texts.push_back(to_string(hazard));
    return texts;
  }

  StepList list_;
  std::vector<Tactic> tactics_;
  const View input_ = block(Storage::Kind::input);
};

TEST_F(Verify, AReadMustFollowItsWriteAtAnyDistance) {
  // Tactic 25 reads tactic 0, and those between are a chain of their own.
  const View early = copy(input_, block());
  View chain = input_;
  for (int i = 0; i < 24; ++i) chain = copy(chain, block());
  copy(early, block(Storage::Kind::output));

  EXPECT_THAT(hazards(make_schedule(list_, tactics_, true)), IsEmpty());
  EXPECT_THAT(hazards(with_waits(order_tactics(list_, tactics_, true).waits)), IsEmpty());
  EXPECT_THAT(hazards(with_waits(order_with_one_distant_wait(list_, tactics_).waits)),
              ElementsAre("steps 0 and 25 race for the same bytes"));
}

TEST_F(Verify, WaitsCountThroughOtherTactics) {
  const View first = copy(input_, block());
  copy(first, block());
  copy(first, block());
  EXPECT_THAT(hazards(with_waits({{}, {0}, {1}})), IsEmpty());
  EXPECT_THAT(hazards(with_waits({{}, {0}, {}})),
              ElementsAre("steps 0 and 2 race for the same bytes"));
  EXPECT_THAT(hazards(with_waits({{}, {0, 2}, {0}})),
              ElementsAre("step 1 waits for no earlier one"));
}

TEST_F(Verify, MemoryIsReusedOnlyAfterAllItsUsers) {
  const View first = copy(input_, block());
  copy(first, block());
  const View later = copy(input_, block());
  auto reusing = [&](Predecessors waits) {
    Schedule schedule = with_waits(std::move(waits));
    schedule.offsets[later.storage] = schedule.offsets[first.storage];
    return schedule;
  };
  EXPECT_THAT(hazards(reusing({{}, {0}, {1}})), IsEmpty());
  EXPECT_THAT(hazards(reusing({{}, {0}, {0}})),
              ElementsAre("steps 1 and 2 race for the same bytes"));
  copy(first, block());
  EXPECT_THAT(hazards(reusing({{}, {0}, {1}, {2}})),
              ElementsAre("step 2 overwrites what step 3 needs"));
}

TEST_F(Verify, PartsOfAConcatenationMayBeWrittenTogetherUnlessTheyOverlap) {
  const View whole = block();
  copy(input_.sliced(1, 0, 3), whole.sliced(1, 0, 3));
  copy(input_.sliced(1, 0, 5), whole.sliced(1, 3, 5));
  EXPECT_THAT(hazards(with_waits({{}, {}})), IsEmpty());
  copy(whole.sliced(1, 0, 3), block().sliced(1, 0, 3));
  EXPECT_THAT(hazards(with_waits({{}, {}, {0}})), IsEmpty());
  list_.steps[1].outputs[0].offset = 2;
  EXPECT_THAT(hazards(with_waits({{}, {}, {0}})),
              ElementsAre("steps 0 and 1 race for the same bytes",
                          "steps 1 and 2 race for the same bytes"));
}

TEST_F(Verify, TheWorkspaceIsUsedInTurnAndHoldsNoActivation) {
  copy(input_, block());
  copy(input_, block());
  for (Tactic& tactic : tactics_) tactic.workspace_bytes = 4;
  EXPECT_THAT(hazards(with_waits({{}, {}})), ElementsAre("steps 0 and 1 race for the same bytes"));
  Schedule schedule = with_waits({{}, {0}});
  EXPECT_THAT(hazards(schedule), IsEmpty());
  schedule.workspace -= 4;
  EXPECT_THAT(hazards(schedule), ElementsAre("step 1 overwrites what step 1 needs"));
}

TEST_F(Verify, OnlyADeclaredStepWorksInPlaceAndOnlyElementByElement) {
  const View operand = copy(input_, block());
  const View result = copy(operand, block());
  Schedule schedule = with_waits({{}, {0}});
  schedule.offsets[result.storage] = schedule.offsets[operand.storage];
  EXPECT_THAT(hazards(schedule), testing::SizeIs(1));
  tactics_[1].works_in_place = true;
  EXPECT_THAT(hazards(schedule), IsEmpty());
  list_.steps[1].operands[0] = operand.transposed({1, 0});
  EXPECT_THAT(hazards(schedule), testing::SizeIs(1));
}

TEST_F(Verify, AKernelReadsItsOwnResultOnlyAsTheNextStepsWholeInput) {
  const View made = copy(input_, block());
  copy(made, block());
  copy(made, block(Storage::Kind::output));
  tactics_ = {{.covers = 2}, {}};
  Step& second = list_.steps[1];
  const Schedule schedule = with_waits({{}, {0}});
  EXPECT_THAT(hazards(schedule), testing::SizeIs(1)) << "as an operand";

  second.operands.clear();
  second.inputs = {made};
  EXPECT_THAT(hazards(schedule), IsEmpty());
  second.inputs = {made.sliced(0, 1, 7)};
  EXPECT_THAT(hazards(schedule), testing::SizeIs(1)) << "in part";
}

TEST_F(Verify, OnlyAResultThatIsHandedOverNeedsNoMemory) {
  const View handed = copy(input_, block());
  const View unread = copy(handed, block());
  list_.steps[1].inputs = std::exchange(list_.steps[1].operands, {});
  tactics_ = {{.covers = 2}};
  Schedule schedule = with_waits({{}});
  schedule.offsets[handed.storage] = Schedule::kNowhere;
  EXPECT_THAT(hazards(schedule), IsEmpty());
  schedule.offsets[unread.storage] = Schedule::kNowhere;
  EXPECT_THAT(hazards(schedule), testing::SizeIs(1));
}

TEST_F(Verify, ViewsStayInTheirBlocksAndBlocksInTheArena) {
  const View result = copy(input_, block());
  Schedule schedule = with_waits({{}});
  schedule.arena_bytes = schedule.offsets[result.storage] + kBlockBytes - 1;
  EXPECT_THAT(hazards(schedule), ElementsAre("step 0 reaches outside its memory"));
  schedule.offsets[result.storage] = Schedule::kNowhere;
  EXPECT_THAT(hazards(schedule), ElementsAre("step 0 reaches outside its memory"));
  list_.steps[0].outputs[0].offset = 1;
  EXPECT_THAT(hazards(with_waits({{}})), ElementsAre("step 0 reaches outside its memory"));
}

TEST_F(Verify, InputsAreNotWrittenAndActivationsNotReadUnwritten) {
  copy(block(), input_);
  EXPECT_THAT(hazards(with_waits({{}})),
              ElementsAre("step 0 reads what nothing wrote", "step 0 writes an input"));
}

TEST(Footprints, OverlapExactlyWhenTheyShareAByte) {
  std::mt19937 random(1);
  auto between = [&](int low, int high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  };
  auto random_view = [&] {
    View view{0, between(0, 1) ? DataType::float32 : DataType::float16, between(0, 40)};
    for (int64_t rank = between(0, 3); rank > 0; --rank) {
      view.shape.push_back(between(0, 30) == 0 ? 0 : between(1, 4));
      view.strides.push_back(between(-12, 24));
    }
    return view;
  };
  int overlapping = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    const View a = random_view();
    const View b = random_view();
    const std::set<int64_t> bytes = bytes_of(a);
    const bool expected =
        std::ranges::any_of(bytes_of(b), [&](int64_t byte) { return bytes.contains(byte); });
    ASSERT_EQ(Footprint(a).overlaps(Footprint(b)), expected) << "trial " << trial;
    overlapping += expected;
  }
  EXPECT_THAT(overlapping, testing::AllOf(testing::Gt(500), testing::Lt(4500)));
}

}  // namespace
}  // namespace ingot::test
