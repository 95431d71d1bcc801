#pragma once

#include <memory>

#include "support.h"

namespace ingot::trt {

/// Ingot links neither library, so each comes from the plugin's own code. Null if that does not
/// link it, or there is no GPU.
struct LibraryHandles {
  /// Makes those that are still null.
  void create_for(const nv::IPluginV2& plugin);

  std::shared_ptr<cudnnContext> cudnn;
  std::shared_ptr<cublasContext> cublas;
};

}  // namespace ingot::trt
