#pragma once

#include "vision/detection/head.h"
#include "vision/pipeline/image_model.h"

namespace ingot::vision {

/// One form of outputs. Several forms may share a name.
struct Decoder {
  std::string_view name;
  std::optional<Head> (*head_for)(const Evidence&);
  /// The preprocessing that such models usually have.
  std::string_view preset;
  /// Whether nearly all of them have it, so that taking it needs no warning.
  bool is_preset_standard;
  Limits limits;
};

/// The input's sides, or for a model that leaves them free, those that it was trained at or else
/// the usual ones.
Sides usual_sides(const ImageModel& model);

Evidence evidence_of(const ImageModel& model, Sides input, const Settings& settings);

/// The one of that name that fits; without a name, the one that the evidence points to. Where there
/// is doubt it throws, and names the choices.
const Decoder& choose_decoder(const Evidence& evidence, std::string_view name);

/// Whether the outputs leave no doubt that the engine is a detector, and of which kind.
bool is_surely_detector(const Engine& engine, const Settings& settings);

/// Throws unless the decoder is known, and the threshold and the IoU are from 0 to 1.
void check_detection_settings(const Settings& settings);

}  // namespace ingot::vision
