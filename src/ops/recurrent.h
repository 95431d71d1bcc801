#pragma once

#include <string_view>
#include <vector>

#include "graph/graph.h"

// What the reference kernel and the lowering of LSTM, GRU and RNN both read of a node.
namespace ingot::recurrent {

enum Input : size_t { kX, kW, kR, kBias, kLengths, kInitialHidden, kInitialCell, kPeepholes };
enum LstmGate : int { kIn, kOut, kForget, kLstmCandidate };
enum GruGate : int { kUpdate, kReset, kGruCandidate };

struct Activation {
  /// In lower case.
  std::string_view name;
  /// 0 unless the function takes them.
  float alpha = 0;
  float beta = 0;

  bool operator==(const Activation&) const = default;
};

int64_t gate_count(const Node& node);
int64_t direction_count(const Node& node);
/// Those of one direction, in ONNX's order: f, g and h. Throws if the node names an unknown one.
std::vector<Activation> activations_of(const Node& node, int64_t direction);

}  // namespace ingot::recurrent
