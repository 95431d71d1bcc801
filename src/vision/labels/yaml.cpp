#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cctype>

#include "vision/labels/forms.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

std::string name_of(const YAML::Node& node) {
  if (!node.IsScalar())
    fail("the label on line {} is missing, or needs quotes", node.Mark().line + 1);
  return node.Scalar();
}

/// A list of names, or a map from indices to names or from names to indices.
std::optional<Labels> labels_of(const YAML::Node& list) {
  if (!list.IsDefined() || (!list.IsSequence() && !list.IsMap())) return std::nullopt;
  IndexedLabels labels;
  for (const auto& entry : list) {
    if (list.IsSequence()) {
      labels.emplace_back(std::ssize(labels), name_of(entry));
      continue;
    }
    const std::string key = name_of(entry.first);
    const std::string value = name_of(entry.second);
    const bool is_key_index = as_index(key).has_value();
    const std::optional<int64_t> index = as_index(is_key_index ? key : value);
    if (!index) fail("line {} has no index, in '{}: {}'", entry.first.Mark().line + 1, key, value);
    labels.emplace_back(*index, is_key_index ? value : key);
  }
  return in_index_order(std::move(labels));
}

bool has_class_list_key(std::string_view line) {
  const size_t colon = line.find(':');
  if (colon == std::string_view::npos) return false;
  const std::string_view key = trimmed(line.substr(0, colon), " \"'");
  return std::ranges::find(kClassListKeys, key) != std::end(kClassListKeys);
}

/// Numbered lines under a title such as "names:" need not be YAML.
bool is_titled_list(std::string_view text) {
  const std::vector<std::string_view> lines = split(text, '\n');
  const auto is_numbered = [](std::string_view line) {
    return std::isdigit(static_cast<unsigned char>(line[0]));
  };
  return lines.size() > 2 && lines[0].ends_with(':') &&
         std::all_of(lines.begin() + 1, lines.end(), is_numbered);
}

}  // namespace

std::optional<Labels> parse_yaml_labels(std::string_view text) try {
  const bool is_bracketed =
      text.starts_with('{') ||
      (text.starts_with('[') && text.ends_with(']') && split(text, ',').size() > 1);
  if (is_bracketed && text.find('\n') == std::string_view::npos)
    return labels_of(YAML::Load(std::string(text)));
  if (std::ranges::none_of(split(text, '\n'), has_class_list_key)) return std::nullopt;

  const YAML::Node file = YAML::Load(std::string(text));
  if (!file.IsMap()) return std::nullopt;
  for (const char* key : kClassListKeys) {
    std::optional<Labels> labels = labels_of(file[key]);
    if (labels) return labels;
  }
  return std::nullopt;
} catch (const YAML::Exception& error) {
  if (is_titled_list(text)) return std::nullopt;
  fail("the YAML is damaged on line {}: {}", error.mark.line + 1, error.msg);
}

}  // namespace ingot::vision
