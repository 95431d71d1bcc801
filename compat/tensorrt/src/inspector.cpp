#include "json.h"
#include "runtime.h"

namespace ingot::trt {
namespace {

using Format = nv::LayerInformationFormat;

std::string describe_step(const StepInfo& step, Format format) {
  if (format != Format::kJSON)
    return fmt::format("Name: {}, LayerType: {}, TacticName: {}, Output: {} {}", step.name, step.kind, step.tactic,
                       to_string(step.output.type), to_string(step.output.shape));
  std::string sizes;
  for (const int64_t size : step.output.shape) sizes += fmt::format("{}{}", sizes.empty() ? "" : ", ", size);
  return fmt::format(
      R"({{"Name": {}, "LayerType": {}, "TacticName": {}, "Outputs": [{{"Dimensions": [{}], "Format/Datatype": "{}"}}]}})",
      json_string(step.name), json_string(step.kind), json_string(step.tactic), sizes, to_string(step.output.type));
}

class Inspector final : public nv::IEngineInspector {
 public:
  explicit Inspector(std::shared_ptr<const Model> model) : model_(std::move(model)) {}

  bool setExecutionContext(const nv::IExecutionContext* context) noexcept override {
    return guarded(model_->logger, "setExecutionContext", [&] {
      steps_ = context ? std::optional(steps_of(*context)) : std::nullopt;
      return true;
    });
  }

  const char* getLayerInformation(int32_t index, Format format) const noexcept override {
    return guarded(model_->logger, "getLayerInformation",
                   [&] { return (text_ = describe_step(element(steps(), index, "layer"), format)).c_str(); });
  }

  const char* getEngineInformation(Format format) const noexcept override {
    return guarded(model_->logger, "getEngineInformation", [&] {
      const bool is_json = format == Format::kJSON;
      const char* between = is_json ? ",\n" : "\n";
      std::string layers, bindings;
      for (const StepInfo& step : steps()) layers += (layers.empty() ? "" : between) + describe_step(step, format);
      for (const Model::Port& port : model_->ports)
        bindings += (bindings.empty() ? "" : between) + (is_json ? json_string(port.name) : port.name);
      text_ = is_json ? fmt::format("{{\"Layers\": [\n{}],\n\"Bindings\": [\n{}]}}\n", layers, bindings)
                      : fmt::format("Layers:\n{}\n\nBindings:\n{}\n", layers, bindings);
      return text_.c_str();
    });
  }

 private:
  const std::vector<StepInfo>& steps() const {
    if (!steps_) steps_ = model_->engine.create_context().steps();
    return *steps_;
  }

  std::shared_ptr<const Model> model_;
  mutable std::optional<std::vector<StepInfo>> steps_;
  mutable std::string text_;
};

}  // namespace

nv::IEngineInspector* new_inspector(std::shared_ptr<const Model> model) { return new Inspector(std::move(model)); }

}  // namespace ingot::trt
