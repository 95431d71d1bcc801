#include "tune/kernel_timer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <map>
#include <random>

#include "core/shape.h"
#include "ingot/log.h"
#include "steps/describe.h"

namespace ingot {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

size_t aligned(size_t bytes) { return round_up(static_cast<int64_t>(bytes), 256); }

/// A tactic that is being timed.
struct Contender {
  const Tactic* tactic = nullptr;
  std::unique_ptr<Kernel> kernel;
  /// Null if the device refused it.
  Stopwatch stopwatch;
  double best_ms = kNever;
};

/// Rounds are interleaved, so that a drift in the clock or a busy neighbour hurts all alike. Only
/// tactics that cover the same steps can be compared, and after each round those well behind drop
/// out.
void time_in_rounds(std::vector<Contender>& contenders) {
  std::map<size_t, double> lead_by_covers;
  for (const double allowed_lag : {kNever, 3.0, 1.25, 1.1})
    for (Contender& contender : contenders) {
      double& lead = lead_by_covers.emplace(contender.tactic->covers, kNever).first->second;
      if (!contender.stopwatch || contender.best_ms > lead * allowed_lag) continue;
      contender.best_ms = std::min(contender.best_ms, contender.stopwatch());
      lead = std::min(lead, contender.best_ms);
    }
}

}  // namespace

Memory allocate_noise(Processor& processor, size_t bytes, StreamHandle stream) {
  // Zeros would flatter a kernel. These bits are ordinary numbers both as float16 and as float32.
  std::vector<uint16_t> noise(32768);
  std::minstd_rand generator;
  for (uint16_t& bits : noise) bits = 0x3800 | (generator() & 0x83FF);

  Memory memory = processor.allocate(bytes, MemoryKind::device);
  char* data = static_cast<char*>(memory.get());
  size_t filled = std::min(bytes, noise.size() * sizeof(uint16_t));
  processor.copy(data, noise.data(), filled, stream);
  for (; filled < bytes; filled *= 2)
    processor.copy(data + filled, data, std::min(filled, bytes - filled), stream);
  processor.synchronize(stream);
  return memory;
}

KernelTimer::KernelTimer(const StepList& step_list, Backend& backend)
    : step_list_(step_list),
      backend_(backend),
      stream_(backend.processor()->create_stream(StreamKind::independent)) {}

char* KernelTimer::reserve(Scratch& scratch, size_t bytes) {
  if (bytes > scratch.bytes) {
    scratch = {};  // first, so that both need not fit at once
    scratch = {allocate_noise(*backend_.processor(), bytes, stream_.get()), bytes};
  }
  return static_cast<char*>(scratch.memory.get());
}

Addresses KernelTimer::place(size_t first, const std::vector<const Tactic*>& tactics) {
  size_t reach = 1;
  size_t workspace_bytes = 0;
  for (const Tactic* tactic : tactics) {
    reach = std::max(reach, tactic->covers);
    workspace_bytes = std::max(workspace_bytes, tactic->workspace_bytes);
  }
  std::map<StorageId, bool> is_written;
  for (const Step& step : std::span(&step_list_.steps[first], reach)) {
    Step::each_read(step, [&](const View& view) { is_written.emplace(view.storage, false); });
    for (const View& view : step.outputs) is_written[view.storage] = true;
  }

  size_t read_bytes = 0;
  size_t written_bytes = aligned(workspace_bytes);
  std::map<StorageId, size_t> offsets;
  for (const auto& [id, written] : is_written) {
    size_t& used = written ? written_bytes : read_bytes;
    offsets[id] = used;
    used += aligned(step_list_.storage[id].bytes);
  }
  char* const read_base = reserve(read_, read_bytes);
  char* const written_base = reserve(written_, written_bytes);
  Addresses addresses{.storage = std::vector<void*>(step_list_.storage.size()),
                      .workspace = written_base};
  for (const auto& [id, written] : is_written)
    addresses.storage[id] = (written ? written_base : read_base) + offsets[id];
  return addresses;
}

std::vector<double> KernelTimer::time(size_t first, const std::vector<const Tactic*>& tactics) {
  const Addresses addresses = place(first, tactics);
  const std::string step_name = describe({&step_list_.steps[first], 1}).name;
  std::vector<Contender> contenders;
  for (const Tactic* tactic : tactics) {
    Contender& contender = contenders.emplace_back(Contender{tactic});
    try {
      contender.kernel = tactic->make();
      contender.stopwatch = backend_.stopwatch(*contender.kernel, addresses, stream_.get());
    } catch (const TacticRefused& refusal) {
      log_refusal(*tactic, refusal);
    }
  }
  time_in_rounds(contenders);

  std::vector<double> times;
  std::vector<std::string> report;
  for (const Contender& contender : contenders) {
    times.push_back(contender.best_ms);
    report.push_back(fmt::format("{} {:.2f} us", contender.tactic->name, contender.best_ms * 1000));
  }
  log(Severity::detail, fmt::format("timed {}: {}", step_name, fmt::join(report, "; ")));
  return times;
}

}  // namespace ingot
