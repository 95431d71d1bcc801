#pragma once

#include "NvInfer.h"
#include "NvInferPluginUtils.h"

/// Registers the stock plugins that docs/tensorrt.md lists. A network computes them with Ingot's
/// own operators, so a plan needs no creator for them.
extern "C" TENSORRTAPI bool initLibNvInferPlugins(void* logger,
                                                  const char* pluginNamespace) noexcept;
