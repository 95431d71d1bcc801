#pragma once

// The server has these functions when it loads a backend, so no library of Triton's is linked.
#pragma GCC visibility push(default)
#include <triton/core/tritonbackend.h>
#pragma GCC visibility pop

#include <fmt/format.h>

#include <string>

#include "ingot/tensor.h"

namespace ingot::triton {

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Throws what a call of Triton's returned, if anything.
void check(TRITONSERVER_Error* error);
/// For a call whose failure nobody could act on.
void log_if_failed(TRITONSERVER_Error* error);

/// No exception may reach Triton.
template <class Action>
TRITONSERVER_Error* as_error(Action action) noexcept {
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    return TRITONSERVER_ErrorNew(TRITONSERVER_ERROR_INTERNAL, error.what());
  }
}

/// Triton has no scalars, so clients see one as a list of one element.
inline Shape as_served(const Shape& shape) { return shape.empty() ? Shape{1} : shape; }

/// Throws for a type that Triton lacks.
TRITONSERVER_DataType triton_type(DataType type);
/// As a configuration spells it: "TYPE_FP32".
std::string configured_type(DataType type);

}  // namespace ingot::triton
