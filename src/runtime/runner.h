#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ingot/custom_layer.h"
#include "runtime/executable.h"

namespace ingot {

/// One execution's means of running one program: its recordings of the kernels, and its instances
/// of custom layers.
class Runner {
 public:
  Runner(Executable& executable, std::shared_ptr<const Program> program);

  const Program& program() const { return *program_; }
  const SharedProgram& shared_program() const { return program_; }

  /// Says where the memory is for the runs to come.
  void locate(void* arena, std::span<void* const> inputs, std::span<void* const> outputs) {
    program_->locate(addresses_, arena, inputs, outputs);
  }
  /// Null if all run on the device.
  const Step* first_host_step() const;
  void enqueue(StreamHandle stream);
  /// Runs the tasks one by one, and gives the milliseconds of each.
  std::vector<double> profile(StreamHandle stream);
  /// Throws, once, if a kernel that has run met an index out of range.
  void report_bad_indices();

 private:
  /// Kernels that replay together, or one Opaque step.
  struct Segment {
    Replay replay;
    const Step* opaque = nullptr;
    std::unique_ptr<CustomLayer> custom;
    /// For a custom layer on the device: kept between runs, so that they do not allocate.
    CustomLayer::Call call;
    std::string title;
  };

  void run_opaque(Segment& segment, StreamHandle stream);
  void run_on_device(Segment& segment, StreamHandle stream);
  void run_on_host(const Step& step, CustomLayer* layer, StreamHandle stream);

  Executable& executable_;
  std::shared_ptr<const Program> program_;
  Memory bad_indices_;
  Addresses addresses_;
  /// Last, as a replay waits for its queued runs before it goes, and they need all above.
  std::vector<Segment> segments_;
};

}  // namespace ingot
