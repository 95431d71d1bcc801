#pragma once

#include <fmt/format.h>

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

/// The library is compiled once for each set of headers.
inline constexpr bool kIsVersion10 = NV_TENSORRT_MAJOR >= 10;

/// Where messages go. Either may throw, or be null.
struct Reporter {
  Reporter(nv::ILogger* logger) : logger(logger) {}
  Reporter(const nv::detail::Reporting& object)
      : logger(object.getLogger()), recorder(object.getErrorRecorder()) {}

  nv::ILogger* logger;
  nv::IErrorRecorder* recorder = nullptr;
};

void report(Reporter reporter, Level level, std::string_view message) noexcept;

/// Refers to a function object, which must outlive it.
class ActionRef {
 public:
  template <class Action>
  ActionRef(const Action& action)
      : action_(&action), call_([](const void* each) { (*static_cast<const Action*>(each))(); }) {}
  void operator()() const { call_(action_); }

 private:
  const void* action_;
  void (*call_)(const void*);
};

/// The border of the library: runs `action` with Ingot's messages going to `reporter`. If it
/// throws, that is logged under the name of the call, and the result is false.
bool succeeds(Reporter reporter, const char* call, ActionRef action) noexcept;

inline constexpr nv::Dims kInvalidDims{-1, {}};

/// As `succeeds`, but gives the action's result, or else null, zero or invalid dimensions.
template <class Action, class Result = std::invoke_result_t<Action>>
Result guarded(Reporter reporter, const char* call, const Action& action) noexcept {
  Result result{};
  if constexpr (std::is_same_v<Result, nv::Dims>) result = kInvalidDims;
  succeeds(reporter, call, [&] { result = action(); });
  return result;
}

/// While it lives, and is the newest, `getLogger()` gives its logger.
class CurrentLogger {
 public:
  explicit CurrentLogger(nv::ILogger& logger);
  ~CurrentLogger();
  CurrentLogger(const CurrentLogger&) = delete;
  CurrentLogger& operator=(const CurrentLogger&) = delete;

  nv::ILogger* const logger;
};

/// Whether a program that states this version was compiled for this library. If not, it is logged.
bool is_our_version(void* logger, int32_t version) noexcept;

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

inline bool is_real(DataType type) {
  return type == DataType::float32 || type == DataType::float16 || type == DataType::float64 ||
         type == DataType::bfloat16;
}

Shape shape_of(const nv::Dims& dims);
/// Leaves out the first `skipped` sizes.
nv::Dims dims_of(const Shape& shape, size_t skipped = 0);
DataType type_of(nv::DataType type);
nv::DataType type_of(DataType type);
/// Refers to the weights, unless they have two elements in a byte.
Tensor tensor_of(const nv::Weights& weights, const Shape& shape);

nv::IHostMemory* new_host_memory(std::string bytes);
std::string read_bytes(const char* path);

/// The caller's current CUDA device. Only where there is none at all it is the CPU, and the log
/// says so.
Device choose_device();
/// The same, without the message.
Device current_device();
std::string current_device_name();
/// Of that device; 0 if it cannot be found.
size_t device_memory_bytes() noexcept;

}  // namespace ingot::trt
