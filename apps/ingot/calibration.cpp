#include "calibration.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "image_settings.h"
#include "inputs.h"
#include "npy.h"
#include "option_values.h"
#include "sources.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

using InputTypes = std::map<std::string, TensorType>;
using BatchReader = decltype(Int8Options::calibration);

/// With one input, each file is a batch. With several, each folder is, and has a NAME.npy for each
/// input.
BatchReader arrays_from(const std::vector<fs::path>& files) {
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

/// Gives images to a model as its task will.
class ImageFeeder {
 public:
  explicit ImageFeeder(const Arguments& arguments)
      : preprocessing_(arguments.image.preset.empty()
                           ? std::nullopt
                           : choose_preprocessing(arguments.image, std::nullopt)) {
    // Only an engine tells whether the model is a detector, and what a plan has stored.
    const ScopedLogSink quiet([](Severity, std::string_view) {});
    Options options = arguments.options;
    options.device = {Device::Kind::cpu};
    options.precision = Precision::fp32;
    options.int8 = {};
    options.tune = options.use_cache = false;
    const Engine engine = Engine::open(arguments.model, options);
    if (!preprocessing_) {
      const auto stored = vision::Settings::stored_in(engine).preprocessing;
      if (stored) preprocessing_ = choose_preprocessing(arguments.image, stored);
    }
    const vision::Settings given = given_settings(arguments.image);
    try {
      detector_ = make_detector(engine, given, arguments.image);
    } catch (const Error&) {
      if (!given.decoder.empty()) throw;
      if (!preprocessing_)
        fail<UsageError>(
            "calibrating on images needs --preprocess, with the preset that inference uses");
    }
  }

  const std::optional<vision::Detector>& detector() const { return detector_; }

  Tensors inputs_for(const vision::Image& image, const InputTypes& inputs) const {
    if (detector_) return detector_->inputs_for(image);
    if (inputs.size() != 1)
      fail("images suit a model with one input; calibrate this one with .npy files");
    const auto& [name, input] = *inputs.begin();
    return {{name, vision::preprocess(image, *preprocessing_, input)}};
  }

 private:
  std::optional<vision::Preprocessing> preprocessing_;
  std::optional<vision::Detector> detector_;
};

void calibrate_on_folder(const Arguments& arguments, Int8Options& options) {
  const fs::path& folder = arguments.int8.folder;
  if (!fs::is_directory(folder))
    fail("--calibrate takes a folder, and '{}' is none", folder.string());
  const auto [images, arrays, others] = vision::read_folder(folder);
  note_unused(others, "neither an image nor an array by its extension");
  if (images.empty() && arrays.empty())
    fail("the folder '{}' holds no images or .npy files", folder.string());
  // A mean among photos, or a preview among arrays, is not the data.
  if (arrays.size() >= images.size()) {
    note_unused(images, "the folder holds both images and .npy files, and the .npy files are used");
    options.calibration = arrays_from(arrays);
    return;
  }
  note_unused(arrays, "the folder holds both images and .npy files, and the images are used");
  calibrate_on_images(images, arguments, options);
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

bool gives_ranges(const Arguments& arguments) {
  const Int8Arguments& given = arguments.int8;
  return !given.folder.empty() || !given.table.empty() || arguments.options.int8.stand_in_ranges;
}

void calibrate_on_images(const std::vector<fs::path>& files, const Arguments& arguments,
                         Int8Options& options) {
  const auto feeder = std::make_shared<ImageFeeder>(arguments);
  if (feeder->detector()) options.judge = feeder->detector()->int8_judge();
  options.calibration = [=](size_t batch, const InputTypes& inputs) {
    return batch < files.size() ? feeder->inputs_for(vision::read_image(files[batch]), inputs)
                                : Tensors();
  };
}

bool needs_ranges(Precision precision) {
  return precision == Precision::int8 || precision == Precision::fp8;
}

void choose_int8_options(Arguments& arguments) {
  const Int8Arguments& given = arguments.int8;
  Int8Options& options = arguments.options.int8;
  for (const std::string& argument : given.layers) set_layer_precision(argument, arguments.options);
  const bool steers_int8 = !options.float_layers.empty() || !options.int8_layers.empty();
  if ((gives_ranges(arguments) || steers_int8) && !needs_ranges(arguments.options.precision))
    fail<UsageError>(
        "--calibrate, --table, --stand-in-ranges and --layer-precision NAME=float|int8 are for "
        "--precision int8 or fp8");
  if (steers_int8 && !gives_ranges(arguments))
    fail<UsageError>(
        "--layer-precision NAME=float|int8 needs --calibrate, --table or --stand-in-ranges");
  if (given.method == "min-max") options.method = Int8Options::Method::min_max;
  if (given.method == "entropy") options.method = Int8Options::Method::entropy;
  if (!given.table.empty()) options.table = CalibrationTable::read(given.table);
  if (!given.folder.empty()) calibrate_on_folder(arguments, options);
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
