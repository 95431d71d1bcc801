#pragma once

#include <nanobind/nanobind.h>

#include "ingot/vision.h"

namespace ingot::python {

/// From the keywords of `ingot.Options`. The result borrows their callables.
Options to_options(const nanobind::dict& keywords);

/// From an `ingot.Preprocessing` or a preset's name, and a list or a file of labels. Either may be
/// None.
vision::Settings to_settings(nanobind::handle preprocessing, nanobind::handle labels);

}  // namespace ingot::python
