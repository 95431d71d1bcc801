#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <deque>
#include <nlohmann/json.hpp>
#include <optional>
#include <random>
#include <span>
#include <thread>

#include "common/driver.h"
#include "ingot/device.h"
#include "ingot/tensor.h"
#include "trtexec.h"

namespace trtexec {
namespace {

using ingot::trt::DriverCall;

double now_ms() {
  return std::chrono::duration<double, std::milli>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

bool has_gpu() {
  static const bool found = ingot::cuda_device_count() > 0;
  return found;
}

ingot::Device device() {
  return {has_gpu() ? ingot::Device::Kind::cuda : ingot::Device::Kind::cpu};
}

/// A moment in a stream: a CUDA event, or on a CPU the clock.
class Mark {
 public:
  Mark() {
    if (has_gpu()) DriverCall<void**, unsigned>("cuEventCreate")(&event_, 0);
  }

  void record(const ingot::Stream& stream) {
    if (event_) ingot::trt::record_event(event_, stream.handle());
    time_ = now_ms();
  }

  /// Waits until this moment has come.
  double since(const Mark& earlier) const {
    if (!event_) return time_ - earlier.time_;
    static const DriverCall<void*> wait("cuEventSynchronize");
    static const DriverCall<float*, void*, void*> elapsed("cuEventElapsedTime");
    float ms = 0;
    wait(event_);
    elapsed(&ms, earlier.event_, event_);
    return ms;
  }

 private:
  void* event_ = nullptr;  // lasts until the program ends
  double time_ = 0;
};

ingot::DataType element_type(nv::DataType type) {
  using enum ingot::DataType;
  constexpr ingot::DataType kTypes[] = {float32, float16, int8,   int32, boolean,
                                        uint8,   uint8,   uint16, int64};
  return kTypes[static_cast<int>(type)];
}

/// Real numbers in [-1, 1), and for the other types zeros, which are safe as indices.
void fill_randomly(const ingot::Tensor& tensor) {
  ingot::Tensor values(ingot::DataType::float32, tensor.shape());
  std::mt19937 generator;
  if (tensor.type() == ingot::DataType::float32 || tensor.type() == ingot::DataType::float16)
    std::generate_n(values.data<float>(), values.size(),
                    [&] { return std::uniform_real_distribution<float>(-1, 1)(generator); });
  std::memcpy(tensor.data(), values.cast(tensor.type()).data(), tensor.bytes());
}

/// An input or output, with memory on both sides. It grows if the data decides its size.
struct Port final : nv::IOutputAllocator {
  Port(std::string name, bool is_input, ingot::DataType type)
      : name(std::move(name)), is_input(is_input), type(type) {}

  void* reallocateOutput(const char*, void*, uint64_t bytes, uint64_t) override {
    if (!host || host->bytes() < bytes) {
      host.emplace(device(), ingot::MemoryKind::pinned, std::max<size_t>(bytes, 1));
      on_device.emplace(device(), ingot::MemoryKind::device, host->bytes());
    }
    return on_device->data();
  }
  void notifyShape(const char*, const nv::Dims& dims) override {
    shape.assign(dims.d, dims.d + dims.nbDims);
  }
  size_t bytes() const { return ingot::element_count(shape) * ingot::size_of(type); }
  ingot::Tensor tensor() const { return {type, shape, host->data()}; }

  std::string name;
  bool is_input;
  ingot::DataType type;
  ingot::Shape shape;
  std::optional<ingot::Buffer> host, on_device;
};

/// A context with its stream and memory. Two runs are in flight, so that the device never waits for
/// the host.
class Lane {
 public:
  Lane(const Arguments& arguments, nv::ICudaEngine& engine)
      : context(engine.createExecutionContext()),
        batch_(static_cast<int32_t>(arguments.number("batch", 1))),
        copies_(!arguments.has("noDataTransfers")) {
    if (!context) fail("Unable to create an execution context");
    if (batch_ != 1 && !engine.hasImplicitBatchDimension())
      fail("--batch is for an implicit batch; use --shapes");
    for (const auto& [name, dims] : arguments.shapes("shapes"))
      if (!context->setInputShape(name.c_str(), dims)) fail("--shapes does not suit the engine");
    std::vector<const char*> unset(engine.getNbIOTensors());
    unset.resize(context->inferShapes(engine.getNbIOTensors(), unset.data()));
    for (const char* name : unset) {
      nv::Dims dims = engine.getProfileShape(name, 0, nv::OptProfileSelector::kOPT);
      std::replace(dims.d, std::end(dims.d), -1, 1);
      if (!context->setInputShape(name, dims)) fail("Input '{}' needs --shapes", name);
    }
    for (int32_t i = 0; i < engine.getNbIOTensors(); ++i) add_port(engine, i);
    load_inputs(arguments.pairs("loadInputs"));
    copy(true);
  }

  void copy(bool inputs) const {
    for (const Port& port : ports)
      if (port.is_input == inputs)
        stream_.copy((inputs ? port.on_device : port.host)->data(),
                     (inputs ? port.host : port.on_device)->data(), port.bytes());
  }

  void run() {
    const auto stream = static_cast<cudaStream_t>(stream_.handle());
    const bool is_implicit = context->getEngine().hasImplicitBatchDimension();
    if (!(is_implicit ? context->enqueue(batch_, bindings_.data(), stream, nullptr)
                      : context->enqueueV3(stream)))
      fail("Error occurred during inference");
  }

  void start_clock(Mark& origin) const {
    origin.record(stream_);
    stream_.synchronize();
  }

  void launch(const Mark& origin, std::vector<Trace>& traces) {
    Flight& flight = flights_[launched_++ % 2];
    collect(flight, origin, traces);
    if (copies_) flight.start.record(stream_), copy(true);
    flight.copied.record(stream_);
    const double before = now_ms();
    run();
    flight.enqueue_ms = now_ms() - before;
    flight.computed.record(stream_);
    if (copies_) copy(false), flight.end.record(stream_);
  }

  void finish(const Mark& origin, std::vector<Trace>& traces) {
    for (Flight& flight : flights_) collect(flight, origin, traces);
    copy(false);
    stream_.synchronize();
  }

  std::deque<Port> ports;
  std::unique_ptr<nv::IExecutionContext> context;

 private:
  struct Flight {
    Mark start, copied, computed, end;
    std::optional<double> enqueue_ms;
  };

  void collect(Flight& flight, const Mark& origin, std::vector<Trace>& traces) const {
    if (!flight.enqueue_ms) return;
    const Mark &start = copies_ ? flight.start : flight.copied,
               &end = copies_ ? flight.end : flight.computed;
    traces.push_back({start.since(origin), end.since(origin), *flight.enqueue_ms,
                      flight.copied.since(start), flight.computed.since(flight.copied),
                      end.since(flight.computed)});
    flight.enqueue_ms.reset();
  }

  void add_port(const nv::ICudaEngine& engine, int32_t index) {
    const char* name = engine.getIOTensorName(index);
    Port& port = ports.emplace_back(name, engine.bindingIsInput(index),
                                    element_type(engine.getBindingDataType(index)));
    const nv::Dims dims = context->getTensorShape(name);
    if (dims.nbDims < 0) fail("The shape of '{}' cannot be found", name);
    port.notifyShape(name, dims);
    if (engine.hasImplicitBatchDimension()) port.shape.insert(port.shape.begin(), batch_);
    if (std::ranges::count(port.shape, -1) > 0) context->setOutputAllocator(name, &port);
    std::ranges::replace(port.shape, -1, 0);
    bindings_.push_back(port.reallocateOutput(name, nullptr, port.bytes(), 0));
    context->setTensorAddress(name, bindings_.back());
    if (port.is_input) fill_randomly(port.tensor());
  }

  void load_inputs(const std::map<std::string, std::string>& files) {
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

  ingot::Stream stream_{device()};
  int32_t batch_;
  bool copies_;
  std::vector<void*> bindings_;
  Flight flights_[2];
  size_t launched_ = 0;
};

template <class Number>
std::vector<Number> values_of(const ingot::Tensor& tensor, ingot::DataType type) {
  const ingot::Tensor values = tensor.cast(type);
  return {values.data<Number>(), values.data<Number>() + values.size()};
}

/// Integers stay integers, for readers that tell them from real numbers.
Json values_as_json(const ingot::Tensor& tensor) {
  using enum ingot::DataType;
  const bool is_real =
      tensor.type() == float32 || tensor.type() == float16 || tensor.type() == float64;
  if (is_real) return values_of<double>(tensor, float64);
  return values_of<int64_t>(tensor, int64);
}

void report_outputs(const Arguments& arguments, const Lane& lane) {
  const bool prints = arguments.has("dumpOutput");
  const bool exports = arguments.has("exportOutput");
  if (prints) info("Output Tensors:");
  Json json = Json::array();
  for (const Port& port : lane.ports) {
    if (port.is_input) continue;
    const std::string dimensions = ingot::to_string(port.shape);
    if (prints) {
      const std::vector<double> values = values_of<double>(port.tensor(), ingot::DataType::float64);
      info("{}: ({})", port.name, dimensions);
      info("{}", fmt::format("{:g}", fmt::join(values, " ")));
    }
    if (exports)
      json.push_back({{"name", port.name},
                      {"dimensions", dimensions},
                      {"values", values_as_json(port.tensor())}});
  }
  if (exports) write_json(arguments.text("exportOutput"), json);
}

/// Always in runs of its own, after the timed ones.
void profile(const Arguments& arguments, Lane& lane) {
  struct Profiler final : nv::IProfiler {
    void reportLayerTime(const char* name, float ms) override {
      if (next == steps.size()) steps.push_back({name, {}});
      steps[next++].second.push_back(ms);
    }
    std::vector<std::pair<std::string, std::vector<double>>> steps;
    size_t next = 0;
  } profiler;
  lane.context->setProfiler(&profiler);
  for (int run = 0; run < std::max(arguments.number("iterations", 10), 1.0); ++run) {
    profiler.next = 0;
    lane.run();
  }
  lane.context->setProfiler(nullptr);
  report_profile(arguments, profiler.steps);
}

}  // namespace

void run_inference(const Arguments& arguments, nv::ICudaEngine& engine) {
  const double warm_up = arguments.number("warmUp", 200),
               duration = 1000 * arguments.number("duration", 3);
  const double iterations = std::max(arguments.number("iterations", 10), 1.0),
               idle = arguments.number("idleTime", 0);
  std::deque<Lane> lanes;
  while (lanes.size() <
         std::max(arguments.number("infStreams", arguments.number("streams", 1)), 1.0))
    lanes.emplace_back(arguments, engine)
        .run();  // the first run may compile, so it is not part of the warm-up
  for (const Port& port : lanes[0].ports)
    info("Created {} binding for {} with dimensions {}", port.is_input ? "input" : "output",
         port.name, ingot::to_string(port.shape));

  info("Starting inference");
  Mark origin;
  lanes[0].start_clock(origin);
  const auto run_for = [&](double ms, double least_rounds) {
    std::vector<Trace> traces;
    const double start = now_ms();
    for (double round = 0; round < least_rounds || now_ms() - start < ms; ++round) {
      for (Lane& lane : lanes) lane.launch(origin, traces);
      if (idle > 0) std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(idle));
    }
    for (Lane& lane : lanes) lane.finish(origin, traces);
    std::ranges::sort(traces, {}, &Trace::start);
    return traces;
  };
  const size_t warm_up_runs = run_for(warm_up, 0).size();
  report_times(arguments, run_for(duration, iterations), warm_up_runs,
               static_cast<int32_t>(arguments.number("batch", 1)));
  if (arguments.has("dumpOutput") || arguments.has("exportOutput"))
    report_outputs(arguments, lanes[0]);
  if (arguments.has("dumpProfile") || arguments.has("exportProfile")) profile(arguments, lanes[0]);
}

}  // namespace trtexec
