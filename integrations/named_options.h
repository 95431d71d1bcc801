#pragma once

#include <string_view>

#include "ingot/options.h"

namespace ingot::integrations {

/// Sets an option that came as text, as docs/c.md lists them. An unknown name or value is an error
/// that lists the known ones.
void set_option(Options& options, std::string_view name, std::string_view value);

}  // namespace ingot::integrations
