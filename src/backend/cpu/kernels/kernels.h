#pragma once

#include <vector>

#include "backend/cpu/machine.h"

// The tactics of each kind of anchor. A step must have been accepted, and outlive the tactics.
namespace ingot::cpu {

Tactic map_tactic(const SharedMachine& machine, const Step& step);
Tactic gather_tactic(const SharedMachine& machine, const Step& step);
Tactic matrix_product_tactic(const SharedMachine& machine, const Step& step);
Tactic pooling_tactic(const SharedMachine& machine, const Step& step);
Tactic reduction_tactic(const SharedMachine& machine, const Step& step);
Tactic normalization_tactic(const SharedMachine& machine, const Step& step);

bool accepts_resample(const Step& step);
Tactic resample_tactic(const SharedMachine& machine, const Step& step);

bool accepts_local_response(const Step& step);
Tactic local_response_tactic(const SharedMachine& machine, const Step& step);

bool accepts_attention(const Step& step);
Tactic attention_tactic(const SharedMachine& machine, const Step& step);

/// Nothing unless a factor, or the queries, are a row or two.
std::optional<Tactic> thin_product_tactic(const SharedMachine& machine, const Step& step);
std::optional<Tactic> thin_attention_tactic(const SharedMachine& machine, const Step& step);

bool accepts_recurrence(const Step& step);
/// The best guess first.
std::vector<Tactic> recurrence_tactics(const SharedMachine& machine, const Step& step);

bool is_convolution_input(const Routines& routines, const Convolution& convolution,
                          const View& input);
bool accepts_convolution(const Routines& routines, const Step& step);
/// The best guess first.
std::vector<Tactic> convolution_tactics(const SharedMachine& machine, const Step& step);

/// Adds to a step's tactics those that run it and the next few as a block of a mobile network.
std::vector<Tactic> with_bottlenecks(std::vector<Tactic> tactics, const SharedMachine& machine,
                                     const StepList& step_list, size_t first);

}  // namespace ingot::cpu
