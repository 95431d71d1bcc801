#include <algorithm>
#include <map>
#include <numeric>

#include "core/shape.h"
#include "lower/fusion/fusion.h"
#include "lower/fusion/relocation.h"

namespace ingot {
namespace {

/// An epilogue of the form `value * scale + masks`, where the value is the anchor or the first
/// operand.
struct Affine {
  double scale = 1;
  std::vector<View> masks;
};

std::optional<Affine> as_affine(const Step& step, int index, Function base) {
  const std::vector<Term>& terms = step.epilogue.terms;
  const Term& term = terms[index];
  if (term.function == base && term.type == DataType::float32) return Affine{};
  if (argument_count(term.function) != 2) return std::nullopt;
  const int sides = term.function == Function::div ? 1 : 2;
  for (int side = 0; side < sides; ++side) {
    const Term& other = terms[term.arguments[1 - side]];
    if (other.function != Function::literal && other.function != Function::operand) continue;
    std::optional<Affine> inner = as_affine(step, term.arguments[side], base);
    if (!inner) continue;
    if (other.function == Function::literal && inner->masks.empty()) {
      if (term.function == Function::mul) return Affine{inner->scale * other.literal};
      if (term.function == Function::div) return Affine{inner->scale / other.literal};
      if (term.function == Function::add && other.literal == 0) return inner;
    }
    if (other.function == Function::operand && term.function == Function::add) {
      inner->masks.push_back(step.operands[other.operand]);
      return inner;
    }
  }
  return std::nullopt;
}

std::optional<Affine> as_affine(const Step& step, Function base) {
  return as_affine(step, static_cast<int>(step.epilogue.terms.size()) - 1, base);
}

/// Whether the epilogue is `isnan(p) ? 0 : p`, which exporters add so that a fully masked row gives
/// zeros.
bool zeroes_nans(const Step& step) {
  Expression expected;
  const int p = expected.add({Function::anchor});
  const int is_number = expected.add({Function::equal, DataType::boolean, {p, p}});
  const int no = expected.add({Function::literal, DataType::boolean});
  const int is_nan = expected.add({Function::equal, DataType::boolean, {is_number, no}});
  const int zero = expected.add({Function::literal});
  expected.add({Function::select, DataType::float32, {is_nan, zero, p}});
  return step.epilogue.terms == expected.terms;
}

bool is_softmax_along(const Step& step, size_t axis) {
  const auto* normalization = step.as<Normalization>();
  return normalization && normalization->kind == Normalization::Kind::softmax &&
         normalization->axes == std::vector{axis};
}

/// Whether the step only adds up its operands, of which it has so many.
bool is_sum_of(const Step& map, int count) {
  const std::vector<Term>& terms = map.epilogue.terms;
  const auto is_real = [](const Term& term) { return term.type == DataType::float32; };
  // A step has no unused terms, so this many additions take each operand once.
  return map.as<Map>() && std::ssize(map.operands) == count && std::ssize(terms) == 2 * count - 1 &&
         std::ranges::all_of(terms, is_real) &&
         std::ranges::count(terms, Function::add, &Term::function) == count - 1;
}

/// The Map that adds up views of one shape into float32 storage `id`, leaving out the axes along
/// which all of them repeat.
Step sum_step(const std::vector<View>& views, StorageId id) {
  Shape shape = views.front().shape;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (std::ranges::all_of(views, [&](const View& view) { return view.strides[axis] == 0; }))
      shape[axis] = 1;
  // With an even pitch, a kernel can load two numbers at once.
  Shape stored = shape;
  if (stored.back() > 1) stored.back() = round_up(stored.back(), 2);
  Step sum{.outputs = {{id, DataType::float32, 0, shape, dense_strides(stored)}}};
  std::optional<int> total;
  for (View view : views) {
    view.shape = shape;
    const int term = sum.read_operand(view);
    total = total ? sum.epilogue.add({Function::add, DataType::float32, {*total, term}}) : term;
  }
  return sum;
}

/// A Map that adds to each score a number for its key's row in a grid, and one for its column.
struct GridBias {
  size_t map = 0;
  View scores;
  View by_row;
  View by_column;
};

std::optional<GridBias> as_grid_bias(const Step& map, size_t index, const View& biased) {
  if (!is_sum_of(map, 3) || !is_reshaping(map.output(), biased)) return std::nullopt;
  const Shape& shape = map.output().shape;
  if (shape.size() < 3 || shape.end()[-2] * shape.back() != biased.shape.back())
    return std::nullopt;
  const size_t rows = shape.size() - 2;
  const size_t columns = shape.size() - 1;
  GridBias bias{index};
  for (const View& operand : map.operands) {
    if (operand.strides[columns] == 0)
      bias.by_row = without_axis(operand, columns);
    else if (operand.strides[rows] == 0)
      bias.by_column = without_axis(operand, rows);
    else
      bias.scores = operand;
  }
  const bool has_each =
      bias.scores.storage >= 0 && bias.by_row.storage >= 0 && bias.by_column.storage >= 0;
  return has_each ? std::optional(bias) : std::nullopt;
}

/// A Map that adds a mask to the scores, and counts them by other leading axes than their product
/// does. Swin's has a mask for each window, which repeats for each image.
struct LateMask {
  size_t map = 0;
  size_t scoring = 0;
  View mask;
};

/// Brings the masks to the shape of another, and adds that. Gives whether it could.
bool add_mask(std::vector<View>& masks, const View& other) {
  for (View& mask : masks) {
    const std::optional<View> reshaped = mask.reshaped(other.shape);
    if (!reshaped) return false;
    mask = *reshaped;
  }
  masks.push_back(other);
  return true;
}

/// Attention always has a batch and a heads axis.
View with_four_axes(View view) {
  while (view.rank() < 4) {
    view.shape.insert(view.shape.end() - 2, 1);
    view.strides.insert(view.strides.end() - 2, 0);
  }
  return view;
}

/// The same product as (B' A')'.
Step transposed_product(Step product) {
  std::vector<size_t> order(product.output().rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.end()[-2], order.back());
  for (auto* views : {&product.inputs, &product.operands, &product.outputs})
    for (View& view : *views) view = view.transposed(order);
  std::swap(product.inputs[0], product.inputs[1]);
  return product;
}

/// What becomes of the steps around a match, by position.
using Edits = std::map<size_t, Step>;

class Matcher {
 public:
  Matcher(StepList& step_list, const Backend& backend)
      : step_list_(step_list), steps_(step_list.steps), editor_(step_list), backend_(backend) {}

  /// Tries the step at `index` as the product with the values. Convolutional networks have those
  /// on the left, and their channels outermost.
  void match(size_t index) {
    if (!steps_[index].as<MatrixProduct>() || steps_[index].output().rank() > 4) return;
    if (fuse(steps_[index], index)) return;
    if (fuse(transposed_product(steps_[index]), index)) store_by_query(steps_[index].output());
  }

 private:
  bool fuse(const Step& mixing, size_t index) {
    const std::optional<size_t> softmax = source_of(mixing, mixing.inputs[0], index);
    if (!softmax || !is_softmax_along(steps_[*softmax], mixing.output().rank() - 1)) return false;
    const bool zeroes_empty_rows = zeroes_nans(steps_[*softmax]);
    if (!zeroes_empty_rows && !steps_[*softmax].epilogue.is_identity()) return false;
    const View& biased = steps_[*softmax].inputs[0];
    const std::optional<GridBias> grid = grid_bias_before(*softmax);
    const std::optional<LateMask> late = late_mask_before(*softmax);
    const std::optional<size_t> scoring = grid   ? source_of_scores(grid->map, grid->scores, biased)
                                          : late ? late->scoring
                                                 : source_of(steps_[*softmax], biased, *softmax);
    if (!scoring || !steps_[*scoring].as<MatrixProduct>()) return false;
    std::optional<Affine> affine = as_affine(steps_[*scoring], Function::anchor);
    if (!affine) return false;
    std::vector<View>& masks = affine->masks;
    std::erase_if(masks, [&](const View& mask) { return holds_zeros(mask); });
    if (!masks.empty() && grid) return false;
    if (late && !add_mask(masks, late->mask)) return false;

    std::vector<size_t> absorbed{*softmax, *scoring};
    if (grid || late) absorbed.insert(absorbed.begin() + 1, grid ? grid->map : late->map);
    Edits edits;
    const View queries = absorb_scale(*scoring, 0, *affine, absorbed, edits);
    const View keys = absorb_scale(*scoring, 1, *affine, absorbed, edits);
    Step fused = mixing;
    fused.inputs = {queries, keys, mixing.inputs[1]};
    const bool sums_masks = masks.size() > 1;
    if (sums_masks) {
      Step& sum = edits[*softmax] =
          sum_step(masks, static_cast<StorageId>(step_list_.storage.size()));
      sum.layers = steps_[*scoring].layers;
      masks = {sum.output().broadcast(masks.front().shape)};
    }
    if (!masks.empty()) fused.inputs.push_back(masks[0].reshaped(biased.shape).value_or(masks[0]));
    for (auto* views : {&fused.inputs, &fused.operands, &fused.outputs})
      for (View& view : *views) view = with_four_axes(view);
    fused.inputs[1] = fused.inputs[1].transposed({0, 1, 3, 2});
    if (grid) fused.inputs.insert(fused.inputs.end(), {grid->by_row, grid->by_column});
    const Arithmetic arithmetic = steps_[*scoring].as<MatrixProduct>()->arithmetic;
    fused.anchor = Attention{static_cast<float>(affine->scale), arithmetic, zeroes_empty_rows};
    if (arithmetic != mixing.as<MatrixProduct>()->arithmetic || !backend_.accepts(fused))
      return false;

    if (sums_masks) {
      const View& sum = edits[*softmax].output();
      editor_.add_storage({.bytes = sum.shape[0] * sum.strides[0] * sizeof(float), .whole = sum});
    }
    for (const size_t other : absorbed) {
      fused.layers.insert(fused.layers.begin(), steps_[other].layers.begin(),
                          steps_[other].layers.end());
      editor_.remove(other);
    }
    for (auto& [position, step] : edits) editor_.replace(position, std::move(step));
    editor_.replace(index, std::move(fused));
    return true;
  }

  /// Lays an attention's result out with the heads of each query together, if its readers allow.
  void store_by_query(View result) {
    Storage& storage = step_list_.storage[result.storage];
    if (storage.kind != Storage::Kind::activation || result.size() != storage.whole.size()) return;
    const std::vector<size_t> heads_inside{0, 2, 1, 3};
    View target = result.transposed(heads_inside);
    target.strides = dense_strides(target.shape);
    const Relocation relocation{std::move(result), target.transposed(heads_inside)};
    const std::optional<View> whole = relocation.moved(storage.whole);
    Edits users;
    if (!whole || !relocation.move_users(step_list_, editor_, backend_, users)) return;
    storage.whole = *whole;
    for (auto& [position, step] : users) editor_.replace(position, std::move(step));
  }

  static bool reads_once(const Step& step, StorageId id) {
    const auto as_input = std::ranges::count(step.inputs, id, &View::storage);
    const auto as_operand = std::ranges::count(step.operands, id, &View::storage);
    return as_input + as_operand == 1;
  }

  /// As the mask is that an exporter writes for a model that was given none.
  bool holds_zeros(const View& view) const {
    const Tensor& constant = step_list_.storage[view.storage].constant;
    if (!constant) return false;
    const std::string_view bytes(constant.data<const char>(), constant.bytes());
    return bytes.find_first_not_of('\0') == std::string_view::npos;
  }

  /// The step that makes the softmax's input, for it alone.
  std::optional<size_t> step_before(size_t softmax) const {
    const StorageId biased = steps_[softmax].inputs[0].storage;
    return reads_once(steps_[softmax], biased) ? editor_.sole_source(biased, softmax)
                                               : std::nullopt;
  }

  std::optional<GridBias> grid_bias_before(size_t softmax) const {
    const std::optional<size_t> map = step_before(softmax);
    return map ? as_grid_bias(steps_[*map], *map, steps_[softmax].inputs[0]) : std::nullopt;
  }

  std::optional<LateMask> late_mask_before(size_t softmax) const {
    const View& biased = steps_[softmax].inputs[0];
    const std::optional<size_t> index = step_before(softmax);
    if (!index) return std::nullopt;
    const Step& map = steps_[*index];
    if (!is_sum_of(map, 2) || !is_reshaping(map.output(), biased) ||
        map.output().shape.back() != biased.shape.back() || map.output().rank() < biased.rank())
      return std::nullopt;
    for (const size_t side : {0, 1})
      if (const auto source = source_of_scores(*index, map.operands[side], biased);
          source && steps_[*source].as<MatrixProduct>())
        return LateMask{*index, *source, map.operands[1 - side]};
    return std::nullopt;
  }

  /// The step that makes what `map` reads as `scores`, in the shape that the softmax sees.
  std::optional<size_t> source_of_scores(size_t map, const View& scores, const View& biased) const {
    const std::optional<size_t> source = editor_.sole_source(scores.storage, map);
    if (!source || !reads_once(steps_[map], scores.storage)) return std::nullopt;
    const View& written = steps_[*source].output();
    return written.shape == biased.shape && is_reshaping(scores, written) ? source : std::nullopt;
  }

  /// The step that makes just `view`, for `reader` alone.
  std::optional<size_t> source_of(const Step& reader, const View& view, size_t index) const {
    const std::optional<size_t> source = editor_.sole_source(view.storage, index);
    if (!source || !reads_once(reader, view.storage)) return std::nullopt;
    const View& written = steps_[*source].output();
    if (written.shape != view.shape) return std::nullopt;
    const std::vector<View> both = merge_axes({view, written});
    return both[0] == both[1] ? source : std::nullopt;
  }

  /// A factor of the scores. If its maker ends by scaling it, the scale moves into the attention. A
  /// Map that does no more is absorbed, and any other step is left without that epilogue.
  View absorb_scale(size_t scoring, size_t input, Affine& affine, std::vector<size_t>& absorbed,
                    Edits& edits) const {
    const View& factor = steps_[scoring].inputs[input];
    const std::optional<size_t> source = editor_.sole_source(factor.storage, scoring);
    if (!source || !reads_once(steps_[scoring], factor.storage)) return factor;
    const Step& maker = steps_[*source];
    if (maker.as<Convolution>()) {
      const std::optional<Affine> scaling = as_affine(maker, Function::anchor);
      if (!scaling || !scaling->masks.empty() || !is_half_width(maker.inputs[0].type))
        return factor;
      affine.scale *= scaling->scale;
      Step& plain = edits[*source] = maker;
      plain.set_result(plain.epilogue.add({Function::anchor}));
      return factor;
    }
    if (!maker.as<Map>() || maker.operands.size() != 1) return factor;
    const std::optional<Affine> scaling = as_affine(maker, Function::operand);
    const std::optional<View> original = rearranged(maker.operands[0], maker.output(), factor);
    if (!scaling || !scaling->masks.empty() || !original) return factor;
    affine.scale *= scaling->scale;
    absorbed.push_back(*source);
    return *original;
  }

  StepList& step_list_;
  const std::vector<Step>& steps_;
  StepEditor editor_;
  const Backend& backend_;
};

}  // namespace

void fuse_attention(StepList& step_list, const Backend& backend) {
  Matcher matcher(step_list, backend);
  for (size_t i = 0; i < step_list.steps.size(); ++i) matcher.match(i);
}

}  // namespace ingot
