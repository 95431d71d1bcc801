#pragma once

#include <nanobind/nanobind.h>

#include "ingot/vision.h"

namespace ingot::python {

/// From the keywords of `ingot.Options`. The result borrows their callables.
Options to_options(const nanobind::dict& keywords);

/// From those of them that are stored in a plan for the tasks. Any may be None.
vision::Settings to_settings(const nanobind::dict& keywords);

}  // namespace ingot::python
