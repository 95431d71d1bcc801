#pragma once

#include "runtime/executable.h"

namespace ingot {

/// Logs a warning for the steps that leave a GPU for the host at these input shapes, with their
/// share of a run on zeros.
void warn_of_fallbacks(Executable& executable, const Shapes& shapes);

}  // namespace ingot
