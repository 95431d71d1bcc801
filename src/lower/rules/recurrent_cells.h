#pragma once

#include "lower/step_builder.h"

namespace ingot::recurrent {

/// Whether the node is a GRU whose reset gate scales the candidate's product, and not its factor.
/// The candidate's recurrent bias is then the first unit weight. An LSTM's are its peepholes.
bool resets_after_product(const Node& node);

/// The gates and the formulas of the builder's LSTM, GRU or RNN, with the activations of one
/// direction. It has no weights yet.
Recurrence cell_of(StepBuilder& builder, int64_t direction);

}  // namespace ingot::recurrent
