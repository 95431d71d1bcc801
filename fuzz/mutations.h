#pragma once

#include <string>

#include "targets.h"

namespace ingot::fuzz {

/// A small change that mostly keeps the bytes well formed, so that they get past the parser. It
/// aims for `room` bytes at most.
std::string mutated(std::string bytes, Target::Form form, size_t room, unsigned seed);

}  // namespace ingot::fuzz
