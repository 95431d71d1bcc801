#pragma once

#include "ingot/vision.h"

namespace ingot::vision {

/// `given`, with the plan's parts for those that are not set.
Settings with_stored_parts(Settings given, const Engine& engine);

/// For a task that looks at all of an image: a crop becomes a stretch, with a note.
Preprocessing without_crop(Preprocessing preprocessing);

/// Empty if there are no labels. Throws if there are some, but none for this class.
std::string label_of(int64_t index, const Settings& settings);

}  // namespace ingot::vision
