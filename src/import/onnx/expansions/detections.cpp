// TensorRT's plugins for non-maximum suppression, which exporters write as nodes.
#include <cmath>

#include "import/onnx/expansions/expansions.h"

namespace ingot::onnx {
namespace {

/// The outputs of BestBoxes.
struct Best {
  Name scores;
  Name classes;
  Name positions;
};

/// The first or the last two of a box's four numbers.
Name half_of(Expansion& e, const Name& boxes, int64_t half) {
  return e.add("Slice", {boxes, e.ints({2 * half}), e.ints({2 * half + 2}), e.ints({-1})});
}

/// [images, boxes, 4] or [images, boxes, sets, 4], as [images, sets, boxes, 4].
Name as_sets(Expansion& e, const Name& boxes, const Name& named) {
  return e.rank_of(named) == 3 ? e.unsqueeze(boxes, {1}) : e.transpose(boxes, {0, 2, 1, 3});
}

/// [images, boxes, classes], perhaps with a last axis of 1, as [images, classes, boxes].
Name as_class_rows(Expansion& e, const Name& scores) {
  return e.transpose(e.reshape(scores, {0, 0, -1}), {0, 2, 1});
}

Best best_boxes(Expansion& e, const Name& boxes, const Name& scores, Attributes attributes) {
  const Names outputs = e.add_many("BestBoxes", {boxes, scores}, std::move(attributes), 3);
  return {outputs[0], outputs[1], outputs[2]};
}

Name is_found(Expansion& e, const Best& best) {
  return e.add("GreaterOrEqual", {best.classes, e.scalar(0)});
}

Name count_found(Expansion& e, const Best& best, bool keeps_axis) {
  const Name ones = e.cast(is_found(e, best), DataType::int32);
  return e.add("ReduceSum", {ones, e.ints({1})}, {{"keepdims", int64_t{keeps_axis}}});
}

/// With zeros in the spare rows.
Name found_boxes(Expansion& e, const Name& boxes, const Best& best) {
  const Name rows = e.reshape(boxes, {0, -1, 4});
  const Name positions = e.add("Expand", {e.unsqueeze(best.positions, {2}), e.ints({4})});
  const Name picked = e.add("GatherElements", {rows, positions}, {{"axis", int64_t{1}}});
  return e.add("Where", {e.unsqueeze(is_found(e, best), {2}), picked, e.number_like(0, boxes)});
}

/// EfficientNMS's boxes, decoded from the anchors if there are any.
Name corners_of(Expansion& e) {
  const int64_t coding = e.integer("box_coding", 0);
  if (coding != 0 && coding != 1) fail("box_coding is {}, but must be 0 or 1", coding);
  const Name boxes = as_sets(e, e.input(0), e.input(0));
  const Name anchors = e.has(2) ? e.unsqueeze(e.input(2), {1}) : "";
  if (coding == 0) return e.plus(boxes, anchors);

  Name centre = half_of(e, boxes, 0);
  Name size = half_of(e, boxes, 1);
  if (e.has(2)) {
    const Name anchor_size = half_of(e, anchors, 1);
    centre = e.add("Add", {e.add("Mul", {centre, anchor_size}), half_of(e, anchors, 0)});
    size = e.add("Mul", {e.add("Exp", {size}), anchor_size});
  }
  const Name reach = e.add("Mul", {size, e.number_like(0.5f, size)});
  return e.concat({e.add("Sub", {centre, reach}), e.add("Add", {centre, reach})}, -1);
}

/// Boxes of all classes hide each other, so they are taken as one class.
Best best_of_any_class(Expansion& e, const Name& boxes, Name scores, bool shares_boxes,
                       Attributes attributes) {
  const Name classes = e.size_of(scores, 1);
  const Name background = e.scalar(std::get<int64_t>(attributes.extract("background").mapped()));
  const Name labels = e.unsqueeze(e.positions(e.add("Squeeze", {classes})), {1});
  const Name is_background = e.add("Equal", {labels, background});
  scores = e.add("Where", {is_background, e.number_like(-HUGE_VALF, scores), scores});

  Best best;
  Name label;
  if (shares_boxes) {
    // A box's best class hides its others.
    const Attributes along_classes{{"axis", int64_t{1}}};
    best = best_boxes(e, boxes, e.add("ReduceMax", {scores, e.ints({1})}), attributes);
    const Name top_classes = e.reshape(e.add("ArgMax", {scores}, along_classes), {0, -1});
    label = e.add("GatherElements", {top_classes, best.positions}, along_classes);
  } else {
    best =
        best_boxes(e, e.reshape(boxes, {0, 1, -1, 4}), e.reshape(scores, {0, 1, -1}), attributes);
    label = e.add("Div", {best.positions, e.size_of(scores, 2)});
  }
  best.classes = e.add("Where", {is_found(e, best), label, best.classes});
  return best;
}

void efficient_nms(Expansion& e) {
  e.attributes({"plugin_version", "plugin_namespace"});
  const Name boxes = corners_of(e);
  Name scores = as_class_rows(e, e.input(1));
  if (e.flag("score_activation")) scores = e.add("Sigmoid", {scores});
  // A score that equals the threshold is taken.
  const float least_score = std::nextafter(e.real("score_threshold", 0.5f), -HUGE_VALF);
  const Attributes attributes{{"most_kept", e.count("max_output_boxes")},
                              {"background", e.integer("background_class", -1)},
                              {"most_overlap", e.real("iou_threshold", 0.5f)},
                              {"least_score", least_score}};
  const Shape given = e.type_of(e.input(0)).shape;
  const bool shares_boxes = given.size() == 3 || given[2] == 1;
  const Best best = e.flag("class_agnostic")
                        ? best_of_any_class(e, boxes, scores, shares_boxes, attributes)
                        : best_boxes(e, boxes, scores, attributes);

  e.set_output(count_found(e, best, true), 0);
  e.set_output(found_boxes(e, boxes, best), 1);
  e.set_output(best.scores, 2);
  e.set_output(e.cast(e.add("Max", {best.classes, e.scalar(0)}), DataType::int32), 3);
}

/// Caffe counts both edges of a box in pixels as inside it.
Name with_last_pixels(Expansion& e, const Name& boxes) {
  const Names sides{half_of(e, boxes, 0), half_of(e, boxes, 1)};
  const Name beyond = e.add("Add", {e.add("Max", sides), e.number_like(1, boxes)});
  return e.concat({e.add("Min", sides), beyond}, -1);
}

void batched_nms(Expansion& e) {
  // The inputs' shapes tell the first two, and fewer bits of a score would only add ties.
  e.attributes({"shareLocation", "numClasses", "scoreBits", "plugin_version", "plugin_namespace"});
  const Name boxes = as_sets(e, e.input(0), e.input(0));
  const bool follows_caffe = e.flag("caffeSemantics", true);
  const bool counts_pixels = !e.flag("isNormalized", true) && follows_caffe;
  const Name judged = counts_pixels ? with_last_pixels(e, boxes) : boxes;
  const Best best = best_boxes(e, judged, as_class_rows(e, e.input(1)),
                               {{"most_kept", e.count("keepTopK")},
                                {"candidates", e.count("topK")},
                                {"background", e.integer("backgroundLabelId", -1)},
                                {"most_overlap", e.real("iouThreshold", 0)},
                                {"least_score", e.real("scoreThreshold", 0)}});

  Name found = found_boxes(e, boxes, best);
  if (e.flag("clipBoxes", true))
    found = e.add("Clip", {found, e.number_like(0, found), e.number_like(1, found)});
  e.set_output(count_found(e, best, e.node().op.ends_with("Dynamic_TRT")), 0);
  e.set_output(found, 1);
  e.set_output(best.scores, 2);
  e.set_output(e.add("CastLike", {best.classes, best.scores}), 3);
}

}  // namespace

void add_detection_expanders(Expanders& table) {
  // TensorRT finds a plugin by its name alone, so exporters choose the domain.
  for (const std::string domain : {"", "TRT.", "trt.plugins."}) {
    table[domain + "BatchedNMSDynamic_TRT"] = batched_nms;
    table[domain + "BatchedNMS_TRT"] = batched_nms;
    table[domain + "EfficientNMS_TRT"] = efficient_nms;
  }
}

}  // namespace ingot::onnx
