// Greedy suppression of overlapping boxes. It takes the candidates in batches that fit on the
// stack, the best first, until enough are kept.
#include <algorithm>

#include "backend/cpu/kernels/selection.h"
#include "ops/boxes.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kBatch = 1024;

struct ScoredBox {
  float score;
  int32_t position;

  /// Whether it is the better one.
  bool operator<(const ScoredBox& other) const {
    return score > other.score || (score == other.score && position < other.position);
  }
};

/// One class of one image.
struct SuppressedLine {
  Block boxes;
  Block scores;
  Suppression settings;
  int64_t length;
  float most_overlap;
  float least_score;
  std::span<int64_t> kept;
  int64_t kept_count = 0;

  void run() {
    ScoredBox batch[2 * kBatch];
    ScoredBox last_taken{kInfinity, -1};
    for (int64_t left = settings.candidates; left > 0 && !is_full(); left -= kBatch) {
      const int64_t count = take_after(last_taken, batch);
      keep_from({batch, static_cast<size_t>(std::min(count, left))});
      if (count < kBatch) break;
      last_taken = batch[kBatch - 1];
    }
    std::ranges::fill(kept.subspan(kept_count), -1);
  }

  bool is_full() const { return kept_count == std::ssize(kept); }

  /// `batch` has room for two, and keeps its better half whenever it is full.
  int64_t take_after(const ScoredBox& last_taken, ScoredBox* batch) const {
    int64_t count = 0;
    for (int32_t i = 0; i < length; ++i) {
      const ScoredBox candidate{scores.element<float>(0, i), i};
      if (!(candidate.score > least_score && last_taken < candidate)) continue;
      batch[count++] = candidate;
      if (count < 2 * kBatch) continue;
      std::nth_element(batch, batch + kBatch, batch + count);
      count = kBatch;
    }
    std::sort(batch, batch + count);
    return std::min(count, kBatch);
  }

  ops::Box box_at(int64_t position) const {
    const auto number = [&](int64_t i) { return boxes.element<float>(position, i); };
    return {{number(0), number(1), number(2), number(3)}, settings.has_centres};
  }

  void keep_from(std::span<const ScoredBox> batch) {
    struct Survivor {
      ops::Box box;
      int32_t position;
    } survivors[kBatch];
    Survivor* first = survivors;
    Survivor* last = std::transform(batch.begin(), batch.end(), first, [&](const ScoredBox& each) {
      return Survivor{box_at(each.position), each.position};
    });
    const auto drop_hidden_by = [&](const ops::Box& box) {
      last = std::remove_if(first, last, [&](const Survivor& other) {
        return box.overlap(other.box) > most_overlap;
      });
    };
    for (const int64_t position : kept.first(kept_count)) drop_hidden_by(box_at(position));
    while (first != last && !is_full()) {
      const Survivor best = *first++;
      kept[kept_count++] = best.position;
      drop_hidden_by(best.box);
    }
  }
};

class SuppressionKernel : public Kernel {
 public:
  SuppressionKernel(SharedMachine machine, const Step& step)
      : machine_(std::move(machine)),
        step_(step),
        boxes_(step.inputs[0]),
        scores_(step.inputs[1]) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    const int64_t length = scores_.columns();
    const int64_t most_kept = step_.output().shape.back();
    machine_->pool.for_each(scores_.rows(), [&](int64_t index) {
      int64_t* const kept = addresses.of<int64_t>(step_.outputs[0]) + index * most_kept;
      SuppressedLine line{.boxes = boxes_.at(addresses, index * length, 0),
                          .scores = scores_.at(addresses, index, 0),
                          .settings = *step_.as<Suppression>(),
                          .length = length,
                          .most_overlap = *addresses.of<float>(step_.inputs[2]),
                          .least_score = *addresses.of<float>(step_.inputs[3]),
                          .kept = {kept, kept + most_kept}};
      line.run();
      addresses.of<int64_t>(step_.outputs[1])[index] = line.kept_count;
    });
  }

 private:
  SharedMachine machine_;
  Step step_;
  Matrix boxes_;
  Matrix scores_;
};

}  // namespace

Tactic suppression_tactic(const SharedMachine& machine, const Step& step) {
  return tactic_of<SuppressionKernel>("suppression", machine, step);
}

}  // namespace ingot::cpu
