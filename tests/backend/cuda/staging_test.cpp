// Copies from ordinary host memory, which go through pinned memory of Ingot's own.
#include <numeric>

#include "backend/cuda/small_model.h"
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

}  // namespace
}  // namespace ingot::test
