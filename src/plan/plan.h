#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/files.h"
#include "graph/graph.h"
#include "ingot/options.h"

namespace ingot {

/// What a plan file holds. Only the graph and the options last; the rest is a cache that may miss.
struct Plan {
  Graph graph;
  /// As requested: `automatic` stays so.
  Precision precision = Precision::automatic;
  /// The sets of input shapes to tune for.
  std::vector<Shapes> shapes;
  uint64_t workspace_limit = 0;
  std::map<std::string, std::string> metadata;
  /// For int8. The graph stays in floating point, and each engine quantises it for its own device.
  Quantization quantization;
  std::vector<std::string> float32_layers;

  /// The winning tactics, as `TuningRecords` writes them.
  std::string tuning_records;
  /// Compiled GPU code, by a digest of its source and target.
  std::map<std::string, std::string> kernels;
};

/// Whether the bytes begin like a plan.
bool is_plan(std::string_view bytes);

/// The bytes of a plan, with the weights left where they are. The plan must outlive it.
class PlanPieces {
 public:
  explicit PlanPieces(const Plan& plan);
  std::vector<std::string_view> all() const;

 private:
  std::string front_;
  std::vector<std::string_view> weights_;
};

std::string write_plan(const Plan& plan);

/// Verifies the version, length, checksum and structure. The constants refer to `bytes`, and keep
/// it alive.
Plan read_plan(const Bytes& bytes);

/// A digest of all that the graph holds, weights included.
std::string digest_of(const Graph& graph);

}  // namespace ingot
