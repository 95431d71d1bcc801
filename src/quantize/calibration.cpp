#include "quantize/calibration.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/digest.h"
#include "core/parallel.h"
#include "ops/arrays.h"
#include "passes/simplify.h"

namespace ingot::quantize {
namespace {

constexpr size_t kBins = 2048;

void check_batch(const Graph& graph, const Tensors& batch) {
  for (const GraphInput& input : graph.inputs) {
    const auto found = batch.find(input.name);
    if (found == batch.end() || !found->second) fail("input '{}' is missing", input.name);
    const Tensor& given = found->second;
    const auto fits = [](int64_t declared, int64_t size) {
      return declared == kFree || declared == size;
    };
    if (given.type() != input.type || !std::ranges::equal(input.shape, given.shape(), fits))
      fail("input '{}' is {} {}, but the model takes {} {}", input.name, to_string(given.type()),
           to_string(given.shape()), to_string(input.type), to_string(input.shape));
  }
}

std::vector<Tensors> cut_into_samples(const Graph& graph, const Tensors& batch) {
  const auto first_size = [&](const GraphInput& input) { return batch.at(input.name).shape()[0]; };
  const bool is_divisible = std::ranges::all_of(graph.inputs, [&](const GraphInput& input) {
    return !input.shape.empty() && input.shape[0] == kFree &&
           first_size(input) == first_size(graph.inputs[0]);
  });
  const int64_t count = is_divisible && !graph.inputs.empty() ? first_size(graph.inputs[0]) : 1;
  std::vector<Tensors> samples(count);
  for (int64_t i = 0; i < std::ssize(samples); ++i)
    for (const GraphInput& input : graph.inputs)
      samples[i][input.name] =
          is_divisible ? ops::sliced(batch.at(input.name), 0, i, 1) : batch.at(input.name);
  return samples;
}

/// Zeros are left out: every grid holds them exactly.
void count_magnitudes(const Tensor& tensor, float largest, std::vector<int64_t>& counts) {
  const double bins_per_unit = kBins / static_cast<double>(largest);
  for (const float value : ops::elements<float>(tensor)) {
    const auto bin = static_cast<int64_t>(std::abs(value) * bins_per_unit);
    counts[std::min<int64_t>(bin, kBins - 1)] += value != 0;
  }
}

/// The Kullback-Leibler divergence between the distribution clipped to `kept` bins, and what
/// `levels` steps make of those bins: each step spreads its count evenly over the bins that it
/// covers and that are in use.
double divergence(std::span<const int64_t> counts, size_t kept, size_t levels) {
  const auto sum = [](std::span<const int64_t> part) {
    return std::reduce(part.begin(), part.end(), 0.0);
  };
  const double total = sum(counts);
  const double inside = sum(counts.first(kept));
  const auto clipped = [&](size_t bin) {
    return static_cast<double>(counts[bin]) + (bin + 1 == kept ? total - inside : 0);
  };
  double result = 0;
  for (size_t level = 0; level < levels; ++level) {
    const size_t first = level * kept / levels;
    const size_t last = (level + 1) * kept / levels;
    double used = 0;
    for (size_t bin = first; bin < last; ++bin) used += clipped(bin) > 0;
    const double even = sum(counts.subspan(first, last - first)) / used / inside;
    for (size_t bin = first; bin < last; ++bin) {
      const double share = clipped(bin) / total;
      if (share > 0) result += share * std::log(share / even);
    }
  }
  return result;
}

std::string digest_of_sample(const Tensors& sample) {
  Digest digest;
  for (const auto& [name, tensor] : sample)
    digest.add(to_string(tensor.shape())).add({tensor.data<char>(), tensor.bytes()});
  return digest.hex();
}

}  // namespace

Samples collect_samples(const Graph& graph, const Shapes& defaults, const Int8Options& options) {
  if (!options.calibration) return {};
  std::map<std::string, TensorType> inputs;
  for (const GraphInput& input : graph.inputs)
    inputs[input.name] = {input.type, defaults.at(input.name)};
  Samples samples;
  std::multimap<std::string, size_t> sorted;
  for (size_t index = 0;; ++index) {
    const Tensors batch = options.calibration(index, inputs);
    if (batch.empty()) break;
    with_error_context(fmt::format("calibration batch {}", index),
                       [&] { check_batch(graph, batch); });
    for (const Tensors& sample : cut_into_samples(graph, batch)) {
      sorted.emplace(digest_of_sample(sample), sorted.size());
      samples.tensors.push_back(sample);
    }
  }
  std::vector<size_t> order;
  for (const auto& [digest, position] : sorted) {
    samples.digests.push_back(digest);
    order.push_back(position);
  }
  samples.tensors.reorder(order);
  return samples;
}

size_t percentile_bins(std::span<const int64_t> counts, double percentile) {
  double clippable = std::reduce(counts.begin(), counts.end(), 0.0) * (1 - percentile / 100);
  size_t kept = counts.size();
  while (kept > 1) {
    const auto last_bin = static_cast<double>(counts[kept - 1]);
    if (!(clippable >= last_bin)) break;
    clippable -= last_bin;
    --kept;
  }
  return kept;
}

size_t entropy_bins(std::span<const int64_t> counts, size_t levels) {
  size_t best = counts.size();
  double least = divergence(counts, best, levels);
  // A few frequent values look best at any cost in clipping, so at most one value in a thousand may
  // be lost.
  for (size_t kept = std::max(levels, percentile_bins(counts, 99.9)); kept < counts.size();
       ++kept) {
    const double loss = divergence(counts, kept, levels);
    if (!(loss < least)) continue;
    least = loss;
    best = kept;
  }
  return best;
}

Ranges calibrate(Graph graph, const Names& tensors, const CalibrationSet& set,
                 const Int8Options& options) {
  const Names non_negative = non_negative_tensors(graph);
  graph.outputs.assign(tensors.begin(), tensors.end());
  remove_unused(graph);
  const Runner run = set.prepare_for_all(std::move(graph));
  const bool clips = options.method != Int8Options::Method::min_max;
  const size_t total = set.samples.size() * (clips ? 2 : 1);
  size_t done = 0;
  const std::vector<std::string> names(tensors.begin(), tensors.end());
  // Each tensor has entries of its own in the maps below, so many are visited at once.
  const auto each_value = [&](const std::function<void(const std::string&, const Tensor&)>& visit) {
    for (size_t sample = 0; sample < set.samples.size(); ++sample) {
      const Tensors values = run(set.samples[sample]);
      in_parallel(names.size(), names.size(),
                  [&](size_t i) { visit(names[i], values.at(names[i])); });
      ++done;
      set.report("calibrating", done, total);
    }
  };

  Ranges ranges;
  for (const std::string& name : names) ranges[name] = 0;
  each_value([&](const std::string& name, const Tensor& value) {
    const float largest = largest_magnitude(value);
    ranges.at(name) = std::isfinite(largest) ? std::max(ranges.at(name), largest) : HUGE_VALF;
  });
  for (const auto& [name, range] : ranges)
    if (!std::isfinite(range)) fail("tensor '{}' is not finite on the calibration data", name);
  if (!clips) return ranges;

  std::map<std::string, std::vector<int64_t>> histograms;
  for (const auto& [name, range] : ranges)
    if (range > 0) histograms[name].resize(kBins);
  each_value([&](const std::string& name, const Tensor& value) {
    if (ranges.at(name) > 0) count_magnitudes(value, ranges.at(name), histograms.at(name));
  });
  for (const auto& [name, counts] : histograms) {
    const size_t levels = non_negative.contains(name) ? 256 : 128;
    const size_t kept = options.method == Int8Options::Method::percentile
                            ? percentile_bins(counts, options.percentile)
                            : entropy_bins(counts, levels);
    ranges[name] *= static_cast<float>(kept) / kBins;
  }
  return ranges;
}

}  // namespace ingot::quantize
