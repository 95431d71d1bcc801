#pragma once

#include <string_view>

namespace ingot {

/// The operator that an importer puts in place of a node that it cannot read, so that the node does
/// no harm while it is unused. `check_operators` throws its attribute "reason".
inline constexpr std::string_view kRefusal = "ingot.Refusal";

}  // namespace ingot
