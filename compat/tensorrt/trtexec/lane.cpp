#include "lane.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <random>

#include "common/driver.h"

namespace trtexec {
namespace {

using ingot::trt::DriverCall;

bool has_gpu() {
  static const bool found = ingot::cuda_device_count() > 0;
  return found;
}

ingot::Device device() {
  return {has_gpu() ? ingot::Device::Kind::cuda : ingot::Device::Kind::cpu};
}

/// Real numbers in [-1, 1), and for the other types zeros, which are safe as indices.
void fill_randomly(const ingot::Tensor& tensor) {
  ingot::Tensor values(ingot::DataType::float32, tensor.shape());
  std::mt19937 generator;
  if (tensor.type() == ingot::DataType::float32 || tensor.type() == ingot::DataType::float16 ||
      tensor.type() == ingot::DataType::bfloat16)
    std::generate_n(values.data<float>(), values.size(),
                    [&] { return std::uniform_real_distribution<float>(-1, 1)(generator); });
  std::memcpy(tensor.data(), values.cast(tensor.type()).data(), tensor.bytes());
}

}  // namespace

ingot::DataType element_type(nv::DataType type) {
  using enum ingot::DataType;
  constexpr ingot::DataType kTypes[] = {float32, float16, int8,          int32,
                                        boolean, uint8,   float8_e4m3fn, bfloat16,
                                        int64,   int4,    float4_e2m1fn, float8_e8m0fnu};
  return kTypes[static_cast<int>(type)];
}

double seconds_since(double start_ms) { return (now_ms() - start_ms) / 1000; }

double now_ms() {
  const std::chrono::duration<double, std::milli> now =
      std::chrono::steady_clock::now().time_since_epoch();
  return now.count();
}

Mark::Mark() {
  if (has_gpu()) DriverCall<void**, unsigned>("cuEventCreate")(&event_, 0);
}

void Mark::record(const ingot::Stream& stream) {
  if (event_) ingot::trt::record_event(event_, stream.handle());
  time_ = now_ms();
}

double Mark::since(const Mark& earlier) const {
  if (!event_) return time_ - earlier.time_;
  static const DriverCall<void*> wait("cuEventSynchronize");
  static const DriverCall<float*, void*, void*> elapsed("cuEventElapsedTime");
  float ms = 0;
  wait(event_);
  elapsed(&ms, earlier.event_, event_);
  return ms;
}

void* Port::reallocateOutput(const char*, void*, uint64_t bytes, uint64_t) {
  if (!host || host->bytes() < bytes) {
    host.emplace(device(), ingot::MemoryKind::pinned, std::max<size_t>(bytes, 1));
    on_device.emplace(device(), ingot::MemoryKind::device, host->bytes());
  }
  return on_device->data();
}

void Port::notifyShape(const char*, const nv::Dims& dims) {
  shape.assign(dims.d, dims.d + dims.nbDims);
}

ingot::Shape Port::stored_shape() const {
  ingot::Shape stored = shape;
  if (vectorized_axis == 0) return stored;
  int64_t& channels = stored.end()[vectorized_axis];
  channels = (channels + lanes - 1) / lanes * lanes;
  return stored;
}

Lane::Lane(const Arguments& arguments, nv::ICudaEngine& engine)
    : context(engine.createExecutionContext()),
      stream_(device()),
      batch_(static_cast<int32_t>(arguments.number("batch", 1))),
      copies_(!arguments.has("noDataTransfers")) {
  if (!context) fail("Unable to create an execution context");
  if (batch_ != 1 && !engine.hasImplicitBatchDimension())
    fail("--batch is for an implicit batch; use --shapes");
  const auto profile = static_cast<int32_t>(arguments.number("useProfile", 0));
  if (!context->setOptimizationProfile(profile)) fail("--useProfile does not suit the engine");
  const ingot::Shapes shapes = arguments.shapes("shapes");
  ingot::Shapes unused = shapes;
  for (int32_t i = 0; i < engine.getNbIOTensors(); ++i) {
    const char* name = engine.getIOTensorName(i);
    if (engine.bindingIsInput(i)) {
      set_shape(engine, name, shapes);
      std::erase_if(unused, [&](const auto& entry) { return matches(entry.first, name); });
    }
    if (!engine.isShapeInferenceIO(name)) add_port(engine, i);
  }
  if (!unused.empty()) fail("--shapes names '{}', which is not an input", unused.begin()->first);
  load_inputs(arguments.pairs("loadInputs"));
  upload_inputs();
}

void Lane::upload_inputs() const {
  for (const Port& port : ports)
    if (port.is_input) stream_.copy(port.on_device->data(), port.host->data(), port.bytes());
}

void Lane::download_outputs() const {
  for (const Port& port : ports)
    if (!port.is_input) stream_.copy(port.host->data(), port.on_device->data(), port.bytes());
}

void Lane::run() {
  const auto stream = static_cast<cudaStream_t>(stream_.handle());
  const bool is_implicit = context->getEngine().hasImplicitBatchDimension();
  const bool is_queued = is_implicit ? context->enqueue(batch_, bindings_.data(), stream, nullptr)
                                     : context->enqueueV3(stream);
  if (!is_queued) fail("Error occurred during inference");
}

void Lane::start_clock(Mark& origin) const {
  origin.record(stream_);
  stream_.synchronize();
}

void Lane::launch(const Mark& origin, std::vector<Trace>& traces) {
  Flight& flight = flights_[launched_ % 2];
  ++launched_;
  collect(flight, origin, traces);
  if (copies_) {
    flight.start.record(stream_);
    upload_inputs();
  }
  flight.copied.record(stream_);
  const double before = now_ms();
  run();
  flight.enqueue_ms = now_ms() - before;
  flight.computed.record(stream_);
  if (copies_) {
    download_outputs();
    flight.end.record(stream_);
  }
}

void Lane::finish(const Mark& origin, std::vector<Trace>& traces) {
  for (Flight& flight : flights_) collect(flight, origin, traces);
  download_outputs();
  stream_.synchronize();
}

void Lane::collect(Flight& flight, const Mark& origin, std::vector<Trace>& traces) const {
  if (!flight.enqueue_ms) return;
  const Mark& start = copies_ ? flight.start : flight.copied;
  const Mark& end = copies_ ? flight.end : flight.computed;
  traces.push_back({start.since(origin), end.since(origin), *flight.enqueue_ms,
                    flight.copied.since(start), flight.computed.since(flight.copied),
                    end.since(flight.computed)});
  flight.enqueue_ms.reset();
}

/// What is not given is the profile's best.
void Lane::set_shape(const nv::ICudaEngine& engine, const char* input, const ingot::Shapes& given) {
  const int32_t profile = context->getOptimizationProfile();
  const ingot::Shape* named = find_matching(given, input);
  ingot::Shape shape = shape_of(context->getTensorShape(input));
  if (engine.isShapeInferenceIO(input)) {
    const int64_t count = ingot::element_count(shape);
    if (named && std::ssize(*named) != count) fail("Input '{}' takes {} values", input, count);
    const int64_t* values =
        named ? named->data()
              : engine.getProfileTensorValuesV2(input, profile, nv::OptProfileSelector::kOPT);
    if (!values) fail("Input '{}' needs its values in --shapes", input);
    const ingot::Tensor wide(ingot::DataType::int64, shape, const_cast<int64_t*>(values));
    values_.push_back(wide.cast(element_type(engine.getTensorDataType(input))).clone());
    context->setTensorAddress(input, values_.back().data());
    return;
  }
  if (!named && std::ranges::count(shape, -1) == 0) return;
  shape = named ? *named
                : shape_of(engine.getProfileShape(input, profile, nv::OptProfileSelector::kOPT));
  std::ranges::replace(shape, -1, 1);
  if (!context->setInputShape(input, dims_of(shape))) fail("--shapes does not suit the engine");
}

void Lane::add_port(const nv::ICudaEngine& engine, int32_t index) {
  const char* name = engine.getIOTensorName(index);
  Port& port = ports.emplace_back(name, engine.bindingIsInput(index),
                                  element_type(engine.getBindingDataType(index)));
  const nv::Dims dims = context->getTensorShape(name);
  if (dims.nbDims < 0) fail("The shape of '{}' cannot be found", name);
  port.notifyShape(name, dims);
  port.lanes = engine.getTensorComponentsPerElement(name);
  if (port.lanes > 1) port.vectorized_axis = engine.getTensorVectorizedDim(name) - dims.nbDims;
  if (engine.hasImplicitBatchDimension()) port.shape.insert(port.shape.begin(), batch_);
  if (std::ranges::count(port.shape, -1) > 0) context->setOutputAllocator(name, &port);
  std::ranges::replace(port.shape, -1, 0);
  bindings_.push_back(port.reallocateOutput(name, nullptr, port.bytes(), 0));
  context->setTensorAddress(name, bindings_.back());
  if (port.is_input) fill_randomly(port.tensor());
}

void Lane::load_inputs(const std::map<std::string, std::string>& files) {
  for (const auto& [name, path] : files) {
    const auto port = std::ranges::find(ports, name, &Port::name);
    if (port == ports.end() || !port->is_input)
      fail("--loadInputs names '{}', which is not an input", name);
    const std::string bytes = read_file(path);
    if (bytes.size() != port->bytes())
      fail("'{}' has {} bytes, but input '{}' takes {}", path, bytes.size(), name, port->bytes());
    std::memcpy(port->host->data(), bytes.data(), bytes.size());
  }
}

}  // namespace trtexec
