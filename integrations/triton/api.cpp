#include "api.h"

#include "ingot/log.h"

namespace ingot::triton {

void check(TRITONSERVER_Error* error) {
  if (!error) return;
  const std::string message = TRITONSERVER_ErrorMessage(error);
  TRITONSERVER_ErrorDelete(error);
  throw Error(message);
}

void log_if_failed(TRITONSERVER_Error* error) {
  if (!error) return;
  log(Severity::warning, TRITONSERVER_ErrorMessage(error));
  TRITONSERVER_ErrorDelete(error);
}

TRITONSERVER_DataType triton_type(DataType type) {
  switch (type) {
    case DataType::boolean: return TRITONSERVER_TYPE_BOOL;
    case DataType::uint8: return TRITONSERVER_TYPE_UINT8;
    case DataType::uint16: return TRITONSERVER_TYPE_UINT16;
    case DataType::uint32: return TRITONSERVER_TYPE_UINT32;
    case DataType::uint64: return TRITONSERVER_TYPE_UINT64;
    case DataType::int8: return TRITONSERVER_TYPE_INT8;
    case DataType::int16: return TRITONSERVER_TYPE_INT16;
    case DataType::int32: return TRITONSERVER_TYPE_INT32;
    case DataType::int64: return TRITONSERVER_TYPE_INT64;
    case DataType::float16: return TRITONSERVER_TYPE_FP16;
    case DataType::bfloat16: return TRITONSERVER_TYPE_BF16;
    case DataType::float32: return TRITONSERVER_TYPE_FP32;
    case DataType::float64: return TRITONSERVER_TYPE_FP64;
    default: fail("Triton has no type for an input or output of {}", to_string(type));
  }
}

std::string configured_type(DataType type) {
  return fmt::format("TYPE_{}", TRITONSERVER_DataTypeString(triton_type(type)));
}

}  // namespace ingot::triton
