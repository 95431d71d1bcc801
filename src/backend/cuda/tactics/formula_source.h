#pragma once

#include <string>

#include "steps/step.h"

namespace ingot::cuda {

/// A number, as a kernel's source has it.
std::string literal(double value, DataType type);

/// A member function `value(anchor, operands...)` that computes the step's epilogue with the
/// primitives of functions.cuh.
std::string formula_source(const Step& step);

}  // namespace ingot::cuda
