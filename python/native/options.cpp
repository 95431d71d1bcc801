#include "options.h"

#include <fmt/format.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "ingot/detection.h"
#include "ingot/model_file.h"

namespace ingot::python {
namespace {

/// Reads keywords one at a time, and then refuses those that are left.
class Keywords {
 public:
  explicit Keywords(nb::handle given) : left_(nb::cast<nb::dict>(given.attr("copy")())) {}

  /// None if it was not given.
  nb::object take(const char* name) { return left_.attr("pop")(name, nb::none()); }

  /// Whether it was given.
  template <class Value>
  bool read(const char* name, Value& value) {
    const nb::object given = take(name);
    if (given.is_none()) return false;
    if (!nb::try_cast(given, value)) refuse(name, given);
    return true;
  }

  template <class Value>
  void choose(const char* name, Value& value, const std::map<std::string, Value>& choices) {
    std::string given;
    if (!read(name, given)) return;
    std::vector<std::string> names;
    for (const auto& [choice, unused] : choices) names.push_back(choice);
    if (!choices.contains(given))
      throw Error(
          fmt::format("unknown {} '{}'; there are {}", name, given, fmt::join(names, ", ")));
    value = choices.at(given);
  }

  void finish() const {
    for (const auto& [name, value] : left_)
      throw nb::type_error(
          nb::str("there is no option {!r}; see ingot.Options").format(name).c_str());
  }

 private:
  [[noreturn]] static void refuse(const char* name, nb::handle value) {
    throw nb::type_error(nb::str("the option {!r} cannot be {!r}").format(name, value).c_str());
  }

  nb::dict left_;
};

vision::Preprocessing to_preprocessing(nb::handle given) {
  using vision::Filter;
  using vision::Letterbox;
  if (nb::isinstance<nb::str>(given))
    return vision::Preprocessing::preset(nb::cast<std::string>(given));
  if (!nb::hasattr(given, "preset"))
    throw nb::type_error("preprocessing must be a preset's name, or a Preprocessing");
  Keywords parts(given.attr("__dict__"));
  std::string preset;
  vision::Preprocessing steps = parts.read("preset", preset) ? vision::Preprocessing::preset(preset)
                                                             : vision::Preprocessing{};
  parts.read("crop_fraction", steps.crop_fraction);
  parts.choose("filter", steps.filter,
               {{"bilinear", Filter::bilinear}, {"antialiased", Filter::antialiased}});
  parts.choose("letterbox", steps.letterbox,
               {{"none", Letterbox::none},
                {"centred", Letterbox::centred},
                {"top-left", Letterbox::top_left}});
  parts.read("fill", steps.fill);
  parts.read("bgr", steps.bgr);
  parts.read("scale", steps.scale);
  parts.read("mean", steps.mean);
  parts.read("deviation", steps.deviation);
  if (std::filesystem::path file; parts.read("mean_image", file))
    steps.mean_image = read_binaryproto(file);
  return steps;
}

/// `next_batch` is told each input's type, and gives arrays by name, or none at the end.
auto calibration_from(nb::handle next_batch) {
  return [next_batch](size_t, const std::map<std::string, TensorType>& inputs) {
    const nb::gil_scoped_acquire lock;
    nb::dict types;
    for (const auto& [name, input] : inputs)
      types[name.c_str()] = std::string(to_string(input.type));
    const auto arrays = nb::cast<ByName<ReadableArray>>(next_batch(types));
    Tensors batch = views_of(arrays);
    for (auto& [name, tensor] : batch) tensor = tensor.clone();
    return batch;
  };
}

void read_int8_options(Keywords& keywords, Int8Options& options) {
  using enum Int8Options::Method;
  if (const nb::object source = keywords.take("calibration"); !source.is_none())
    options.calibration = calibration_from(source);
  keywords.choose("method", options.method,
                  {{"min-max", min_max}, {"percentile", percentile}, {"entropy", entropy}});
  keywords.read("percentile", options.percentile);
  if (std::filesystem::path file; keywords.read("table", file))
    options.table = CalibrationTable::read(file);
  keywords.read("stand_in_ranges", options.stand_in_ranges);
  keywords.read("error_budget", options.error_budget);
  keywords.read("float_layers", options.float_layers);
  keywords.read("int8_layers", options.int8_layers);
  if (const nb::object judge = keywords.take("judge"); !judge.is_none()) {
    const vision::Detector* detector = nullptr;
    if (!nb::try_cast(nb::getattr(judge, "_native", judge), detector))
      throw nb::type_error("the option 'judge' must be a Detector");
    options.judge = detector->int8_judge();
  }
}

/// Also lets Ctrl-C stop a build.
auto progress_to(nb::handle report) {
  return [report](const Progress& progress) {
    const nb::gil_scoped_acquire lock;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!report.is_none()) report(std::string(progress.stage), progress.done, progress.total);
  };
}

vision::Settings read_settings(Keywords& keywords) {
  vision::Settings settings;
  const nb::object preprocessing = keywords.take("preprocessing");
  if (!preprocessing.is_none()) settings.preprocessing = to_preprocessing(preprocessing);
  const nb::object labels = keywords.take("labels");
  if (std::filesystem::path file; nb::try_cast(labels, file))
    settings.labels = vision::read_labels(file);
  else if (!labels.is_none() && !nb::try_cast(labels, settings.labels))
    throw nb::type_error("labels must be a file's path, or a list of names");
  keywords.read("decoder", settings.decoder);
  keywords.read("threshold", settings.threshold);
  keywords.read("iou", settings.iou);
  return settings;
}

}  // namespace

vision::Settings to_settings(const nb::dict& given) {
  Keywords keywords(given);
  const vision::Settings settings = read_settings(keywords);
  keywords.finish();
  return settings;
}

Options to_options(const nb::dict& given) {
  using enum Precision;
  Keywords keywords(given);
  Options options;
  if (std::string device; keywords.read("device", device)) options.device = Device::parse(device);
  keywords.choose("precision", options.precision,
                  {{"auto", automatic},
                   {"fp32", fp32},
                   {"tf32", tf32},
                   {"fp16", fp16},
                   {"bf16", bf16},
                   {"int8", int8},
                   {"fp8", fp8}});
  keywords.read("weights", options.weights);
  keywords.read("random_weights", options.random_weights);
  keywords.read("outputs", options.outputs);
  keywords.read("shapes", options.shapes);
  keywords.read("batch", options.batch);
  keywords.read("float32_layers", options.float32_layers);
  keywords.read("tune", options.tune);
  keywords.read("workspace_limit", options.workspace_limit);
  keywords.read("allow_fallback", options.allow_fallback);
  keywords.read("threads", options.threads);
  keywords.read("use_cache", options.use_cache);
  keywords.read("use_stored_kernels", options.use_stored_kernels);
  options.progress = progress_to(keywords.take("progress"));
  read_int8_options(keywords, options.int8);
  read_settings(keywords).store_in(options);
  keywords.finish();
  return options;
}

}  // namespace ingot::python
