#pragma once

#include "ingot/engine.h"
#include "vision/labels/forms.h"

// Labels beside the model that they are for.
namespace ingot::vision {

bool is_background(const std::string& label);

/// Nothing unless the engine's only output is a score for each class of each sample.
std::optional<size_t> class_count(const Engine& engine);

/// Adds or drops a first label that stands for no class, and says so. Other mismatches throw.
void match_labels(Labels& labels, size_t classes, const std::filesystem::path& file);

/// The class names that the model's exporter stored, if they can be read and fit.
Labels labels_in_metadata(const Engine& engine);

}  // namespace ingot::vision
