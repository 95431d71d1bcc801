#include "tune/kernel_timer.h"

#include <algorithm>
#include <limits>
#include <map>
#include <random>

#include "core/shape.h"
#include "ingot/log.h"
#include "steps/describe.h"

namespace ingot {

Memory allocate_noise(Processor& processor, size_t bytes) {
  // Zeros would flatter a kernel. These bits are ordinary numbers both as float16 and as float32.
  std::vector<uint16_t> noise(32768);
  std::ranges::generate(noise, [generator = std::minstd_rand()]() mutable { return 0x3800 | (generator() & 0x83FF); });
  Memory memory = processor.allocate(bytes, MemoryKind::device);
  char* data = static_cast<char*>(memory.get());
  size_t filled = std::min(bytes, noise.size() * sizeof(uint16_t));
  processor.copy(data, noise.data(), filled, nullptr);
  for (; filled < bytes; filled *= 2) processor.copy(data + filled, data, std::min(filled, bytes - filled), nullptr);
  processor.synchronize(nullptr);
  return memory;
}

char* KernelTimer::reserve(Scratch& scratch, size_t bytes) {
  if (bytes > scratch.bytes) {
    scratch = {};
    scratch = {allocate_noise(*backend_.processor(), bytes), bytes};
  }
  return static_cast<char*>(scratch.memory.get());
}

Addresses KernelTimer::place(size_t first, const std::vector<const Tactic*>& tactics) {
  size_t reach = 1, workspace = 0;
  for (const Tactic* tactic : tactics) {
    reach = std::max(reach, tactic->covers);
    workspace = std::max(workspace, tactic->workspace_bytes);
  }
  std::map<StorageId, bool> is_written;
  for (size_t i = first; i < first + reach; ++i) {
    Step::each_read(step_list_.steps[i], [&](const View& view) { is_written.emplace(view.storage, false); });
    is_written[step_list_.steps[i].output().storage] = true;
  }

  auto aligned = [](size_t bytes) { return static_cast<size_t>(round_up(static_cast<int64_t>(bytes), 256)); };
  std::array<size_t, 2> used{0, aligned(workspace)};
  std::map<StorageId, size_t> offsets;
  for (const auto& [id, written] : is_written) {
    offsets[id] = used[written];
    used[written] += aligned(step_list_.storage[id].bytes);
  }
  const std::array<char*, 2> bases{reserve(read_, used[0]), reserve(written_, used[1])};
  Addresses addresses{std::vector<void*>(step_list_.storage.size()), bases[1]};
  for (const auto& [id, written] : is_written) addresses.storage[id] = bases[written] + offsets[id];
  return addresses;
}

std::vector<double> KernelTimer::run(size_t first, const std::vector<const Tactic*>& tactics) {
  const Addresses addresses = place(first, tactics);
  std::vector<std::unique_ptr<Kernel>> kernels;
  std::vector<std::function<double()>> stopwatches;
  for (const Tactic* tactic : tactics)
    stopwatches.push_back(backend_.stopwatch(*kernels.emplace_back(tactic->make()), addresses));

  // Rounds are interleaved, so that a drift in the clock or a busy neighbour hurts all alike. Only tactics that cover
  // the same steps can be compared, and after each round those well behind drop out.
  std::vector<double> best(tactics.size(), std::numeric_limits<double>::infinity());
  std::map<size_t, double> leader;
  for (const double allowed_lag : {std::numeric_limits<double>::infinity(), 3.0, 1.25, 1.1})
    for (size_t i = 0; i < tactics.size(); ++i) {
      double& lead = leader.emplace(tactics[i]->covers, std::numeric_limits<double>::infinity()).first->second;
      if (best[i] > lead * allowed_lag) continue;
      best[i] = std::min(best[i], stopwatches[i]());
      lead = std::min(lead, best[i]);
    }

  std::string report = "timed " + describe({&step_list_.steps[first], 1}).name + ":";
  for (size_t i = 0; i < tactics.size(); ++i)
    report += fmt::format("{} {} {:.2f} us", i ? ";" : "", tactics[i]->name, best[i] * 1000);
  log(Severity::detail, report);
  return best;
}

}  // namespace ingot
