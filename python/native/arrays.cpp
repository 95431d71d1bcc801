#include "arrays.h"

#include <algorithm>
#include <vector>

namespace ingot::python {
namespace {

nb::dlpack::dtype to_dlpack(DataType type) {
  using enum DataType;
  using Code = nb::dlpack::dtype_code;
  Code code = Code::Int;
  if (type == float16 || type == float32 || type == float64) code = Code::Float;
  if (type == uint8 || type == uint16 || type == uint32 || type == uint64) code = Code::UInt;
  if (type == boolean) code = Code::Bool;
  if (type == bfloat16) code = Code::Bfloat;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(type)), 1};
}

}  // namespace

Tensor view_of(const std::string& name, const ReadableArray& array) {
  for (uint8_t number = 0; number <= static_cast<uint8_t>(DataType::bfloat16); ++number)
    if (const DataType type{number}; to_dlpack(type) == array.dtype())
      return {type, Shape(array.shape_ptr(), array.shape_ptr() + array.ndim()),
              const_cast<void*>(array.data())};
  throw Error("'" + name +
              "' has a type that Ingot lacks, such as complex64; convert it to the model's");
}

Tensors views_of(const ByName<ReadableArray>& arrays) {
  Tensors tensors;
  for (const auto& [name, array] : arrays) tensors[name] = view_of(name, array);
  return tensors;
}

NumpyArray to_numpy(const Tensor& given) {
  // DLPack cannot hand NumPy a narrow type. Float32 holds them all.
  const Tensor tensor = given.type() >= DataType::bfloat16 ? given.cast(DataType::float32) : given;
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const nb::capsule owner(new Tensor(tensor),
                          [](void* copy) noexcept { delete static_cast<Tensor*>(copy); });
  return {tensor.data(), shape.size(), shape.data(), owner, nullptr, to_dlpack(tensor.type())};
}

}  // namespace ingot::python
