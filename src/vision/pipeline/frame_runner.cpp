#include "vision/pipeline/frame_runner.h"

#include <algorithm>

#include "vision/pipeline/device_chain.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

constexpr size_t kMostRoutes = 8;

}  // namespace

/// The way for one size of the model's input.
struct FrameRunner::Route {
  Sides sides;
  bool prefers_device;
  /// Without it, the host preprocesses and gets all of the model's outputs.
  std::unique_ptr<DeviceChain> chain;
  /// The tail, unless the chain has it.
  std::optional<Context> host_tail;
  std::vector<std::string> tail_inputs;
};

FrameRunner::FrameRunner(const ImageModel& model, Preprocessing preprocessing,
                         std::function<Tail(Sides)> tail_for)
    : model_(model),
      preprocessing_(std::move(preprocessing)),
      tail_for_(std::move(tail_for)),
      context_(model.engine().create_context()) {}

FrameRunner::~FrameRunner() = default;

Tensors FrameRunner::run(const Frame& frame, const Fit& fit) {
  const bool is_on_gpu = model_.engine().device().kind == Device::Kind::cuda;
  Route& route = route_for(fit.input(), is_on_gpu || frame.on_device);
  Tensors results = route.chain ? route.chain->run(frame, fit) : run_on_host(frame, fit);
  if (route.host_tail) {
    Tensors inputs;
    for (const std::string& name : route.tail_inputs) inputs[name] = results.at(name);
    for (const auto& [name, tensor] : route.host_tail->run(inputs)) results[name] = tensor;
  }
  return results;
}

FrameRunner::Route& FrameRunner::route_for(Sides sides, bool prefers_device) {
  const auto found = std::ranges::find_if(routes_, [&](const Route& route) {
    return route.sides == sides && route.prefers_device == prefers_device;
  });
  if (found == routes_.end())
    routes_.push_front(make_route(sides, prefers_device));
  else
    routes_.splice(routes_.begin(), routes_, found);
  if (routes_.size() > kMostRoutes) routes_.pop_back();
  return routes_.front();
}

FrameRunner::Route FrameRunner::make_route(Sides sides, bool prefers_device) {
  const Tail tail = tail_for_(sides);
  Route route{sides, prefers_device};
  try {
    if (prefers_device && !has_device_failed_)
      route.chain = std::make_unique<DeviceChain>(model_, context_, preprocessing_, sides, tail);
  } catch (const Error& error) {
    // A plan that was tuned for the GPU runs without NVRTC, but the chain does not.
    log(Severity::note, fmt::format("preprocessing and decoding on the CPU: {}", error.what()));
    has_device_failed_ = true;
  }
  if (!tail.network || (route.chain && route.chain->has_tail())) return route;
  route.host_tail = build_exact(*tail.network, {Device::Kind::cpu}).create_context();
  for (const Network::Input& input : tail.network->inputs())
    route.tail_inputs.push_back(input.name);
  return route;
}

Tensors FrameRunner::run_on_host(Frame frame, const Fit& fit) {
  std::vector<uint8_t> copy;
  if (frame.on_device) {
    copy.resize(Sampling(frame).bytes);
    const Stream stream(model_.engine().device());
    stream.copy(copy.data(), frame.pixels, copy.size());
    stream.synchronize();
    frame.pixels = copy.data();
    frame.on_device = false;
  }
  return context_.run(model_.inputs(frame, fit, preprocessing_));
}

}  // namespace ingot::vision
