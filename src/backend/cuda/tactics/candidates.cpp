#include <algorithm>
#include <map>
#include <span>

#include "backend/cuda/tactics/tactics.h"

namespace ingot::cuda {

const Step* Candidates::sole_reader(size_t ahead) const {
  const size_t writer = first_ + ahead;
  if (writer + 1 >= step_list_.steps.size()) return nullptr;
  return step_list_.is_private(step_list_.steps[writer].output().storage, writer, 2)
             ? &step_list_.steps[writer + 1]
             : nullptr;
}

bool Candidates::walks_backwards(const Step& last) const {
  bool backwards = false;
  for (const Step* step = &last; !step->inputs.empty() || !step->operands.empty();) {
    const StorageId read = (step->inputs.empty() ? step->operands : step->inputs).front().storage;
    if (read < 0 || step_list_.storage[read].kind != Storage::Kind::activation ||
        &step_list_.steps[step_list_.storage[read].first_use] >= step)
      break;
    step = &step_list_.steps[step_list_.storage[read].first_use];
    backwards ^= step->as<Convolution>() != nullptr;
  }
  return backwards;
}

void Candidates::add(Candidate candidate) {
  if (std::ranges::count(candidates_, candidate.name, &Candidate::name) == 0)
    candidates_.push_back(std::move(candidate));
}

std::vector<Tactic> Candidates::take() {
  // Each timed tactic costs a third of a second of a core to compile.
  constexpr size_t kMostTimed = 7;
  constexpr double kMostBehind = 2;

  // A tactic that covers more steps saves a launch and a round trip through memory, so it is the
  // better guess.
  auto rank = [](const Candidate& candidate) {
    return std::pair(-static_cast<int>(candidate.covers), candidate.estimate);
  };
  std::ranges::stable_sort(candidates_, {}, rank);
  std::map<std::pair<std::string, size_t>, int> relatives;
  for (Candidate& candidate : candidates_)
    if (!candidate.family.empty())
      candidate.estimate *= 1 + 0.12 * relatives[{candidate.family, candidate.covers}]++;
  std::ranges::stable_sort(candidates_, {}, rank);
  std::vector<Tactic> tactics;
  size_t leader = 0;
  for (size_t i = 0; i < candidates_.size(); ++i) {
    const Candidate& candidate = candidates_[i];
    if (candidate.covers != candidates_[leader].covers) leader = i;
    auto make = [&resources = resources_, steps = std::span(&step(), candidate.covers),
                 source = candidate.source, prepare = candidate.prepare] {
      std::vector<StorageId> storage;
      for (const Step& step : steps) {
        Step::each_read(step, [&](const View& view) { storage.push_back(view.storage); });
        storage.push_back(step.output().storage);
      }
      const std::shared_ptr<const Module> module = resources.modules.load(source());
      return std::make_unique<GpuKernel>(*resources.gpu, resources.target.overlaps_launches(),
                                         module, prepare(*module), std::move(storage));
    };
    const bool promising =
        i - leader < kMostTimed && candidate.estimate <= candidates_[leader].estimate * kMostBehind;
    tactics.push_back({candidate.name, candidate.covers, candidate.workspace_bytes, promising,
                       candidate.source, make});
  }
  return tactics;
}

}  // namespace ingot::cuda
