#include "int8.h"

#include <algorithm>
#include <cmath>

namespace ingot::trt {
namespace {

/// The calibrator's next batch, copied to the host; nothing after the last.
Tensors next_batch(nv::IInt8Calibrator& calibrator, const Definition& network, const Device& device,
                   const std::map<std::string, TensorType>& types) {
  std::vector<const char*> names;
  for (const Value* input : network.inputs) names.push_back(input->name.c_str());
  std::vector<void*> addresses(names.size());
  const auto count = static_cast<int32_t>(names.size());
  const bool has_batch = calibrator.getBatch(addresses.data(), names.data(), count);
  if (!has_batch) return {};
  const Stream stream(device);
  Tensors batch;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!addresses[i]) fail("the calibrator gave no address for '{}'", names[i]);
    auto [type, shape] = types.at(names[i]);
    if (network.is_implicit) shape[0] = calibrator.getBatchSize();
    const Tensor tensor(type, shape);
    batch[names[i]] = tensor;
    stream.copy(tensor.data(), addresses[i], tensor.bytes());
  }
  stream.synchronize();
  return batch;
}

Int8Options::Method method_for(nv::CalibrationAlgoType algorithm) {
  switch (algorithm) {
    case nv::CalibrationAlgoType::kMINMAX_CALIBRATION: return Int8Options::Method::min_max;
    case nv::CalibrationAlgoType::kLEGACY_CALIBRATION: return Int8Options::Method::percentile;
    default: return Int8Options::Method::entropy;
  }
}

void use_calibrator(nv::IInt8Calibrator& calibrator, const Definition& network, Options& options) {
  Int8Options& int8 = options.int8;
  size_t length = 0;
  const void* cache = calibrator.readCalibrationCache(length);
  if (cache && length > 0) {
    int8.table = CalibrationTable::parse({static_cast<const char*>(cache), length});
    return;
  }
  int8.method = method_for(calibrator.getAlgorithm());
  int8.calibration = [&calibrator, &network, device = options.device](size_t, const auto& types) {
    return next_batch(calibrator, network, device, types);
  };
}

}  // namespace

void request_int8(const Translation& translation, nv::IInt8Calibrator* calibrator,
                  Options& options) {
  const Definition& network = translation.definition;
  Int8Options& int8 = options.int8;
  if (calibrator) use_calibrator(*calibrator, network, options);
  // In the table, since programs also give ranges to tensors that no output needs.
  for (const Value& value : network.values) {
    const std::string* name = translation.find(value);
    if (!name || !value.range) continue;
    const auto [least, most] = *value.range;
    int8.table.ranges[*name] = std::max(std::abs(least), std::abs(most));
  }
  if (!int8.calibration && int8.table.ranges.empty() && !int8.stand_in_ranges) {
    const auto dequantizes = [](const Node& node) {
      return node.origin && node.origin->layer().op == "DequantizeLinear";
    };
    if (std::ranges::none_of(network.nodes, dequantizes))
      log(Severity::warning,
          "kINT8 was asked for without a calibrator or dynamic ranges; building fp16 instead");
    return;
  }
  options.precision = Precision::int8;
  for (const Node& node : network.nodes) {
    using enum nv::LayerType;
    const bool multiplies =
        node.type == kCONVOLUTION || node.type == kFULLY_CONNECTED || node.type == kMATRIX_MULTIPLY;
    if (!multiplies || !node.precision || !translation.find(*node.outputs[0])) continue;
    if (node.precision == nv::DataType::kINT8)
      int8.int8_layers.insert(node.name);
    else
      int8.float_layers.insert(node.name);
  }
}

void write_calibration_cache(const Engine& engine, nv::IInt8Calibrator* calibrator,
                             const Options& options) {
  if (!options.int8.calibration) return;
  const std::string text = engine.quantization().table.text(CalibrationTable::Format::tensorrt);
  calibrator->writeCalibrationCache(text.data(), text.size());
}

}  // namespace ingot::trt
