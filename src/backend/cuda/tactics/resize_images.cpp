// The tactic for resize_images.cuh.
#include "backend/cuda/tactics/source_writer.h"
#include "backend/cuda/tactics/tactics.h"
#include "core/shape.h"

namespace ingot::cuda {

void propose_resize_images(Candidates& candidates) {
  constexpr int kThreads = 256;
  const auto step = std::make_shared<const Step>(candidates.step());
  auto source = [=] {
    const Shape& shape = step->output().shape;
    return SourceWriter({step.get()})
        .constants({{"kThreads", kThreads},
                    {"kHeight", shape[1]},
                    {"kWidth", shape[2]},
                    {"kAntialias", step->as<ResizeImages>()->antialias}})
        .epilogue("Epilogue", *step)
        .finish("resize_images.cuh");
  };
  auto prepare = [=](const Module& module) -> Launches {
    const int64_t pixels = step->output().size() / 3, bytes = step->inputs[0].size();
    const Launch launch = launch_of(module, ceil_div(pixels, kThreads), kThreads);
    return [=](const Addresses& at) {
      return std::vector{launch.with(arguments_of(*step, at, pixels), bytes)};
    };
  };
  candidates.add({"resize images", 1, source, prepare});
}

}  // namespace ingot::cuda
