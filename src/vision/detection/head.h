#pragma once

#include <array>
#include <functional>
#include <optional>

#include "vision/detection/exporter.h"
#include "vision/pipeline/node_writer.h"

// A head is one way to read a detector's outputs. Each `as_` function gives one if the outputs have
// its form.
namespace ingot::vision {

/// All that is known of a model, at one size of its input.
struct Evidence {
  std::vector<Binding> outputs;
  Sides input;
  Exporter exporter;
  /// How many were given; 0 if none.
  int64_t labels;
  Letterbox letterbox;
};

/// A box as the model gives it.
struct Candidate {
  /// Left, top, right and bottom, in the input's pixels.
  std::array<float, 4> box;
  float score;
  float index;
  /// The coefficients of its mask, then its keypoints.
  Floats extras;
};

struct Limits {
  float threshold;
  float iou;
};

/// The output of a head's nodes: a row for each Candidate, with its members in order.
inline const std::string kRows = "ingot/rows";

struct Head {
  /// Whether more than the outputs' ranks speaks for it.
  bool is_likely = false;
  /// How many labels it takes; 0 if the outputs do not tell.
  int64_t classes = 0;
  /// Whether class 0 is the background, which is never reported.
  bool has_background = false;
  /// The output with the masks' prototypes, if there is one.
  std::optional<Binding> prototypes;
  /// For a head with many more candidates than objects: adds the nodes that make its rows.
  std::function<Value(NodeWriter&, Limits)> write_rows;
  /// For any other: the first image's candidates, from the model's outputs.
  std::function<std::vector<Candidate>(const Tensors&)> read;

  /// From the output of its nodes, or if it has none from the model's.
  std::vector<Candidate> candidates(const Tensors& results) const;
};

std::optional<Head> as_yolov5(const Evidence& model);
std::optional<Head> as_yolov8(const Evidence& model);
std::optional<Head> as_yolox(const Evidence& model);
std::optional<Head> as_yolo_rows(const Evidence& model);
std::optional<Head> as_yolov7_rows(const Evidence& model);

std::optional<Head> as_lists(const Evidence& model);
std::optional<Head> as_counted_lists(const Evidence& model);
std::optional<Head> as_tensorflow_lists(const Evidence& model);
std::optional<Head> as_detection_output(const Evidence& model);

std::optional<Head> as_ssd_anchors(const Evidence& model);
std::optional<Head> as_detr(const Evidence& model);
std::optional<Head> as_rt_detr(const Evidence& model);
std::optional<Head> as_rt_detr_rows(const Evidence& model);

std::optional<Head> as_detectnet(const Evidence& model);

bool is_real(const Binding& output);
/// Whether it is real, has this rank, and has no size that is 0 or that the data decides.
bool is_dense(const Binding& output, size_t rank);
/// Whether its name holds any of the words, in any case.
bool is_named(const Binding& output, std::initializer_list<std::string_view> words);

/// The values of the first sample, or of all if there is no axis for the batch.
Floats first_values(const Tensor& tensor, bool has_batch);
/// Of `width` values each, in the order of a Candidate's members.
std::vector<Candidate> candidates_in(const Floats& rows, size_t width);

}  // namespace ingot::vision
