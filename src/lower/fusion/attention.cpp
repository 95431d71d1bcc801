#include <algorithm>

#include "lower/fusion/fusion.h"

namespace ingot {
namespace {

/// An epilogue of the form `value * scale + mask`, where the value is the anchor or the first
/// operand.
struct Affine {
  double scale = 1;
  std::optional<View> mask;
};

std::optional<Affine> as_affine(const Step& step, int index, Function base) {
  const std::vector<Term>& terms = step.epilogue.terms;
  const Term& term = terms[index];
  if (term.function == base && term.type == DataType::float32) return Affine{};
  if (argument_count(term.function) != 2) return std::nullopt;
  const int sides = term.function == Function::div ? 1 : 2;
  for (int side = 0; side < sides; ++side) {
    std::optional<Affine> inner = as_affine(step, term.arguments[side], base);
    if (!inner || inner->mask) continue;
    const Term& other = terms[term.arguments[1 - side]];
    if (other.function == Function::literal) {
      if (term.function == Function::mul) return Affine{inner->scale * other.literal};
      if (term.function == Function::div) return Affine{inner->scale / other.literal};
      if (term.function == Function::add && other.literal == 0) return inner;
    }
    if (other.function == Function::operand && term.function == Function::add)
      return Affine{inner->scale, step.operands[other.operand]};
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

/// Whether the two are the same elements in the same order, whatever their shapes.
bool is_reshaping(const View& a, const View& b) {
  const std::optional<View> reshaped = a.size() == b.size() ? a.reshaped(b.shape) : std::nullopt;
  if (!reshaped || a.storage != b.storage || a.offset != b.offset) return false;
  for (size_t axis = 0; axis < b.rank(); ++axis)
    if (b.shape[axis] > 1 && reshaped->strides[axis] != b.strides[axis]) return false;
  return true;
}

/// Whether the epilogue only adds up its three operands.
bool is_sum_of_three(const Step& map) {
  const std::vector<Term>& terms = map.epilogue.terms;
  const auto is_real = [](const Term& term) { return term.type == DataType::float32; };
  // A step has no unused terms, so two additions that reach three operands take each once.
  return map.operands.size() == 3 && terms.size() == 5 && std::ranges::all_of(terms, is_real) &&
         std::ranges::count(terms, Function::add, &Term::function) == 2;
}

/// A Map that adds to each score a number for its key's row in a grid, and one for its column.
struct GridBias {
  size_t map = 0;
  View scores;
  View by_row;
  View by_column;
};

View without_axis(View view, size_t axis) {
  view.shape.erase(view.shape.begin() + axis);
  view.strides.erase(view.strides.begin() + axis);
  return view;
}

std::optional<GridBias> as_grid_bias(const Step& map, size_t index, const View& biased) {
  if (!map.as<Map>() || !is_sum_of_three(map) || !is_reshaping(map.output(), biased))
    return std::nullopt;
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

/// Attention always has a batch and a heads axis.
View with_four_axes(View view) {
  while (view.rank() < 4) {
    view.shape.insert(view.shape.end() - 2, 1);
    view.strides.insert(view.strides.end() - 2, 0);
  }
  return view;
}

class Matcher {
 public:
  Matcher(StepList& step_list, const Backend& backend)
      : steps_(step_list.steps),
        storage_(step_list.storage),
        editor_(step_list),
        backend_(backend) {}

  /// Tries the step at `index` as the product with the values.
  void match(size_t index) {
    const Step& mixing = steps_[index];
    if (!mixing.as<MatrixProduct>() || mixing.output().rank() > 4) return;
    const std::optional<size_t> softmax = source_of(mixing, mixing.inputs[0], index);
    if (!softmax || !is_softmax_along(steps_[*softmax], mixing.output().rank() - 1)) return;
    const bool zeroes_empty_rows = zeroes_nans(steps_[*softmax]);
    if (!zeroes_empty_rows && !steps_[*softmax].epilogue.is_identity()) return;
    const View& biased = steps_[*softmax].inputs[0];
    const std::optional<GridBias> grid = grid_bias_before(*softmax);
    const std::optional<size_t> scoring =
        grid ? source_of_scores(*grid, biased) : source_of(steps_[*softmax], biased, *softmax);
    if (!scoring || !steps_[*scoring].as<MatrixProduct>()) return;
    std::optional<Affine> affine = as_affine(steps_[*scoring], Function::anchor);
    if (!affine) return;
    if (affine->mask && holds_zeros(*affine->mask)) affine->mask.reset();
    if (affine->mask && grid) return;

    std::vector<size_t> absorbed{*softmax, *scoring};
    const View queries = absorb_scale(*scoring, 0, *affine, absorbed);
    const View keys = absorb_scale(*scoring, 1, *affine, absorbed);
    Step fused = mixing;
    fused.inputs = {queries, keys, mixing.inputs[1]};
    if (affine->mask) fused.inputs.push_back(*affine->mask);
    for (auto* views : {&fused.inputs, &fused.operands, &fused.outputs})
      for (View& view : *views) view = with_four_axes(view);
    fused.inputs[1] = fused.inputs[1].transposed({0, 1, 3, 2});
    if (grid) {
      fused.inputs.insert(fused.inputs.end(), {grid->by_row, grid->by_column});
      absorbed.insert(absorbed.begin() + 1, grid->map);
    }
    const Arithmetic arithmetic = steps_[*scoring].as<MatrixProduct>()->arithmetic;
    fused.anchor = Attention{static_cast<float>(affine->scale), arithmetic, zeroes_empty_rows};
    if (arithmetic != mixing.as<MatrixProduct>()->arithmetic || !backend_.accepts(fused)) return;

    for (const size_t other : absorbed) {
      fused.layers.insert(fused.layers.begin(), steps_[other].layers.begin(),
                          steps_[other].layers.end());
      editor_.remove(other);
    }
    editor_.replace(index, std::move(fused));
  }

 private:
  static bool reads_once(const Step& step, StorageId id) {
    const auto as_input = std::ranges::count(step.inputs, id, &View::storage);
    const auto as_operand = std::ranges::count(step.operands, id, &View::storage);
    return as_input + as_operand == 1;
  }

  /// As the mask is that an exporter writes for a model that was given none.
  bool holds_zeros(const View& view) const {
    const Tensor& constant = storage_[view.storage].constant;
    if (!constant) return false;
    const std::string_view bytes(constant.data<const char>(), constant.bytes());
    return bytes.find_first_not_of('\0') == std::string_view::npos;
  }

  std::optional<GridBias> grid_bias_before(size_t softmax) const {
    const View& biased = steps_[softmax].inputs[0];
    const std::optional<size_t> map = editor_.sole_source(biased.storage, softmax);
    if (!map || !reads_once(steps_[softmax], biased.storage)) return std::nullopt;
    return as_grid_bias(steps_[*map], *map, biased);
  }

  std::optional<size_t> source_of_scores(const GridBias& grid, const View& biased) const {
    const std::optional<size_t> source = editor_.sole_source(grid.scores.storage, grid.map);
    if (!source || !reads_once(steps_[grid.map], grid.scores.storage)) return std::nullopt;
    const View& written = steps_[*source].output();
    return written.shape == biased.shape && is_reshaping(grid.scores, written) ? source
                                                                               : std::nullopt;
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

  /// A factor of the scores. If a Map only scales it, the scale moves into the attention and the
  /// Map goes.
  View absorb_scale(size_t scoring, size_t input, Affine& affine,
                    std::vector<size_t>& absorbed) const {
    const View& factor = steps_[scoring].inputs[input];
    const std::optional<size_t> source = editor_.sole_source(factor.storage, scoring);
    if (!source || !reads_once(steps_[scoring], factor.storage)) return factor;
    const Step& map = steps_[*source];
    if (!map.as<Map>() || map.operands.size() != 1) return factor;
    const std::optional<Affine> scaling = as_affine(map, Function::operand);
    const std::optional<View> original = rearranged(map.operands[0], map.output(), factor);
    if (!scaling || scaling->mask || !original) return factor;
    affine.scale *= scaling->scale;
    absorbed.push_back(*source);
    return *original;
  }

  const std::vector<Step>& steps_;
  const std::vector<Storage>& storage_;
  StepEditor editor_;
  const Backend& backend_;
};

}  // namespace

void fuse_attention(StepList& step_list, const Backend& backend) {
  Matcher matcher(step_list, backend);
  for (size_t i = 0; i < step_list.steps.size(); ++i) matcher.match(i);
}

}  // namespace ingot
