#include "int8.h"

#include "common/driver.h"
#include "precision.h"
#include "profiles.h"

namespace ingot::trt {
namespace {

Int8Options::Method method_for(nv::CalibrationAlgoType algorithm) {
  switch (algorithm) {
    case nv::CalibrationAlgoType::kMINMAX_CALIBRATION: return Int8Options::Method::min_max;
    case nv::CalibrationAlgoType::kLEGACY_CALIBRATION: return Int8Options::Method::percentile;
    default: return Int8Options::Method::entropy;
  }
}

std::vector<Value*> bindings_of(const Definition& network) {
  std::vector<Value*> all = network.bound_outputs();
  all.insert(all.end(), network.inputs.begin(), network.inputs.end());
  return all;
}

Shapes best_values(const Limits& limits) {
  return limits.profiles.empty()
             ? Shapes()
             : shapes_at(limits.value_profiles[0], nv::OptProfileSelector::kOPT);
}

void add_layer_constraints(const Translation& translation, Options& options) {
  using enum nv::LayerType;
  for (const Node& node : translation.definition.nodes) {
    const bool multiplies =
        node.type == kCONVOLUTION || node.type == kFULLY_CONNECTED || node.type == kMATRIX_MULTIPLY;
    if (!multiplies || !node.precision || !translation.find(*node.outputs[0])) continue;
    if (node.precision == nv::DataType::kINT8)
      options.int8.int8_layers.insert(node.name);
    else
      options.int8.float_layers.insert(node.name);
  }
}

}  // namespace

Int8Request::Int8Request(Definition& network, const Config& config)
    : network_(network), config_(config), calibrator_(config.getInt8Calibrator()) {
  if (!calibrator_) return;
  size_t length = 0;
  const void* cache = calibrator_->readCalibrationCache(length);
  if (cache && length > 0)
    table_ = CalibrationTable::parse({static_cast<const char*>(cache), length});
  if (takes_batches()) shapes_ = calibration_shapes(network, config);
}

bool Int8Request::needs_own_engine(const Target& target) const {
  if (!target.limits->carried_inputs.empty()) return true;
  for (const Value* binding : bindings_of(network_))
    if ((binding->formats & 1) == 0 || binding->binding_type == DataType::int8) return true;
  const auto allows = [](int64_t fixed, int64_t size) { return fixed == kFree || fixed == size; };
  for (const auto& [name, shape] : target.input_shapes)
    if (!std::ranges::equal(shape, shapes_.at(name), allows)) return true;
  return false;
}

void Int8Request::calibrate_apart_if_needed(Target& target, const Options& common) {
  if (takes_batches() && needs_own_engine(target)) {
    Translation plain(network_, {.limits = target.limits,
                                 .input_shapes = shapes_,
                                 .input_values = best_values(*target.limits),
                                 .has_plain_bindings = true});
    plain.finish();
    Options options = common;
    options.tune = false;
    if (network_.is_implicit) options.shapes = target.limits->shapes_to_tune(plain.network);
    choose_precision(plain, config_, options);
    apply(plain, options);
    const Engine engine = Engine::build(plain.network, options);
    write_cache(engine);
    table_.ranges = engine.quantization().table.ranges;
    guarded_layers_ = engine.quantization().guarded_layers;
    calibrator_ = nullptr;
  }
  target.binding_ranges = table_.ranges;
}

/// The calibrator's next batch, copied to the host; nothing after the last.
Tensors Int8Request::next_batch(const std::map<std::string, TensorType>& types) const {
  std::vector<const char*> names;
  for (const Value* input : network_.inputs) names.push_back(input->name.c_str());
  std::vector<void*> addresses(names.size());
  const bool has_batch =
      calibrator_->getBatch(addresses.data(), names.data(), static_cast<int32_t>(names.size()));
  if (!has_batch) return {};
  const Device device = current_device();
  // The calibrator may have left its work in the default stream, as PyTorch does.
  if (device.kind == Device::Kind::cuda) synchronize_stream(nullptr);
  const Stream stream(device);
  Tensors batch;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!addresses[i]) fail("the calibrator gave no address for '{}'", names[i]);
    auto [type, shape] = types.at(names[i]);
    if (shapes_.contains(names[i])) shape = shapes_.at(names[i]);
    if (network_.is_implicit) shape[0] = calibrator_->getBatchSize();
    const Tensor tensor(type, shape);
    batch[names[i]] = tensor;
    stream.copy(tensor.data(), addresses[i], tensor.bytes());
  }
  stream.synchronize();
  return batch;
}

void Int8Request::add_ranges(const Translation& translation, Ranges& ranges) const {
  // Behind a binding that is converted, the network's tensor has another name.
  for (const Value* binding : bindings_of(network_)) {
    const std::string* name = translation.find(*binding);
    if (name && ranges.contains(binding->name)) ranges.try_emplace(*name, ranges.at(binding->name));
  }
  for (const Value& value : network_.values) {
    const std::string* name = translation.find(value);
    if (name && value.range) ranges[*name] = *value.magnitude();
  }
}

void Int8Request::apply(const Translation& translation, Options& options) const {
  Int8Options& int8 = options.int8;
  int8.stand_in_ranges = config_.getFlag(nv::BuilderFlag::kINGOT_STAND_IN_RANGES);
  // In the table, since programs also give ranges to tensors that no output needs.
  int8.table = table_;
  add_ranges(translation, int8.table.ranges);
  if (takes_batches()) {
    int8.method = method_for(calibrator_->getAlgorithm());
    int8.calibration = [this](size_t, const auto& types) { return next_batch(types); };
  }
  if (!int8.calibration && int8.table.ranges.empty() && !int8.stand_in_ranges) {
    if (std::ranges::count(network_.nodes, nv::LayerType::kDEQUANTIZE, &Node::type) == 0)
      log(Severity::warning,
          "kINT8 was asked for without a calibrator or dynamic ranges; building fp16 instead");
    return;
  }
  options.precision = Precision::int8;
  int8.float_layers.insert(guarded_layers_.begin(), guarded_layers_.end());
  add_layer_constraints(translation, options);
}

void Int8Request::write_cache(const Engine& engine) const {
  if (!takes_batches()) return;
  const std::string text = engine.quantization().table.text(CalibrationTable::Format::tensorrt);
  calibrator_->writeCalibrationCache(text.data(), text.size());
}

}  // namespace ingot::trt
