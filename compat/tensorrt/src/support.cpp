#include "support.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <limits>
#include <mutex>
#include <sstream>

#include "common/driver.h"

namespace ingot::trt {
namespace {

constexpr std::pair<nv::DataType, DataType> kTypes[] = {
    {nv::DataType::kFLOAT, DataType::float32},     {nv::DataType::kHALF, DataType::float16},
    {nv::DataType::kINT8, DataType::int8},         {nv::DataType::kINT32, DataType::int32},
    {nv::DataType::kBOOL, DataType::boolean},      {nv::DataType::kUINT8, DataType::uint8},
    {nv::DataType::kINT64, DataType::int64},       {nv::DataType::kBF16, DataType::bfloat16},
    {nv::DataType::kFP8, DataType::float8_e4m3fn}, {nv::DataType::kINT4, DataType::int4},
    {nv::DataType::kFP4, DataType::float4_e2m1fn}, {nv::DataType::kE8M0, DataType::float8_e8m0fnu}};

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

struct Loggers {
  std::mutex mutex;
  std::vector<const CurrentLogger*> oldest_first;
};

Loggers& loggers() {
  // Never destroyed, as a program's builder may be a global.
  static auto* instance = new Loggers;
  return *instance;
}

}  // namespace

void report(Reporter reporter, Level level, std::string_view message) noexcept {
  try {
    if (reporter.logger) reporter.logger->log(level, std::string(message).c_str());
    if (!reporter.recorder || level > Level::kERROR) return;
    const std::string start(message.substr(0, nv::IErrorRecorder::kMAX_DESC_LENGTH));
    reporter.recorder->reportError(nv::ErrorCode::kUNSPECIFIED_ERROR, start.c_str());
  } catch (...) {  // there is nowhere left to report to
  }
}

bool succeeds(Reporter reporter, const char* call, ActionRef action) noexcept {
  try {
    const ScopedLogSink sink([&](Severity severity, std::string_view message) {
      report(reporter, level_of(severity), message);
    });
    action();
    return true;
  } catch (const std::exception& error) {
    report(reporter, Level::kERROR, fmt::format("{}: {}", call, error.what()));
  } catch (...) {
    report(reporter, Level::kERROR,
           fmt::format("{}: a plugin or callback threw an exception", call));
  }
  return false;
}

CurrentLogger::CurrentLogger(nv::ILogger& logger) : logger(&logger) {
  const std::lock_guard lock(loggers().mutex);
  loggers().oldest_first.push_back(this);
}

CurrentLogger::~CurrentLogger() {
  const std::lock_guard lock(loggers().mutex);
  std::erase(loggers().oldest_first, this);
}

bool is_our_version(void* logger, int32_t version) noexcept {
  return succeeds(static_cast<nv::ILogger*>(logger), "opening the library", [&] {
    const bool is_version_10 = version >= 100000;
    if (is_version_10 != kIsVersion10)
      fail("the program has the headers of version {}, but this library is for {}", version,
           NV_TENSORRT_VERSION);
  });
}

Shape shape_of(const nv::Dims& dims) {
  if (dims.nbDims < 0 || dims.nbDims > nv::Dims::MAX_DIMS)
    fail("nbDims is {}, but must be from 0 to 8", dims.nbDims);
  return {dims.d, dims.d + dims.nbDims};
}

nv::Dims dims_of(const Shape& shape, size_t skipped) {
  nv::Dims dims{};
  for (size_t i = skipped; i < shape.size(); ++i) {
    if (dims.nbDims == nv::Dims::MAX_DIMS ||
        shape[i] > std::numeric_limits<nv::detail::Extent>::max())
      fail("the shape {} does not fit in Dims", to_string(shape));
    dims.d[dims.nbDims] = static_cast<nv::detail::Extent>(shape[i]);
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

Tensor tensor_of(const nv::Weights& weights, const Shape& shape) {
  const bool is_packed = weights.type == nv::DataType::kINT4 || weights.type == nv::DataType::kFP4;
  if (!is_packed) return {type_of(weights.type), shape, const_cast<void*>(weights.values)};
  Tensor unpacked(type_of(weights.type), shape);
  const auto* pairs = static_cast<const uint8_t*>(weights.values);
  for (int64_t i = 0; i < unpacked.size(); ++i)
    unpacked.data<uint8_t>()[i] = i % 2 == 0 ? pairs[i / 2] & 0xF : pairs[i / 2] >> 4;
  return unpacked;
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

Device current_device() { return {may_have_gpu() ? Device::Kind::cuda : Device::Kind::cpu}; }

Device choose_device() {
  const Device device = current_device();
  if (device.kind == Device::Kind::cpu)
    log(Severity::warning,
        "there is no CUDA device, so Ingot runs on the CPU, and bindings are host pointers");
  return device;
}

std::string current_device_name() { return cuda_device_count() > 0 ? gpu_name() : "CPU"; }

size_t device_memory_bytes() noexcept {
  if (!may_have_gpu()) return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  // A build reports what is wrong with the driver.
  return guarded(nullptr, "finding the device's memory", [] { return gpu_memory_bytes(); });
}

}  // namespace ingot::trt

nvinfer1::ILogger* getLogger() noexcept {
  auto& loggers = ingot::trt::loggers();
  const std::lock_guard lock(loggers.mutex);
  return loggers.oldest_first.empty() ? nullptr : loggers.oldest_first.back()->logger;
}
