#pragma once

#include "vision/pipeline/frame_runner.h"
#include "vision/pipeline/preprocess_network.h"

namespace ingot::vision {

/// The preprocessing, a model and its tail on one stream, joined in the device's memory.
class DeviceChain {
 public:
  /// `context` is the model's, and several chains may take turns with it. Throws if the device
  /// cannot run the chain.
  DeviceChain(const ImageModel& model, Context& context, const Preprocessing& preprocessing,
              Sides sides, const Tail& tail);

  /// A tail with an output of no known bound is left to the caller, who gets its inputs.
  bool has_tail() const { return tail_.has_value(); }

  /// The results last until the next call.
  Tensors run(const Frame& frame, const Fit& fit);

 private:
  struct ModelBinding {
    std::string name;
    Buffer memory;
    /// Empty for an output.
    Shape input_shape;
  };
  struct Result {
    Context* context;
    Binding binding;
    Buffer device;
    Buffer host;
  };

  void add_model_bindings(const ImageModel& model, Sides sides);
  void add_tail(const Network& network);
  void add_result(Context& context, const Binding& binding, const Buffer& memory);
  const Buffer& memory_of(const std::string& binding) const;
  /// Gives where in what it binds the frame begins.
  size_t bind_pixels(const Frame& frame, size_t bytes);

  Device device_;
  bool is_integrated_;
  Stream stream_;
  uint8_t fill_;
  Context preprocessor_;
  Context& model_;
  std::optional<Context> tail_;

  /// For frames that come from the host.
  std::optional<Buffer> pixels_;
  Buffer layouts_;
  std::optional<LayoutRow> uploaded_layout_;
  std::vector<ModelBinding> model_bindings_;
  std::vector<Result> results_;
};

}  // namespace ingot::vision
