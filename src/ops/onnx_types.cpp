#include "ops/onnx_types.h"

#include <algorithm>
#include <array>
#include <optional>

#include "core/error.h"

namespace ingot {
namespace {

struct OnnxType {
  std::string_view name;
  std::optional<DataType> type;
};

/// In the order of ONNX's numbers.
constexpr auto kTypes = std::to_array<OnnxType>({
    {"undefined"},
    {"float", DataType::float32},
    {"uint8", DataType::uint8},
    {"int8", DataType::int8},
    {"uint16", DataType::uint16},
    {"int16", DataType::int16},
    {"int32", DataType::int32},
    {"int64", DataType::int64},
    {"string"},
    {"bool", DataType::boolean},
    {"float16", DataType::float16},
    {"double", DataType::float64},
    {"uint32", DataType::uint32},
    {"uint64", DataType::uint64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DataType::bfloat16},
    {"float8e4m3fn", DataType::float8_e4m3fn},
    {"float8e4m3fnuz", DataType::float8_e4m3fnuz},
    {"float8e5m2", DataType::float8_e5m2},
    {"float8e5m2fnuz", DataType::float8_e5m2fnuz},
    {"uint4", DataType::uint4},
    {"int4", DataType::int4},
    {"float4e2m1", DataType::float4_e2m1fn},
    {"float8e8m0", DataType::float8_e8m0fnu},
    {"uint2", DataType::uint2},
    {"int2", DataType::int2},
});

}  // namespace

DataType from_onnx_type(int64_t number) {
  if (number < 0 || number >= std::ssize(kTypes)) fail("element type {} is not supported", number);
  if (!kTypes[number].type) fail("element type {} is not supported", kTypes[number].name);
  return *kTypes[number].type;
}

int64_t to_onnx_type(DataType type) {
  return std::ranges::find(kTypes, std::optional(type), &OnnxType::type) - kTypes.begin();
}

}  // namespace ingot
