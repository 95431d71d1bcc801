#pragma once

#include "NvInfer.h"

/// Succeeds, and registers nothing: Ingot has none of NVIDIA's stock plugins, and reads Caffe's SSD
/// layers itself.
extern "C" TENSORRTAPI bool initLibNvInferPlugins(void* logger,
                                                  const char* pluginNamespace) noexcept;
