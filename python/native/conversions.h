#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

// Whatever may take time or log runs without the GIL, as the log's sink takes the GIL while it
// holds the log's lock.
namespace ingot::python {

namespace nb = nanobind;

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

template <class Work>
auto without_gil(Work work) {
  const nb::gil_scoped_release release;
  return work();
}

inline std::string_view contents(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

/// Messages quote names from files, which need not be UTF-8.
inline nb::object to_text(std::string_view bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace"));
}

}  // namespace ingot::python
