#pragma once

#include <nanobind/nanobind.h>

namespace ingot::python {

/// Frames, video, and the tasks.
void bind_vision(nanobind::module_& module);

}  // namespace ingot::python
