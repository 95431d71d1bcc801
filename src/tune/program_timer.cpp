#include "tune/program_timer.h"

#include "schedule/schedule.h"
#include "tune/kernel_timer.h"

namespace ingot {

ProgramTimer::ProgramTimer(const StepList& step_list, Backend& backend, const Cover& first)
    : step_list_(step_list),
      backend_(backend),
      stream_(backend.processor()->create_stream(StreamKind::independent)) {
  Processor& processor = *backend.processor();
  for (const Storage& block : step_list.storage) {
    Memory& memory = fixed_memory_.emplace_back();
    const bool is_fixed = block.kind != Storage::Kind::activation && block.is_used();
    if (is_fixed && block.constant)
      memory = processor.upload(block.constant.data(), block.constant.bytes());
    else if (is_fixed)
      memory = allocate_noise(processor, block.bytes, stream_.get());
    fixed_.storage.push_back(memory.get());
  }
  best_ = prepare(first);
}

ProgramTimer::Contender ProgramTimer::prepare(const Cover& cover) {
  std::vector<Tactic> tactics;
  std::vector<const Kernel*> kernels;
  for (const Tactic* tactic : cover) {
    tactics.push_back(*tactic);
    std::unique_ptr<Kernel>& kernel = kernels_[tactic];
    if (!kernel) kernel = tactic->make();
    kernels.push_back(kernel.get());
  }
  const Schedule schedule = make_schedule(step_list_, tactics, backend_.runs_branches_together());
  if (!arena_ || schedule.arena_bytes > arena_bytes_) {
    arena_bytes_ = schedule.arena_bytes;
    arena_ = allocate_noise(*backend_.processor(), arena_bytes_, stream_.get());
  }
  Addresses addresses = fixed_;
  schedule.locate(addresses, arena_.get());
  return {cover, arena_,
          backend_.program_stopwatch(kernels, schedule.waits, addresses, stream_.get())};
}

bool ProgramTimer::improves_with(const Cover& cover) {
  if (cover == best_.cover) return false;
  Contender candidate = prepare(cover);
  // Clocks drift by more than is at stake, so it must win several rounds, going first and last in
  // turn.
  for (const bool candidate_first : {true, false, true, false}) {
    double candidate_ms = 0;
    if (candidate_first) candidate_ms = candidate.stopwatch();
    const double best_ms = best_.stopwatch();
    if (!candidate_first) candidate_ms = candidate.stopwatch();
    if (candidate_ms >= best_ms) return false;
  }
  best_ = std::move(candidate);
  return true;
}

}  // namespace ingot
