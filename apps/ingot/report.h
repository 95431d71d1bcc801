#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "ingot/ingot.h"

// What several subcommands say about an engine.
namespace ingot::cli {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8, which a name from a file may hold, become U+FFFD.
std::string json_line(const Json& value);
void print_json(const Json& value);

/// As in "NVIDIA H100 (cuda:0), fp16".
std::string device_and_precision(const Engine& engine);

void print_bindings(const Engine& engine);
void print_bindings(const std::vector<Binding>& inputs, const std::vector<Binding>& outputs);
Json to_json(const std::vector<Binding>& bindings);

}  // namespace ingot::cli
