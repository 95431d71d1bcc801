#include "json.h"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace ingot::cli {

Json::Json(std::string_view string)
    : text_(nlohmann::json(string).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)) {}

Json::Json(double number) : text_(std::isfinite(number) ? fmt::format("{:.7g}", number) : "null") {}

Json Json::object(Members members) {
  std::string list;
  for (const auto& [key, value] : members)
    list += fmt::format("{}\"{}\": {}", list.empty() ? "" : ", ", key, value.text_);
  Json json;
  json.text_ = "{" + list + "}";
  return json;
}

void Json::print() const { fmt::print("{}\n", text_); }

}  // namespace ingot::cli
