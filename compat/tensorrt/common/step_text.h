#pragma once

#include "ingot/context.h"

// What an engine inspector says, as JSON or as lines of text.
namespace ingot::trt {

std::string describe_step(const StepInfo& step, bool as_json);
std::string describe_engine(const std::vector<StepInfo>& steps,
                            const std::vector<std::string>& bindings, bool as_json);

}  // namespace ingot::trt
