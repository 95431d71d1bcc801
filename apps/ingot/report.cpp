#include "report.h"

#include <nlohmann/json.hpp>

#include "terminal.h"

namespace ingot::cli {

std::string json_line(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void print_json(const Json& value) { fmt::print("{}\n", json_line(value)); }

std::string device_and_precision(const Engine& engine) {
  return fmt::format("{} ({}), {}", engine.device_name(), to_string(engine.device()),
                     to_string(engine.precision()));
}

void print_bindings(const Engine& engine) { print_bindings(engine.inputs(), engine.outputs()); }

void print_bindings(const std::vector<Binding>& inputs, const std::vector<Binding>& outputs) {
  std::vector<std::vector<std::string>> rows;
  const auto add_rows = [&](const char* role, const std::vector<Binding>& bindings) {
    for (const Binding& binding : bindings) {
      std::string shape = to_string(binding.shape);
      if (binding.default_shape != binding.shape)
        shape += fmt::format(" (default {})", to_string(binding.default_shape));
      rows.push_back({role, binding.name, std::string(to_string(binding.type)), shape,
                      binding.bytes > 0 ? in_units(binding.bytes) : ""});
    }
  };
  add_rows("input", inputs);
  add_rows("output", outputs);
  print_table("<<<<>", rows);
}

Json to_json(const std::vector<Binding>& bindings) {
  Json list = Json::array();
  for (const Binding& binding : bindings)
    list.push_back(Json::object({{"name", binding.name},
                                 {"type", to_string(binding.type)},
                                 {"shape", binding.shape},
                                 {"default_shape", binding.default_shape},
                                 {"bytes", binding.bytes}}));
  return list;
}

}  // namespace ingot::cli
