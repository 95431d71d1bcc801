#include "lower/lower.h"

#include <algorithm>

#include "core/types.h"
#include "lower/constant_folder.h"
#include "lower/fusion/fusion.h"
#include "lower/rules/rules.h"
#include "ops/custom.h"
#include "shapes/shape_walk.h"

namespace ingot {
namespace {

const Rules& all_rules() {
  static const Rules rules = [] {
    Rules table;
    add_attention_rules(table);
    add_convolution_rules(table);
    add_detection_rules(table);
    add_einsum_rules(table);
    add_elementwise_rules(table);
    add_image_rules(table);
    add_indexing_rules(table);
    add_integer_product_rules(table);
    add_mask_rules(table);
    add_matrix_rules(table);
    add_movement_rules(table);
    add_quantization_rules(table);
    add_recurrence_rules(table);
    add_reduction_rules(table);
    add_rotary_rules(table);
    add_rounding_rules(table);
    add_sampling_rules(table);
    add_scatter_rules(table);
    add_integer_division_rules(table);
    add_selection_rules(table);
    add_signal_rules(table);
    add_statistics_rules(table);
    add_trigonometric_rules(table);
    add_unpooling_rules(table);
    return table;
  }();
  return rules;
}

bool is_empty(const Operand& operand) { return element_count(operand.shape) == 0; }

/// Known inputs that are empty do not count: they are parameters, such as a Resize's unused region.
bool reads_empty_data(const StepBuilder& builder) {
  auto is_empty_data = [](const Operand& input) { return is_empty(input) && !input.value; };
  return is_empty(builder.inputs()[0]) || std::ranges::any_of(builder.inputs(), is_empty_data);
}

/// No kernel reads or writes a narrow type.
bool has_narrow_operand(const StepBuilder& builder) {
  for (size_t i = 0; i < builder.node().outputs.size(); ++i)
    if (is_narrow(builder.output(i).type)) return true;
  return std::ranges::any_of(builder.inputs(), is_narrow, &Operand::type);
}

/// An empty tensor has no value to wait for, as when a detector has found nothing. So a node whose
/// other inputs are known needs no step, and nor does a scatter of nothing.
bool settle_empty_node(StepBuilder& builder) {
  const Node& node = builder.node();
  if (is_custom_layer(node) || !node.bodies.empty() || has_narrow_operand(builder)) return false;
  if (node.op.starts_with("Scatter") && is_empty(builder.inputs()[2])) {
    builder.set_output(builder.input(0));
    return true;
  }
  if (node.inputs.empty() || !reads_empty_data(builder)) return false;
  std::vector<Tensor> values;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Operand& input = builder.inputs()[i];
    const bool is_unknown = node.has_input(i) && !input.value;
    if (is_unknown && !is_empty(input)) return false;
    values.push_back(is_unknown ? Tensor(input.type, input.shape) : input.value);
  }
  const std::vector<Tensor> results = evaluate(node, values);
  for (size_t i = 0; i < node.outputs.size(); ++i)
    if (node.has_output(i)) builder.set_output(builder.constant(results[i]), i);
  return true;
}

/// Undoes what a rule emitted if it gives up or the backend refuses a step.
bool try_rule(StepBuilder& builder, const Rules& rules) {
  const Node& node = builder.node();
  const auto rule = rules.find(node.op);
  if (rule == rules.end() || has_narrow_operand(builder)) return false;
  if (node.op != "Concat" && reads_empty_data(builder)) return false;

  std::vector<Step>& steps = builder.step_list().steps;
  const size_t first = steps.size();
  const bool has_emitted = rule->second(builder);
  auto is_accepted = [&](const Step& step) { return builder.backend().accepts(step); };
  if (has_emitted && std::all_of(steps.begin() + first, steps.end(), is_accepted)) return true;
  steps.resize(first);
  return false;
}

/// The walk folds such weights to real numbers, so their integers are looked up beforehand.
void note_quantized_weights(const Graph& graph, StepBuilder& builder) {
  for (const Node& node : graph.nodes) {
    if (node.op != "DequantizeLinear" || !node.has_input(1) || !node.has_output(0)) continue;
    if (node.get<int64_t>("block_size", 0) != 0) continue;
    const Tensor absent;
    const Tensor* values = graph.constant(node.inputs[0]);
    const Tensor* scales = graph.constant(node.inputs[1]);
    const Tensor* zero_points = node.has_input(2) ? graph.constant(node.inputs[2]) : &absent;
    if (!values || !scales || !zero_points) continue;
    builder.add_quantized_weights(node.outputs[0],
                                  {*values, *scales, *zero_points, node.get<int64_t>("axis", 1)});
  }
}

void emit_opaque(StepBuilder& builder) {
  const Node& node = builder.node();
  Opaque opaque{node};
  if (is_custom_layer(node)) {
    const std::unique_ptr<CustomLayer> layer = create_custom_layer(node);
    const Device::Kind device = builder.backend().processor()->device().kind;
    opaque.on_device = layer->runs_on(device);
    if (!opaque.on_device && !layer->runs_on(Device::Kind::cpu))
      fail("{} is a custom layer with no function for the {}", node.title(),
           device == Device::Kind::cpu ? "CPU" : "GPU");
    opaque.workspace_bytes =
        layer->workspace_bytes({builder.inputs().begin(), builder.inputs().end()});
  }
  Step step{.anchor = std::move(opaque)};
  for (size_t i = 0; i < node.inputs.size(); ++i)
    step.inputs.push_back(
        node.has_input(i) ? builder.dense(builder.input(i), builder.inputs()[i].type) : View{});
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    step.outputs.push_back(builder.allocate(builder.output(i).type, builder.output(i).shape));
    builder.set_output(step.outputs.back(), i);
  }
  builder.emit(std::move(step));
}

void lower_node(StepBuilder& builder, ConstantFolder& folder, const Node& node,
                const std::vector<Operand>& given, const std::vector<Operand>& outputs) {
  static const Rules on_integers = integer_rules(all_rules());
  std::vector<Operand> inputs = given;
  builder.begin(node, inputs, outputs);
  if (std::ranges::all_of(outputs, is_empty) && !is_custom_layer(node)) {
    for (size_t i = 0; i < outputs.size(); ++i)
      builder.set_output(builder.allocate(outputs[i].type, outputs[i].shape), i);
    return;
  }
  const bool has_deferred_weights = folder.has_deferred_weights(node);
  if (has_deferred_weights) inputs[1].value = folder.integer_weights(node);
  bool is_lowered = try_rule(builder, on_integers);
  if (is_lowered) return;

  if (has_deferred_weights) inputs[1].value = folder.real_weights(node);
  is_lowered = try_rule(builder, all_rules());
  if (!is_lowered) is_lowered = settle_empty_node(builder);
  if (!is_lowered) emit_opaque(builder);
}

}  // namespace

const Arithmetic& LayerArithmetics::of(const Node& node) const {
  const auto exception = exceptions.find(layer_name(node));
  return exception == exceptions.end() ? usual : exception->second;
}

StepList lower(const Graph& graph, const std::vector<Operand>& inputs, const Backend& backend,
               const LayerArithmetics& arithmetics) {
  DerivedConstants derived;
  return lower(graph, inputs, backend, arithmetics, derived);
}

StepList lower(const Graph& graph, const std::vector<Operand>& inputs, const Backend& backend,
               const LayerArithmetics& arithmetics, DerivedConstants& derived) {
  StepBuilder builder(backend, derived);
  note_quantized_weights(graph, builder);
  for (size_t i = 0; i < inputs.size(); ++i) builder.add_input(graph.inputs[i].name, inputs[i], i);

  ConstantFolder folder(graph, inputs, derived);
  const auto visit = [&](const Node& node, const auto& node_inputs, const auto& node_outputs) {
    if (folder.is_deferred(node)) return;
    builder.set_arithmetic(arithmetics.of(node));
    lower_node(builder, folder, node, node_inputs, node_outputs);
  };
  const ShapeWalk shapes(graph, inputs, std::bind_front(&ConstantFolder::outputs_of, &folder),
                         visit);
  for (const std::string& name : graph.outputs) builder.add_output(name, shapes[name]);

  StepList step_list = std::move(builder.step_list());
  remove_dead_steps(step_list);
  share_copies(step_list);
  fuse_epilogues(step_list, backend);
  const bool has_joined = backend.prefers_wide_steps() && join_halves(step_list, backend);
  const bool has_composed = compose_moves(step_list, backend);
  if (has_joined || has_composed) fuse_epilogues(step_list, backend);
  fold_biases(step_list, derived);
  fuse_attention(step_list, backend);
  prepare_known_masks(step_list, derived);
  remove_copies(step_list, backend);
  share_concatenations(step_list, backend);
  const bool has_new_copies = join_copies(step_list);
  if (has_new_copies) remove_copies(step_list, backend);
  if (backend.prefers_wide_steps()) {
    bypass_copies(step_list, backend);
    merge_siblings(step_list, backend, derived);
  }
  bring_partners_close(step_list);
  step_list.note_uses();
  return step_list;
}

}  // namespace ingot
