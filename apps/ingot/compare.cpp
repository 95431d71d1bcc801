#include <algorithm>
#include <nlohmann/json.hpp>

#include "inputs.h"
#include "report.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

/// Real data says more than random values, so the first calibration batch stands in for inputs that
/// have no file.
void add_calibration_inputs(Workload& workload, const Options& options) {
  if (!options.int8.calibration || !workload.inputs.empty()) return;
  std::map<std::string, TensorType> types;
  for (const Binding& input : workload.engine.inputs())
    types[input.name] = {input.type, input.default_shape};
  workload.inputs = options.int8.calibration(0, types);
}

}  // namespace

int compare(const Arguments& arguments) {
  Arguments untuned = arguments;
  untuned.options.tune = false;
  Workload workload = open_with_inputs(untuned);
  add_calibration_inputs(workload, arguments.options);
  if (workload.inputs.size() < workload.engine.inputs().size())
    show_message("note", "comparing on random values; give real ones with --input");
  add_random_inputs(workload, arguments.options);
  const std::vector<LayerError> errors = workload.engine.compare(workload.inputs);
  const auto broken = std::ranges::find(errors, false, &LayerError::is_finite);

  Json list = Json::array();
  std::vector<std::vector<std::string>> rows = {
      {"error", "largest", "operator", "layer", "tensor"}};
  for (const auto& [layer, op, tensor, error, largest, is_finite] : errors) {
    list.push_back(Json::object({{"layer", layer},
                                 {"op", op},
                                 {"tensor", tensor},
                                 {"error", error},
                                 {"largest", largest},
                                 {"finite", is_finite}}));
    rows.push_back({is_finite ? fmt::format("{:.1e}", error) : "not finite",
                    fmt::format("{:.4g}", largest), op, layer, tensor});
  }
  if (arguments.json) {
    print_json({{"device", to_string(workload.engine.device())},
                {"precision", to_string(workload.engine.precision())},
                {"layers", list},
                {"first_not_finite", broken == errors.end() ? "" : broken->layer}});
  } else {
    fmt::print("{}, against float32\n", device_and_precision(workload.engine));
    print_table(">><<<", rows);
  }
  if (broken == errors.end()) return 0;
  fail("the first layer whose result is not finite is {} '{}'; in float32 it reaches {:.4g}",
       broken->op, broken->layer, broken->largest);
}

}  // namespace ingot::cli
