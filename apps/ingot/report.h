#pragma once

#include <string>
#include <vector>

#include "ingot/ingot.h"
#include "json.h"

// What several subcommands say about an engine.
namespace ingot::cli {

/// As in "NVIDIA H100 (cuda:0), fp16".
std::string device_and_precision(const Engine& engine);

void print_bindings(const Engine& engine);
Json to_json(const std::vector<Binding>& bindings);

}  // namespace ingot::cli
