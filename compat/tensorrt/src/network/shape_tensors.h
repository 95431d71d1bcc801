#pragma once

#include <set>

#include "support.h"

namespace ingot::trt {

/// Whether a tensor is small enough to be a shape tensor, and of a fixed size.
bool could_be_shape(const Shape& shape);

/// What TensorRT calls shape tensors: those whose values decide the shape of something that
/// `outputs` need, through nothing but the arithmetic that it does on the host.
std::set<std::string> tensors_that_decide_shapes(const Network& network,
                                                 const std::vector<std::string>& outputs);

}  // namespace ingot::trt
