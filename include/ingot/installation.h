#pragma once

#include <string>

#include "ingot/device.h"

// What Ingot finds on this machine. Each throws, with the reason, if its part cannot be used.
namespace ingot {

/// The newest CUDA that the driver supports, as "13.0".
INGOT_API std::string cuda_driver_version();
/// Of the NVRTC that would compile kernels.
INGOT_API std::string cuda_compiler_version();
/// Whether this is a GPU that shares the host's memory, as on a Jetson. `MemoryKind::mapped` then
/// saves a copy.
INGOT_API bool is_integrated_gpu(const Device& device);

namespace vision {

/// FFmpeg's version and the usual formats that it decodes, as "FFmpeg 5.1.6: h264, hevc".
INGOT_API std::string describe_video_codecs();

}  // namespace vision
}  // namespace ingot
