// A Loop, and the sequences that it carries. One that the body only appends to becomes a stacked
// output, and any other is carried as its tensors.
#include <algorithm>

#include "core/shape.h"
#include "import/onnx/bodies.h"
#include "import/onnx/expansions/containers.h"
#include "import/onnx/upgrade.h"
#include "ops/control_flow.h"
#include "ops/onnx_types.h"

namespace ingot::onnx {
namespace {

using Form = Container::Form;

enum class Growth { none, only_appended, appended_and_read };

/// Follows a sequence from an input of the body to an output.
Growth growth_of(const Graph& body, const Name& input, const Name& output,
                 const std::unordered_map<Name, int>& readers) {
  Name current = input;
  bool grows = false;
  bool is_read = false;
  for (const Node& node : body.nodes) {
    const bool appends = node.op == "SequenceInsert" && !node.has_input(2);
    const bool hands_on = (appends || node.op == "Identity") && node.has_output(0);
    if (!hands_on || !node.has_input(0) || node.inputs[0] != current) continue;
    grows |= appends;
    is_read |= readers.at(current) > 1;
    current = node.outputs[0];
  }
  if (current != output || !grows) return Growth::none;
  return is_read || readers.at(output) > 1 ? Growth::appended_and_read : Growth::only_appended;
}

class LoopWriter {
 public:
  LoopWriter(const Node& node, GraphWriter& outer)
      : node_(node),
        carried_count_(ops::carried_count(node)),
        original_(ops::body_of(node, "body", 2 + carried_count_, 1 + node.outputs.size())),
        outer_(outer),
        inner_(original_, outer.model(), &outer),
        before_(outer, node),
        inside_(inner_, node),
        after_(outer, node) {}

  void write() {
    const GraphInput& counter = original_.inputs[0];
    inner_.add_input(counter, TensorType{DataType::int64, Shape(counter.shape.size(), 1)});
    const GraphInput& condition = original_.inputs[1];
    inner_.add_input(condition, TensorType{DataType::boolean, Shape(condition.shape.size(), 1)});
    inner_.iterations.push_back(counter.name);
    for (size_t i = 0; i < carried_count_; ++i) enter(i);
    upgrade_nodes(inner_);
    for (size_t i = carried_count_; i < node_.outputs.size(); ++i)
      stacked_.push_back({"", body_output(i), node_.outputs[i], ops::declared_type(node_, 1 + i)});
    for (size_t i = 0; i < carried_count_; ++i) leave(i);

    before_.flush();
    inside_.flush();
    outer_.emit(assemble());
    after_.flush();
    for (const auto& [name, container] : results_) outer_.add_container(name, container);
  }

 private:
  /// A carried or a stacked tensor.
  struct Value {
    Name initial;
    Name in_body;
    Name result;
    TensorType declared;
  };

  const Name& body_output(size_t index) const { return original_.outputs[1 + index]; }
  Name fresh(const Name& stem) { return outer_.model().names.fresh(stem + "/part"); }

  /// Gives its position among the carried tensors.
  size_t carry(const Name& initial, const GraphInput& input, std::optional<TensorType> type) {
    if (type) std::ranges::fill(type->shape, kFree);
    inner_.add_input(input, type);
    carried_.push_back({initial});
    return carried_.size() - 1;
  }

  void enter(size_t index) {
    const Name& initial = node_.inputs[2 + index];
    const GraphInput& input = original_.inputs[2 + index];
    const Container* given = outer_.container(initial);
    if (!given) {
      Value& value = carried_[carry(initial, input, outer_.type(initial))];
      value = {initial, body_output(index), node_.outputs[index],
               ops::declared_type(node_, 1 + index)};
      return;
    }
    if (!given->is_present.empty()) fail("it carries '{}', which may have no value", initial);
    if (readers_.empty()) readers_ = count_readers(original_);
    const Growth growth = growth_of(original_, input.name, body_output(index), readers_);
    if (growth == Growth::only_appended) return inner_.add_container(input.name, {Form::appended});

    Container state = *given;
    if (growth == Growth::appended_and_read) {
      if (state.tensors.empty()) fail("its body both reads and extends the empty '{}'", initial);
      state = {Form::stack, {stack_of(before_, *given)}};
      before_.flush();
    }
    first_carried_[index] = carried_.size();
    for (Name& tensor : state.tensors) {
      const Name part = fresh(input.name);
      carry(tensor, {part}, outer_.type(tensor));
      tensor = part;
    }
    inner_.add_container(input.name, state);
  }

  void leave(size_t index) {
    const Name& name = original_.inputs[2 + index].name;
    const Container* entering = inner_.container(name);
    const Container* leaving = inner_.container(body_output(index));
    if (!entering && !leaving) return;
    const bool keeps_form = entering && leaving && entering->form == leaving->form &&
                            entering->axis == leaving->axis && leaving->is_present.empty();
    if (keeps_form && leaving->form == Form::appended) {
      results_[node_.outputs[index]] = collect(index, leaving->tensors);
      return;
    }
    if (!keeps_form || entering->tensors.size() != leaving->tensors.size())
      fail("its body may change the length of '{}' only by always appending to it", name);

    Container result{leaving->form, {}, leaving->axis};
    for (size_t i = 0; i < leaving->tensors.size(); ++i) {
      Value& value = carried_[first_carried_.at(index) + i];
      value.in_body = leaving->tensors[i];
      value.result = result.tensors.emplace_back(fresh(node_.outputs[index]));
    }
    results_[node_.outputs[index]] = result;
  }

  /// The sequence after the loop, if each iteration appends `items`.
  Container collect(size_t index, const Names& items) {
    const Container& initial = *outer_.container(node_.inputs[2 + index]);
    const std::optional<int64_t> axis = outer_.joining_axis(node_.outputs[index]);
    const std::optional<TensorType> type = inner_.type(items.front());
    if (axis && type) {
      const size_t joined = resolve_axis(*axis, type->shape.size());
      const bool may_be_ragged = type->shape[joined] == kFree || items.size() > 1;
      const bool starts_empty = initial.tensors.empty();
      if (may_be_ragged || !starts_empty) return join(initial, items, *type, joined);
    }

    TensorType declared = type.value_or(TensorType{});
    std::ranges::replace(declared.shape, kFree, 0);
    Names histories;
    for (const Name& item : items) {
      histories.push_back(fresh(node_.outputs[index]));
      stacked_.push_back({"", item, histories.back(), declared});
    }
    Name rows = interleaved(histories);
    if (!initial.tensors.empty()) rows = after_.concat({stack_of(after_, initial), rows}, 0);
    return {Form::stack, {rows}};
  }

  /// The first row of each, then the second of each, and so on.
  Name interleaved(const Names& histories) {
    if (histories.size() == 1) return histories.front();
    Names columns;
    for (const Name& history : histories) columns.push_back(after_.unsqueeze(history, {1}));
    const Name item_shape = after_.add("Shape", {histories.front()}, {{"start", 1}});
    const Name shape = after_.concat({after_.ints({-1}), item_shape}, 0);
    return after_.add("Reshape", {after_.concat(columns, 1), shape});
  }

  /// Items of different sizes cannot be stacked, so the loop carries their concatenation.
  Container join(const Container& initial, const Names& items, const TensorType& type,
                 size_t joined) {
    const auto axis = static_cast<int64_t>(joined);
    const Name start = initial.tensors.empty()
                           ? before_.constant(Tensor(type.type, Shape(type.shape.size(), 0)))
                           : concatenation_of(before_, initial, axis);
    const Name so_far = fresh(items.front());
    Value& value = carried_[carry(start, {so_far}, type)];

    // An empty start learns its other sizes here.
    const Name addition = inside_.concat(items, axis);
    const Name shape = inside_.concat(
        {inside_.add("Shape", {addition}, {{"end", axis}}), inside_.size_of(so_far, axis),
         inside_.add("Shape", {addition}, {{"start", axis + 1}})},
        0);
    const Name fitting = inside_.add("Reshape", {so_far, shape}, {{"allowzero", 1}});
    value.in_body = inside_.concat({fitting, addition}, axis);
    value.result = fresh(so_far);
    return {Form::joined, {value.result}, axis};
  }

  Node assemble() {
    Node loop{{node_.op, node_.name, node_.inputs, {}, node_.attributes}};
    loop.inputs.resize(2);
    Names body_outputs = {original_.outputs[0]};
    std::vector<TensorType> types = {ops::declared_type(node_, 0)};
    for (const Value& value : carried_) loop.inputs.push_back(value.initial);
    for (const std::vector<Value>* values : {&carried_, &stacked_}) {
      for (const Value& value : *values) {
        body_outputs.push_back(value.in_body);
        loop.outputs.push_back(value.result);
        types.push_back(value.declared);
      }
    }
    Ints words;
    for (const auto& [type, shape] : types) {
      words.insert(words.end(), {to_onnx_type(type), std::ssize(shape)});
      words.insert(words.end(), shape.begin(), shape.end());
    }
    loop.attributes["body_output_types"] = words;
    loop.bodies = {{"body", std::make_shared<Graph>(inner_.finish(body_outputs))}};
    return loop;
  }

  const Node& node_;
  size_t carried_count_;
  const Graph& original_;
  GraphWriter& outer_;
  GraphWriter inner_;
  Expansion before_;
  Expansion inside_;
  Expansion after_;
  std::unordered_map<Name, int> readers_;
  std::vector<Value> carried_;
  std::vector<Value> stacked_;
  /// Where in `carried_` the tensors of each carried container begin.
  std::map<size_t, size_t> first_carried_;
  std::map<Name, Container> results_;
};

}  // namespace

void write_loop(const Node& node, GraphWriter& writer) { LoopWriter(node, writer).write(); }

}  // namespace ingot::onnx
