#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ingot/tensor.h"

// How a floating-point model is brought to 8 bits; docs/precision.md has the whole picture.
namespace ingot {

/// For each tensor, the largest magnitude that its 8 bits must cover.
using Ranges = std::map<std::string, float>;

struct INGOT_API CalibrationTable {
  /// TensorRT's text calibration cache does not record its model.
  enum class Format { ingot, tensorrt };

  /// A digest of the model's weights. If it is not empty, the table is refused for any other model.
  std::string model;
  Ranges ranges;

  /// Of either format.
  static CalibrationTable parse(std::string_view text);
  static CalibrationTable read(const std::filesystem::path& path);
  std::string text(Format format = Format::ingot) const;
  /// Writes the text atomically. It replaces only a table or an empty file.
  void save(const std::filesystem::path& path, Format format = Format::ingot) const;
};

/// For `Precision::int8`. A tensor's range comes from `ranges`, else `table`, else calibration,
/// else a stand-in.
struct Int8Options {
  enum class Method {
    min_max,     ///< nothing that was seen is clipped
    percentile,  ///< the rarest large magnitudes are clipped
    entropy,     ///< clips where the 8-bit distribution is closest to the real one
  };

  /// Yields batch 0, 1, 2 and so on of real inputs, and then no tensors. It is told each input's
  /// type and default shape. Large data waits in a temporary file during the build. The batches'
  /// sizes and order do not change the result.
  std::function<Tensors(size_t batch, const std::map<std::string, TensorType>& inputs)> calibration;
  Method method = Method::percentile;
  double percentile = 99.999;

  CalibrationTable table;
  Ranges ranges;
  /// Makes up the ranges that are missing. Such an engine is for timing: its outputs mean nothing.
  bool stand_in_ranges = false;

  /// The accuracy guard keeps the most harmful layers in floating point until `Quantization::error`
  /// is within this. It needs `calibration`. Infinity turns it off.
  double error_budget = 0.1;
  /// Layers that stay in floating point, and layers that go to int8 whatever it costs.
  std::set<std::string> float_layers, int8_layers;

  /// Gives the share of a sample's results that int8 loses, from 0 to 1, or nothing if float32 has
  /// none to lose.
  using Judge = std::function<std::optional<double>(
      const Tensors& inputs, const Tensors& int8_outputs, const Tensors& float32_outputs)>;
  /// If it is set, the guard's error is its mean. The engine cache tells only whether there is one.
  Judge judge;
};

/// What an int8 build decided, and what that costs.
struct Quantization {
  CalibrationTable table;
  bool has_stand_in_ranges = false;
  /// The convolutions and products with weights that stay in floating point, for whatever reason.
  std::vector<std::string> float_layers;
  /// Those of them that the accuracy guard chose, the most harmful first.
  std::vector<std::string> guarded_layers;

  /// How many calibration samples the two figures below were measured on; 0 if they were not.
  int64_t samples = 0;
  /// The root mean square of the difference from float32, over the standard deviation of float32's
  /// values, for the output where that is largest; or else the mean of `Int8Options::judge`.
  double error = 0;
  /// Top-1 agreement: how often the first output has its largest value along axis 1 where float32
  /// has it. With a judge, or an output that is selected or of unlike parts, 1 less the error.
  double agreement = 0;
};

}  // namespace ingot
