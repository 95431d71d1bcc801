#include "runtime/runners.h"

namespace ingot {
namespace {

/// So that going back to a recent shape records nothing anew.
constexpr size_t kRunnersPerStage = 8;

}  // namespace

Runners::Runners(Executable& executable)
    : executable_(executable),
      by_stage_(executable.stages().stage_count,
                RecentlyUsed<std::shared_ptr<Runner>>(kRunnersPerStage)) {}

std::shared_ptr<Runner> Runners::find(const Stage& stage, const std::vector<Operand>& inputs) {
  const std::shared_ptr<Runner>* found = by_stage_[stage.id].find(program_key(inputs));
  return found ? *found : nullptr;
}

std::shared_ptr<Runner> Runners::get(const Stage& stage, const std::vector<Operand>& inputs) {
  std::shared_ptr<Runner> runner = find(stage, inputs);
  if (runner) return runner;
  runner = std::make_shared<Runner>(executable_, executable_.program(stage, inputs));
  by_stage_[stage.id].add(program_key(inputs), runner);
  if (!runner->program().index_checks.empty()) {
    std::erase_if(checking_, std::mem_fn(&std::weak_ptr<Runner>::expired));
    checking_.push_back(runner);
  }
  return runner;
}

void Runners::set_arena(void* address, size_t bytes) {
  const size_t alignment = executable_.processor().is_cpu() ? 16 : 256;
  if (reinterpret_cast<uintptr_t>(address) % alignment != 0)
    fail("the arena's address is not aligned");
  callers_arena_ = address;
  callers_arena_bytes_ = bytes;
  if (address) own_arena_ = nullptr;
}

void* Runners::arena_for(const Program& program) {
  const size_t bytes = program.schedule.arena_bytes;
  if (callers_arena_ && callers_arena_bytes_ >= bytes) return callers_arena_;
  // Where data decides the shapes of a stage, the caller cannot know what it will need.
  if (callers_arena_ && executable_.stages().is_whole)
    fail("the arena that was given has {} bytes, but these shapes need {}", callers_arena_bytes_,
         bytes);
  if (!own_arena_ || own_arena_bytes_ < bytes) {
    own_arena_ = nullptr;  // first, so that both need not fit at once
    own_arena_ = executable_.processor().allocate(bytes, MemoryKind::device);
    own_arena_bytes_ = bytes;
  }
  return own_arena_.get();
}

void Runners::keep_for_capture(std::shared_ptr<Runner> runner) {
  captured_arenas_.insert(own_arena_);
  captured_runners_.insert(std::move(runner));
}

void Runners::report_bad_indices() {
  // All are cleared, as one bad index may cause more in later stages.
  std::exception_ptr first_fault;
  for (const std::weak_ptr<Runner>& entry : checking_) {
    const std::shared_ptr<Runner> runner = entry.lock();
    try {
      if (runner) runner->report_bad_indices();
    } catch (const Error&) {
      if (!first_fault) first_fault = std::current_exception();
    }
  }
  if (first_fault) std::rethrow_exception(first_fault);
}

void Runners::synchronize(StreamHandle stream) {
  executable_.processor().synchronize(stream);
  report_bad_indices();
}

}  // namespace ingot
