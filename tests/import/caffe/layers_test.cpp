#include <numeric>

#include "import/caffe/import.h"
#include "ops/evaluate.h"
#include "support/errors.h"
#include "support/graph_builder.h"

namespace ingot {
namespace {

using Floats = std::vector<float>;

struct Array {
  Shape shape;
  /// 0, 1, 2... if empty.
  Floats values;

  Tensor tensor() const {
    Floats all = values;
    all.resize(element_count(shape));
    if (values.empty()) std::iota(all.begin(), all.end(), 0.0f);
    return make_tensor(shape, all);
  }
};

/// One layer, which reads the inputs a, b and c in that order and writes y. The values are worked
/// out by hand.
struct Case {
  std::string name, layer;
  std::vector<Array> inputs;
  Array expected;
  /// If set, the shape that the prototxt declares for a: the graph must not depend on it.
  Shape declared;
};

std::string blob(const Array& array) {
  std::string text = " blobs { shape {";
  for (const int64_t size : array.shape) text += fmt::format(" dim: {}", size);
  text += " }";
  for (const float value : to_vector<float>(array.tensor()))
    text += fmt::format(" data: {}", value);
  return text + " }";
}

// clang-format off
const Case kCases[] = {
    {"convolution", "type: 'Convolution' convolution_param { num_output: 1 kernel_h: 1 kernel_w: 2 stride: 2 pad_w: 1 }" +
     blob({{1, 1, 1, 2}, {10, 1}}) + blob({{1}, {0.5}}), {{{1, 1, 1, 3}, {1, 2, 3}}}, {{1, 1, 1, 2}, {1.5, 23.5}}, {2, 1, 5, 5}},
    {"deconvolution", "type: 'Deconvolution' convolution_param { num_output: 2 kernel_size: [1, 2] bias_term: false }" +
     blob({{1, 2, 1, 2}, {1, 10, 2, 0}}), {{{1, 1, 1, 2}, {1, 2}}}, {{1, 2, 1, 3}, {1, 12, 20, 2, 4, 0}}},
    {"depthwise", "type: 'ConvolutionDepthwise' convolution_param { num_output: 2 kernel_size: 1 bias_term: false }" +
     blob({{2, 1, 1, 1}, {2, 3}}), {{{1, 2, 1, 2}}}, {{1, 2, 1, 2}, {0, 2, 6, 9}}},
    {"im2col", "type: 'Im2col' convolution_param { kernel_size: [1, 2] }", {{{1, 2, 1, 3}}},
     {{1, 4, 1, 2}, {0, 1, 1, 2, 3, 4, 4, 5}}},
    {"inner_product_keeps_outer_axes", "type: 'InnerProduct' inner_product_param { num_output: 1 axis: 2 transpose: true }" +
     blob({{2, 1}, {10, 1}}) + blob({{1}, {1}}), {{{2, 1, 2}}}, {{2, 1, 1}, {2, 24}}, {5, 1, 2}},
    {"embed", "type: 'Embed' embed_param { num_output: 2 input_dim: 3 }" + blob({{3, 2}}) + blob({{2}, {10, 20}}),
     {{{2}, {2, 0}}}, {{2, 2}, {14, 25, 10, 21}}},
    {"pooling_rounds_up", "type: 'Pooling' pooling_param { kernel_h: 1 kernel_w: 2 stride: 2 }",
     {{{1, 1, 1, 3}, {-1, -2, -3}}}, {{1, 1, 1, 2}, {-1, -3}}, {1, 1, 1, 8}},
    {"pooling_rounds_down_on_request", "type: 'Pooling' pooling_param { kernel_h: 1 kernel_w: 2 stride: 2 ceil_mode: false }",
     {{{1, 1, 1, 3}}}, {{1, 1, 1, 1}, {1}}},
    {"average_counts_padding_but_not_overhang",
     "type: 'Pooling' pooling_param { pool: AVE kernel_h: 1 kernel_w: 3 stride: 2 pad_w: 1 }",
     {{{1, 1, 1, 4}, {3, 6, 9, 12}}}, {{1, 1, 1, 3}, {3, 9, 6}}},
    {"stochastic_pooling", "type: 'Pooling' pooling_param { pool: STOCHASTIC kernel_h: 1 kernel_w: 2 stride: 2 }",
     {{{1, 1, 1, 4}, {1, 3, 0, 0}}}, {{1, 1, 1, 2}, {2.5, 0}}},
    {"pooling_mask", "type: 'Pooling' top: 'values' pooling_param { kernel_size: 2 stride: 2 }",
     {{{1, 2, 2, 2}, {0, 0, 5, 0, 0, 7, 0, 0}}}, {{1, 2, 1, 1}, {2, 1}}, {1, 2, 6, 6}},
    {"max_pyramid", "type: 'SPP' spp_param { pyramid_height: 2 }", {{{1, 1, 2, 3}}}, {{1, 5}, {5, 0, 2, 3, 5}}, {1, 1, 8, 8}},
    {"average_pyramid", "type: 'SPP' spp_param { pyramid_height: 2 pool: AVE }", {{{1, 1, 2, 3}, {2, 4, 6, 8, 10, 12}}},
     {{1, 5}, {7, 1, 5, 4, 11}}},
    {"batch_norm_divides_by_count", "type: 'BatchNorm' batch_norm_param { eps: 1 }" + blob({{1}, {2}}) + blob({{1}, {6}}) +
     blob({{1}, {2}}), {{{2, 1}, {3, 7}}}, {{2, 1}, {1, 3}}},
    {"batch_statistics", "type: 'BatchNorm' batch_norm_param { use_global_stats: false eps: 0 }" + blob({{1}}) + blob({{1}}) +
     blob({{1}}), {{{2, 1}, {3, 7}}}, {{2, 1}, {-1, 1}}},
    {"lrn_across", "type: 'LRN' lrn_param { local_size: 3 alpha: 3 beta: 1 k: 5 }", {{{1, 2, 1, 1}, {1, 2}}},
     {{1, 2, 1, 1}, {0.1, 0.2}}},
    {"lrn_within", "type: 'LRN' lrn_param { local_size: 3 alpha: 9 beta: 1 k: 7 norm_region: WITHIN_CHANNEL }",
     {{{1, 1, 1, 1}, {2}}}, {{1, 1, 1, 1}, {0.4}}},
    {"mvn", "type: 'MVN' mvn_param { eps: 2 }", {{{1, 1, 1, 2}, {1, 5}}}, {{1, 1, 1, 2}, {-0.5, 0.5}}},
    {"normalize", "type: 'Normalize' norm_param { across_spatial: false channel_shared: false }" + blob({{2}, {10, 20}}),
     {{{1, 2, 1, 2}, {3, 0, 4, 2}}}, {{1, 2, 1, 2}, {6, 0, 16, 20}}},
    {"softmax", "type: 'Softmax'", {{{1, 2, 1}, {100, 100}}}, {{1, 2, 1}, {0.5, 0.5}}},
    {"reduction", "type: 'Reduction' reduction_param { operation: SUMSQ axis: 1 coeff: 2 }", {{{2, 1, 2}}}, {{2}, {2, 26}}},
    {"argmax_takes_last_of_equals", "type: 'ArgMax' argmax_param { top_k: 2 out_max_val: true }",
     {{{1, 1, 1, 4}, {7, 1, 7, 7}}}, {{1, 2, 2, 1}, {3, 2, 7, 7}}, {3, 1, 2, 9}},
    {"argmax_on_axis", "type: 'ArgMax' argmax_param { axis: 1 }", {{{1, 2, 2}, {5, 9, 5, 1}}}, {{1, 1, 2}, {1, 0}}},
    {"scale", "type: 'Scale' scale_param { bias_term: true }" + blob({{2}, {2, 3}}) + blob({{2}, {10, 20}}), {{{1, 2, 2}}},
     {{1, 2, 2}, {10, 12, 26, 29}}},
    {"scale_by_bottom", "type: 'Scale' scale_param { axis: 0 }", {{{2, 2}}, {{2}, {2, 3}}}, {{2, 2}, {0, 2, 6, 9}}},
    {"bias", "type: 'Bias' bias_param { axis: -1 }" + blob({{2}, {10, 20}}), {{{2, 2}}}, {{2, 2}, {10, 21, 12, 23}}},
    {"axpy", "type: 'Axpy'", {{{1, 2}, {2, 3}}, {{1, 2, 1, 2}}, {{1, 2, 1, 2}}}, {{1, 2, 1, 2}, {0, 3, 8, 12}}},
    {"eltwise", "type: 'Eltwise' eltwise_param { coeff: [1, -2, 1] }", {{{2}}, {{2}, {3, 4}}, {{2}}}, {{2}, {-6, -6}}},
    {"leaky_relu", "type: 'ReLU' relu_param { negative_slope: 2 }", {{{2}, {-1, 1}}}, {{2}, {-2, 1}}},
    {"relu6", "type: 'ReLU6'", {{{3}, {-1, 1, 7}}}, {{3}, {0, 1, 6}}},
    {"prelu", "type: 'PReLU'" + blob({{2}, {2, 3}}), {{{1, 2, 2}, {-1, 1, -1, 1}}}, {{1, 2, 2}, {-2, 1, -3, 1}}},
    {"clip", "type: 'Clip' clip_param { min: 1 max: 2 }", {{{4}}}, {{4}, {1, 1, 2, 2}}},
    {"swish", "type: 'Swish' swish_param { beta: 0 }", {{{3}}}, {{3}, {0, 0.5, 1}}},
    {"threshold", "type: 'Threshold' threshold_param { threshold: 1 }", {{{3}}}, {{3}, {0, 0, 1}}},
    {"power", "type: 'Power' power_param { power: 3 scale: 2 shift: -2 }", {{{3}}}, {{3}, {-8, 0, 8}}},
    {"exp", "type: 'Exp' exp_param { base: 2 scale: 2 shift: 1 }", {{{2}}}, {{2}, {2, 8}}},
    {"log", "type: 'Log' log_param { base: 2 scale: 6 shift: 2 }", {{{2}}}, {{2}, {1, 3}}},
    {"dropout", "type: 'Dropout'", {{{2}}}, {{2}, {0, 1}}},
    {"unscaled_dropout", "type: 'Dropout' dropout_param { dropout_ratio: 0.25 scale_train: false }", {{{2}}}, {{2}, {0, 0.75}}},
    {"reshape", "type: 'Reshape' reshape_param { shape { dim: [2, -1] } axis: 1 num_axes: 1 }", {{{1, 4, 3}}},
     {{1, 2, 2, 3}}, {2, 4, 7}},
    {"flatten", "type: 'Flatten' flatten_param { end_axis: 2 }", {{{2, 2, 3, 2}}}, {{2, 6, 2}}, {1, 2, 5, 5}},
    {"concat", "type: 'Concat' concat_param { concat_dim: 0 }", {{{1, 2}}, {{1, 2}}}, {{2, 2}, {0, 1, 0, 1}}},
    {"slice", "type: 'Slice' top: 'first' slice_param { axis: 2 slice_point: 1 }", {{{1, 1, 3}}}, {{1, 1, 2}, {1, 2}}, {1, 1, 2}},
    {"even_slice", "type: 'Slice' top: 'first'", {{{1, 4}}}, {{1, 2}, {2, 3}}},
    {"split", "type: 'Split' top: 'first'", {{{2}}}, {{2}}},
    {"crop", "type: 'Crop' crop_param { offset: [1, 0] }", {{{1, 1, 2, 3}}, {{1, 1, 1, 2}}}, {{1, 1, 1, 2}, {3, 4}}, {1, 1, 9, 9}},
    {"tile", "type: 'Tile' tile_param { tiles: 2 }", {{{1, 2}}}, {{1, 4}, {0, 1, 0, 1}}},
    {"permute", "type: 'Permute' permute_param { order: [0, 2] }", {{{1, 2, 2}}}, {{1, 2, 2}, {0, 2, 1, 3}}},
    {"shuffle", "type: 'ShuffleChannel' shuffle_channel_param { group: 2 }", {{{1, 6, 1, 1}}},
     {{1, 6, 1, 1}, {0, 3, 1, 4, 2, 5}}, {2, 6, 4, 4}},
    {"segnet_bn", "type: 'BN' bn_param { bn_mode: INFERENCE }" + blob({{1, 2, 1, 1}, {2, 3}}) + blob({{1, 2, 1, 1}, {10, 20}}),
     {{{1, 2, 1, 2}}}, {{1, 2, 1, 2}, {10, 12, 26, 29}}},
    {"segnet_bn_still_learning", "type: 'BN'" + blob({{1}, {2}}) + blob({{1}, {10}}), {{{2, 1}, {1, 5}}}, {{2, 1}, {8, 12}}},
    {"pspnet_bn", "type: 'BN' bn_param { eps: 1 }" + blob({{1}, {4}}) + blob({{1}, {10}}) + blob({{1}, {1}}) + blob({{1}, {3}}),
     {{{2, 1}, {1, 5}}}, {{2, 1}, {10, 18}}},
    {"nvidia_batch_norm", "type: 'BatchNorm' batch_norm_param { eps: 1 scale_bias: true }" + blob({{1}, {1}}) + blob({{1}, {3}}) +
     blob({{1}, {7}}) + blob({{1}, {4}}) + blob({{1}, {10}}), {{{2, 1}, {1, 5}}}, {{2, 1}, {10, 18}}},
    {"reorg", "type: 'Reorg'", {{{1, 4, 2, 2}}}, {{1, 16, 1, 1}, {0, 2, 8, 10, 1, 3, 9, 11, 4, 6, 12, 14, 5, 7, 13, 15}}, {2, 4, 6, 6}},
    {"reverse_reorg", "type: 'Reorg' reorg_param { reverse: true }", {{{1, 8, 1, 1}}}, {{1, 2, 2, 2}, {0, 2, 4, 6, 1, 3, 5, 7}}},
    {"reverse", "type: 'Reverse'", {{{3, 2}}}, {{3, 2}, {4, 5, 2, 3, 0, 1}}, {5, 2}},
    {"transpose", "type: 'Transpose' transpose_param { dim: [1, 0] }", {{{2, 2}}}, {{2, 2}, {0, 2, 1, 3}}},
    {"mish", "type: 'Mish'", {{{2}}}, {{2}, {0, 0.865098}}},
    {"continuation", "type: 'ContinuationIndicator' continuation_indicator_param { time_step: 3 batch_size: 2 }", {},
     {{3, 2}, {0, 0, 1, 1, 1, 1}}},
    {"lstm", "type: 'LSTM' recurrent_param { num_output: 1 }" + blob({{4, 1}, {1, 0, 0, 1}}) + blob({{4}, {0, 1, -1, 0}}) +
     blob({{4, 1}, {0, 0, 0, 1}}), {{{3, 1, 1}, {1, 2, -1}}, {{3, 1}, {0, 1, 1}}}, {{3, 1, 1}, {0.135971, 0.229151, 0.170759}}},
    {"lstm_that_starts_again", "type: 'LSTM' recurrent_param { num_output: 1 }" + blob({{4, 1}, {1, 0, 0, 1}}) + blob({{4}, {0, 1, -1, 0}}) +
     blob({{4, 1}, {0, 0, 0, 1}}), {{{3, 1, 1}, {1, 2, -1}}, {{3, 1}, {0, 1, 0}}}, {{3, 1, 1}, {0.135971, 0.229151, -0.054328}}},
    {"lstm_with_a_static_input", "type: 'LSTM' recurrent_param { num_output: 1 }" + blob({{4, 1}, {1, 0, 0, 1}}) + blob({{4}, {0, 1, -1, 0}}) +
     blob({{4, 1}, {0, 0, 1, 0}}) + blob({{4, 1}, {0, 0, 0, 1}}),
     {{{2, 1, 1}, {1, 2}}, {{2, 1}, {0, 1}}, {{1, 1}, {3}}}, {{2, 1, 1}, {0.445311, 0.753137}}},
    {"rnn_from_a_given_state", "type: 'RNN' recurrent_param { num_output: 1 expose_hidden: true }" + blob({{1, 1}, {1}}) +
     blob({{1}, {0}}) + blob({{1, 1}, {-1}}) + blob({{1, 1}, {2}}) + blob({{1}, {-1}}) + " top: 'outputs'",
     {{{2, 1, 1}, {1, 2}}, {{2, 1}, {1, 1}}, {{1, 1, 1}, {0.5}}}, {{1, 1, 1}, {0.911764}}},
    {"rnn", "type: 'RNN' recurrent_param { num_output: 1 }" + blob({{1, 1}, {1}}) + blob({{1}, {0}}) + blob({{1, 1}, {-1}}) +
     blob({{1, 1}, {2}}) + blob({{1}, {-1}}), {{{2, 1, 1}, {1, 2}}, {{2, 1}, {0, 1}}}, {{2, 1, 1}, {0.480157, 0.597982}}},
    {"batch_reindex", "type: 'BatchReindex'", {{{2, 2}}, {{3}, {1, 1, 0}}}, {{3, 2}, {2, 3, 2, 3, 0, 1}}},
    {"filter", "type: 'Filter'", {{{3, 2}}, {{3, 1}, {2, 0, 1}}}, {{2, 2}, {0, 1, 4, 5}}},
    {"upsample", "type: 'Upsample' upsample_param { scale: 2 }", {{{1, 1, 1, 2}}}, {{1, 1, 2, 4}, {0, 0, 1, 1, 0, 0, 1, 1}}},
    {"unpool", "type: 'Upsample' upsample_param { scale: 2 pad_out_w: true }", {{{1, 1, 1, 2}, {7, 8}}, {{1, 1, 1, 2}, {4, 2}}},
     {{1, 1, 2, 3}, {0, 0, 8, 0, 7, 0}}},
    {"interp", "type: 'Interp' interp_param { zoom_factor: 2 }", {{{1, 1, 1, 3}}}, {{1, 1, 1, 5}, {0, 0.5, 1, 1.5, 2}}, {1, 1, 4, 4}},
    {"cropping_interp", "type: 'Interp' interp_param { shrink_factor: 2 pad_beg: -1 }", {{{1, 1, 2, 4}}}, {{1, 1, 1, 2}, {5, 7}}},
    {"roi_pooling", "type: 'ROIPooling' roi_pooling_param { pooled_h: 1 pooled_w: 2 spatial_scale: 0.5 }",
     {{{2, 1, 2, 4}}, {{2, 5}, {1, 2, 0, 6, 0, 0, 20, 20, 30, 30}}}, {{2, 1, 1, 2}, {10, 11, 0, 0}}},
    {"prior_box", "type: 'PriorBox' prior_box_param { min_size: 4 max_size: 16 aspect_ratio: 4 clip: true variance: 0.5 }",
     {{{1, 1, 1, 1}}, {{1, 1, 10, 5}}},
     {{1, 2, 16}, {0.1, 0.3, 0.9, 0.7, 0, 0.1, 1, 0.9, 0, 0.4, 1, 0.6, 0.3, 0.1, 0.7, 0.9,
                   0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5}}, {1, 1, 3, 3}},
    // The second box hides the first, and the third moves right by 1 * variance * width.
    {"detection_output", "type: 'DetectionOutput' detection_output_param { num_classes: 2 code_type: CENTER_SIZE keep_top_k: 3 }",
     {{{1, 12}, {0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0}}, {{1, 6}, {0.4, 0.6, 0.1, 0.9, 0.3, 0.7}},
      {{1, 2, 12}, {0, 0, 0.4, 0.4, 0, 0, 0.4, 0.5, 0.6, 0.6, 0.8, 0.8, 1, 1, 1, 1, 1, 1, 1, 1, 0.5, 1, 1, 1}}},
     {{1, 1, 3, 7}, {0, 1, 0.9, 0, 0, 0.4, 0.5, 0, 1, 0.7, 0.7, 0.6, 0.9, 0.8, -1, 0, 0, 0, 0, 0, 0}}},
};
// clang-format on

TEST(CaffeLayers, GiveCaffesValuesAtAnySize) {
  for (const Case& test : kCases) {
    SCOPED_TRACE(test.name);
    std::string prototxt, bottoms;
    Tensors inputs;
    for (const Array& input : test.inputs) {
      const std::string name(1, "abc"[inputs.size()]);
      prototxt += "input: '" + name + "' input_shape {";
      for (const int64_t size :
           inputs.empty() && !test.declared.empty() ? test.declared : input.shape)
        prototxt += fmt::format(" dim: {}", size);
      prototxt += " }\n";
      bottoms += " bottom: '" + name + "'";
      inputs[name] = input.tensor();
    }
    prototxt += "layer { name: 'it' " + test.layer + bottoms + " top: 'y' }";
    Tensor y;
    EXPECT_NO_THROW(
        y = evaluate(import_caffe({.prototxt = prototxt, .outputs = {"y"}}), inputs)[0]);
    if (!y) continue;
    EXPECT_EQ(y.shape(), test.expected.shape);
    EXPECT_THAT(to_vector<float>(y), testing::Pointwise(testing::FloatNear(1e-5),
                                                        to_vector<float>(test.expected.tensor())));
  }
}

}  // namespace
}  // namespace ingot
