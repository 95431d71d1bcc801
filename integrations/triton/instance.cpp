#include "instance.h"

#include <algorithm>
#include <numeric>

namespace ingot::triton {
namespace {

Device device_of(TRITONBACKEND_ModelInstance* instance) {
  TRITONSERVER_InstanceGroupKind kind{};
  int32_t index = 0;
  check(TRITONBACKEND_ModelInstanceKind(instance, &kind));
  check(TRITONBACKEND_ModelInstanceDeviceId(instance, &index));
  if (kind == TRITONSERVER_INSTANCEGROUPKIND_CPU) return {Device::Kind::cpu};
  if (kind == TRITONSERVER_INSTANCEGROUPKIND_GPU) return {Device::Kind::cuda, index};
  return {};
}

int64_t sum_of(std::span<const int64_t> rows) { return std::reduce(rows.begin(), rows.end()); }

}  // namespace

Instance::Instance(TRITONBACKEND_ModelInstance* instance, Model& model)
    : instance_(instance),
      has_batch_(model.has_batch()),
      engine_(model.engine_on(device_of(instance))),
      context_(engine_.create_context()),
      stream_(engine_.device()) {
  if (engine_.device().kind == Device::Kind::cuda) gpu_ = engine_.device().index;
}

void Instance::serve(std::span<Request> requests) noexcept {
  if (has_batch_ || requests.size() == 1) {
    Times times;
    Batch batch;
    TRITONSERVER_Error* const error = as_error([&] { batch = run(requests, times); });
    if (!error) return respond(requests, batch, times);
    // Copies from the requests' memory may still be queued.
    log_if_failed(as_error([&] { stream_.synchronize(); }));
    if (requests.size() == 1) return requests.front().finish(error, instance_, times);
    TRITONSERVER_ErrorDelete(error);
  }
  for (Request& request : requests) serve({&request, 1});
}

Instance::Batch Instance::run(std::span<const Request> requests, Times& times) {
  // Triton has checked that the inputs of a request agree on its rows.
  Batch batch{.rows = std::vector<int64_t>(requests.size(), 1)};
  for (const Binding& input : engine_.inputs()) batch.rows = gather(input, requests);
  stream_.synchronize();
  times.inputs_ready = Times::now();

  const bool has_bounds = std::ranges::all_of(engine_.outputs(), [&](const Binding& output) {
    return std::ranges::count(context_.max_shape(output.name), kFree) == 0;
  });
  if (has_bounds)
    compute_in_place(batch);
  else
    compute_through_host(batch);
  times.computed = Times::now();

  for (const auto& [name, result] : batch.results)
    if (has_batch_ && result.type.shape.front() != sum_of(batch.rows))
      fail("output '{}' is {} for a batch of {}; such a model needs a max_batch_size of 0", name,
           to_string(result.type.shape), sum_of(batch.rows));
  return batch;
}

std::vector<int64_t> Instance::gather(const Binding& input, std::span<const Request> requests) {
  std::vector<int64_t> rows;
  std::vector<Region> pieces;
  Shape shape;
  for (const Request& request : requests) {
    Request::Input given = request.input(input);
    rows.push_back(has_batch_ ? given.shape.at(0) : 1);
    if (has_batch_) given.shape.front() = kFree;
    if (rows.size() > 1 && given.shape != shape) fail("the requests differ in their shapes");
    shape = given.shape;
    pieces.insert(pieces.end(), given.pieces.begin(), given.pieces.end());
  }
  if (has_batch_) shape.front() = sum_of(rows);
  if (shape == as_served(input.shape)) shape = input.shape;

  context_.set_shape(input.name, shape);
  Region place = memory_for(input, shape);
  context_.bind(input.name, place.data);
  for (const Region& piece : pieces) {
    copy(place, piece);
    place.data += piece.bytes;
  }
  return rows;
}

void Instance::compute_in_place(Batch& batch) {
  for (const Binding& output : engine_.outputs()) {
    const Region place = memory_for(output, context_.max_shape(output.name));
    context_.bind(output.name, place.data);
    batch.results[output.name].region = place;
  }
  context_.enqueue(stream_.handle());
  context_.synchronize(stream_.handle());
  for (const Binding& output : engine_.outputs())
    batch.results[output.name].type = {output.type, context_.result_shape(output.name)};
}

/// An output with no bound on its size cannot be given memory beforehand.
void Instance::compute_through_host(Batch& batch) {
  Tensors inputs;
  for (const Binding& input : engine_.inputs()) {
    const Tensor tensor(input.type, context_.shape(input.name));
    copy({tensor.data<char>()}, memory_for(input, tensor.shape()));
    inputs[input.name] = tensor;
  }
  stream_.synchronize();
  batch.on_host = context_.run(inputs);
  for (const auto& [name, tensor] : batch.on_host)
    batch.results[name] = {{tensor.type(), tensor.shape()}, {tensor.data<char>()}};
}

void Instance::respond(std::span<Request> requests, const Batch& batch, const Times& times) {
  log_if_failed(TRITONBACKEND_ModelInstanceReportBatchStatistics(instance_, sum_of(batch.rows),
                                                                 times.begun, times.inputs_ready,
                                                                 times.computed, Times::now()));
  for (size_t i = 0; i < requests.size(); ++i) {
    TRITONSERVER_Error* const error = as_error([&] {
      write_outputs(requests[i], batch, i);
      stream_.synchronize();
    });
    if (error) log_if_failed(as_error([&] { stream_.synchronize(); }));
    requests[i].finish(error, instance_, times);
  }
}

void Instance::write_outputs(Request& request, const Batch& batch, size_t position) {
  const int64_t rows = batch.rows[position];
  const int64_t rows_before = sum_of(std::span(batch.rows).first(position));
  for (const std::string& name : request.wanted_outputs()) {
    auto [type, from] = batch.results.at(name);
    if (has_batch_) {
      type.shape.front() = rows_before;
      from.data += element_count(type.shape) * size_of(type.type);
      type.shape.front() = rows;
    }
    const Region to = request.add_output(name, {type.type, as_served(type.shape)}, from.gpu);
    from.bytes = to.bytes;
    copy(to, from);
  }
}

Region Instance::memory_for(const Binding& binding, const Shape& shape) {
  const size_t bytes = element_count(shape) * size_of(binding.type);
  auto buffer = buffers_.find(binding.name);
  if (buffer == buffers_.end() || buffer->second.bytes() < bytes) {
    const Buffer larger(engine_.device(), MemoryKind::device, bytes);
    buffer = buffers_.insert_or_assign(binding.name, larger).first;
  }
  return {static_cast<char*>(buffer->second.data()), bytes, gpu_};
}

void Instance::copy(const Region& to, const Region& from) {
  const std::optional<int> other_gpu = to.gpu ? to.gpu : from.gpu;
  if (gpu_ || !other_gpu) return stream_.copy(to.data, from.data, from.bytes);
  const Device device{Device::Kind::cuda, *other_gpu};
  const Stream& stream = streams_by_gpu_.try_emplace(*other_gpu, device).first->second;
  stream.copy(to.data, from.data, from.bytes);
  stream.synchronize();
}

}  // namespace ingot::triton
