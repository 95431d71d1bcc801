#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>

#include "NvInfer.h"
#include "ingot/ingot.h"

namespace ingot::trt {

namespace nv = nvinfer1;
using Level = nv::ILogger::Severity;

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... arguments) {
  throw Error(fmt::vformat(format, fmt::make_format_args(arguments...)));
}

/// A logger may throw, or be null.
void report(nv::ILogger* logger, Level level, std::string_view message) noexcept;
/// Logs the exception that is being handled.
void report_exception(nv::ILogger* logger, const char* call) noexcept;
LogSink sink_for(nv::ILogger* logger);

inline constexpr nv::Dims kInvalidDims{-1, {}};

/// The border of the library: runs `action` with Ingot's messages going to `logger`. If it throws,
/// that is logged under the name of the call, and the result is null, false, zero or invalid
/// dimensions.
template <class Action, class Result = std::invoke_result_t<Action>>
Result guarded(nv::ILogger* logger, const char* call, Action&& action) noexcept {
  try {
    const ScopedLogSink sink(sink_for(logger));
    return action();
  } catch (...) {
    report_exception(logger, call);
    if constexpr (std::is_same_v<Result, nv::Dims>)
      return kInvalidDims;
    else
      return Result();
  }
}

/// As `guarded`, for an action without a result: whether it ended without throwing.
template <class Action>
bool succeeds(nv::ILogger* logger, const char* call, Action&& action) noexcept {
  return guarded(logger, call, [&] {
    action();
    return true;
  });
}

inline std::string_view text_of(const char* text) { return text ? text : ""; }

/// `elements[index]`, or an error that names `what`.
template <class Elements>
auto& element(Elements& elements, int64_t index, std::string_view what) {
  if (index < 0 || index >= std::ssize(elements))
    fail("there is no {} {}; there are {}", what, index, std::size(elements));
  return elements[index];
}

/// `fallback` if there is none of this type.
template <class T>
T attribute(const Attributes& attributes, std::string_view name, const T& fallback = {}) {
  const auto found = attributes.find(name);
  const T* value = found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
  return value ? *value : fallback;
}

inline bool is_fixed(const Shape& shape) { return std::ranges::count(shape, kFree) == 0; }

/// Whether they have one rank, and no size of `inner` is larger than that of `outer`.
inline bool fits_within(const Shape& inner, const Shape& outer) {
  return std::ranges::equal(inner, outer, std::less_equal());
}

Shape shape_of(const nv::Dims& dims);
/// Leaves out the first `skipped` sizes.
nv::Dims dims_of(const Shape& shape, size_t skipped = 0);
DataType type_of(nv::DataType type);
nv::DataType type_of(DataType type);

nv::IHostMemory* new_host_memory(std::string bytes);
std::string read_bytes(const char* path);

/// The caller's current CUDA device. Only where there is none at all it is the CPU, and the log
/// says so.
Device choose_device();

}  // namespace ingot::trt
