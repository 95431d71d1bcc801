#pragma once

#include <span>

#include "model.h"
#include "request.h"

namespace ingot::triton {

/// One of a model's instances: a context, and the memory in which it joins requests into a batch.
class Instance {
 public:
  Instance(TRITONBACKEND_ModelInstance* instance, Model& model);

  /// Answers and releases each request. If a batch fails its requests run again one by one, so
  /// that only those at fault get an error.
  void serve(std::span<Request> requests) noexcept;

 private:
  struct Result {
    TensorType type;
    Region region;
  };
  /// What a run of some requests gave. It lasts until the next run.
  struct Batch {
    /// How many each request has, if the model has a batch.
    std::vector<int64_t> rows;
    std::map<std::string, Result> results;
    /// The owners of results that are not in the instance's own memory.
    Tensors on_host;
  };

  Batch run(std::span<const Request> requests, Times& times);
  /// Gives each request's rows.
  std::vector<int64_t> gather(const Binding& input, std::span<const Request> requests);
  void compute_in_place(Batch& batch);
  void compute_through_host(Batch& batch);
  void respond(std::span<Request> requests, const Batch& batch, const Times& times);
  void write_outputs(Request& request, const Batch& batch, size_t position);

  /// The instance's own for a binding, which grows at need.
  Region memory_for(const Binding& binding, const Shape& shape);
  /// Between any two places. One to or from the instance's GPU is only queued.
  void copy(const Region& to, const Region& from);

  TRITONBACKEND_ModelInstance* instance_;
  bool has_batch_;
  Engine engine_;
  std::optional<int> gpu_;
  Context context_;
  Stream stream_;
  std::map<std::string, Buffer> buffers_;
  /// For a CPU's instance whose clients keep their tensors on GPUs.
  std::map<int, Stream> streams_by_gpu_;
};

}  // namespace ingot::triton
