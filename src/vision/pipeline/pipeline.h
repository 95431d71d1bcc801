#pragma once

#include <functional>
#include <span>
#include <string>

#include "vision/pipeline/batch_source.h"

namespace ingot::vision {

/// A task's images, which are numbered from 0, and where their results go.
struct Job {
  size_t count;
  int64_t batch;
  size_t threads;
  /// On any thread. An Error refuses just that image.
  std::function<Image(size_t image)> load;
  /// On any thread. Row i of the float32 `outputs` is of `images[i]`, and lasts for the call.
  std::function<void(std::span<const size_t> images, const Tensor& outputs)> on_outputs;
  /// On any thread, for an image that is not run.
  std::function<void(size_t image, const std::string& error)> on_refusal;
  /// On the calling thread and in order, once the images in [first, end) have had one of the above.
  std::function<void(size_t first, size_t end)> on_finished;
};

/// Threads load images and put them in the open buffer in whatever order they finish. The one that
/// completes a buffer runs it while the others go on.
void run_pipeline(BatchSource& source, const Job& job);

}  // namespace ingot::vision
