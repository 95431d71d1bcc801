#include "plan_limits.h"

#include <iomanip>
#include <sstream>

namespace ingot::trt {

constexpr const char* kLimitsKey = "tensorrt";

void Limits::store(std::map<std::string, std::string>& metadata) const {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << std::quoted(name) << ' ' << max_batch << ' ' << profiles.size();
  for (const Profile& profile : profiles) {
    text << ' ' << profile.size();
    for (const auto& [input, shapes] : profile) {
      text << ' ' << std::quoted(input) << ' ' << shapes[0].size();
      for (const Shape& shape : shapes)
        for (const int64_t size : shape) text << ' ' << size;
    }
  }
  metadata[kLimitsKey] = text.str();
}

std::optional<Limits> Limits::load(const std::map<std::string, std::string>& metadata) {
  if (!metadata.contains(kLimitsKey)) return std::nullopt;
  std::istringstream text(metadata.at(kLimitsKey));
  text.imbue(std::locale::classic());
  const auto read_number = [&] {
    int32_t value = 0;
    text >> value;
    if (!text || value < 0) fail("the plan's entry '{}' is damaged", kLimitsKey);
    return value;
  };
  Limits limits;
  text >> std::quoted(limits.name);
  limits.max_batch = read_number();
  for (int32_t profiles = read_number(); profiles > 0; --profiles) {
    Profile& profile = limits.profiles.emplace_back();
    for (int32_t inputs = read_number(); inputs > 0; --inputs) {
      std::string input;
      text >> std::quoted(input);
      const int32_t rank = read_number();
      for (Shape& shape : profile[input])
        while (std::ssize(shape) < rank) shape.push_back(read_number());
    }
  }
  return limits;
}

}  // namespace ingot::trt
