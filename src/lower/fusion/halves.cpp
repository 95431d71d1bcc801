#include <algorithm>

#include "core/types.h"
#include "lower/fusion/fusion.h"
#include "lower/fusion/relocation.h"

namespace ingot {
namespace {

/// Each element gets both formulas worked out.
constexpr size_t kMostTermsOfAHalf = 12;

bool differ_only_in_offset(const View& a, View b) {
  b.offset = a.offset;
  return a == b;
}

/// The halves may differ in these, and their strides mean nothing. The batch stays.
Step without_axes_of_one(Step map) {
  const Shape shape = map.output().shape;
  for (size_t axis = shape.size(); axis-- > 1;) {
    if (shape[axis] > 1) continue;
    for (std::vector<View>* views : {&map.operands, &map.outputs})
      for (View& view : *views) view = without_axis(view, axis);
  }
  return map;
}

bool is_short_map(const Step& step) {
  return step.as<Map>() && step.epilogue.terms.size() <= kMostTermsOfAHalf &&
         step.epilogue.terms.back().type == DataType::float32;
}

bool are_halves(const Step& first, const Step& second) {
  // Two plain copies may yet cost nothing.
  if (is_plain_copy(first) && is_plain_copy(second)) return false;
  return differ_only_in_offset(first.output(), second.output()) &&
         std::ranges::equal(first.operands, second.operands, differ_only_in_offset);
}

/// With a further axis that leads from the one to the other.
View paired(View first, const View& second) {
  first.shape.push_back(2);
  first.strides.push_back(second.offset - first.offset);
  return first;
}

/// `sides` is the storage of the constant {false, true}.
Step joined_halves(const Step& first, const Step& second, StorageId sides) {
  Step both{.layers = first.layers, .outputs = {paired(first.output(), second.output())}};
  for (const std::string& layer : second.layers)
    if (std::ranges::count(both.layers, layer) == 0) both.layers.push_back(layer);
  const auto value_of = [&](const Step& half) {
    return both.append_terms(half.epilogue, [&](int operand) {
      return both.read_operand(paired(first.operands[operand], second.operands[operand]));
    });
  };
  const View side{sides, DataType::boolean, 0, {2}, {1}};
  const int is_second = both.read_operand(side.broadcast(both.output().shape));
  const int of_first = value_of(first);
  const int of_second = value_of(second);
  both.set_result(
      both.epilogue.add({Function::select, DataType::float32, {is_second, of_second, of_first}}));
  return both;
}

}  // namespace

bool join_halves(StepList& step_list, const Backend& backend) {
  static const Tensor kSides = make_vector<uint8_t>({0, 1}).cast(DataType::boolean);
  StepEditor editor(step_list);
  bool has_joined = false;
  for (size_t index = 0; index < step_list.steps.size(); ++index) {
    if (!is_short_map(step_list.steps[index])) continue;
    const StorageId whole = step_list.steps[index].output().storage;
    const auto place = editor.writers(whole).find(index);
    const bool is_read_before =
        !editor.readers(whole).empty() && *editor.readers(whole).begin() <= index;
    if (place == editor.writers(whole).begin() || is_read_before) continue;
    const size_t earlier = *std::prev(place);
    if (!is_short_map(step_list.steps[earlier])) continue;
    const Step first = without_axes_of_one(step_list.steps[earlier]);
    const Step second = without_axes_of_one(step_list.steps[index]);
    if (!are_halves(first, second)) continue;

    const auto sides = static_cast<StorageId>(step_list.storage.size());
    Step both = joined_halves(first, second, sides);
    if (!backend.accepts(both)) continue;
    editor.add_storage({.kind = Storage::Kind::constant,
                        .bytes = kSides.bytes(),
                        .whole = {sides, DataType::boolean, 0, {2}, {1}},
                        .constant = kSides});
    editor.remove(earlier);
    editor.replace(index, std::move(both));
    has_joined = true;
  }
  return has_joined;
}

}  // namespace ingot
