#include "quantize/accuracy_meter.h"

#include <algorithm>
#include <cmath>

#include "ops/arrays.h"
#include "passes/simplify.h"
#include "quantize/float8.h"

namespace ingot::quantize {
namespace {

constexpr size_t kMostSamples = 64;

/// Sums over all the elements that one group of tensors has had.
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

/// Whether the mean of all samples' losses is above the budget, by three standard errors of these.
bool is_surely_above(const std::vector<double>& losses, double mean, double budget) {
  constexpr size_t kLeastLosses = 8;
  if (losses.size() < kLeastLosses) return false;
  double squares = 0;
  for (const double loss : losses) squares += (loss - mean) * (loss - mean);
  return mean - 3 * std::sqrt(squares) / static_cast<double>(losses.size() - 1) > budget;
}

}  // namespace

AccuracyMeter::AccuracyMeter(Graph graph, const CalibrationSet& set, const Ranges& ranges,
                             const Int8Options::Judge& judge)
    : judged_(judged_tensors(graph)),
      graph_(std::move(graph)),
      set_(set),
      ranges_(ranges),
      judge_(judge) {
  Names outputs = {judged_.results.at(0)};
  for (const Names& group : judged_.groups) outputs.insert(group.begin(), group.end());
  if (judge) outputs.insert(graph_.outputs.begin(), graph_.outputs.end());
  graph_.outputs.assign(outputs.begin(), outputs.end());
  remove_unused(graph_);

  const Runner run = set.prepare(graph_);
  for (size_t i = 0; i < std::min(set.samples.size(), kMostSamples); ++i) {
    const Tensors inputs = set.samples[i];
    const Tensors expected = run(inputs);
    expected_.push_back(expected);
    is_judged_ = is_judged_ || (judge && judge(inputs, expected, expected));
  }
}

Accuracy AccuracyMeter::measure(const Names& float_layers, double budget) const {
  const Runner run = prepare(float_layers);
  const bool has_top_classes = !is_judged_ && judged_.has_plain_output;
  Accuracy accuracy =
      is_judged_ ? by_judge(run, budget) : by_tensors(run, samples(), has_top_classes);
  if (!has_top_classes) accuracy.agreement = std::max(1 - accuracy.error, 0.0);
  return accuracy;
}

double AccuracyMeter::tensor_error(const Names& float_layers, size_t most_samples) const {
  return by_tensors(prepare(float_layers), std::min(most_samples, samples()), false).error;
}

Runner AccuracyMeter::prepare(const Names& float_layers) const {
  if (set_.format == Precision::fp8)
    return set_.prepare(with_float8(graph_, ranges_, float_layers));
  return set_.prepare(
      with_quantization(graph_, ranges_, float_layers, SignedForm::uint8_around_128));
}

Accuracy AccuracyMeter::by_tensors(const Runner& run, size_t samples, bool wants_agreement) const {
  std::vector<Deviation> deviations(judged_.groups.size());
  Accuracy accuracy{.samples = samples};
  for (size_t i = 0; i < samples; ++i) {
    const Tensors got = run(set_.samples[i]);
    const Tensors expected = expected_[i];
    for (size_t group = 0; group < deviations.size(); ++group)
      for (const std::string& name : judged_.groups[group])
        deviations[group].add(got.at(name), expected.at(name));
    const std::string& first = judged_.results[0];
    if (wants_agreement) accuracy.agreement += top_agreement(got.at(first), expected.at(first));
  }
  accuracy.agreement /= static_cast<double>(samples);
  for (const Deviation& deviation : deviations)
    accuracy.error = std::max(accuracy.error, deviation.error());
  return accuracy;
}

Accuracy AccuracyMeter::by_judge(const Runner& run, double budget) const {
  std::vector<double> losses;
  double sum = 0;
  Accuracy accuracy;
  while (accuracy.samples < samples() && !is_surely_above(losses, accuracy.error, budget)) {
    const Tensors inputs = set_.samples[accuracy.samples];
    const std::optional<double> loss = judge_(inputs, run(inputs), expected_[accuracy.samples]);
    ++accuracy.samples;
    set_.report("judging", accuracy.samples, samples());
    if (!loss) continue;
    if (!(*loss >= 0 && *loss <= 1)) fail("the judge gave {}; expected 0 to 1", *loss);
    losses.push_back(*loss);
    sum += *loss;
    accuracy.error = sum / static_cast<double>(losses.size());
  }
  return accuracy;
}

}  // namespace ingot::quantize
