#pragma once

#include <string>

#include "ingot/error.h"

// What Ingot finds on this machine. Each throws, with the reason, if its part cannot be used.
namespace ingot {

/// The newest CUDA that the driver supports, as "13.0".
INGOT_API std::string cuda_driver_version();
/// Of the NVRTC that would compile kernels.
INGOT_API std::string cuda_compiler_version();

namespace vision {

/// FFmpeg's version and the usual formats that it decodes, as "FFmpeg 5.1.6: h264, hevc".
INGOT_API std::string describe_video_codecs();

}  // namespace vision
}  // namespace ingot
