#pragma once

#include <functional>
#include <span>

#include "vision/pipeline/batch_source.h"

namespace ingot::vision {

struct Job {
  size_t count;
  int64_t batch;
  size_t threads;
  const Classifier::Loader& load;
  /// Turns an image's scores into its best classes, on any thread.
  std::function<std::vector<Prediction>(std::span<const float>)> rank;
  const Classifier::Reporter& report;
};

/// Threads load images and put them in the open buffer in whatever order they finish. The one that
/// completes a buffer runs it while the others go on, and the calling thread reports the outcomes
/// in order.
void run_pipeline(BatchSource& source, const Job& job);

}  // namespace ingot::vision
