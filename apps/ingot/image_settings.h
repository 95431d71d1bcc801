#pragma once

#include <optional>

#include "commands.h"
#include "ingot/detection.h"

namespace ingot::cli {

/// The preset if one is named, else `fallback`, with the parts that are given on their own. Nothing
/// if both are missing.
std::optional<vision::Preprocessing> choose_preprocessing(
    const ImageArguments& arguments, const std::optional<vision::Preprocessing>& fallback);

/// All but the preprocessing, which may depend on the engine.
vision::Settings given_settings(const ImageArguments& arguments);

/// For a classifier or a segmenter. Where neither the options nor the engine tell, it warns and
/// takes the likeliest preset.
vision::Preprocessing preprocessing_or_guess(const Engine& engine, const Arguments& arguments);

/// Parts of the preprocessing that are given without a preset change the plan's, or the decoder's.
vision::Detector make_detector(const Engine& engine, vision::Settings given,
                               const ImageArguments& arguments);

}  // namespace ingot::cli
