#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <span>

#include "ingot/log.h"
#include "ingot/vision.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

const Binding& only(const std::vector<Binding>& bindings, std::string_view role) {
  if (bindings.size() == 1) return bindings[0];
  std::string names;
  for (const Binding& binding : bindings) names += fmt::format(" '{}'", binding.name);
  fail("a classifier has one {}, but this model has {}:{}", role, bindings.size(), names);
}

bool is_background(std::string name) {
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return name.find("background") != std::string::npos || name == "dummy" || name == "???";
}

/// TensorFlow's ImageNet models and label lists put a background class first; other frameworks' do not.
void match_labels(std::vector<std::string>& labels, size_t classes) {
  constexpr size_t kImageNetClasses = 1000;
  if (labels.empty() || labels.size() == classes) return;
  const std::string counts = fmt::format("there are {} labels for {} classes", labels.size(), classes);
  if (labels.size() == classes + 1 && (classes == kImageNetClasses || is_background(labels[0]))) {
    log(Severity::note,
        fmt::format("{}: taking the first, '{}', as a background label and skipping it", counts, labels[0]));
    labels.erase(labels.begin());
  } else if (labels.size() == kImageNetClasses && classes == kImageNetClasses + 1) {
    log(Severity::note, counts + ": taking class 0 as the background, so the labels are offset by one");
    labels.insert(labels.begin(), "background");
  } else {
    fail("{}", counts);
  }
}

std::vector<float> probabilities(std::span<const float> scores) {
  constexpr double kRoundingOfSum = 1e-2;  // of float16 probabilities
  if (!std::ranges::all_of(scores, [](float score) { return std::isfinite(score); }))
    fail("the network's output is not finite; check the preprocessing, or try fp32");
  std::vector<float> result(scores.begin(), scores.end());
  const auto total = [&] { return std::accumulate(result.begin(), result.end(), 0.0); };
  const auto [least, most] = std::ranges::minmax(scores);
  if (least >= 0 && std::abs(total() - 1) <= kRoundingOfSum) return result;
  for (float& value : result) value = std::exp(value - most);
  const auto sum = static_cast<float>(total());
  for (float& value : result) value /= sum;
  return result;
}

std::vector<Prediction> best_classes(std::span<const float> scores, const std::vector<std::string>& labels,
                                     size_t top) {
  const std::vector<float> probability = probabilities(scores);
  std::vector<int64_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) { return scores[a] > scores[b]; });
  order.resize(std::min(top, order.size()));
  std::vector<Prediction> best;
  for (const int64_t index : order) best.push_back({index, labels.empty() ? "" : labels[index], probability[index]});
  return best;
}

}  // namespace

Classifier::Classifier(const Engine& engine, Settings settings)
    : context_(engine.create_context()), settings_(std::move(settings)), input_(only(engine.inputs(), "input")) {
  Settings stored = Settings::stored_in(engine);
  if (settings_.labels.empty()) settings_.labels = std::move(stored.labels);
  if (!settings_.preprocessing) settings_.preprocessing = std::move(stored.preprocessing);
  if (!settings_.preprocessing) fail("the plan holds no preprocessing, and none was given");

  // A trial shows at once whether the input, and any mean image, suit.
  Shape shape = prepare({1, 1, {0, 0, 0}}).shape();
  if (input_.shape[0] != kFree) shape[0] = input_.shape[0];
  context_.set_shape(input_.name, shape);
  const std::string& output = only(engine.outputs(), "output").name;
  const Shape scores = context_.shape(output);
  const int64_t classes =
      scores.empty() || std::ranges::count(scores, kFree) > 0 ? 0 : element_count(scores) / shape[0];
  if (classes < 2 || std::ranges::count(scores, classes) == 0)
    fail("output '{}' is {}, which is not a score for each class", output, ingot::to_string(scores));
  match_labels(settings_.labels, classes);
}

Tensor Classifier::prepare(const Image& image) const {
  return preprocess(image, preprocessing(), {input_.type, input_.default_shape});
}

std::vector<Prediction> Classifier::classify(const Image& image, int top) {
  return classify(std::vector{prepare(image)}, top)[0];
}

std::vector<std::vector<Prediction>> Classifier::classify(const std::vector<Tensor>& samples, int top) {
  if (top < 1) fail("top must be positive, but is {}", top);
  Shape sample_shape = input_.default_shape, batch_shape = input_.default_shape;
  sample_shape[0] = 1;
  // A fixed batch takes the samples in turns, and the last turn is filled up with zeros.
  const int64_t batch = batch_shape[0] = input_.shape[0] == kFree ? std::ssize(samples) : input_.shape[0];

  std::vector<std::vector<Prediction>> results;
  while (results.size() < samples.size()) {
    const auto turn =
        std::span(samples).subspan(results.size(), std::min<size_t>(batch, samples.size() - results.size()));
    const Tensor input(input_.type, batch_shape);
    for (size_t i = 0; i < turn.size(); ++i) {
      if (turn[i].type() != input_.type || turn[i].shape() != sample_shape)
        fail("a sample must be {} {}, as prepare() makes it", ingot::to_string(input_.type),
             ingot::to_string(sample_shape));
      std::memcpy(static_cast<char*>(input.data()) + i * turn[i].bytes(), turn[i].data(), turn[i].bytes());
    }
    const Tensor scores = context_.run({{input_.name, input}}).begin()->second.cast(DataType::float32);
    const size_t classes = scores.size() / batch;
    if (batch > 1 && scores.shape()[0] != batch)
      fail("the output is {} for a batch of {}; this model takes one image at a time", ingot::to_string(scores.shape()),
           batch);
    for (size_t i = 0; i < turn.size(); ++i)
      results.push_back(best_classes({scores.data<float>() + i * classes, classes}, settings_.labels, top));
  }
  return results;
}

}  // namespace ingot::vision
