#pragma once

#include <algorithm>
#include <memory>

#include "NvInfer.h"
#include "console/console.h"
#include "console/exports.h"
#include "console/report.h"

namespace trtexec {

namespace nv = nvinfer1;

struct Logger final : nvinfer1::ILogger {
  void log(Severity severity, const char* message) override {
    if (severity < Severity::kVERBOSE || is_verbose)
      print_line(static_cast<trtexec::Severity>(severity), fmt::format("[TRT] {}", message));
  }
  bool is_verbose = false;
};

/// Throws if the sizes do not fit.
nv::Dims dims_of(const ingot::Shape& shape);
inline ingot::Shape shape_of(const nv::Dims& dims) {
  return {dims.d, dims.d + std::max(dims.nbDims, 0)};
}
double seconds_since(double start_ms);
/// On a steady clock.
double now_ms();

inline bool has_calibration_cache(const Arguments& arguments) {
  return std::filesystem::exists(arguments.text("calib"));
}

/// Applies the arguments on the bindings and the layers.
void edit_network(const Arguments& arguments, nv::INetworkDefinition& network);
void add_profiles(const Arguments& arguments, nv::IBuilder& builder,
                  nv::INetworkDefinition& network, nv::IBuilderConfig& config);

/// Lists what can be refitted, times a refit, or refits from a model, as the arguments ask.
void refit(const Arguments& arguments, nv::ICudaEngine& engine, Logger& logger);

/// Builds the engine or loads it, and saves it if asked to.
std::unique_ptr<nv::ICudaEngine> make_engine(const Arguments& arguments, Logger& logger);

/// Times the engine, and prints and exports what was asked for.
void run_inference(const Arguments& arguments, nv::ICudaEngine& engine);

}  // namespace trtexec
