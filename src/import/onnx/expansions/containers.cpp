// The operators on sequences and optionals. Most leave no node behind.
#include "import/onnx/expansions/containers.h"

#include "core/shape.h"
#include "import/onnx/expansions/expansions.h"

namespace ingot::onnx {
namespace {

using Form = Container::Form;

/// A tensor is cut into no more separate ones than this. More items stay together.
constexpr int64_t kMostListedItems = 256;

[[noreturn]] void refuse_free_length() {
  fail("this is not supported on a sequence whose length only a run tells");
}

/// Nothing if only a run tells it.
std::optional<int64_t> known_position(Expansion& e, size_t input) {
  const TracedTensor* position = e.writer().traced(e.input(input));
  if (!position || position->value.size() != 1) return std::nullopt;
  return to_vector<int64_t>(position->value).front();
}

/// `count` is the number of valid positions, and a negative one counts from the list's end.
int64_t resolve_position(int64_t position, const Container& list, int64_t count) {
  const int64_t resolved = position < 0 ? position + std::ssize(list.tensors) : position;
  if (resolved < 0 || resolved >= count)
    fail("position {} is outside a sequence of {}", position, list.tensors.size());
  return resolved;
}

void construct(Expansion& e) {
  e.attributes({"dtype"});
  e.set_output(Container{Form::list, e.first_inputs(e.node().inputs.size())});
}

/// One item for each position along the axis.
Container split_into_rows(Expansion& e, const Name& x, int64_t rank, int64_t axis) {
  if (!e.flag("keepdims", true)) return {Form::stack, {e.move_axis(x, rank, axis, 0)}};
  const Name rows = e.move_axis(x, rank, axis, 0);
  return {Form::stack, {e.unsqueeze(rows, {axis + 1})}};
}

void split(Expansion& e) {
  const Name x = e.input(0);
  const Shape shape = e.type_of(x).shape;
  const auto axis = static_cast<int64_t>(resolve_axis(e.integer("axis", 0), shape.size()));
  if (!e.has(1)) return e.set_output(split_into_rows(e, x, std::ssize(shape), axis));
  e.attributes({"keepdims"});

  Name sizes = e.cast(e.input(1), DataType::int64);
  const Shape listed = e.type_of(e.input(1)).shape;
  int64_t count = listed.empty() ? kFree : listed.front();
  const int64_t each = listed.empty() ? known_position(e, 1).value_or(0) : 0;
  if (each > 0 && shape[axis] > 0 && shape[axis] / each < kMostListedItems) {
    Ints parts(shape[axis] / each, each);
    if (shape[axis] % each != 0) parts.push_back(shape[axis] % each);
    sizes = e.ints(parts);
    count = std::ssize(parts);
  }
  if (count > 0 && count <= kMostListedItems)
    return e.set_output({Form::list, e.add_many("Split", {x, sizes}, {{"axis", axis}}, count)});

  const Name total = e.size_of(x, axis);
  const Name starts = listed.empty() ? e.add("Range", {e.scalar(0), total, sizes})
                                     : e.add("CumSum", {sizes, e.scalar(0)}, {{"exclusive", 1}});
  e.set_output({Form::slices, {x, e.concat({starts, total}, 0)}, axis});
}

Name slice_at(Expansion& e, const Container& sequence, const Name& position) {
  const Name& bounds = sequence.tensors[1];
  const Name starts = e.add("Slice", {bounds, e.ints({0}), e.ints({-1})});
  const Name ends = e.add("Slice", {bounds, e.ints({1}), e.size_of(bounds, 0)});
  const Name index = e.reshape(position, {1});
  return e.add("Slice", {sequence.tensors[0], e.add("Gather", {starts, index}),
                         e.add("Gather", {ends, index}), e.ints({sequence.axis})});
}

void item_at(Expansion& e) {
  const Container& sequence = e.container_input(0);
  if (sequence.form == Form::slices) return e.set_output(slice_at(e, sequence, e.input(1)));
  const std::optional<int64_t> position = known_position(e, 1);
  if (sequence.form == Form::list && position) {
    const int64_t index = resolve_position(*position, sequence, std::ssize(sequence.tensors));
    return e.set_output(sequence.tensors[index]);
  }
  e.set_output(e.add("Gather", {stack_of(e, sequence), e.reshape(e.input(1), {})}));
}

void length(Expansion& e) {
  const Container& sequence = e.container_input(0);
  if (sequence.form == Form::list) return e.set_output(e.scalar(std::ssize(sequence.tensors)));
  const Name count = sequence.form == Form::slices
                         ? e.add("Sub", {e.size_of(sequence.tensors[1], 0), e.ints({1})})
                         : e.size_of(stack_of(e, sequence), 0);
  e.set_output(e.reshape(count, {}));
}

void insert(Expansion& e) {
  Container sequence = e.container_input(0);
  const bool is_listed = sequence.form == Form::list || sequence.form == Form::appended;
  if (!is_listed) {
    if (e.has(2)) refuse_free_length();
    const Name rows = e.concat({stack_of(e, sequence), e.unsqueeze(e.input(1), {0})}, 0);
    return e.set_output({Form::stack, {rows}});
  }
  const int64_t count = std::ssize(sequence.tensors);
  const std::optional<int64_t> position = e.has(2) ? known_position(e, 2) : count;
  if (!position) fail("the position must be a constant");
  const int64_t index = resolve_position(*position, sequence, count + 1);
  sequence.tensors.insert(sequence.tensors.begin() + index, e.input(1));
  e.set_output(std::move(sequence));
}

void erase(Expansion& e) {
  Container sequence = e.container_input(0);
  if (sequence.form != Form::list) refuse_free_length();
  const std::optional<int64_t> position = e.has(1) ? known_position(e, 1) : -1;
  if (!position) fail("the position must be a constant");
  const int64_t index = resolve_position(*position, sequence, std::ssize(sequence.tensors));
  sequence.tensors.erase(sequence.tensors.begin() + index);
  e.set_output(std::move(sequence));
}

void concat_items(Expansion& e) {
  const Container& sequence = e.container_input(0);
  const int64_t axis = e.integer("axis", e.node().get<int64_t>("axis"));
  if (!e.flag("new_axis")) return e.set_output(concatenation_of(e, sequence, axis));
  if (sequence.form == Form::list) {
    Names parts;
    for (const Name& item : sequence.tensors) parts.push_back(e.unsqueeze(item, {axis}));
    return e.set_output(e.concat(parts, axis));
  }
  const Name rows = stack_of(e, sequence);
  e.set_output(axis == 0 ? rows : e.move_axis(rows, e.rank_of(rows), 0, axis));
}

/// An optional that is sure to have its value is that value.
void hand_on(Expansion& e) {
  if (!e.has(0) || !e.writer().container(e.node().inputs[0])) return e.set_output(e.input(0));
  Container value = e.container_input(0);
  value.is_present.clear();
  if (value.form != Form::optional_tensor) return e.set_output(std::move(value));
  if (value.tensors.empty()) fail("the optional has no value");
  e.set_output(value.tensors.front());
}

void make_optional(Expansion& e) {
  if (e.has(0)) return hand_on(e);
  e.set_output({.form = Form::optional_tensor, .is_present = e.constant(make_scalar(false))});
}

void has_element(Expansion& e) {
  const bool is_container = e.has(0) && e.writer().container(e.node().inputs[0]);
  if (!is_container) return e.set_output(e.constant(make_scalar(!e.optional_input(0).empty())));
  const Name& is_present = e.container_input(0).is_present;
  e.set_output(is_present.empty() ? e.constant(make_scalar(true)) : is_present);
}

}  // namespace

Name stack_of(Expansion& e, const Container& sequence) {
  if (sequence.form == Form::stack) return sequence.tensors.front();
  if (sequence.form != Form::list) refuse_free_length();
  if (sequence.tensors.empty()) fail("the sequence is empty");
  Names rows;
  for (const Name& item : sequence.tensors) rows.push_back(e.unsqueeze(item, {0}));
  return e.concat(rows, 0);
}

Name concatenation_of(Expansion& e, const Container& sequence, int64_t axis) {
  if (sequence.tensors.empty()) fail("the sequence is empty");
  if (sequence.form == Form::list) return e.concat(sequence.tensors, axis);
  const Name& whole = sequence.tensors.front();
  if (sequence.form == Form::joined) return whole;
  const int64_t rank = e.rank_of(whole);
  if (sequence.form == Form::slices && resolve_axis(axis, rank) == sequence.axis) return whole;
  if (sequence.form != Form::stack) refuse_free_length();

  // The rows' axis moves before the one that they are joined along, and merges with it.
  const auto joined = static_cast<int64_t>(resolve_axis(axis, rank - 1));
  const Name moved = e.move_axis(whole, rank, 0, joined);
  const Name size = e.add("Mul", {e.size_of(moved, joined), e.size_of(moved, joined + 1)});
  const Name shape = e.concat({e.add("Shape", {moved}, {{"end", joined}}), size,
                               e.add("Shape", {moved}, {{"start", joined + 2}})},
                              0);
  return e.add("Reshape", {moved, shape}, {{"allowzero", 1}});
}

void add_container_expanders(Expanders& table) {
  table["ConcatFromSequence"] = concat_items;
  table["Optional"] = make_optional;
  table["OptionalGetElement"] = hand_on;
  table["OptionalHasElement"] = has_element;
  table["SequenceAt"] = item_at;
  table["SequenceConstruct"] = construct;
  table["SequenceEmpty"] = construct;
  table["SequenceErase"] = erase;
  table["SequenceInsert"] = insert;
  table["SequenceLength"] = length;
  table["SplitToSequence"] = split;
}

}  // namespace ingot::onnx
