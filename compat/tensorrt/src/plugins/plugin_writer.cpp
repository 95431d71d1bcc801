#include "plugin_writer.h"

namespace ingot::trt {
namespace {

/// A type, and then what may stand in for it.
std::vector<DataType> types_to_offer(DataType type) {
  if (type == DataType::float32) return {type, DataType::float16};
  if (is_real(type)) return {type, DataType::float32};
  if (type == DataType::int64) return {type, DataType::int32};
  return {type};
}

bool are_fixed(const TensorTypes& types) {
  return std::ranges::all_of(types, is_fixed, &TensorType::shape);
}

template <class Choose>
void merge_sizes(TensorTypes& into, const TensorTypes& others, Choose choose) {
  for (size_t i = 0; i < into.size(); ++i)
    std::ranges::transform(into[i].shape, others[i].shape, into[i].shape.begin(), choose);
}

}  // namespace

PluginWriter::PluginWriter(LayerWriter& writer, size_t shape_inputs) : writer_(writer) {
  for (const Value* value : writer.node.inputs)
    if (value) given_.push_back(value);
  data_inputs_ = given_.size() - shape_inputs;
  Translation& out = writer.out;
  inputs = types_in(out.is_draft() ? out : out.root().sample());
  if (out.is_draft()) return;
  facts.layer = writer.node.name;
  facts.place = writer.outputs[0];
  facts.bounds = find_bounds();
  if (out.definition.is_implicit && facts.bounds) inputs = facts.bounds->most;
}

std::string PluginWriter::carry_values(Translation& translation, const std::string& values) const {
  const std::string& layer = writer_.node.name;
  const std::string list = translation.add(
      "Reshape", layer, {translation.cast(values, DataType::int64), translation.ints({-1}, layer)});
  const std::string sizes = translation.add("Concat", layer, {translation.ints({0}, layer), list},
                                            {{"axis", int64_t{0}}});
  return translation.add("ConstantOfShape", layer, {sizes});
}

Names PluginWriter::operands_in(Translation& translation) const {
  Names operands;
  for (const Value* value : given_) operands.push_back(translation.name_of(*value));
  for (size_t i = data_inputs_; i < operands.size(); ++i)
    operands[i] = carry_values(translation, operands[i]);
  return operands;
}

TensorTypes PluginWriter::types_in(Translation& translation) const {
  TensorTypes types;
  for (const std::string& operand : operands_in(translation))
    types.push_back(translation.network.type_of(operand));
  return types;
}

std::optional<Bounds> PluginWriter::find_bounds() const {
  using enum nv::OptProfileSelector;
  Translation& root = writer_.out.root();
  const Limits& limits = *root.target.limits;
  Bounds bounds{inputs, inputs, inputs};
  if (limits.max_batch > 0) {
    for (TensorType& input : bounds.most) element(input.shape, 0, "batch axis") = limits.max_batch;
    bounds.best = bounds.most;
  }
  for (size_t profile = 0; profile < limits.profiles.size() && !are_fixed(inputs); ++profile) {
    const Bounds own{types_in(root.sample(profile, kMIN)), types_in(root.sample(profile, kOPT)),
                     types_in(root.sample(profile, kMAX))};
    if (profile == 0) bounds = own;
    merge_sizes(bounds.least, own.least, std::ranges::min);
    merge_sizes(bounds.most, own.most, std::ranges::max);
  }
  return are_fixed(bounds.least) ? std::optional(bounds) : std::nullopt;
}

void PluginWriter::choose_types(const OutputTypes& output_types, const Accepts& accepts) {
  TensorTypes outputs;
  for (const Value* output : writer_.node.outputs)
    outputs.push_back(writer_.out.definition.type_of(*output));
  TensorTypes offered(inputs.begin(), inputs.begin() + data_inputs_);
  std::vector<DataType> declared;
  size_t furthest = 0;
  const std::function<bool(size_t)> choose_from = [&](size_t position) {
    if (position == data_inputs_ + outputs.size()) return true;
    if (position == data_inputs_) declared = output_types(offered);
    furthest = std::max(furthest, position);
    const bool is_input = position < data_inputs_;
    TensorType& tensor = is_input ? offered[position] : outputs[position - data_inputs_];
    for (const DataType type :
         types_to_offer(is_input ? inputs[position].type : declared.at(position - data_inputs_))) {
      tensor.type = type;
      if (accepts(static_cast<int32_t>(position), offered, outputs) && choose_from(position + 1))
        return true;
    }
    return false;
  };
  if (!choose_from(0))
    fail(
        "plugin '{}' refuses what Ingot offers for its tensor {}: the linear format, in the "
        "tensor's own type, or as float32, float16 or int32",
        facts.type, furthest);

  for (size_t i = 0; i < data_inputs_; ++i) {
    inputs[i].type = offered[i].type;
    if (!facts.bounds) continue;
    for (TensorTypes* list : {&facts.bounds->least, &facts.bounds->best, &facts.bounds->most})
      (*list)[i].type = offered[i].type;
  }
  for (const TensorType& output : outputs) facts.output_types.push_back(output.type);
}

Names PluginWriter::write(const char* op, const Attributes& attributes,
                          const std::shared_ptr<Prototype>& prototype) {
  Translation& out = writer_.out;
  remember(attributes, prototype);
  out.root().plugins.push_back(prototype);
  Names operands = writer_.with_common_batch(writer_.in);
  std::erase(operands, "");
  for (size_t i = 0; i < operands.size(); ++i) {
    if (i >= data_inputs_)
      operands[i] = carry_values(out, operands[i]);
    else if (!out.is_draft() && inputs[i].type != out.definition.type_of(*given_[i]).type)
      operands[i] = out.cast(operands[i], inputs[i].type);
  }
  Names results = writer_.add(op, operands, writer_.outputs.size(), attributes);
  for (size_t i = 0; i < results.size(); ++i) {
    const DataType given = prototype->facts.output_types.at(i);
    const bool stays_real = is_real(given) && !out.definition.is_strongly_typed;
    const DataType drafted = stays_real ? DataType::float32 : given;
    const DataType wanted =
        out.is_draft() ? drafted : out.definition.type_of(*writer_.node.outputs[i]).type;
    if (wanted != given) results[i] = out.cast(results[i], wanted);
  }
  return results;
}

}  // namespace ingot::trt
