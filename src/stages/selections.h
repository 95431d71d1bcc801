#pragma once

#include "stages/graph_writer.h"

// NonZero, Compress and NonMaxSuppression in two parts that have kernels: finding what is selected,
// and making the result from that. So only a count decides a shape.
namespace ingot {

bool is_selection(const Node& node);

struct Selection {
  /// As many as could be selected. The first `count` are, and the rest are 0.
  std::string positions;
  /// A list of one.
  std::string count;
  /// What Suppress kept, if the positions are places in it, and not boxes themselves.
  std::string kept;
};

/// `is_one_list` says that a NonZero's input surely has one axis, or that a NonMaxSuppression's
/// surely have one image and one class. Then a position needs no division.
Selection write_selection(GraphWriter& writer, const Node& node, bool is_one_list);

/// The node's result for some of the selection's positions. It gets a new name unless given one.
std::string write_selected(GraphWriter& writer, const Node& node, const Selection& selection,
                           bool is_one_list, const std::string& output = "");

}  // namespace ingot
