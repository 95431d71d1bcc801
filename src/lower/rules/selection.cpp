// Operators that pick elements by their values.
#include "core/shape.h"
#include "lower/rules/rules.h"

namespace ingot {
namespace {

/// Emits an anchor with the node's two outputs, of which the node may have left out either.
void emit_selection(StepBuilder& builder, Anchor anchor, const View& input,
                    const std::vector<View>& outputs) {
  const Term result{.function = Function::anchor, .type = computed_as(outputs[0].type)};
  builder.emit(
      {.anchor = std::move(anchor), .inputs = {input}, .epilogue = {{result}}, .outputs = outputs});
  for (size_t i = 0; i < outputs.size(); ++i)
    if (builder.node().has_output(i)) builder.set_output(outputs[i], i);
}

bool lower_top_k(StepBuilder& builder) {
  const Node& node = builder.node();
  const View given = builder.input(0);
  const View x = builder.dense(given, given.type);
  const TopK top_k{resolve_axis(node.get<int64_t>("axis", -1), x.rank()),
                   node.get<int64_t>("largest", 1) != 0};
  const Shape& shape = builder.output().shape;
  if (shape[top_k.axis] > INT32_MAX) return false;
  const View values = builder.allocate(x.type, shape);
  const View positions = builder.allocate(DataType::int64, shape);
  emit_selection(builder, top_k, x, {values, positions});
  return true;
}

bool lower_compact(StepBuilder& builder) {
  const View mask = builder.dense(builder.input(0), DataType::boolean);
  const View positions = builder.allocate(DataType::int64, {mask.size()});
  const View count = builder.allocate(DataType::int64, {1});
  emit_selection(builder, Compact{}, mask, {positions, count});
  return true;
}

}  // namespace

void add_selection_rules(Rules& rules) {
  rules["Compact"] = lower_compact;
  rules["TopK"] = lower_top_k;
}

}  // namespace ingot
