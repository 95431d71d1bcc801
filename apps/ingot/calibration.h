#pragma once

#include "commands.h"
#include "report.h"

namespace ingot::cli {

bool needs_ranges(Precision precision);

/// Whether the command line names a source of int8's ranges.
bool gives_ranges(const Arguments& arguments);

/// The images are preprocessed as they will be for inference.
void calibrate_on_images(const std::vector<std::filesystem::path>& files,
                         const Arguments& arguments, Int8Options& options);

/// Fills in `arguments.options.int8` from the command line.
void choose_int8_options(Arguments& arguments);

Json to_json(const Quantization& quantization);

}  // namespace ingot::cli
