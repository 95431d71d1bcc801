#pragma once

#include <map>
#include <string>
#include <vector>

#include "ingot/tensor.h"

namespace trtexec {

/// A command line in trtexec's style: `--flag` and `--name=value`. An unknown option is an error.
class Arguments {
 public:
  Arguments(int count, const char* const* words);

  bool has(const std::string& name) const { return values_.contains(name); }
  /// The last value, or nothing.
  std::string text(const std::string& name) const;
  double number(const std::string& name, double fallback) const;
  /// The parts between commas, of every occurrence.
  std::vector<std::string> list(const std::string& name) const;
  std::vector<double> numbers(const std::string& name) const;
  /// Parts of the form `name:value`, where the name may be quoted and hold colons.
  std::map<std::string, std::string> pairs(const std::string& name) const;
  ingot::Shapes shapes(const std::string& name) const;
  /// For each `--profile`, the shapes that follow it; without that option, these arguments.
  std::vector<Arguments> profiles() const;

  /// The given options of a section of the help, as "name: value".
  std::vector<std::string> given(std::string_view section) const;
  static std::string help();

 private:
  Arguments() = default;

  std::vector<std::pair<std::string, std::string>> in_order_;
  std::map<std::string, std::vector<std::string>> values_;
};

/// Whether the name is the pattern, in which one `*` stands for any text.
bool matches(std::string_view pattern, std::string_view name);

/// The entry of that name, else that of the longest pattern that matches it, else null.
template <class Value>
const Value* find_matching(const std::map<std::string, Value>& entries, const std::string& name) {
  if (entries.contains(name)) return &entries.at(name);
  const std::pair<const std::string, Value>* longest = nullptr;
  for (const auto& entry : entries)
    if (matches(entry.first, name) && (!longest || entry.first.size() > longest->first.size()))
      longest = &entry;
  return longest ? &longest->second : nullptr;
}

/// A size in MiB, or with the suffix B, K, M or G.
size_t parse_bytes(const std::string& text);

}  // namespace trtexec
