#pragma once

#include "import/onnx/expansion.h"

namespace ingot::onnx {

/// One tensor whose rows are the sequence's items, which must have one shape.
Name stack_of(Expansion& e, const Container& sequence);
Name concatenation_of(Expansion& e, const Container& sequence, int64_t axis);

}  // namespace ingot::onnx
