#include "backend/cuda/tactics/tensor_core.h"

#include "backend/cuda/driver.h"

namespace ingot::cuda {
namespace {

constexpr TensorCore kTensorCores[] = {
    {kFloat16, DataType::float16, 75, "k16.f32.f16.f16", ", 1, 1, 0, 0", kMapOfFloat16},
    {kBrainFloat16, DataType::bfloat16, 80, "k16.f32.bf16.bf16", ", 1, 1, 0, 0",
     kMapOfBrainFloat16},
    {kFloat8, DataType::float8_e4m3fn, 89, "k32.f32.e4m3.e4m3", ", 1, 1", kMapOfBytes},
    {kTensorFloat32, DataType::float32, 80, "k8.f32.tf32.tf32", ", 1, 1", kMapOfTensorFloat32},
    {kInt8, DataType::int8, 75, "k32.s32.s8.s8", "", kMapOfBytes},
    {kInt8, DataType::uint8, 75, "k32.s32.u8.s8", "", kMapOfBytes},
};

}  // namespace

DataType left_factor(const Arithmetic& arithmetic, DataType input) {
  const bool keeps_its_sign = arithmetic.is_scaled && input == DataType::uint8;
  return keeps_its_sign ? input : arithmetic.factor;
}

std::optional<TensorCore> tensor_core(const Arithmetic& arithmetic, DataType input) {
  for (const TensorCore& core : kTensorCores)
    if (core.arithmetic == arithmetic && core.left == left_factor(arithmetic, input)) return core;
  return std::nullopt;
}

}  // namespace ingot::cuda
