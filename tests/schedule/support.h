#pragma once

#include <random>
#include <set>
#include <vector>

#include "device/backend.h"
#include "schedule/ordering.h"

namespace ingot::test {

/// Any of the backend's tactics at each step. A null generator gives its guesses.
std::vector<Tactic> random_cover(const StepList& step_list, Backend& backend, std::mt19937* random);

/// The outputs of a step list, by a CPU's guesses in a poisoned arena.
std::vector<Tensor> run_guesses(const StepList& step_list, Backend& backend,
                                const std::vector<Tensor>& inputs);
inline Tensor run_guesses(const StepList& step_list, Backend& backend, const Tensor& input) {
  return run_guesses(step_list, backend, std::vector{input}).front();
}

/// The offset of each byte of the view, found the slow way.
std::set<int64_t> bytes_of(const View& view);

/// The faulty ordering of release 0.1.0. It took a wait for the tactic 24 places back to mean that
/// all earlier ones had finished.
Ordering order_with_one_distant_wait(const StepList& step_list, const std::vector<Tactic>& tactics);

}  // namespace ingot::test
