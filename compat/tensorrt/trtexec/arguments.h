#pragma once

#include <map>
#include <string>
#include <vector>

#include "NvInfer.h"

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
  std::map<std::string, nvinfer1::Dims> shapes(const std::string& name) const;

  /// The given options of a section of the help, as "name: value".
  std::vector<std::string> given(std::string_view section) const;
  static std::string help();

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

/// A size in MiB, or with the suffix B, K, M or G.
size_t parse_bytes(const std::string& text);

}  // namespace trtexec
