#include "common/step_text.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace ingot::trt {
namespace {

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

}  // namespace

std::string describe_step(const StepInfo& step, bool as_json) {
  if (as_json) return dumped(step_as_json(step), -1);
  return fmt::format("Name: {}, LayerType: {}, TacticName: {}, Output: {} {}", step.name, step.kind,
                     step.tactic, to_string(step.output.type), to_string(step.output.shape));
}

std::string describe_engine(const std::vector<StepInfo>& steps,
                            const std::vector<std::string>& bindings, bool as_json) {
  if (as_json) {
    Json layers = Json::array();
    for (const StepInfo& step : steps) layers.push_back(step_as_json(step));
    return dumped({{"Layers", layers}, {"Bindings", bindings}}, 2) + "\n";
  }
  std::vector<std::string> lines;
  for (const StepInfo& step : steps) lines.push_back(describe_step(step, as_json));
  return fmt::format("Layers:\n{}\n\nBindings:\n{}\n", fmt::join(lines, "\n"),
                     fmt::join(bindings, "\n"));
}

}  // namespace ingot::trt
