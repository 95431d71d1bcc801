#pragma once

#include "support.h"

namespace ingot::trt {

/// The type under which a plan holds every IPlugin.
inline constexpr const char* kFirstGenerationType = "IPlugin";

// The caller destroys what these two give. The IPlugin behind it stays the program's.
nv::IPluginV2* as_second_generation(nv::IPlugin& plugin);
/// Throws if the factory is null, or makes nothing.
nv::IPluginV2* restore_first_generation(const std::string& layer, std::string_view data,
                                        nv::IPluginFactory* factory);

}  // namespace ingot::trt
