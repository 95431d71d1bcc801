#pragma once

#include <functional>
#include <variant>
#include <vector>

#include "graph/graph.h"

namespace ingot {

struct Stage;

/// A model's graph, a branch or a loop's body, as stages that run in order. They find tensors by
/// name, also among those of the bodies around them.
struct Body {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Tensors constants;
  std::vector<Stage> stages;
};

/// A part of a graph in which every shape follows from the part's inputs. It runs as one program.
struct Straight {
  Graph graph;
  /// For each input, whether its value decides a shape, and so belongs to the key of a program.
  std::vector<bool> by_value;
};

/// An If whose condition only the run tells.
struct Branch {
  Node node;
  Body then_body;
  Body else_body;
};

struct Loop {
  Node node;
  Body body;
};

/// A node whose shapes only its reference kernel tells, such as Unique.
struct HostNode {
  Node node;
};

struct Stage : std::variant<Straight, Branch, Loop, HostNode> {
  /// The stages of a model, those of bodies too, are numbered from 0.
  size_t id = 0;
  /// The tensors that no later stage of its body needs.
  std::vector<std::string> last_uses;

  template <class T>
  const T* as() const {
    return std::get_if<T>(this);
  }
  /// Null for a Straight stage.
  const Node* node() const;
  std::vector<std::string> reads() const;
  const std::vector<std::string>& writes() const;
};

struct StagedGraph {
  Body main;
  size_t stage_count = 0;
  /// Whether `main` is one Straight stage with the graph's own inputs and outputs, as most are.
  bool is_whole = false;
};

StagedGraph split_into_stages(Graph graph);

/// Visits each stage before those of its bodies.
void for_each_stage(const Body& body, const std::function<void(const Stage&)>& visit);

}  // namespace ingot
