#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <span>

#include "core/cores.h"
#include "ingot/log.h"
#include "ingot/vision.h"
#include "vision/labels/classes.h"
#include "vision/pipeline/pipeline.h"
#include "vision/support.h"
#include "vision/tasks/ranking.h"
#include "vision/tasks/settings.h"

namespace ingot::vision {
namespace {

const Binding& only(const std::vector<Binding>& bindings, std::string_view role) {
  if (bindings.size() == 1) return bindings[0];
  std::vector<std::string> names;
  for (const Binding& binding : bindings) names.push_back(fmt::format(" '{}'", binding.name));
  fail("a classifier has one {}, but this model has {}:{}", role, bindings.size(),
       fmt::join(names, ""));
}

/// 0 unless the sizes are known.
int64_t scores_per_image(const Shape& scores, int64_t batch) {
  if (scores.empty() || std::ranges::count(scores, kFree) > 0) return 0;
  return element_count(scores) / batch;
}

std::span<const float> row_of(const Tensor& scores, size_t row) {
  const auto classes = static_cast<size_t>(scores.shape()[1]);
  return {scores.data<float>() + row * classes, classes};
}

/// Keeps outcomes, from any thread, until it is their turn to be reported.
class PendingOutcomes {
 public:
  void add(Outcome outcome) {
    const std::lock_guard lock(mutex_);
    const size_t image = outcome.index;
    outcomes_.emplace(image, std::move(outcome));
  }

  std::vector<Outcome> take(size_t first, size_t end) {
    const std::lock_guard lock(mutex_);
    std::vector<Outcome> taken;
    for (size_t image = first; image < end; ++image) {
      taken.push_back(std::move(outcomes_.at(image)));
      outcomes_.erase(image);
    }
    return taken;
  }

 private:
  std::mutex mutex_;
  std::map<size_t, Outcome> outcomes_;
};

void check_top(int top) {
  if (top < 1) fail("top must be positive, but is {}", top);
}

bool is_on_gpu(const Model& model) { return model.engine.device().kind == Device::Kind::cuda; }

size_t usual_threads(const Model& model) {
  // A thread or two are always waiting their turn on a GPU, and their cores should not.
  return usable_cores() + (is_on_gpu(model) ? 2 : 0);
}

int64_t batch_for(const Model& model, int64_t wanted, size_t count) {
  const int64_t own = model.input().default_shape[0];
  if (!model.has_free_batch()) return own;
  // Each batch costs a GPU's driver and the threads a fixed time, which rivals a few images'
  // inference.
  const int64_t usual = std::max<int64_t>(own, is_on_gpu(model) ? 32 : 16);
  return std::min(wanted > 0 ? wanted : usual, static_cast<int64_t>(count));
}

std::unique_ptr<BatchSource> source_for(const Model& model, int64_t batch,
                                        std::optional<bool> on_device) {
  if (!on_device.value_or(is_on_gpu(model))) return host_source(model, batch);
  try {
    return device_source(model, batch);
  } catch (const Error& error) {
    if (on_device.has_value()) throw;
    log(Severity::note, fmt::format("preprocessing on the CPU: {}", error.what()));
    return host_source(model, batch);
  }
}

}  // namespace

Classifier::Classifier(const Engine& engine, Settings settings)
    : engine_(engine),
      context_(engine.create_context()),
      settings_(with_stored_parts(std::move(settings), engine)) {
  const Binding& input = only(engine.inputs(), "input");
  if (!settings_.preprocessing) fail("the plan holds no preprocessing, and none was given");

  // A trial shows at once whether the input, and any mean image, suit.
  Shape shape =
      preprocess({1, 1, {0, 0, 0}}, preprocessing(), {input.type, input.default_shape}).shape();
  if (input.shape[0] == 0)
    fail("input '{}' is {}, so it takes no images", input.name, ingot::to_string(input.shape));
  if (input.shape[0] != kFree) shape[0] = input.shape[0];
  context_.set_shape(input.name, shape);
  const std::string& output = only(engine.outputs(), "output").name;
  const Shape scores = context_.shape(output);
  const int64_t classes = scores_per_image(scores, shape[0]);
  if (classes < 2 || std::ranges::count(scores, classes) == 0)
    fail("output '{}' is {}, which is not a score for each class", output,
         ingot::to_string(scores));
  match_labels(settings_.labels, classes, settings_.labels_file);
}

std::vector<Prediction> Classifier::classify(const Image& image, int top) {
  check_top(top);
  const Model model{engine_, context_, preprocessing()};
  const std::unique_ptr<BatchSource> source = host_source(model, batch_for(model, 1, 1));
  const std::unique_ptr<BatchBuffer> buffer = source->make_buffer();
  buffer->put(image, 0, 0);
  const Tensor scores = buffer->run(1, buffer->bytes_for(image));
  return best_classes(row_of(scores, 0), settings_.labels, top);
}

void Classifier::classify(size_t count, const Loader& load, const Reporter& report, int top,
                          const Batching& batching) {
  check_top(top);
  if (batching.batch < 0 || batching.threads < 0)
    fail("the batch is {} and the threads are {}, but neither may be negative", batching.batch,
         batching.threads);
  if (count == 0) return;
  const Model model{engine_, context_, preprocessing()};
  const int64_t batch = batch_for(model, batching.batch, count);
  const size_t threads =
      std::min(count, batching.threads > 0 ? batching.threads : usual_threads(model));
  PendingOutcomes pending;
  Job job{.count = count, .batch = batch, .threads = threads, .load = std::cref(load)};
  job.on_outputs = [&](std::span<const size_t> images, const Tensor& scores) {
    for (size_t row = 0; row < images.size(); ++row)
      pending.add({images[row], best_classes(row_of(scores, row), settings_.labels, top)});
  };
  job.on_refusal = [&](size_t image, const std::string& error) { pending.add({image, {}, error}); };
  job.on_finished = [&](size_t first, size_t end) { report(pending.take(first, end)); };
  const std::unique_ptr<BatchSource> source =
      source_for(model, batch, batching.preprocess_on_device);
  run_pipeline(*source, job);
}

}  // namespace ingot::vision
