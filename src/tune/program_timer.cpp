#include "tune/program_timer.h"

#include "schedule/placement.h"
#include "tune/kernel_timer.h"

namespace ingot {

ProgramTimer::ProgramTimer(const StepList& step_list, Backend& backend, const Cover& first)
    : step_list_(step_list), backend_(backend) {
  Processor& processor = *backend.processor();
  for (const Storage& block : step_list.storage) {
    Memory memory;
    if (block.kind != Storage::Kind::activation && block.first_use <= block.last_use)
      memory = block.constant ? processor.upload(block.constant.data(), block.constant.bytes())
                              : allocate_noise(processor, block.bytes);
    fixed_.storage.push_back(fixed_memory_.emplace_back(memory).get());
  }
  best_ = enter(first);
}

ProgramTimer::Entrant ProgramTimer::enter(const Cover& cover) {
  std::vector<Tactic> tactics;
  std::vector<const Kernel*> kernels;
  for (const Tactic* tactic : cover) {
    tactics.push_back(*tactic);
    std::unique_ptr<Kernel>& kernel = kernels_[tactic];
    if (!kernel) kernel = tactic->make();
    kernels.push_back(kernel.get());
  }
  const Ordering ordering = order_tactics(step_list_, tactics, backend_.runs_branches_together());
  const Placement placement = place_memory(step_list_, tactics, ordering);
  if (!arena_ || placement.bytes > arena_bytes_)
    arena_ = allocate_noise(*backend_.processor(), arena_bytes_ = placement.bytes);
  Addresses addresses = fixed_;
  placement.locate(addresses, arena_.get());
  return {cover, arena_, backend_.program_stopwatch(kernels, ordering.predecessors, addresses)};
}

bool ProgramTimer::challenge(const Cover& cover) {
  if (cover == best_.cover) return false;
  Entrant challenger = enter(cover);
  // Clocks drift by more than is at stake, so the challenger must win several rounds, going first and last in turn.
  constexpr int kRounds = 4;
  for (int round = 0; round < kRounds; ++round) {
    const double earlier = (round % 2 == 0 ? challenger : best_).stopwatch();
    const double later = (round % 2 == 0 ? best_ : challenger).stopwatch();
    if (round % 2 == 0 ? earlier >= later : later >= earlier) return false;
  }
  best_ = std::move(challenger);
  return true;
}

}  // namespace ingot
