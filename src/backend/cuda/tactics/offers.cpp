#include <algorithm>
#include <map>
#include <span>

#include "backend/cuda/tactics/tactics.h"

namespace ingot::cuda {

const Step* Offers::sole_reader(size_t ahead) const {
  const size_t writer = first_ + ahead;
  if (writer + 1 >= schedule_.steps.size()) return nullptr;
  return schedule_.is_private(schedule_.steps[writer].output().storage, writer, 2) ? &schedule_.steps[writer + 1]
                                                                                   : nullptr;
}

bool Offers::walks_backwards(const Step& last) const {
  bool backwards = false;
  for (const Step* step = &last; !step->inputs.empty() || !step->operands.empty();) {
    const StorageId read = (step->inputs.empty() ? step->operands : step->inputs).front().storage;
    if (read < 0 || schedule_.storage[read].kind != Storage::Kind::activation ||
        &schedule_.steps[schedule_.storage[read].first_use] >= step)
      break;
    step = &schedule_.steps[schedule_.storage[read].first_use];
    backwards ^= step->as<Convolution>() != nullptr;
  }
  return backwards;
}

void Offers::add(Offer offer) {
  if (std::ranges::count(offers_, offer.name, &Offer::name) == 0) offers_.push_back(std::move(offer));
}

std::vector<Tactic> Offers::take() {
  // Each timed tactic costs a third of a second of a core to compile.
  constexpr size_t kMostTimed = 7;
  constexpr double kMostBehind = 2;

  // A tactic that covers more steps saves a launch and a round trip through memory, so it is the better guess.
  auto rank = [](const Offer& offer) { return std::pair(-static_cast<int>(offer.covers), offer.estimate); };
  std::ranges::stable_sort(offers_, {}, rank);
  std::map<std::pair<std::string, size_t>, int> relatives;
  for (Offer& offer : offers_)
    if (!offer.family.empty()) offer.estimate *= 1 + 0.12 * relatives[{offer.family, offer.covers}]++;
  std::ranges::stable_sort(offers_, {}, rank);
  std::vector<Tactic> tactics;
  size_t leader = 0;
  for (size_t i = 0; i < offers_.size(); ++i) {
    const Offer& offer = offers_[i];
    if (offer.covers != offers_[leader].covers) leader = i;
    auto make = [&workshop = workshop_, steps = std::span(&step(), offer.covers), source = offer.source,
                 prepare = offer.prepare] {
      std::vector<StorageId> storage;
      for (const Step& step : steps) {
        Step::each_read(step, [&](const View& view) { storage.push_back(view.storage); });
        storage.push_back(step.output().storage);
      }
      const std::shared_ptr<const Module> module = workshop.modules.load(source());
      return std::make_unique<GpuKernel>(*workshop.gpu, workshop.target.overlaps_launches(), module, prepare(*module),
                                         std::move(storage));
    };
    const bool promising = i - leader < kMostTimed && offer.estimate <= offers_[leader].estimate * kMostBehind;
    tactics.push_back({offer.name, offer.covers, offer.workspace_bytes, promising, offer.source, make});
  }
  return tactics;
}

}  // namespace ingot::cuda
