#include "support.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <limits>
#include <sstream>

#include "common/driver.h"

namespace ingot::trt {
namespace {

constexpr std::pair<nv::DataType, DataType> kTypes[] = {
    {nv::DataType::kFLOAT, DataType::float32}, {nv::DataType::kHALF, DataType::float16},
    {nv::DataType::kINT8, DataType::int8},     {nv::DataType::kINT32, DataType::int32},
    {nv::DataType::kBOOL, DataType::boolean},  {nv::DataType::kUINT8, DataType::uint8},
    {nv::DataType::kINT64, DataType::int64}};

class HostMemory final : public nv::IHostMemory {
 public:
  explicit HostMemory(std::string bytes) : bytes_(std::move(bytes)) {}
  void* data() const noexcept override { return const_cast<char*>(bytes_.data()); }
  size_t size() const noexcept override { return bytes_.size(); }

 private:
  std::string bytes_;
};

Level level_of(Severity severity) {
  if (severity == Severity::warning) return Level::kWARNING;
  if (severity == Severity::note) return Level::kINFO;
  return Level::kVERBOSE;
}

}  // namespace

void report(nv::ILogger* logger, Level level, std::string_view message) noexcept {
  try {
    if (logger) logger->log(level, std::string(message).c_str());
  } catch (...) {  // there is nowhere left to report to
  }
}

void report_exception(nv::ILogger* logger, const char* call) noexcept {
  try {
    throw;
  } catch (const std::exception& error) {
    report(logger, Level::kERROR, fmt::format("{}: {}", call, error.what()));
  } catch (...) {
    report(logger, Level::kERROR, fmt::format("{}: a plugin or callback threw an exception", call));
  }
}

LogSink sink_for(nv::ILogger* logger) {
  return [logger](Severity severity, std::string_view message) {
    report(logger, level_of(severity), message);
  };
}

Shape shape_of(const nv::Dims& dims) {
  if (dims.nbDims < 0 || dims.nbDims > nv::Dims::MAX_DIMS)
    fail("nbDims is {}, but must be from 0 to 8", dims.nbDims);
  return {dims.d, dims.d + dims.nbDims};
}

nv::Dims dims_of(const Shape& shape, size_t skipped) {
  nv::Dims dims{};
  for (size_t i = skipped; i < shape.size(); ++i) {
    if (dims.nbDims == nv::Dims::MAX_DIMS || shape[i] > std::numeric_limits<int32_t>::max())
      fail("the shape {} does not fit in Dims", to_string(shape));
    dims.d[dims.nbDims] = static_cast<int32_t>(shape[i]);
    ++dims.nbDims;
  }
  return dims;
}

DataType type_of(nv::DataType type) {
  for (const auto& [theirs, ours] : kTypes)
    if (theirs == type) return ours;
  fail("data type {} is not supported", static_cast<int>(type));
}

nv::DataType type_of(DataType type) {
  for (const auto& [theirs, ours] : kTypes)
    if (ours == type) return theirs;
  fail("TensorRT's interface has no type for {}", to_string(type));
}

nv::IHostMemory* new_host_memory(std::string bytes) { return new HostMemory(std::move(bytes)); }

std::string read_bytes(const char* path) {
  if (!path) fail("the path is null");
  if (std::filesystem::is_directory(path)) fail("cannot read '{}': it is a folder", path);
  const std::ifstream file(path, std::ios::binary);
  if (!file) fail("cannot read '{}': {}", path, std::generic_category().message(errno));
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

Device choose_device() {
  if (may_have_gpu()) return {Device::Kind::cuda};
  log(Severity::warning,
      "there is no CUDA device, so Ingot runs on the CPU, and bindings are host pointers");
  return {Device::Kind::cpu};
}

}  // namespace ingot::trt
