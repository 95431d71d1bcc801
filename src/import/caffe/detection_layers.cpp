#include <algorithm>
#include <cmath>

#include "core/types.h"
#include "import/caffe/layers.h"

namespace ingot::caffe {
namespace {

using Floats = std::vector<float>;

Values prior_box(Emitter& out, const Values& in) {
  const PriorBoxParam& param = out.layer().prior_box_param();
  require_image(in[0]);
  require_image(in[1]);
  Floats ratios;
  for (const float ratio : param.aspect_ratio()) {
    const auto is_same = [&](float other) { return std::abs(ratio - other) < 1e-6f; };
    if (is_same(1) || std::ranges::any_of(ratios, is_same)) continue;
    ratios.push_back(ratio);
    if (param.flip()) ratios.push_back(1 / ratio);
  }
  Floats variances(param.variance().begin(), param.variance().end());
  if (variances.size() <= 1) variances = Floats(4, variances.empty() ? 0.1f : variances[0]);
  const Ints image =
      param.has_img_size() ? Ints(2, param.img_size()) : Ints{param.img_h(), param.img_w()};
  return {out.add(
      "PriorBox",
      {out.sizes(in[0], 2, 4), image == Ints(2, 0) ? out.sizes(in[1], 2, 4) : out.ints(image)},
      {{"min_sizes", Floats(param.min_size().begin(), param.min_size().end())},
       {"max_sizes", Floats(param.max_size().begin(), param.max_size().end())},
       {"aspect_ratios", ratios},
       {"variances", variances},
       {"steps",
        param.has_step() ? Floats(2, param.step()) : Floats{param.step_h(), param.step_w()}},
       {"offset", param.offset()},
       {"clip", int64_t{param.clip()}}})};
}

Values detection_output(Emitter& out, const Values& in) {
  const DetectionOutputParam& param = out.layer().detection_output_param();
  constexpr const char* kCodings[] = {"corner", "center_size", "corner_size"};
  return {out.add("DetectionOutput", {in[0], in[1], in[2]},
                  {{"num_classes", int64_t{param.num_classes()}},
                   {"share_location", int64_t{param.share_location()}},
                   {"background_label_id", int64_t{param.background_label_id()}},
                   {"code_type", kCodings[param.code_type() - DetectionOutputParam::CORNER]},
                   {"variance_encoded_in_target", int64_t{param.variance_encoded_in_target()}},
                   {"confidence_threshold", param.confidence_threshold()},
                   {"nms_threshold", param.nms_param().nms_threshold()},
                   {"eta", param.nms_param().eta()},
                   {"top_k", int64_t{param.nms_param().top_k()}},
                   {"keep_top_k", int64_t{param.keep_top_k()}}})};
}

Values roi_pooling(Emitter& out, const Values& in) {
  const RoiPoolingParam& param = out.layer().roi_pooling_param();
  return {out.add("MaxRoiPool", {in[0], out.reshape(in[1], {out.ints({-1, 5})})},
                  {{"pooled_shape", Ints{param.pooled_h(), param.pooled_w()}},
                   {"spatial_scale", param.spatial_scale()}})};
}

/// SegNet's Upsample: puts each element back where a Pooling layer's mask says that it came from.
Value unpool(Emitter& out, const Value& x, const Value& mask) {
  const UpsampleParam& param = out.layer().upsample_param();
  Value size = out.ints({param.upsample_h(), param.upsample_w()});
  if (!param.has_upsample_h()) {
    if (!(param.scale() >= 1 && param.scale() <= 1024)) fail("scale must be from 1 to 1024");
    const Ints scales = param.has_scale_h() ? Ints{param.scale_h(), param.scale_w()}
                                            : Ints(2, static_cast<int64_t>(param.scale()));
    size = out.add("Sub", {out.add("Mul", {out.sizes(x, 2, 4), out.ints(scales)}),
                           out.ints({param.pad_out_h(), param.pad_out_w()})});
  }
  const Value planes = out.sizes(x, 0, 2);
  const Value flat = out.ints({0, 0, -1});
  const Value shape =
      out.add("Concat", {planes, out.add("ReduceProd", {size})}, {{"axis", int64_t{0}}});
  const Value zeros = out.add("Expand", {out.scalar(0), shape});
  const Value filled = out.add(
      "ScatterElements", {zeros, out.reshape(out.to_indices(mask), {flat}), out.reshape(x, {flat})},
      {{"axis", int64_t{2}}});
  return out.reshape(filled, {planes, size});
}

/// With one bottom it is the YOLO forks' layer, which repeats elements.
Values upsample(Emitter& out, const Values& in) {
  const UpsampleParam& param = out.layer().upsample_param();
  require_image(in[0]);
  if (in.size() == 2) return {unpool(out, in[0], in[1])};
  if (param.has_scale_h() || param.has_scale_w() || param.has_upsample_h() ||
      param.has_upsample_w() || param.pad_out_h() || param.pad_out_w())
    fail("without a mask, it takes only a scale");
  const Value scales = out.constant(make_vector<float>({1, 1, param.scale(), param.scale()}));
  return {out.add("Resize", {in[0], {}, scales},
                  {{"mode", "nearest"},
                   {"coordinate_transformation_mode", "asymmetric"},
                   {"nearest_mode", "floor"}})};
}

/// DeepLab's and PSPNet's bilinear resize. It maps corners to corners, so its factors scale the
/// gaps between elements.
Values interp(Emitter& out, const Values& in) {
  const InterpParam& param = out.layer().interp_param();
  for (const Value& bottom : in) require_image(bottom);
  if (param.pad_beg() > 0 || param.pad_end() > 0)
    fail("pad_beg and pad_end may only crop, so must not be positive");
  if (param.zoom_factor() < 1 || param.shrink_factor() < 1)
    fail("zoom_factor and shrink_factor must be positive");
  const auto apply = [&](const char* op, const Value& sizes, int64_t n) {
    return out.add(op, {sizes, out.ints({n})});
  };
  Value x = in[0];
  Value size;
  if (param.pad_beg() < 0 || param.pad_end() < 0)
    x = out.add("Slice", {x, out.ints(Ints(2, -int64_t{param.pad_beg()})),
                          apply("Add", out.sizes(x, 2, 4), param.pad_end()), out.ints({2, 3})});
  if (in.size() == 2) {
    size = out.sizes(in[1], 2, 4);
  } else if (param.has_height() && param.has_width()) {
    size = out.ints({param.height(), param.width()});
  } else if (param.has_zoom_factor() || param.has_shrink_factor()) {
    const Value gaps = apply("Div", apply("Sub", out.sizes(x, 2, 4), 1), param.shrink_factor());
    size = apply("Add", apply("Mul", gaps, param.zoom_factor()), 1);
  } else {
    fail("it needs a height and width, a zoom_factor, a shrink_factor or a second bottom");
  }
  return {out.add("Resize", {x, {}, {}, size},
                  {{"mode", "linear"},
                   {"coordinate_transformation_mode", "align_corners"},
                   {"axes", Ints{2, 3}}})};
}

constexpr LayerType kDetectionLayers[] = {
    {"DetectionOutput", detection_output, {3, 4}},  // a fourth bottom is the image, for a display
    {"Interp", interp, {1, 2}},
    {"PriorBox", prior_box, {2}},
    {"ROIPooling", roi_pooling, {2}},
    {"Upsample", upsample, {1, 2}},
};

}  // namespace

std::span<const LayerType> detection_layers() { return kDetectionLayers; }

}  // namespace ingot::caffe
