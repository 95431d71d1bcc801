#include "quantize/guard.h"

#include <algorithm>
#include <cmath>

#include "ops/arrays.h"

namespace ingot::quantize {
namespace {

// Each layer is tried on a few samples, which is enough to rank them; each verdict rests on more.
constexpr size_t kRankingSamples = 6;
constexpr size_t kVerdictSamples = 64;

struct Accuracy {
  double error = 0;
  double agreement = 0;
};

/// Sums over all the elements that one output has had.
class Deviation {
 public:
  void add(const Tensor& got, const Tensor& expected) {
    const std::vector<double> a = to_vector<double>(got);
    const std::vector<double> b = to_vector<double>(expected);
    // An output whose size depends on the data is compared as far as it goes, and with zeros from
    // there on.
    for (size_t i = 0; i < std::max(a.size(), b.size()); ++i) {
      const double x = i < a.size() ? a[i] : 0;
      const double y = i < b.size() ? b[i] : 0;
      if (!std::isfinite(y)) continue;
      squared_errors_ += std::isfinite(x) ? (x - y) * (x - y) : HUGE_VAL;
      sum_ += y;
      squares_ += y * y;
      ++count_;
    }
  }
  /// The mean is taken out, or an offset common to all logits would hide their errors.
  double error() const {
    if (squared_errors_ == 0) return 0;
    const double centred_squares = std::max(squares_ - sum_ * sum_ / count_, 0.0);
    return std::sqrt(squared_errors_ / centred_squares);
  }

 private:
  double squared_errors_ = 0;
  double sum_ = 0;
  double squares_ = 0;
  double count_ = 0;
};

/// The share of positions at which both have their largest value in the same channel.
double top_agreement(const Tensor& got, const Tensor& expected) {
  if (got.shape() != expected.shape()) return 0;
  if (got.size() == 0 || got.shape().empty()) return 1;
  const Attributes along = {{"axis", int64_t{got.shape().size() > 1}}};
  const auto top = [&](const Tensor& x) {
    return ops::compute("ArgMax", {x.cast(DataType::float64)}, along);
  };
  const std::vector<int32_t> same =
      to_vector<int32_t>(ops::compute("Equal", {top(got), top(expected)}));
  return static_cast<double>(std::ranges::count(same, 1)) / static_cast<double>(same.size());
}

class AccuracyMeter {
 public:
  AccuracyMeter(const Graph& graph, const CalibrationSet& set, const Ranges& ranges)
      : graph_(graph), set_(set), ranges_(ranges) {
    const Runner run = set.prepare(graph);
    for (size_t i = 0; i < std::min(set.samples.size(), kVerdictSamples); ++i)
      expected_.push_back(run(set.samples[i]));
  }

  size_t samples() const { return expected_.size(); }

  Accuracy measure(const Names& float_layers, size_t most_samples = kVerdictSamples) const {
    const Runner run = set_.prepare(
        with_quantization(graph_, ranges_, float_layers, SignedForm::uint8_around_128));
    const size_t count = std::min(samples(), most_samples);
    std::map<std::string, Deviation> deviations;
    Accuracy accuracy;
    for (size_t i = 0; i < count; ++i) {
      const Tensors got = run(set_.samples[i]);
      for (const auto& [name, value] : got) deviations[name].add(value, expected_[i].at(name));
      accuracy.agreement +=
          top_agreement(got.at(graph_.outputs[0]), expected_[i].at(graph_.outputs[0]));
    }
    accuracy.agreement /= static_cast<double>(count);
    for (const auto& [name, deviation] : deviations)
      accuracy.error = std::max(accuracy.error, deviation.error());
    return accuracy;
  }

  /// Sorts layers by the error that each causes when it alone is in int8, largest first.
  void sort_by_harm(std::vector<std::string>& layers) const {
    Names all;
    for (const Node* layer : weighted_layers(graph_)) all.insert(layer_name(*layer));
    std::map<std::string, double> harm;
    for (const std::string& layer : layers) {
      Names others = all;
      others.erase(layer);
      harm[layer] = measure(others, kRankingSamples).error;
      set_.report("ranking layers", harm.size(), layers.size());
    }
    std::ranges::stable_sort(layers, std::greater<>(),
                             [&](const std::string& layer) { return harm[layer]; });
  }

 private:
  const Graph& graph_;
  const CalibrationSet& set_;
  const Ranges& ranges_;
  std::vector<Tensors> expected_;
};

}  // namespace

void guard_accuracy(const Graph& graph, const CalibrationSet& set, const Int8Options& options,
                    Quantization& quantization) {
  const AccuracyMeter meter(graph, set, quantization.table.ranges);
  const Names settled(quantization.float_layers.begin(), quantization.float_layers.end());
  std::vector<std::string> movable;
  for (const Node* layer : weighted_layers(graph)) {
    const std::string& name = layer_name(*layer);
    const bool is_decided = settled.contains(name) || options.int8_layers.contains(name);
    if (!is_decided && std::ranges::count(movable, name) == 0) movable.push_back(name);
  }

  std::map<size_t, Accuracy> tried;
  // With the first `count` movable layers in floating point too.
  const auto accuracy_keeping = [&](size_t count) {
    Names kept = settled;
    kept.insert(movable.begin(), movable.begin() + count);
    if (!tried.contains(count)) tried[count] = meter.measure(kept);
    return tried[count];
  };
  const Accuracy all_in_int8 = accuracy_keeping(0);
  size_t enough = 0;
  if (all_in_int8.error > options.error_budget) {
    meter.sort_by_harm(movable);
    // A few layers are usually to blame, so the search doubles from 1 before it bisects.
    size_t too_few = 0;
    enough = movable.size();
    while (too_few + 1 < enough) {
      const size_t count = std::min(2 * too_few + 1, (too_few + enough) / 2);
      const Accuracy accuracy = accuracy_keeping(count);
      if (accuracy.error > options.error_budget)
        too_few = count;
      else
        enough = count;
    }
  }
  quantization.guarded_layers.assign(movable.begin(), movable.begin() + enough);
  quantization.float_layers.insert(quantization.float_layers.end(), movable.begin(),
                                   movable.begin() + enough);
  quantization.samples = static_cast<int64_t>(meter.samples());
  const Accuracy chosen = accuracy_keeping(enough);
  quantization.error = chosen.error;
  quantization.agreement = chosen.agreement;
}

}  // namespace ingot::quantize
