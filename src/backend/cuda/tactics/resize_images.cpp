// The tactic for resize_images.cuh.
#include "backend/cuda/tactics/tactics.h"
#include "core/shape.h"

namespace ingot::cuda::resize_images {

void propose(Candidates& candidates) {
  constexpr int kThreads = 256;
  constexpr int64_t kShortLayout = 7;
  const auto step = std::make_shared<const Step>(candidates.step());
  auto source = [=] {
    const Shape& shape = step->output().shape;
    // The output's size is an attribute, so the fixed form serves every input.
    SourceWriter writer("resize_images.cuh", Form::fixed, {step.get()});
    const std::string settings =
        config("ResizeImagesConfig", {{"threads", kThreads},
                                      {"height", shape[1]},
                                      {"width", shape[2]},
                                      {"antialias", step->as<ResizeImages>()->antialias},
                                      {"has_sampling", step->inputs[1].shape[1] > kShortLayout}});
    return writer.finish(
        {instance("ResizeImages", {settings, writer.epilogue(*step, Columns::fixed)}),
         {"long long"}});
  };
  auto prepare = [=](const Module& module) -> Launches {
    const int64_t pixels = step->output().size() / 3;
    const int64_t bytes = step->inputs[0].size();
    const Launch launch = launch_of(module, ceil_div(pixels, kThreads), kThreads);
    return [=](const Addresses& at) {
      return std::vector{launch.with(arguments_of(*step, at, pixels), bytes)};
    };
  };
  candidates.add({"resize images", 1, source, prepare});
}

}  // namespace ingot::cuda::resize_images
