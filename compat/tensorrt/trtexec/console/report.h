#pragma once

#include "arguments.h"

namespace trtexec {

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

/// Prints and exports the outputs, by their names, as the arguments ask.
void report_outputs(const Arguments& arguments,
                    const std::vector<std::pair<std::string, ingot::Tensor>>& outputs);

}  // namespace trtexec
