#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <map>
#include <string>

#include "ingot/tensor.h"

// Between DLPack's arrays and Ingot's tensors. No elements are copied.
namespace ingot::python {

namespace nb = nanobind;

/// Dense and row-major.
using ReadableArray = nb::ndarray<nb::ro, nb::c_contig>;
using WritableArray = nb::ndarray<nb::c_contig>;
using NumpyArray = nb::ndarray<nb::numpy>;
template <class Array>
using ByName = std::map<std::string, Array>;

/// The result refers to the array's memory, which may be a GPU's, and does not keep it alive.
Tensor view_of(const std::string& name, const ReadableArray& array);
Tensors views_of(const ByName<ReadableArray>& arrays);

NumpyArray to_numpy(const Tensor& tensor);

}  // namespace ingot::python
