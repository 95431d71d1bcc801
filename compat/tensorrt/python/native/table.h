// The Python package calls the library through ctypes. It finds each function, and how to call it,
// in a table.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "NvInfer.h"

namespace ingot::trt::python {

namespace nv = nvinfer1;

/// The letter that `_native.py` knows a type by.
template <class Type>
constexpr char letter_of() {
  using Plain = std::remove_cvref_t<Type>;
  if constexpr (std::is_void_v<Type>)
    return 'v';
  else if constexpr (std::is_same_v<Type, const char*>)
    return 's';
  else if constexpr (std::is_same_v<Plain, nv::Dims>)
    return std::is_reference_v<Type> ? 'R' : 'D';
  else if constexpr (std::is_pointer_v<Type> || std::is_reference_v<Type>)
    return 'p';
  else if constexpr (std::is_same_v<Plain, nv::Weights>)
    return 'W';
  else if constexpr (std::is_same_v<Plain, nv::Permutation>)
    return 'P';
  else if constexpr (std::is_same_v<Plain, bool>)
    return 'b';
  else if constexpr (std::is_floating_point_v<Plain>)
    return sizeof(Plain) == 4 ? 'f' : 'd';
  else if constexpr (std::is_unsigned_v<Plain>)
    return sizeof(Plain) == 4 ? 'u' : 'z';
  else {
    static_assert(std::is_integral_v<Plain> || std::is_enum_v<Plain>);
    return sizeof(Plain) == 4 ? 'i' : 'l';
  }
}

template <class... Types>
inline constexpr char kLetters[] = {letter_of<Types>()..., '\0'};

/// What a function of Python's returns in place of its result when it raised an exception.
inline constexpr int64_t kRaised = INT64_MIN;

struct Entry {
  /// As "ITensor.getName".
  const char* name;
  /// The result's letter, and then those of the arguments.
  const char* signature;
  void* function;
};

template <class Result, class... Arguments>
Entry function_entry(const char* name, Result (*function)(Arguments...)) {
  return {name, kLetters<Result, Arguments...>, reinterpret_cast<void*>(function)};
}

template <auto kMethod, class Class, class Result, class... Arguments>
Result call_method(Class* self, Arguments... arguments) {
  return (self->*kMethod)(arguments...);
}

template <auto kMethod, class Class, class Result, class Base, class... Arguments>
Entry method_entry(const char* name, Result (Base::*)(Arguments...)) {
  return function_entry(name, &call_method<kMethod, Class, Result, Arguments...>);
}

template <auto kMethod, class Class, class Result, class Base, class... Arguments>
Entry method_entry(const char* name, Result (Base::*)(Arguments...) const) {
  return function_entry(name, &call_method<kMethod, Class, Result, Arguments...>);
}

#define METHOD(Class, name) method_entry<&Class::name, Class>(#Class "." #name, &Class::name)
#define PROPERTY(Class, Name) METHOD(Class, get##Name), METHOD(Class, set##Name)
/// For what is overloaded, or is no method.
#define FUNCTION(name, ...) function_entry(name, +__VA_ARGS__)

std::vector<Entry> network_calls();
std::vector<Entry> engine_calls();
std::vector<Entry> callback_makers();
std::vector<Entry> plugin_calls();

}  // namespace ingot::trt::python
