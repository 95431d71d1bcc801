#include "calibration.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "folders.h"
#include "image_settings.h"
#include "inputs.h"
#include "npy.h"
#include "option_values.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

using InputTypes = std::map<std::string, TensorType>;
using Source = decltype(Int8Options::calibration);

/// With one input, each file is a batch. With several, each folder is, and has a NAME.npy for each
/// input.
Source arrays_from(const std::vector<fs::path>& files) {
  std::set<fs::path> parents;
  for (const fs::path& file : files) parents.insert(file.parent_path());
  const std::vector<fs::path> folders(parents.begin(), parents.end());
  return [files, folders](size_t batch, const InputTypes& inputs) {
    const bool has_one_input = inputs.size() == 1;
    const size_t batches = has_one_input ? files.size() : folders.size();
    Tensors tensors;
    if (batch >= batches) return tensors;
    for (const auto& [name, input] : inputs) {
      const fs::path file = has_one_input ? files[batch] : folders[batch] / (name + ".npy");
      const Tensor values = read_npy(file);
      const bool lacks_batch_axis = values.shape().size() + 1 == input.shape.size();
      Shape shape = values.shape();
      if (lacks_batch_axis) shape.insert(shape.begin(), 1);
      tensors[name] = converted(values.reshaped(shape), {name, input.type});
    }
    return tensors;
  };
}

Source images_from(const std::vector<fs::path>& files, const vision::Preprocessing& preprocessing) {
  return [=](size_t batch, const InputTypes& inputs) -> Tensors {
    if (inputs.size() != 1)
      fail("images suit a model with one input; calibrate this one with .npy files");
    const auto& [name, input] = *inputs.begin();
    if (batch >= files.size()) return {};
    return {{name, vision::preprocess(vision::read_image(files[batch]), preprocessing, input)}};
  };
}

Source calibration_source(const Arguments& arguments) {
  const fs::path& folder = arguments.int8.folder;
  if (!fs::is_directory(folder))
    fail("--calibrate takes a folder, and '{}' is none", folder.string());
  const auto [images, arrays, others] = read_folder(folder);
  note_unused(others, "neither an image nor an array by its extension");
  if (images.empty() && arrays.empty())
    fail("the folder '{}' holds no images or .npy files", folder.string());
  // A mean among photos, or a preview among arrays, is not the data.
  if (arrays.size() >= images.size()) {
    note_unused(images, "the folder holds both images and .npy files, and the .npy files are used");
    return arrays_from(arrays);
  }
  note_unused(arrays, "the folder holds both images and .npy files, and the images are used");
  const std::optional<vision::Preprocessing> preprocessing =
      choose_preprocessing(arguments.image, std::nullopt);
  if (!preprocessing)
    fail<UsageError>(
        "calibrating on images needs --preprocess, with the preset that inference uses");
  return images_from(images, *preprocessing);
}

void set_layer_precision(const std::string& argument, Options& options) {
  const auto [name, precision] = name_and_value(argument);
  const bool is_known = precision == "fp32" || precision == "float" || precision == "int8";
  if (name.empty() || !is_known)
    fail<UsageError>(
        "--layer-precision must be like conv1=fp32, conv1=float or conv1=int8, but is '{}'",
        argument);
  if (precision == "fp32")
    options.float32_layers.insert(name);
  else if (precision == "int8")
    options.int8.int8_layers.insert(name);
  else
    options.int8.float_layers.insert(name);
}

}  // namespace

void choose_int8_options(Arguments& arguments) {
  const Int8Arguments& given = arguments.int8;
  Int8Options& options = arguments.options.int8;
  const bool gives_ranges =
      !given.folder.empty() || !given.table.empty() || options.stand_in_ranges;
  for (const std::string& argument : given.layers) set_layer_precision(argument, arguments.options);
  const bool steers_int8 = !options.float_layers.empty() || !options.int8_layers.empty();
  if ((gives_ranges || steers_int8) && arguments.options.precision != Precision::int8)
    fail<UsageError>(
        "--calibrate, --table, --stand-in-ranges and --layer-precision NAME=float|int8 are for "
        "--precision int8");
  if (steers_int8 && !gives_ranges)
    fail<UsageError>(
        "--layer-precision NAME=float|int8 needs --calibrate, --table or --stand-in-ranges");
  if (given.method == "min-max") options.method = Int8Options::Method::min_max;
  if (given.method == "entropy") options.method = Int8Options::Method::entropy;
  if (!given.table.empty()) options.table = CalibrationTable::read(given.table);
  if (!given.folder.empty()) options.calibration = calibration_source(arguments);
}

Json to_json(const Quantization& quantization) {
  return Json::object({{"ranges", quantization.table.ranges.size()},
                       {"stand_in_ranges", quantization.has_stand_in_ranges},
                       {"float_layers", quantization.float_layers},
                       {"guarded_layers", quantization.guarded_layers},
                       {"samples", quantization.samples},
                       {"error", quantization.error},
                       {"agreement", quantization.agreement}});
}

}  // namespace ingot::cli
