#include "named_options.h"

#include <fmt/format.h>

#include <charconv>
#include <functional>
#include <map>
#include <ranges>

namespace ingot::integrations {
namespace {

template <class T>
T number_in(std::string_view text) {
  T number = 0;
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (fault != std::errc() || end != text.data() + text.size() || text.starts_with('-'))
    throw Error("expected a whole number from 0 on");
  return number;
}

bool flag_in(std::string_view text) {
  // ONNX Runtime writes Python's values as Python does.
  if (text == "1" || text == "true" || text == "True") return true;
  if (text == "0" || text == "false" || text == "False") return false;
  throw Error("expected true or false");
}

Precision precision_in(std::string_view text) {
  using enum Precision;
  std::vector<std::string_view> names;
  for (const Precision precision : {automatic, fp32, tf32, fp16, bf16, int8, fp8}) {
    if (text == to_string(precision)) return precision;
    names.push_back(to_string(precision));
  }
  throw Error(fmt::format("expected one of {}", fmt::join(names, ", ")));
}

using Text = std::string_view;
using Setters = std::map<std::string_view, std::function<void(Options&, Text)>>;

const Setters& setters() {
  static const Setters table{
      {"allow_fallback", [](Options& o, Text text) { o.allow_fallback = flag_in(text); }},
      {"batch", [](Options& o, Text text) { o.batch = number_in<int64_t>(text); }},
      {"device", [](Options& o, Text text) { o.device = Device::parse(text); }},
      {"precision", [](Options& o, Text text) { o.precision = precision_in(text); }},
      {"table", [](Options& o, Text text) { o.int8.table = CalibrationTable::read(text); }},
      {"threads", [](Options& o, Text text) { o.threads = number_in<int>(text); }},
      {"tune", [](Options& o, Text text) { o.tune = flag_in(text); }},
      {"use_cache", [](Options& o, Text text) { o.use_cache = flag_in(text); }},
      {"weights", [](Options& o, Text text) { o.weights = text; }},
      {"workspace_limit",
       [](Options& o, Text text) { o.workspace_limit = number_in<size_t>(text); }},
  };
  return table;
}

}  // namespace

void set_option(Options& options, std::string_view name, std::string_view value) {
  const auto setter = setters().find(name);
  if (setter == setters().end()) {
    const auto names = std::views::keys(setters());
    throw Error(fmt::format("there is no option '{}'; the options are {}", name,
                            fmt::join(names.begin(), names.end(), ", ")));
  }
  try {
    setter->second(options, value);
  } catch (const Error& error) {
    throw Error(fmt::format("option '{}' cannot be '{}': {}", name, value, error.what()));
  }
}

}  // namespace ingot::integrations
