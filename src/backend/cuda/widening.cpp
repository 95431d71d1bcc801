#include "backend/cuda/widening.h"

#include <algorithm>

#include "backend/cuda/gpu.h"
#include "core/shape.h"

namespace ingot::cuda {
namespace {

/// It is in PTX, which the driver compiles, as a plan must run without NVRTC. A block takes part
/// after part, and each of its threads a packet of eight numbers.
constexpr const char* kWideningPtx = R"(
.version 6.3
.target sm_75
.address_size 64

.visible .entry widen(.param .u64 to, .param .u64 from, .param .u64 flags, .param .u64 upload,
                      .param .u32 packets) {
  .reg .pred holds;
  .reg .u32 part, blocks, thread, threads, packet, count;
  .reg .u64 flag, awaited, seen, source, target;
  .reg .b32 pair<4>;
  .reg .b16 narrow<8>;
  .reg .f32 wide<8>;

  mov.u32 part, %ctaid.x;
  mov.u32 blocks, %nctaid.x;
  mov.u32 thread, %tid.x;
  mov.u32 threads, %ntid.x;
  ld.param.u64 awaited, [upload];
  ld.param.u32 count, [packets];

next_part:
  mul.lo.u32 packet, part, threads;
  setp.ge.u32 holds, packet, count;
  @holds ret;
  setp.ne.u32 holds, thread, 0;
  @holds bra is_filled;
  ld.param.u64 flag, [flags];
  mad.wide.u32 flag, part, 64, flag;
look_at_flag:
  ld.acquire.sys.global.u64 seen, [flag];
  setp.ne.u64 holds, seen, awaited;
  @holds bra look_at_flag;
is_filled:
  barrier.sync 0;
  add.u32 part, part, blocks;
  add.u32 packet, packet, thread;
  setp.ge.u32 holds, packet, count;
  @holds ret;

  ld.param.u64 source, [from];
  mad.wide.u32 source, packet, 16, source;
  ld.global.cv.v4.b32 {pair0, pair1, pair2, pair3}, [source];
  mov.b32 {narrow0, narrow1}, pair0;
  mov.b32 {narrow2, narrow3}, pair1;
  mov.b32 {narrow4, narrow5}, pair2;
  mov.b32 {narrow6, narrow7}, pair3;
  cvt.f32.f16 wide0, narrow0;
  cvt.f32.f16 wide1, narrow1;
  cvt.f32.f16 wide2, narrow2;
  cvt.f32.f16 wide3, narrow3;
  cvt.f32.f16 wide4, narrow4;
  cvt.f32.f16 wide5, narrow5;
  cvt.f32.f16 wide6, narrow6;
  cvt.f32.f16 wide7, narrow7;

  ld.param.u64 target, [to];
  mad.wide.u32 target, packet, 32, target;
  st.global.v4.f32 [target], {wide0, wide1, wide2, wide3};
  st.global.v4.f32 [target + 16], {wide4, wide5, wide6, wide7};
  bra next_part;
}
)";
static_assert(sizeof(StagingBuffer::Flag) == 64 && kWidenedPacketBytes == 32);

}  // namespace

Widening::Widening(const Gpu& gpu) {
  Handle module = nullptr;
  if (driver().load_module(&module, kWideningPtx) != 0) return;
  module_ = gpu.own(module, driver().unload_module);
  check(driver().module_function(&function_, module, "widen"), "find a kernel");
}

Result Widening::queue(void* to, const StagingBuffer& from, uint64_t upload, size_t bytes,
                       Handle stream) const {
  constexpr unsigned kThreads = StagingBuffer::kPartBytes / kWidenedPacketBytes;
  // These keep the bus busy. More would crowd it with their looks at the flags.
  constexpr int64_t kMostBlocks = 48;
  const auto blocks =
      static_cast<unsigned>(std::min(ceil_div(bytes, StagingBuffer::kPartBytes), kMostBlocks));
  const LaunchConfig config{{.blocks = {blocks, 1, 1}, .threads = {kThreads, 1, 1}}, stream};
  const void* data = from.data;
  const void* flags = from.filled_by;
  auto packets = static_cast<unsigned>(bytes / kWidenedPacketBytes);
  void* arguments[] = {&to, &data, &flags, &upload, &packets};
  return driver().launch(&config, function_, arguments, nullptr);
}

}  // namespace ingot::cuda
