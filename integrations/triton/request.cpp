#include "request.h"

#include <chrono>

namespace ingot::triton {
namespace {

Region region_of(const void* data, size_t bytes, TRITONSERVER_MemoryType kind, int64_t index) {
  Region region{static_cast<char*>(const_cast<void*>(data)), bytes};
  if (kind == TRITONSERVER_MEMORY_GPU) region.gpu = index;
  return region;
}

}  // namespace

uint64_t Times::now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Request::Input Request::input(const Binding& binding) const {
  TRITONBACKEND_Input* input = nullptr;
  TRITONSERVER_DataType type{};
  const int64_t* sizes = nullptr;
  uint32_t rank = 0;
  uint32_t piece_count = 0;
  check(TRITONBACKEND_RequestInput(request_, binding.name.c_str(), &input));
  check(TRITONBACKEND_InputProperties(input, nullptr, &type, &sizes, &rank, nullptr, &piece_count));
  if (type != triton_type(binding.type))
    fail("input '{}' is {}, but the model takes {}", binding.name,
         TRITONSERVER_DataTypeString(type), to_string(binding.type));

  Input found{Shape(sizes, sizes + rank)};
  size_t total = 0;
  for (uint32_t piece = 0; piece < piece_count; ++piece) {
    const void* data = nullptr;
    uint64_t bytes = 0;
    TRITONSERVER_MemoryType kind = TRITONSERVER_MEMORY_CPU;
    int64_t index = 0;
    check(TRITONBACKEND_InputBuffer(input, piece, &data, &bytes, &kind, &index));
    found.pieces.push_back(region_of(data, bytes, kind, index));
    total += bytes;
  }
  const size_t expected = element_count(found.shape) * size_of(binding.type);
  if (total != expected)
    fail("input '{}' has {} bytes, but {} {} takes {}", binding.name, total,
         to_string(binding.type), to_string(found.shape), expected);
  return found;
}

std::vector<std::string> Request::wanted_outputs() const {
  uint32_t count = 0;
  check(TRITONBACKEND_RequestOutputCount(request_, &count));
  std::vector<std::string> names;
  for (uint32_t i = 0; i < count; ++i) {
    const char* name = nullptr;
    check(TRITONBACKEND_RequestOutputName(request_, i, &name));
    names.emplace_back(name);
  }
  return names;
}

Region Request::add_output(const std::string& name, const TensorType& type,
                           std::optional<int> gpu) {
  if (!response_) check(TRITONBACKEND_ResponseNew(&response_, request_));
  TRITONBACKEND_Output* output = nullptr;
  check(TRITONBACKEND_ResponseOutput(response_, &output, name.c_str(), triton_type(type.type),
                                     type.shape.data(), type.shape.size()));
  const size_t bytes = element_count(type.shape) * size_of(type.type);
  void* data = nullptr;
  TRITONSERVER_MemoryType kind = gpu ? TRITONSERVER_MEMORY_GPU : TRITONSERVER_MEMORY_CPU;
  int64_t index = gpu.value_or(0);
  check(TRITONBACKEND_OutputBuffer(output, &data, bytes, &kind, &index));
  if (!data && bytes > 0) fail("Triton has no memory for the {} bytes of '{}'", bytes, name);
  return region_of(data, bytes, kind, index);
}

void Request::finish(TRITONSERVER_Error* error, TRITONBACKEND_ModelInstance* instance,
                     const Times& times) {
  // Before the response, so that a client who has that finds its request counted.
  log_if_failed(TRITONBACKEND_ModelInstanceReportStatistics(
      instance, request_, !error, times.begun, times.inputs_ready, times.computed, Times::now()));
  if (!response_) log_if_failed(TRITONBACKEND_ResponseNew(&response_, request_));
  if (response_)
    log_if_failed(
        TRITONBACKEND_ResponseSend(response_, TRITONSERVER_RESPONSE_COMPLETE_FINAL, error));
  if (error) TRITONSERVER_ErrorDelete(error);
  log_if_failed(TRITONBACKEND_RequestRelease(request_, TRITONSERVER_REQUEST_RELEASE_ALL));
}

}  // namespace ingot::triton
