// Copies from ordinary host memory, which go through pinned memory of Ingot's own.
#include <numeric>

#include "backend/cuda/backend.h"
#include "backend/cuda/shared_copy.h"
#include "backend/cuda/small_model.h"
#include "backend/harness.h"
#include "runtime/program.h"
#include "support/scoped_variable.h"

namespace ingot::test {
namespace {

class DriverStaging : public testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_GPU(); }

  /// Each source is overwritten as soon as its copy is queued.
  static void expect_copies_to_arrive(size_t bytes) {
    const Device gpu{Device::Kind::cuda};
    const Stream stream(gpu);
    const Buffer buffer(gpu, MemoryKind::device, 2 * bytes);
    std::vector<uint32_t> expected(bytes / 2 + 1);
    std::iota(expected.begin(), expected.end(), 0);
    std::string source;
    for (const size_t start : {size_t{0}, bytes}) {
      source.assign(reinterpret_cast<const char*>(expected.data()) + start, bytes);
      stream.copy(static_cast<char*>(buffer.data()) + start, source.data(), bytes);
      source.assign(bytes, '?');
    }
    std::string arrived(2 * bytes, '?');
    stream.copy(arrived.data(), buffer.data(), arrived.size());
    stream.synchronize();
    EXPECT_EQ(std::memcmp(arrived.data(), expected.data(), arrived.size()), 0) << bytes;
  }
};

TEST_F(DriverStaging, EverySizeArrivesWhole) {
  for (const size_t bytes : {256 << 10, 602112, (1 << 20) + 1, (4 << 20) + 15, (9 << 20) + 12345})
    expect_copies_to_arrive(bytes);
}

TEST_F(DriverStaging, TheDriverTakesWhatABusyStreamLeavesNoRoomFor) {
  const ScopedVariable never_done("STAND_IN_EVENT_RESULT", "600");
  expect_copies_to_arrive((20 << 20) + 7);
}

TEST_F(DriverStaging, AnInputThatCrossesAsHalvesGivesTheBitsOfOneThatIsBound) {
  for (const Shape& shape : {Shape{1, 3, 151, 149}, {5, 3, 301, 303}}) {
    GraphBuilder g;
    const Graph graph = g.finish({g.conv(g.input(shape), {8, 3, 3, 3})});
    Context context = Engine::State::build(graph, on_gpu()).create_context();
    const Tensor input = random_tensor(shape, 1);
    // Ties, a subnormal, and the last number that stays finite
    std::ranges::copy(std::array{1 + 0x1p-11f, 1 + 0x3p-11f, 0x3p-25f, 65519.0f},
                      input.data<float>());
    const Tensor staged = context.run({{"x", input}}).at(graph.outputs[0]);

    const Buffer whole({Device::Kind::cuda}, MemoryKind::mapped, input.bytes());
    const Buffer result({Device::Kind::cuda}, MemoryKind::mapped, staged.bytes());
    std::memcpy(whole.data(), input.data(), input.bytes());
    context.bind("x", whole.data());
    context.bind(graph.outputs[0], result.data());
    context.execute();
    if (is_stand_in_driver()) continue;  // which has checked the addresses, but computes nothing
    EXPECT_EQ(std::memcmp(result.data(), staged.data(), staged.bytes()), 0);
  }
}

TEST(SharedCopy, RoundsAsTheHostsHalfDoes) {
  if (!cuda::can_cross_as_halves()) GTEST_SKIP() << "this processor does not round on the way";
  const Tensor values = random_tensor({3 * 4096 + 8}, 1);
  for (int64_t i = 0; i < values.size(); ++i)
    values.data<float>()[i] = std::ldexp(values.data<float>()[i], static_cast<int>(i % 50) - 30);
  const auto buffer = std::make_unique<cuda::StagingBuffer>();
  cuda::SharedCopy(*buffer, 7, values.data<const char>(), values.bytes(), cuda::Crossing::as_halves)
      .help();
  const Tensor halves = values.cast(DataType::float16);
  EXPECT_EQ(std::memcmp(buffer->data, halves.data(), halves.bytes()), 0);
  EXPECT_EQ(buffer->filled_by[3].upload, 7);
  EXPECT_EQ(buffer->filled_by[4].upload, 0);
}

TEST_F(DriverStaging, OnlyAnInputThatAllItsReadersRoundMayCrossAsHalves) {
  GraphBuilder g;
  const std::string image = g.input({1, 3, 9, 9}), features = g.input({1, 16, 9, 9});
  const std::string shared = g.input({1, 3, 9, 9}), shifted = g.input({1, 3, 9, 9});
  const Graph graph = g.finish({g.conv(image, {8, 3, 3, 3}), g.conv(features, {8, 16, 3, 3}),
                                g.conv(shared, {8, 3, 3, 3}), g.add("Neg", {shared}),
                                g.conv(g.add("Sub", {shifted, g.scalar(1000)}), {8, 3, 3, 3})});
  const auto backend = cuda::create_backend(cuda::open_processor(0), {});
  const auto rounded_in = [&](const Arithmetic& arithmetic) {
    const StepList step_list = lower_case(graph, *backend, arithmetic);
    TuningRecords records(false);
    WeightCache weights;
    const TunerSettings guesses{.time_tactics = false};
    return Program(step_list, choose_tactics(step_list, *backend, records, guesses), *backend,
                   weights)
        .rounded_inputs;
  };
  EXPECT_EQ(rounded_in(kFloat16), (std::set<size_t>{0, 1}));
  EXPECT_TRUE(rounded_in(kFloat32).empty());
}

}  // namespace
}  // namespace ingot::test
