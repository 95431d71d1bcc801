#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ingot/device.h"
#include "ingot/tensor.h"
#include "trtexec.h"

namespace trtexec {

ingot::DataType element_type(nv::DataType type);

/// A moment in a stream: a CUDA event, or on a CPU the clock.
class Mark {
 public:
  Mark();
  void record(const ingot::Stream& stream);

  /// Waits until this moment has come.
  double since(const Mark& earlier) const;

 private:
  void* event_ = nullptr;  // lasts until the program ends
  double time_ = 0;
};

/// An input or output, with memory on both sides. It grows if the data decides its size.
struct Port final : nv::IOutputAllocator {
  Port(std::string name, bool is_input, ingot::DataType type)
      : name(std::move(name)), is_input(is_input), type(type) {}

  void* reallocateOutput(const char*, void*, uint64_t bytes, uint64_t) override;
  void notifyShape(const char*, const nv::Dims& dims) override;
  size_t bytes() const { return ingot::element_count(stored_shape()) * ingot::size_of(type); }
  /// In the order of its memory.
  ingot::Tensor tensor() const { return {type, stored_shape(), host->data()}; }
  /// With the channels padded to their lanes.
  ingot::Shape stored_shape() const;

  std::string name;
  bool is_input;
  ingot::DataType type;
  ingot::Shape shape;
  /// Counted from the back; 0 if the channels are not in groups.
  int32_t vectorized_axis = 0;
  int32_t lanes = 1;
  std::optional<ingot::Buffer> host;
  std::optional<ingot::Buffer> on_device;
};

/// A context with its stream and memory. Two runs are in flight, so that the device never waits for
/// the host.
class Lane {
 public:
  Lane(const Arguments& arguments, nv::ICudaEngine& engine);
  void upload_inputs() const;
  void download_outputs() const;
  void run();
  void start_clock(Mark& origin) const;
  /// Queues a run, and adds the trace of the one whose place it takes.
  void launch(const Mark& origin, std::vector<Trace>& traces);
  /// Waits for the runs in flight, adds their traces, and fetches the outputs.
  void finish(const Mark& origin, std::vector<Trace>& traces);

  std::deque<Port> ports;
  std::unique_ptr<nv::IExecutionContext> context;

 private:
  struct Flight {
    Mark start;
    Mark copied;
    Mark computed;
    Mark end;
    std::optional<double> enqueue_ms;
  };

  void collect(Flight& flight, const Mark& origin, std::vector<Trace>& traces) const;
  void set_shape(const nv::ICudaEngine& engine, const char* input, const ingot::Shapes& given);
  void add_port(const nv::ICudaEngine& engine, int32_t index);
  void load_inputs(const std::map<std::string, std::string>& files);

  ingot::Stream stream_;
  int32_t batch_;
  bool copies_;
  std::vector<void*> bindings_;
  /// Of the inputs that decide shapes.
  std::vector<ingot::Tensor> values_;
  Flight flights_[2];
  size_t launched_ = 0;
};

}  // namespace trtexec
