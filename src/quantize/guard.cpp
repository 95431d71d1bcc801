#include "quantize/guard.h"

#include <algorithm>
#include <cmath>

#include "ingot/log.h"
#include "quantize/accuracy_meter.h"

namespace ingot::quantize {
namespace {

/// Each layer is tried on a few samples, which is enough to rank them.
constexpr size_t kRankingSamples = 6;
/// The multiply-adds that ranking may take: a minute or two on a few cores. A model with more has
/// large results, so that fewer samples tell as much.
constexpr double kRankingWork = 3e12;
/// A judged task aims at half its budget, while no more than this share of the multiply-adds leaves
/// int8. At the whole of the default budget, YOLOX-Nano loses 4% of its mAP, and at half none.
constexpr double kCheapShare = 0.15;

/// Sorts layers by the error that each causes when it alone is in int8, largest first. A judged
/// task takes that for each multiply-add, as its many small layers would otherwise stay in int8 at
/// the cost of the large ones.
void sort_by_harm(std::vector<std::string>& layers, const LayerWork& work,
                  const AccuracyMeter& meter, const CalibrationSet& set) {
  Names all;
  double total = 1;
  for (const auto& [layer, multiply_adds] : work) {
    all.insert(layer);
    total += multiply_adds;
  }
  const double affordable = kRankingWork / (total * static_cast<double>(layers.size()));
  const auto samples = static_cast<size_t>(std::clamp<double>(affordable, 1, kRankingSamples));
  // Even the smallest layer costs a conversion if it stays in floating point.
  const double least_cost = 0.1 * total / static_cast<double>(work.size());

  std::map<std::string, double> harm;
  for (const std::string& layer : layers) {
    Names others = all;
    others.erase(layer);
    const double error = meter.tensor_error(others, samples);
    harm[layer] = error * error / (meter.is_judged() ? work.at(layer) + least_cost : 1);
    log(Severity::detail,
        fmt::format("in int8 alone, '{}' gives an error of {:.4f}", layer, error));
    set.report("ranking layers", harm.size(), layers.size());
  }
  std::ranges::stable_sort(layers, std::greater<>(),
                           [&](const std::string& layer) { return harm[layer]; });
}

/// How many of the first layers can join the `settled` ones within `kCheapShare`.
size_t count_cheap(const std::vector<std::string>& layers, const Names& settled,
                   const LayerWork& work) {
  double left = 0;
  for (const auto& [layer, multiply_adds] : work)
    left += kCheapShare * multiply_adds - (settled.contains(layer) ? multiply_adds : 0);
  size_t count = 0;
  for (; count < layers.size() && work.at(layers[count]) <= left; ++count)
    left -= work.at(layers[count]);
  return count;
}

/// The least count above `too_few`, and up to `enough`, whose error is within the limit. A few more
/// layers usually suffice, so the search doubles its step from 1 before it bisects.
size_t fewest_within(double limit, size_t too_few, size_t enough,
                     const std::function<double(size_t)>& error_keeping) {
  for (size_t step = 1; too_few + 1 < enough; step *= 2) {
    const size_t count = std::min(too_few + step, (too_few + enough) / 2);
    if (error_keeping(count) > limit)
      too_few = count;
    else
      enough = count;
  }
  return enough;
}

}  // namespace

void guard_accuracy(const Graph& graph, const LayerWork& work, const CalibrationSet& set,
                    const Int8Options& options, Quantization& quantization) {
  const AccuracyMeter meter(graph, set, quantization.table.ranges, options.judge);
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
    if (tried.contains(count)) return tried[count];
    tried[count] = meter.measure(kept, options.error_budget);
    log(Severity::detail,
        fmt::format("with {} layers guarded, the error is {:.4f}", count, tried[count].error));
    return tried[count];
  };
  const auto error_keeping = [&](size_t count) { return accuracy_keeping(count).error; };
  const double budget = options.error_budget;
  const double aim = meter.is_judged() ? budget / 2 : budget;
  size_t enough = 0;
  if (error_keeping(0) > aim) {
    sort_by_harm(movable, work, meter, set);
    const size_t cheap = meter.is_judged() ? count_cheap(movable, settled, work) : 0;
    if (error_keeping(cheap) <= aim)
      enough = fewest_within(aim, 0, cheap, error_keeping);
    else if (error_keeping(cheap) <= budget)
      enough = error_keeping(cheap) < error_keeping(0) ? cheap : 0;
    else if (error_keeping(0) > budget)
      enough = fewest_within(budget, cheap, movable.size(), error_keeping);
  }
  quantization.guarded_layers.assign(movable.begin(), movable.begin() + enough);
  quantization.float_layers.insert(quantization.float_layers.end(), movable.begin(),
                                   movable.begin() + enough);
  const Accuracy chosen = accuracy_keeping(enough);
  quantization.samples = static_cast<int64_t>(chosen.samples);
  quantization.error = chosen.error;
  quantization.agreement = chosen.agreement;
}

}  // namespace ingot::quantize
