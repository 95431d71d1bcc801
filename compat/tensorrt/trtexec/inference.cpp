#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <thread>

#include "lane.h"

namespace trtexec {
namespace {

std::vector<std::pair<std::string, ingot::Tensor>> outputs_of(const Lane& lane) {
  std::vector<std::pair<std::string, ingot::Tensor>> outputs;
  for (const Port& port : lane.ports)
    if (!port.is_input) outputs.emplace_back(port.name, port.tensor());
  return outputs;
}

/// Into the working folder, as "name.input.1.3.float32.raw".
void dump_bindings(const Lane& lane) {
  for (const Port& port : lane.ports) {
    std::string name = port.name;
    std::ranges::replace_if(
        name, [](unsigned char c) { return !std::isalnum(c) && c != '.' && c != '-'; }, '_');
    const std::string path =
        fmt::format("{}.{}.{}.{}.raw", name, port.is_input ? "input" : "output",
                    fmt::join(port.shape, "."), ingot::to_string(port.type));
    info("Writing '{}' to {}", port.name, path);
    write_file(path, {static_cast<const char*>(port.host->data()), port.bytes()});
  }
}

void save_debug_tensors(const Arguments& arguments, Lane& lane) {
  struct Saver final : nv::IDebugListener {
    bool processDebugTensor(const void* address, nv::TensorLocation, nv::DataType type,
                            const nv::Dims& dims, const char* name, cudaStream_t) override {
      if (!files.contains(name)) return true;
      const ingot::Tensor tensor(element_type(type), shape_of(dims));
      const ingot::Stream stream({});
      stream.copy(tensor.data(), address, tensor.bytes());
      stream.synchronize();
      write_file(files.at(name), {tensor.data<char>(), tensor.bytes()});
      return true;
    }
    std::map<std::string, std::string> files;
  } saver;
  saver.files = arguments.pairs("saveDebugTensors");
  for (const auto& [name, path] : saver.files)
    if (!lane.context->getEngine().isDebugTensor(name.c_str()))
      fail("'{}' was not given to --markDebug", name);
  lane.context->setDebugListener(&saver);
  lane.run();
  lane.context->setDebugListener(nullptr);
}

/// Always in runs of its own, after the timed ones.
void profile(const Arguments& arguments, Lane& lane) {
  struct Profiler final : nv::IProfiler {
    void reportLayerTime(const char* name, float ms) override {
      if (next == steps.size()) steps.push_back({name, {}});
      steps[next].second.push_back(ms);
      ++next;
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
  const double warm_up = arguments.number("warmUp", 200);
  const double duration = 1000 * arguments.number("duration", 3);
  const double iterations = std::max(arguments.number("iterations", 10), 1.0);
  const double idle = arguments.number("idleTime", 0);
  std::deque<Lane> lanes;
  const double streams =
      std::max(arguments.number("infStreams", arguments.number("streams", 1)), 1.0);
  while (lanes.size() < streams) {
    lanes.emplace_back(arguments, engine);
    // The first run may compile, so it is not part of the warm-up.
    lanes.back().run();
  }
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
    report_outputs(arguments, outputs_of(lanes[0]));
  if (arguments.has("dumpRawBindingsToFile")) dump_bindings(lanes[0]);
  if (arguments.has("saveDebugTensors")) save_debug_tensors(arguments, lanes[0]);
  if (arguments.has("dumpProfile") || arguments.has("exportProfile")) profile(arguments, lanes[0]);
}

}  // namespace trtexec
