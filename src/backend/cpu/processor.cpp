#include <cstring>
#include <fstream>

#include "backend/cpu/backend.h"
#include "backend/cpu/machine.h"

namespace ingot::cpu {
namespace {

/// Arm processors have no name there, only a part number.
std::string read_product_name() {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; getline(facts, line);) {
    const size_t value = line.find(": ");
    if (value == std::string::npos) continue;
    if (line.starts_with("model name")) return line.substr(value + 2);
    if (line.starts_with("CPU part")) return "Arm " + line.substr(value + 2);
  }
  return "CPU";
}

class HostProcessor : public Processor {
 public:
  Device device() const override { return {Device::Kind::cpu}; }
  std::string name() const override { return name_; }

  Memory allocate(size_t bytes, MemoryKind) override { return allocate_pages(bytes); }
  Memory upload(const void* data, size_t bytes) override {
    Memory memory = allocate_pages(bytes);
    copy(memory.get(), data, bytes, nullptr);
    return memory;
  }
  std::shared_ptr<void> create_stream(StreamKind) override { return nullptr; }
  void copy(void* to, const void* from, size_t bytes, StreamHandle) override {
    if (bytes > 0) std::memmove(to, from, bytes);
  }
  void synchronize(StreamHandle) override {}

 private:
  std::string name_ = read_product_name();
};

}  // namespace

std::shared_ptr<Processor> open_processor() {
  // Never destroyed, so that it outlives static engines.
  static const auto* processor = new std::shared_ptr(std::make_shared<HostProcessor>());
  return *processor;
}

}  // namespace ingot::cpu
