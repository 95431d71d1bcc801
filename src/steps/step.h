#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/half.h"
#include "graph/graph.h"
#include "ops/geometry.h"
#include "steps/arithmetic.h"
#include "steps/expression.h"
#include "steps/recurrence.h"
#include "steps/sampling.h"
#include "steps/selection.h"
#include "steps/view.h"

// A step is an anchor, which does the heavy work, and an elementwise epilogue. Unless an anchor
// says otherwise, its views may have any strides. Anchors that compute, rather than move or select,
// work on real numbers and sum in float32. Pooling and Reduction also take int8 and uint8 inputs,
// as the reals of the same value. No view is empty, except an Opaque step's.
namespace ingot {

/// No anchor and no inputs: the epilogue alone.
struct Map {};

/// A window over height and width. The output's shape says how many there are.
struct Window2d {
  using Pair = std::array<int64_t, 2>;
  Pair size{1, 1};
  Pair stride{1, 1};
  Pair dilation{1, 1};
  Pair pad_before{};
  Pair pad_after{};

  bool operator==(const Window2d&) const = default;
  int64_t taps() const { return size[0] * size[1]; }
};

/// Float32, float16 or int8 weights, whatever the arithmetic. They are indexed as
/// [output channel][input channel of its group][row][column].
struct Filter {
  Tensor values;
  std::array<int64_t, 4> strides{};

  float at(int64_t output, int64_t input, int64_t row, int64_t column) const {
    const int64_t index =
        output * strides[0] + input * strides[1] + row * strides[2] + column * strides[3];
    if (values.type() == DataType::float16) return values.data<Half>()[index];
    return values.type() == DataType::int8 ? static_cast<float>(values.data<int8_t>()[index])
                                           : values.data<float>()[index];
  }
};

/// One input; it and the output are N x C x H x W. A product with a constant matrix is a 1x1
/// convolution too. The input is in a form that `Backend::convolution_input` takes.
struct Convolution {
  Window2d window;
  int64_t groups = 1;
  Filter filter;
  /// Float32, a value for each output channel.
  Tensor bias;
  /// If it is scaled, the input is int8 or uint8, the filter is int8, and the result is the integer
  /// sum times the output channel's entry in `scales`, plus the bias.
  Arithmetic arithmetic = kFloat32;
  Tensor scales;
  /// What an integer input reads as outside the image.
  int padding = 0;
};

/// Two inputs, [..., M, K] and [..., K, N], to [..., M, N]. All three have the same leading sizes.
struct MatrixProduct {
  Arithmetic arithmetic = kFloat32;
};

/// One input, channels-last; it and the output are N x C x H x W. Padding never wins a maximum.
struct Pooling {
  enum class Kind {
    max,
    average,         ///< over the part of the window inside the image
    padded_average,  ///< over the part inside the image and its declared padding
  };
  Kind kind = Kind::max;
  Window2d window;
};

/// ONNX's LRN. One input, channels-last; it and the output are N x C x H x W.
struct LocalResponse {
  int64_t size = 1;
  float alpha = 0;
  float beta = 0;
  float bias = 0;
};

/// One input. The output has the same rank, with size 1 along `axes`.
struct Reduction {
  enum class Kind { sum, mean, max, min, product };
  Kind kind = Kind::sum;
  std::vector<size_t> axes;
};

/// One input, scaled by its own statistics along `axes`. The output has the same shape.
struct Normalization {
  enum class Kind {
    softmax,
    log_softmax,
    standardize,  ///< (x - mean) / sqrt(variance + epsilon)
    rms,          ///< x / sqrt(mean of squares + epsilon)
  };
  Kind kind = Kind::softmax;
  std::vector<size_t> axes;
  float epsilon = 0;
};

/// One input, read through a table for each axis: padding, resizing, tiling and gathering by
/// constant indices. Only real numbers have more than one tap.
struct Resample {
  std::vector<Taps> axes;
  double fill = 0;
};

/// Two inputs of the output's shape: data, and int32 or int64 indices. An output element is the
/// data element `index * stride` further on. A negative index counts from `extent`; one that is
/// still outside gives 0, and is stored in entry `check` of `Addresses::bad_indices`.
struct Gather {
  int64_t extent = 0;
  int64_t stride = 0;
  size_t check = 0;
};

/// softmax(scale * Q K' + mask) V. The inputs are Q [B, H, M, D], K [B, H, N, D], V [B, H, N, E]
/// and perhaps a real mask [..., N], whose leading axes count the B x H x M queries; the output is
/// [B, H, M, E].
///
/// With five inputs, the keys are a grid of R x C, and the mask is the sum of a number for the
/// key's row, [..., R], and one for its column, [..., C].
struct Attention {
  /// The least and the most by which a key's number may exceed its query's, as in causal order or a
  /// sliding window. It leaves each query some key.
  struct Band {
    int64_t lowest = 0;
    int64_t highest = 0;
  };

  float scale = 1;
  /// The probabilities are factors too.
  Arithmetic arithmetic = kFloat32;
  /// Whether a row whose softmax is NaN, as when every key is masked, gives zeros.
  bool zeroes_empty_rows = false;
  /// If the mask is known to be 0 within it and to shut out all else, a kernel need not read that.
  std::optional<Band> band;
};

/// The operator of that name. Its two inputs are dense bytes and int64 layouts, and the output is N
/// x H x W x 3 bytes.
struct ResizeImages {
  bool antialias = false;
};

/// A node that the engine runs itself, by its reference kernel or as a custom layer; backends never
/// see one. It has a dense view of the model's own type for each input and output, and no epilogue.
struct Opaque {
  Node node;
  /// A custom layer that runs on the program's device.
  bool on_device = false;
  size_t workspace_bytes = 0;
};

using Anchor =
    std::variant<Map, Convolution, MatrixProduct, Pooling, LocalResponse, Reduction, Normalization,
                 Resample, Gather, Attention, ResizeImages, TopK, Compact, Recurrence, Suppression,
                 Accumulation, Scatter, Sampling, RegionPooling, Opaque>;

struct Step {
  /// The names of the layers that it stands for.
  std::vector<std::string> layers;
  Anchor anchor;
  std::vector<View> inputs;
  Expression epilogue;
  /// What the epilogue reads, broadcast to the output's shape.
  std::vector<View> operands;
  /// Up to four, unless the step is Opaque. The epilogue is for the first, and the anchor writes
  /// the rest. They overlap nothing that is read, bar `Tactic::works_in_place`.
  std::vector<View> outputs;

  const View& output() const { return outputs.front(); }

  template <class T>
  const T* as() const {
    return std::get_if<T>(&anchor);
  }

  /// Adds `view` to the operands unless it is one, and gives the position of the term that reads
  /// it.
  int read_operand(const View& view);
  /// Adds another formula's terms to the epilogue, and gives the position of its value.
  /// `term_for(operand)` gives the position of what stands for one of its operands.
  int append_terms(const Expression& other, const std::function<int(int)>& term_for);
  /// Makes the term at `result` the epilogue's value, and drops the terms and operands that it does
  /// not need.
  void set_result(int result);

  /// Calls `visit` on each input and operand.
  template <class Self, class Visitor>
  static void each_read(Self& step, Visitor visit) {
    for (auto& view : step.inputs)
      if (view.storage >= 0) visit(view);
    for (auto& view : step.operands) visit(view);
  }
};

/// The type that elements stored as `type` are computed in.
constexpr DataType computed_as(DataType type) {
  return is_half_width(type) || type == DataType::float8_e4m3fn ? DataType::float32 : type;
}

/// A step that copies `from` to `to`, which have one shape, converting the elements.
Step copy_step(const View& from, const View& to);

/// Whether the step is its anchor alone, on dense views.
bool is_bare_and_dense(const Step& step);

/// Whether its anchor is one of steps/sampling.h.
inline bool samples(const Step& step) { return step.as<Sampling>() || step.as<RegionPooling>(); }
/// Whether it is one of steps/selection.h.
bool selects(const Step& step);
/// Whether such a step is its anchor alone, and its views are dense where the anchor asks for that.
bool has_selection_form(const Step& step);

/// The operand that the epilogue adds to the anchor's result, if that is all it does with either.
std::optional<size_t> operand_added_to_anchor(const Step& step);
/// Takes that addition out of the epilogue.
void drop_added_operand(Step& step);

/// A block of memory that views refer to. No element of it is written twice in a run.
struct Storage {
  enum class Kind { activation, input, output, constant };
  Kind kind = Kind::activation;
  size_t bytes = 0;
  /// The tensor that it was made for.
  View whole;
  /// For an input or output, its position in the graph's list.
  size_t binding = 0;
  Tensor constant;
  /// The first and last steps that touch it; the first is beyond the last if none does.
  size_t first_use = SIZE_MAX;
  size_t last_use = 0;

  bool is_used() const { return first_use <= last_use; }
};

/// What an error says of a step that met an index, or a length, that is out of range.
struct IndexCheck {
  std::string title;
  int64_t extent = 0;
  /// A format, for the index and the extent.
  std::string_view complaint = "index {} is outside an axis of size {}";
};

/// A graph lowered for one set of input shapes and one device, before tactics are chosen.
struct StepList {
  std::vector<Step> steps;
  std::vector<Storage> storage;
  std::vector<TensorType> outputs;
  std::vector<IndexCheck> index_checks;

  /// Sets each storage's `first_use` and `last_use`, once the steps are final.
  void note_uses();
  /// Whether it is an activation that only the steps in [first, first + count) touch.
  bool is_private(StorageId id, size_t first, size_t count) const;
};

}  // namespace ingot
