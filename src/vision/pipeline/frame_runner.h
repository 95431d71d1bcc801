#pragma once

#include <functional>
#include <list>
#include <memory>

#include "ingot/network.h"
#include "vision/pipeline/image_model.h"

namespace ingot::vision {

/// What follows a model, so that little has to leave its device.
struct Tail {
  /// Its inputs are outputs of the model, under their names.
  std::optional<Network> network;
  /// The model's outputs that are wanted as they are.
  std::vector<std::string> kept;
};

/// Takes frames through the preprocessing, a model and a tail. On a GPU they are queued together,
/// and the host waits once.
class FrameRunner {
 public:
  /// `tail_for` is asked for each size of the model's input. The model must outlive this.
  FrameRunner(const ImageModel& model, Preprocessing preprocessing,
              std::function<Tail(Sides)> tail_for);
  ~FrameRunner();

  /// The tail's outputs and those that it keeps, on the host. They last until the next call.
  Tensors run(const Frame& frame, const Fit& fit);

 private:
  struct Route;

  Route& route_for(Sides sides, bool prefers_device);
  Route make_route(Sides sides, bool prefers_device);
  Tensors run_on_host(Frame frame, const Fit& fit);

  const ImageModel& model_;
  Preprocessing preprocessing_;
  std::function<Tail(Sides)> tail_for_;
  Context context_;
  /// The one used last comes first.
  std::list<Route> routes_;
  bool has_device_failed_ = false;
};

}  // namespace ingot::vision
