#pragma once

#include "commands.h"
#include "report.h"

namespace ingot::cli {

/// Fills in `arguments.options.int8` from the command line.
void choose_int8_options(Arguments& arguments);

Json to_json(const Quantization& quantization);

}  // namespace ingot::cli
