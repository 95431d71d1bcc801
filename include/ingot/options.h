#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "ingot/device.h"
#include "ingot/int8.h"
#include "ingot/tensor.h"

namespace ingot {

/// `automatic` is a plan's own precision if it has one, else fp16 on a GPU. A CPU computes in
/// float32 either way. `int8` is for convolutions and products with weights; the other layers are
/// as with `fp16`. Inputs and outputs always keep the model's types. Plans store these numbers.
/// `tf32` stores float32, and rounds the factors of products to 10 bits of fraction.
/// `bf16` is as `fp16`, with float32's range and 7 bits. `fp8` is as `int8`, with E4M3 factors.
enum class Precision { automatic, fp32, fp16, int8, tf32, bf16, fp8 };

INGOT_API std::string_view to_string(Precision precision);

struct Progress {
  std::string_view stage;  ///< "calibrating", "ranking layers", "compiling" or "tuning"
  size_t done = 0;
  size_t total = 0;
};

struct Options {
  Device device;
  Precision precision = Precision::automatic;
  /// Layers that compute and store their results in float32 whatever the precision, as where
  /// float16 would overflow.
  std::set<std::string> float32_layers;
  Int8Options int8;

  /// The caffemodel that goes with a prototxt.
  std::filesystem::path weights;
  /// Seeded, variance-preserving weights for a prototxt, to time a network before it is trained.
  bool random_weights = false;
  /// Any tensors of the model, instead of its own outputs.
  std::vector<std::string> outputs;

  /// Sets of input shapes to tune for, by default the model's own with a free batch as 1. Other
  /// shapes still run.
  std::vector<Shapes> shapes;
  /// If not 0, the first size of every input whose shape is not given in `shapes`.
  int64_t batch = 0;

  /// Without tuning each step takes the tactic that is estimated to be best, and a build is several
  /// times shorter.
  bool tune = true;
  /// From `Engine::tuning_records()` of an earlier build: steps that they cover are not timed
  /// again.
  std::string tuning_records;
  /// The most scratch memory that a tactic may ask for.
  size_t workspace_limit = size_t{256} << 20;
  /// If false, a step that would leave the GPU for the host is an error.
  bool allow_fallback = true;
  /// CPU threads; 0 is one for each core that the process may use.
  int threads = 0;

  /// Whether `Engine::open` reads and fills the engine cache.
  bool use_cache = true;
  /// If false, the GPU code inside a plan is ignored and compiled afresh.
  bool use_stored_kernels = true;

  /// Stored in the plan for the caller, over any entries that it has: labels, preprocessing and the
  /// like.
  std::map<std::string, std::string> metadata;
  /// Called during a build, on the calling thread.
  std::function<void(const Progress&)> progress;
};

}  // namespace ingot
