#include "config.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

namespace ingot::triton {
namespace {

using Json = nlohmann::json;

constexpr uint32_t kConfigVersion = 1;

Json json_in(TRITONSERVER_Message* message) {
  const char* text = nullptr;
  size_t bytes = 0;
  check(TRITONSERVER_MessageSerializeToJson(message, &text, &bytes));
  return Json::parse(text, text + bytes);
}

/// Null, and so empty, if it is left out.
const Json& field(const Json& object, const std::string& name) {
  static const Json kAbsent;
  return object.contains(name) ? object[name] : kAbsent;
}

/// The server's --backend-config=default-max-batch-size.
int64_t default_max_batch_size(TRITONBACKEND_Model* model) {
  TRITONBACKEND_Backend* backend = nullptr;
  TRITONSERVER_Message* settings = nullptr;
  check(TRITONBACKEND_ModelBackend(model, &backend));
  check(TRITONBACKEND_BackendConfig(backend, &settings));
  return std::stoll(json_in(settings).at("cmdline").value("default-max-batch-size", "4"));
}

/// As a prototxt gives one, or a plan was built for. Clients will send batches of that size.
int64_t declared_batch_size(const Engine& engine) {
  int64_t size = 0;
  for (const Binding& input : engine.inputs())
    if (!input.default_shape.empty()) size = std::max(size, input.default_shape.front());
  return size;
}

void refuse_what_is_unsupported(const Json& config) {
  for (const char* setting : {"sequence_batching", "batch_input", "batch_output"})
    if (config.contains(setting) && config[setting] != Json::array())
      fail("Ingot's backend does not support {}", setting);
  if (field(field(config, "model_transaction_policy"), "decoupled") == true)
    fail("Ingot's backend does not support decoupled models");
  for (const Json& input : field(config, "input"))
    for (const char* setting : {"allow_ragged_batch", "optional", "is_shape_tensor"})
      if (input.value(setting, false))
        fail("input '{}' has {}, which Ingot's backend does not support", input.value("name", ""),
             setting);
}

const Json* find_named(const Json& tensors, const std::string& name) {
  for (const Json& tensor : tensors)
    if (tensor["name"] == name) return &tensor;
  return nullptr;
}

/// As the model sees the tensor. Triton's -1 is `kFree`.
std::optional<Shape> configured_shape(const Json* tensor, bool has_batch) {
  if (!tensor || field(*tensor, "dims").empty()) return std::nullopt;
  Shape shape = tensor->contains("reshape") ? tensor->at("reshape").value("shape", Shape())
                                            : tensor->at("dims").get<Shape>();
  if (has_batch) shape.insert(shape.begin(), kFree);
  return shape;
}

/// Whether some sizes are given for all of a tensor's axes, which leaves none for a batch.
bool lists_every_axis(const Json& tensors, const std::vector<Binding>& bindings) {
  return std::ranges::any_of(bindings, [&](const Binding& binding) {
    const auto shape = configured_shape(find_named(tensors, binding.name), false);
    return shape && shape->size() >= binding.shape.size();
  });
}

void complete_tensor(Json& tensor, const Binding& binding, bool has_batch) {
  if (tensor.value("data_type", "TYPE_INVALID") == "TYPE_INVALID")
    tensor["data_type"] = configured_type(binding.type);
  if (!field(tensor, "dims").empty()) return;
  Shape dims = binding.shape;
  if (has_batch && !dims.empty()) dims.erase(dims.begin());
  if (dims.empty() && has_batch) tensor["reshape"]["shape"] = Shape();
  tensor["dims"] = as_served(dims);
}

void complete_tensors(Json& tensors, const std::vector<Binding>& bindings, bool has_batch) {
  for (const Binding& binding : bindings) {
    if (!find_named(tensors, binding.name)) tensors.push_back({{"name", binding.name}});
    for (Json& tensor : tensors)
      if (tensor["name"] == binding.name) complete_tensor(tensor, binding, has_batch);
  }
}

bool may_be_equal(int64_t a, int64_t b) { return a == b || a == kFree || b == kFree; }

void check_tensor(const std::string& title, const Json& tensor, const Binding& binding,
                  int64_t max_batch_size) {
  const std::string type = tensor.value("data_type", "TYPE_INVALID");
  if (type != configured_type(binding.type))
    fail("{} is {} in the configuration, but {} in the model", title, type,
         configured_type(binding.type));

  const Shape shape = configured_shape(&tensor, max_batch_size > 0).value_or(Shape());
  const Shape expected = max_batch_size > 0 ? binding.shape : as_served(binding.shape);
  if (!std::ranges::equal(shape, expected, may_be_equal))
    fail("{} is {} in the configuration{}, but {} in the model", title, to_string(shape),
         max_batch_size > 0 ? ", with the batch" : "", to_string(binding.shape));

  if (max_batch_size == 0 || binding.shape.front() == kFree) return;
  if (max_batch_size > 1 || binding.shape.front() != 1)
    fail(
        "max_batch_size is {}, but {} is {} in the model; make it 0, or export the model with a "
        "free batch",
        max_batch_size, title, to_string(binding.shape));
}

void check_tensors(const Json& config, const std::string& role,
                   const std::vector<Binding>& bindings, int64_t max_batch_size) {
  std::vector<std::string> names;
  for (const Binding& binding : bindings) names.push_back(binding.name);
  for (const Json& tensor : field(config, role)) {
    const std::string name = tensor["name"];
    if (std::ranges::count(names, name) == 0)
      fail("the model has no {} '{}', only '{}'", role, name, fmt::join(names, "', '"));
  }
  for (const Binding& binding : bindings) {
    const std::string title = fmt::format("{} '{}'", role, binding.name);
    const Json* tensor = find_named(field(config, role), binding.name);
    if (!tensor) fail("the configuration lacks the model's {}", title);
    check_tensor(title, *tensor, binding, max_batch_size);
  }
}

}  // namespace

Config::Config(TRITONBACKEND_Model* model) : model_(model) {
  TRITONSERVER_Message* message = nullptr;
  check(TRITONBACKEND_ModelConfig(model, kConfigVersion, &message));
  const std::shared_ptr<TRITONSERVER_Message> owner(message, TRITONSERVER_MessageDelete);
  json_ = std::make_unique<Json>(json_in(message));
  refuse_what_is_unsupported(*json_);
}

Config::~Config() = default;

int64_t Config::max_batch_size() const { return json_->value("max_batch_size", 0); }

std::vector<int64_t> Config::usual_batch_sizes() const {
  if (max_batch_size() == 0) return {};
  std::set<int64_t> sizes{1, max_batch_size()};
  for (const Json& size : field(field(*json_, "dynamic_batching"), "preferred_batch_size"))
    sizes.insert(size.get<int64_t>());
  return {sizes.begin(), sizes.end()};
}

std::string Config::file_name() const { return json_->value("default_model_filename", ""); }

std::map<std::string, std::string> Config::parameters() const {
  std::map<std::string, std::string> values;
  for (const auto& [name, value] : field(*json_, "parameters").items())
    if (!name.starts_with("TRITON_")) values[name] = value.value("string_value", "");
  return values;
}

std::vector<std::string> Config::output_names() const {
  std::vector<std::string> names;
  for (const Json& output : field(*json_, "output")) names.push_back(output["name"]);
  return names;
}

std::optional<Shape> Config::input_shape(const std::string& name) const {
  return configured_shape(find_named(field(*json_, "input"), name), max_batch_size() > 0);
}

Device Config::first_device() const {
  const Json& group = json_->at("instance_group").at(0);
  if (group["kind"] == "KIND_CPU") return {Device::Kind::cpu};
  if (group["kind"] == "KIND_GPU") return {Device::Kind::cuda, group.at("gpus").at(0).get<int>()};
  return {};
}

void Config::complete_batching(const std::function<bool()>& may_batch, const Engine& engine) {
  Json& config = *json_;
  const bool leaves_size_open = max_batch_size() == 0 &&
                                !lists_every_axis(config["input"], engine.inputs()) &&
                                !lists_every_axis(config["output"], engine.outputs());
  const int64_t by_default = std::max(default_max_batch_size(model_), declared_batch_size(engine));
  const int64_t size = leaves_size_open ? by_default : max_batch_size();
  const bool was_asked_for = config.contains("dynamic_batching");
  if (size <= 1 || (was_asked_for && !leaves_size_open) || !may_batch()) return;
  config["max_batch_size"] = size;
  if (!was_asked_for) config["dynamic_batching"] = Json::object();
}

void Config::complete(const Engine& engine, const std::function<bool()>& may_batch) {
  bool is_allowed = false;
  check(TRITONBACKEND_ModelAutoCompleteConfig(model_, &is_allowed));
  if (!is_allowed) return;

  Json& config = *json_;
  complete_batching(may_batch, engine);
  complete_tensors(config["input"], engine.inputs(), max_batch_size() > 0);
  complete_tensors(config["output"], engine.outputs(), max_batch_size() > 0);

  const std::string text = config.dump();
  TRITONSERVER_Message* message = nullptr;
  check(TRITONSERVER_MessageNewFromSerializedJson(&message, text.data(), text.size()));
  const std::shared_ptr<TRITONSERVER_Message> owner(message, TRITONSERVER_MessageDelete);
  check(TRITONBACKEND_ModelSetConfig(model_, kConfigVersion, message));
}

void Config::check_against(const Engine& engine) const {
  check_tensors(*json_, "input", engine.inputs(), max_batch_size());
  check_tensors(*json_, "output", engine.outputs(), max_batch_size());
}

}  // namespace ingot::triton
