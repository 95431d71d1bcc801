#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "runtime.h"

namespace ingot::trt {
namespace {

using Format = nv::LayerInformationFormat;
using Json = nlohmann::ordered_json;

/// A name need not be UTF-8.
std::string dumped(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json step_as_json(const StepInfo& step) {
  const Json output = {{"Dimensions", step.output.shape},
                       {"Format/Datatype", to_string(step.output.type)}};
  return {{"Name", step.name},
          {"LayerType", step.kind},
          {"TacticName", step.tactic},
          {"Outputs", Json::array({output})}};
}

std::string describe_step(const StepInfo& step, Format format) {
  if (format == Format::kJSON) return dumped(step_as_json(step), -1);
  return fmt::format("Name: {}, LayerType: {}, TacticName: {}, Output: {} {}", step.name, step.kind,
                     step.tactic, to_string(step.output.type), to_string(step.output.shape));
}

std::string describe_engine(const std::vector<StepInfo>& steps, const Model& model, Format format) {
  std::vector<std::string> bindings;
  for (const Model::Port& port : model.ports) bindings.push_back(port.name);
  if (format == Format::kJSON) {
    Json layers = Json::array();
    for (const StepInfo& step : steps) layers.push_back(step_as_json(step));
    return dumped({{"Layers", layers}, {"Bindings", bindings}}, 2) + "\n";
  }
  std::vector<std::string> lines;
  for (const StepInfo& step : steps) lines.push_back(describe_step(step, format));
  return fmt::format("Layers:\n{}\n\nBindings:\n{}\n", fmt::join(lines, "\n"),
                     fmt::join(bindings, "\n"));
}

class Inspector final : public nv::IEngineInspector {
 public:
  explicit Inspector(std::shared_ptr<const Model> model) : model_(std::move(model)) {}

  bool setExecutionContext(const nv::IExecutionContext* context) noexcept override {
    return succeeds(model_->logger, "setExecutionContext",
                    [&] { steps_ = context ? std::optional(steps_of(*context)) : std::nullopt; });
  }

  const char* getLayerInformation(int32_t index, Format format) const noexcept override {
    return guarded(model_->logger, "getLayerInformation", [&] {
      text_ = describe_step(element(steps(), index, "layer"), format);
      return text_.c_str();
    });
  }

  const char* getEngineInformation(Format format) const noexcept override {
    return guarded(model_->logger, "getEngineInformation", [&] {
      text_ = describe_engine(steps(), *model_, format);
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

nv::IEngineInspector* new_inspector(std::shared_ptr<const Model> model) {
  return new Inspector(std::move(model));
}

}  // namespace ingot::trt
