#pragma once

#include "vision/detection/choice.h"

namespace ingot::vision {

/// For `Detector::int8_judge`. `evidence` is at any size.
Int8Options::Judge box_judge(const Decoder& decoder, const Evidence& evidence,
                             const ImageModel& model);

}  // namespace ingot::vision
