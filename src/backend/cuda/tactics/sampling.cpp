#include "backend/cuda/tactics/sampling.h"

#include "backend/cuda/tactics/views.h"

namespace ingot::cuda {
namespace {

std::string images_type(SourceWriter& writer, const View& images) {
  std::vector<std::string> arguments{writer.matrix(images, Columns::free),
                                     writer.size(images.strides[0])};
  for (size_t axis = 1; axis + 1 < images.rank(); ++axis)
    arguments.push_back(
        instance("Axis", {writer.size(images.shape[axis]), writer.size(images.strides[axis])}));
  return instance("SampledImages", arguments);
}

std::string region_source(SourceWriter& writer, const Step& step, const RegionPooling& pooling) {
  const std::string settings =
      config("RegionConfig", {{"height", step.output().shape[1]},
                              {"width", step.output().shape[2]},
                              {"scale", pooling.scale},
                              {"samples", pooling.samples},
                              {"is_centred", pooling.is_centred},
                              {"averages", pooling.averages},
                              {"farthest_corner", RegionPooling::kFarthestCorner}});
  return instance(
      "RegionSource",
      {settings, images_type(writer, step.inputs[0]), writer.size(step.inputs[0].shape[0]),
       writer.matrix(step.inputs[1], Columns::free), writer.matrix(step.inputs[2], Columns::free)});
}

}  // namespace

Step with_channels_last(const Step& step) {
  Step arranged = with_output_order(step, channels_last_order(step.output().rank()));
  arranged.inputs[0] = step.inputs[0].transposed(channels_last_order(step.inputs[0].rank()));
  return arranged;
}

std::string sampling_source(SourceWriter& writer, const Step& step) {
  if (const auto* pooling = step.as<RegionPooling>()) return region_source(writer, step, *pooling);
  const Sampling& sampling = *step.as<Sampling>();
  const View& places = step.inputs[1];
  const std::string settings =
      config("SamplingConfig", {{"mode", "SamplingMode", sampling.mode},
                                {"padding", "SamplingPadding", sampling.padding},
                                {"units", "SamplingUnits", sampling.units}});
  const int64_t points = places.size() / places.shape.front() / places.shape.back();
  return instance("SamplingSource", {settings, images_type(writer, step.inputs[0]),
                                     writer.matrix(places, Columns::free), writer.size(points)});
}

}  // namespace ingot::cuda
