#pragma once

#include <memory>
#include <string>

#include "core/memory.h"
#include "ingot/device.h"

namespace ingot {

enum class StreamKind {
  after_default,  ///< its work waits for that in CUDA's default stream
  independent,    ///< it neither waits for the program's other work, nor disturbs a capture
};

/// A device's memory and queues.
class Processor {
 public:
  virtual ~Processor() = default;

  virtual Device device() const = 0;
  bool is_cpu() const { return device().kind == Device::Kind::cpu; }
  /// Whether this is a GPU whose memory is the host's, as on a Jetson.
  virtual bool is_integrated() const { return false; }
  /// The product name.
  virtual std::string name() const = 0;

  virtual Memory allocate(size_t bytes, MemoryKind kind) = 0;
  /// New device memory that holds these bytes.
  virtual Memory upload(const void* data, size_t bytes) = 0;

  /// Null where work is not queued.
  virtual std::shared_ptr<void> create_stream(StreamKind kind) = 0;
  /// Between any two kinds of memory.
  virtual void copy(void* to, const void* from, size_t bytes, StreamHandle stream) = 0;
  /// The same from the host's float32 to the start of a block of device memory, for a reader that
  /// first rounds it to float16. It may arrive so rounded, as then only half as much crosses a bus.
  virtual void copy_for_rounding(void* to, const void* from, size_t bytes, StreamHandle stream) {
    copy(to, from, bytes, stream);
  }
  /// Throws, and leaves the capture whole, if the stream is being captured.
  virtual void synchronize(StreamHandle stream) = 0;
  /// Whether the stream's work is being recorded into a caller's graph, and not run.
  virtual bool is_capturing(StreamHandle /*stream*/) const { return false; }

  /// Makes the device the calling thread's current one until the result is dropped, for code that
  /// is not ours.
  virtual std::shared_ptr<void> make_current() { return nullptr; }
};

}  // namespace ingot
