#pragma once

#include <memory>

#include "arguments.h"
#include "console.h"
#include "exports.h"

namespace trtexec {

namespace nv = nvinfer1;

/// Builds the engine or loads it, and saves it if asked to.
std::unique_ptr<nv::ICudaEngine> make_engine(const Arguments& arguments, Logger& logger);

/// Times the engine, and prints and exports what was asked for.
void run_inference(const Arguments& arguments, nv::ICudaEngine& engine);

/// One run's times in milliseconds; `start` and `end` count from the beginning of the warm-up.
struct Trace {
  double start = 0;
  double end = 0;
  double enqueue = 0;
  double h2d = 0;
  double compute = 0;
  double d2h = 0;
  double latency() const { return h2d + compute + d2h; }
};

/// `samples` is what a run counts as in the throughput.
void report_times(const Arguments& arguments, const std::vector<Trace>& traces, size_t warm_up_runs,
                  int32_t samples);
/// `steps` has each step's name and its time in each run.
void report_profile(const Arguments& arguments,
                    const std::vector<std::pair<std::string, std::vector<double>>>& steps);

}  // namespace trtexec
