#include "backend/cuda/tactics/candidates.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <span>
#include <tuple>

namespace ingot::cuda {
namespace {

/// Looking a kernel up, compiling it and making it all need the source, which is written once.
class ListedCandidate : public Candidate {
 public:
  explicit ListedCandidate(Candidate candidate) : Candidate(std::move(candidate)) {}

  const Source& written_source() const {
    std::call_once(once_, [&] { written_ = source(); });
    return written_;
  }

 private:
  mutable std::once_flag once_;
  mutable Source written_;
};

std::unique_ptr<Kernel> make_kernel(KernelResources& resources, std::span<const Step> steps,
                                    const ListedCandidate& candidate) {
  std::vector<StorageId> storage;
  auto note = [&](const View& view) { storage.push_back(view.storage); };
  for (const Step& step : steps) {
    Step::each_read(step, note);
    std::ranges::for_each(step.outputs, note);
  }
  const Source& source = candidate.written_source();
  const std::shared_ptr<const Module> module = resources.modules.load(source.text);
  return std::make_unique<GpuKernel>(*resources.gpu, resources.target.overlaps_launches(), module,
                                     with_sizes(candidate.prepare(*module), source.sizes),
                                     std::move(storage));
}

/// The further it is behind the leader, the less likely it wins.
double hoped_gain(const Candidate& candidate, const Candidate& leader, size_t place) {
  return leader.estimate * (leader.estimate / candidate.estimate) / static_cast<double>(1 + place);
}

}  // namespace

const Step* Candidates::later_step(size_t ahead) const {
  return first_ + ahead < step_list_.steps.size() ? &step_list_.steps[first_ + ahead] : nullptr;
}

const Step* Candidates::sole_reader(size_t ahead) const {
  if (!later_step(ahead + 1)) return nullptr;
  const size_t writer = first_ + ahead;
  const StorageId result = step_list_.steps[writer].output().storage;
  return step_list_.is_private(result, writer, 2) ? &step_list_.steps[writer + 1] : nullptr;
}

const Step* Candidates::main_source(const Step& step) const {
  const std::vector<View>& read = step.inputs.empty() ? step.operands : step.inputs;
  if (read.empty() || read.front().storage < 0) return nullptr;
  const Storage& block = step_list_.storage[read.front().storage];
  if (block.kind != Storage::Kind::activation) return nullptr;
  const Step* writer = &step_list_.steps[block.first_use];
  return writer < &step ? writer : nullptr;
}

bool Candidates::walks_backwards(const Step& last) const {
  bool backwards = false;
  for (const Step* step = main_source(last); step; step = main_source(*step))
    if (step->as<Convolution>()) backwards = !backwards;
  return backwards;
}

void Candidates::add(Candidate candidate) {
  const bool is_new = names_.insert(candidate.name).second;
  if (is_new) candidates_.push_back(std::move(candidate));
}

std::vector<Candidate*> Candidates::rank() {
  std::vector<Candidate*> ranked;
  for (Candidate& candidate : candidates_) ranked.push_back(&candidate);
  // A tactic that covers more steps saves a launch and a round trip through memory, so it is the
  // better guess.
  auto key = [](const Candidate* candidate) {
    return std::tuple(!candidate->may_win, candidate->is_long_shot,
                      -static_cast<int>(candidate->covers), candidate->estimate);
  };
  std::ranges::stable_sort(ranked, {}, key);

  constexpr double kPenaltyForEachRelative = 0.12;
  std::map<std::pair<std::string_view, size_t>, int> relatives;
  for (Candidate* candidate : ranked) {
    if (candidate->family.empty()) continue;
    int& better_relatives = relatives[{candidate->family, candidate->covers}];
    candidate->estimate *= 1 + kPenaltyForEachRelative * better_relatives;
    ++better_relatives;
  }
  std::ranges::stable_sort(ranked, {}, key);
  return ranked;
}

std::vector<Tactic> Candidates::take() {
  // The sixth and seventh guesses would gain a model under 1%.
  constexpr size_t kMostTimed = 5;
  constexpr double kMostBehind = 2;

  std::vector<Tactic> tactics;
  std::shared_ptr<const Candidate> leader;
  size_t place = 0;  // among those that cover as many steps
  for (Candidate* ranked : rank()) {
    const auto candidate = std::make_shared<const ListedCandidate>(std::move(*ranked));
    if (!leader || leader->covers != candidate->covers) {
      leader = candidate;
      place = 0;
    }
    const bool is_near_the_lead =
        place < kMostTimed && candidate->estimate <= leader->estimate * kMostBehind;
    const std::span steps(&step(), candidate->covers);
    tactics.push_back({.name = candidate->name,
                       .covers = candidate->covers,
                       .workspace_bytes = candidate->workspace_bytes,
                       .promising = candidate->may_win && is_near_the_lead,
                       .source = [candidate] { return candidate->written_source().text; },
                       .make = [&resources = resources_, steps,
                                candidate] { return make_kernel(resources, steps, *candidate); },
                       .fits_any_size = is_general() && candidate->fits_any_size,
                       .compile_seconds = candidate->compile_seconds,
                       .hoped_gain = hoped_gain(*candidate, *leader, place)});
    ++place;
  }
  return tactics;
}

}  // namespace ingot::cuda
