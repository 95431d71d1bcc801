#include "model.h"

#include "batch_probe.h"
#include "ingot/log.h"
#include "ingot/model_file.h"
#include "ingot/network.h"
#include "named_options.h"

namespace ingot::triton {
namespace {

namespace fs = std::filesystem;

fs::path version_folder(TRITONBACKEND_Model* model) {
  TRITONBACKEND_ArtifactType kind{};
  const char* folder = nullptr;
  uint64_t version = 0;
  check(TRITONBACKEND_ModelRepository(model, &kind, &folder));
  check(TRITONBACKEND_ModelVersion(model, &version));
  return fs::path(folder) / std::to_string(version);
}

fs::path find_model_file(const fs::path& folder) {
  // A model.plan beside an ONNX file may still be TensorRT's.
  if (is_plan_file(folder / "model.plan")) return folder / "model.plan";
  for (const char* name : {"model.onnx", "model.prototxt", "model.plan"})
    if (exists(folder / name)) return folder / name;
  fail(
      "'{}' has no model.onnx, model.plan or model.prototxt; name another file as "
      "default_model_filename",
      folder.string());
}

}  // namespace

Model::Model(TRITONBACKEND_Model* model) : config_(model) {
  const char* name = nullptr;
  check(TRITONBACKEND_ModelName(model, &name));
  name_ = name;

  const fs::path folder = version_folder(model);
  file_ = config_.file_name().empty() ? find_model_file(folder) : folder / config_.file_name();
  // Triton keeps an ONNX model with external data in a folder of that name.
  if (is_directory(file_)) file_ /= "model.onnx";
  options_ = options_for_folder(folder);

  const Engine engine = engine_on(config_.first_device());
  config_.complete(engine, [&] { return may_batch(engine); });
  config_.check_against(engine);
}

Options Model::options_for_folder(const fs::path& folder) const {
  Options options{.outputs = config_.output_names()};
  const fs::path caffemodel = fs::path(file_).replace_extension(".caffemodel");
  if (file_.extension() == ".prototxt" && exists(caffemodel)) options.weights = caffemodel;
  for (const auto& [name, value] : config_.parameters()) {
    if (name == "device") fail("the device is no parameter: choose it in instance_group");
    const bool is_path = name == "table" || name == "weights";
    integrations::set_option(options, name, is_path ? (folder / value).string() : value);
  }
  // A plan is served as it was tuned, and so needs no compiler.
  if (options.batch == 0 && !is_plan_file(file_)) options.shapes = shapes_to_tune_for(options);
  return options;
}

std::vector<Shapes> Model::shapes_to_tune_for(const Options& options) const {
  const Network network = Network::open(file_, options);
  std::vector<int64_t> batches = config_.usual_batch_sizes();
  if (batches.empty()) batches = {1};
  std::vector<Shapes> sets;
  for (const int64_t batch : batches) {
    Shapes& shapes = sets.emplace_back();
    for (const Network::Input& input : network.inputs()) {
      // Where the configuration does not fit the model, its check says so later.
      const Shape given = config_.input_shape(input.name).value_or(Shape());
      Shape shape = input.default_shape.empty() ? input.shape : input.default_shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (input.shape[axis] != kFree) continue;
        if (axis == 0 && (has_batch() || shape[axis] == kFree)) shape[axis] = batch;
        if (given.size() == shape.size() && given[axis] != kFree) shape[axis] = given[axis];
      }
      shapes[input.name] = shape;
    }
  }
  return sets;
}

bool Model::may_batch(const Engine& engine) const {
  Shapes shapes;
  for (const Binding& input : engine.inputs()) {
    Shape shape = config_.input_shape(input.name).value_or(Shape());
    if (!has_batch()) shape.insert(shape.begin(), kFree);
    shapes[input.name] = shape;
  }
  const std::optional<std::string> obstacle = obstacle_to_batching(engine, shapes);
  if (obstacle)
    log(Severity::note, fmt::format("'{}' gets no dynamic batching: {}", name_, *obstacle));
  return !obstacle;
}

Engine Model::engine_on(const Device& device) {
  const std::lock_guard lock(mutex_);
  const auto found = engines_by_device_.find(to_string(device));
  if (found != engines_by_device_.end()) return found->second;
  options_.device = device;
  return engines_by_device_.emplace(to_string(device), Engine::open(file_, options_)).first->second;
}

}  // namespace ingot::triton
