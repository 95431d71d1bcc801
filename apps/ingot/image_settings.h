#pragma once

#include <optional>

#include "commands.h"
#include "ingot/vision.h"

namespace ingot::cli {

/// The preset if one is named, else `fallback`, with the parts that are given on their own. Nothing
/// if both are missing.
std::optional<vision::Preprocessing> choose_preprocessing(
    const ImageArguments& arguments, const std::optional<vision::Preprocessing>& fallback);

/// Empty without --labels.
std::vector<std::string> choose_labels(const ImageArguments& arguments);

}  // namespace ingot::cli
