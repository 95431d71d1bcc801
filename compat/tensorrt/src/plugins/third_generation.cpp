// IPluginV3. All that its build interface says is saved, as a plugin that is made for a run may
// lack one.
#include "expressions.h"
#include "plugin.h"
#include "plugin_writer.h"

namespace ingot::trt {
namespace {

using SharedV3 = std::shared_ptr<nv::IPluginV3>;

SharedV3 own_v3(nv::IPluginV3* plugin) {
  if (!plugin) fail("a plugin's creator, its clone() or its attachToContext() returned null");
  return SharedV3(plugin);
}

template <class Capability>
Capability& capability(nv::IPluginV3& plugin, nv::PluginCapabilityType type) {
  nv::IPluginCapability* found = plugin.getCapabilityInterface(type);
  if (!found) fail("the plugin lacks its capability {}", static_cast<int>(type));
  return static_cast<Capability&>(*found);
}

nv::IPluginV3OneBuild& build_of(nv::IPluginV3& plugin) {
  return capability<nv::IPluginV3OneBuild>(plugin, nv::PluginCapabilityType::kBUILD);
}
nv::IPluginV3OneRuntime& runtime_of(nv::IPluginV3& plugin) {
  return capability<nv::IPluginV3OneRuntime>(plugin, nv::PluginCapabilityType::kRUNTIME);
}

size_t field_bytes(nv::PluginFieldType type, int64_t length) {
  constexpr size_t kBits[] = {16, 32, 64, 8, 16, 32, 8, 8 * sizeof(nv::Dims), 8, 16, 64, 8, 4, 4};
  if (length < 0) fail("a plugin's field has a length of {}", length);
  return (element(kBits, static_cast<int>(type), "type of field") * length + 7) / 8;
}

/// What the plan keeps besides the facts, whose data is that of the fields, one after the other.
struct Answers {
  ShapeFormula formula;
  int64_t shape_inputs = 0;
  int64_t workspace_bytes = 0;
  int64_t tactic = 0;
  /// Each ends in a zero.
  std::string field_names;
  /// The type and the length of each.
  Shape fields;

  void store(Attributes& attributes) const {
    attributes.insert({{"steps", formula.steps},
                       {"shapes", formula.outputs},
                       {"shape_inputs", shape_inputs},
                       {"workspace", workspace_bytes},
                       {"tactic", tactic},
                       {"field_names", field_names},
                       {"fields", fields}});
  }

  static Answers from(const Attributes& attributes) {
    const auto list = [&](std::string_view name) { return attribute<Shape>(attributes, name); };
    const auto number = [&](std::string_view name) { return attribute<int64_t>(attributes, name); };
    return {{list("steps"), list("shapes")},
            number("shape_inputs"),
            number("workspace"),
            number("tactic"),
            attribute<std::string>(attributes, "field_names"),
            list("fields")};
  }
};

class PrototypeV3 final : public Prototype {
 public:
  PrototypeV3(PluginFacts facts, Answers answers, SharedV3 original)
      : Prototype(std::move(facts)), answers(std::move(answers)), original_(std::move(original)) {}

  TensorTypes infer(const TensorTypes& inputs) override { return outputs_of(inputs); }

  size_t workspace_bytes(const TensorTypes& inputs) override {
    if (facts.bounds) return answers.workspace_bytes;
    const std::lock_guard lock(mutex_);
    return configure({inputs, inputs, inputs});
  }

  std::unique_ptr<LivePlugin> start(const TensorTypes& inputs, PluginPool& pool) override;

  Descriptions describe(const TensorTypes& inputs) const {
    return {without_shape_inputs(inputs), outputs_of(inputs)};
  }

  void configure_and_save() {
    if (facts.bounds) answers.workspace_bytes = static_cast<int64_t>(configure(*facts.bounds));
    nv::IPluginV3OneBuild& build = build_of(*original_);
    std::vector<int32_t> tactics(std::max(build.getNbTactics(), 0));
    if (!tactics.empty()) {
      check_status(build.getValidTactics(tactics.data(), static_cast<int32_t>(tactics.size())),
                   "getValidTactics");
      answers.tactic = tactics[0];
    }
    const nv::PluginFieldCollection* saved = runtime_of(*original_).getFieldsToSerialize();
    for (int32_t i = 0; saved && i < saved->nbFields; ++i) {
      const nv::PluginField& field = saved->fields[i];
      const int32_t length = field.data ? field.length : 0;
      answers.field_names += std::string(text_of(field.name)) + '\0';
      answers.fields.insert(answers.fields.end(), {static_cast<int64_t>(field.type), length});
      if (length > 0)
        facts.data.append(static_cast<const char*>(field.data), field_bytes(field.type, length));
    }
  }

  void restore() {
    auto* creator = dynamic_cast<nv::IPluginCreatorV3One*>(facts.creator());
    if (!creator)
      fail("the plan has an IPluginV3 '{}', but its creator makes an IPluginV2", facts.type);
    std::vector<nv::PluginField> fields;
    std::string_view names = answers.field_names;
    std::string_view data = facts.data;
    for (size_t i = 0; i + 1 < answers.fields.size(); i += 2) {
      const auto type = static_cast<nv::PluginFieldType>(answers.fields[i]);
      const auto length = static_cast<int32_t>(answers.fields[i + 1]);
      const size_t bytes = field_bytes(type, length);
      const size_t name_end = names.find('\0');
      if (name_end == names.npos || bytes > data.size())
        fail("the fields of plugin '{}' are damaged", facts.type);
      fields.emplace_back(names.data(), field_values_.emplace_back(data.substr(0, bytes)).data(),
                          type, length);
      names.remove_prefix(name_end + 1);
      data.remove_prefix(bytes);
    }
    const nv::PluginFieldCollection collection{static_cast<int32_t>(fields.size()), fields.data()};
    original_ = own_v3(
        creator->createPlugin(facts.layer.c_str(), &collection, nv::TensorRTPhase::kRUNTIME));
  }

  Answers answers;

 private:
  TensorTypes outputs_of(const TensorTypes& inputs) const {
    TensorTypes outputs;
    for (const Shape& shape : answers.formula.evaluate(inputs))
      outputs.push_back({facts.output_types.at(outputs.size()), shape});
    return outputs;
  }

  TensorTypes without_shape_inputs(TensorTypes inputs) const {
    inputs.resize(
        std::clamp<int64_t>(std::ssize(inputs) - answers.shape_inputs, 0, std::ssize(inputs)));
    return inputs;
  }

  /// Gives the bytes of workspace that the plugin then wants.
  size_t configure(const Bounds& bounds) {
    const Descriptions all(without_shape_inputs(common_types(bounds.least, bounds.most)),
                           common_types(outputs_of(bounds.least), outputs_of(bounds.most)));
    const auto ranges =
        all.within(describe(bounds.least), describe(bounds.best), describe(bounds.most));
    const nv::DynamicPluginTensorDesc* outputs = ranges.data() + all.input_count;
    nv::IPluginV3OneBuild& build = build_of(*original_);
    check_status(build.configurePlugin(ranges.data(), all.input_count, outputs, all.output_count),
                 "configurePlugin");
    return build.getWorkspaceSize(ranges.data(), all.input_count, outputs, all.output_count);
  }

  std::mutex mutex_;
  /// What a plugin was restored from, which it may go on pointing to.
  std::deque<std::string> field_values_;
  SharedV3 original_;
};

class LiveV3 final : public LivePlugin {
 public:
  LiveV3(const PrototypeV3& prototype, SharedV3 plugin)
      : prototype_(prototype), plugin_(std::move(plugin)), runtime_(runtime_of(*plugin_)) {}

  void run(const CustomLayer::Call& call) override {
    if (!all_ || !have_shapes(call.inputs, inputs_)) follow(types_of(call.inputs));
    addresses_.clear();
    for (const auto* list : {&call.inputs, &call.outputs})
      for (const CustomLayer::Argument& argument : *list) addresses_.push_back(argument.data);
    void* const* outputs = addresses_.data() + call.inputs.size();
    const auto stream = static_cast<cudaStream_t>(call.stream);
    check_status(runtime_.enqueue(all_->inputs(), all_->outputs(), addresses_.data(), outputs,
                                  call.workspace, stream),
                 "enqueue");
  }

 private:
  void follow(const TensorTypes& inputs) {
    all_.reset();
    const Descriptions all = prototype_.describe(inputs);
    check_status(runtime_.setTactic(static_cast<int32_t>(prototype_.answers.tactic)), "setTactic");
    check_status(
        runtime_.onShapeChange(all.inputs(), all.input_count, all.outputs(), all.output_count),
        "onShapeChange");
    inputs_ = inputs;
    all_ = all;
  }

  const PrototypeV3& prototype_;
  const SharedV3 plugin_;
  nv::IPluginV3OneRuntime& runtime_;
  TensorTypes inputs_;
  std::optional<Descriptions> all_;
  std::vector<void*> addresses_;
};

std::unique_ptr<LivePlugin> PrototypeV3::start(const TensorTypes&, PluginPool& pool) {
  const std::lock_guard lock(mutex_);
  return std::make_unique<LiveV3>(*this, own_v3(runtime_of(*original_).attachToContext(&pool)));
}

/// The plugin wrote its elements densely, at the start of memory that would hold the bounds. They
/// are spread out to those bounds and then selected, as the engine keeps a selection's bound.
std::string cut_to_size(LayerWriter& writer, const Names& results, size_t output,
                        const Shape& size_tensors) {
  const std::string& written = results[output];
  if (std::ranges::count(size_tensors, -1) == std::ssize(size_tensors)) return written;
  const auto number = [&](int64_t value) { return writer.scalar(value, DataType::int64); };
  std::string sources;
  std::map<int64_t, std::string> masks;
  for (int64_t axis = 0; axis < std::ssize(size_tensors); ++axis) {
    const std::string bound = writer.add("Gather", {writer.add("Shape", {written}), number(axis)});
    const std::string places = writer.add("Range", {number(0), bound, number(1)});
    std::string size = bound;
    if (size_tensors[axis] >= 0) {
      size = writer.as_sizes(element(results, size_tensors[axis], "output for a size tensor"));
      masks[axis] = writer.add("Less", {places, size});
    }
    if (axis == 0) {
      sources = places;
      continue;
    }
    const std::string lines = writer.add("Unsqueeze", {sources, writer.ints({-1})});
    sources = writer.add("Add", {writer.add("Mul", {lines, size}), places});
  }
  const std::string flat = writer.add("Reshape", {written, writer.ints({-1})});
  std::string result = writer.add("Gather", {flat, sources});
  for (const auto& [axis, mask] : masks)
    result = writer.add("Compress", {result, mask}, {{"axis", axis}});
  return result;
}

class PluginV3 final : public Plugin {
 public:
  explicit PluginV3(nv::IPluginV3* plugin) : plugin_(own_v3(plugin)), build_(build_of(*plugin)) {
    if (build_.getNbOutputs() < 1) fail("the plugin has {} outputs", build_.getNbOutputs());
  }

  size_t output_count() const override { return build_.getNbOutputs(); }

  void write(LayerWriter& writer) const override {
    if (writer.out.definition.is_implicit)
      fail("an IPluginV3 needs a network with an explicit batch");
    refuse_aliases();
    const size_t shape_inputs = writer.settings.count;
    PluginWriter layer(writer, shape_inputs);
    const auto& core = capability<nv::IPluginV3OneCore>(*plugin_, nv::PluginCapabilityType::kCORE);
    layer.facts.type = text_of(core.getPluginName());
    layer.facts.version = text_of(core.getPluginVersion());
    layer.facts.space = text_of(core.getPluginNamespace());
    const bool is_draft = writer.out.is_draft();
    if (is_draft)
      layer.facts.output_types =
          output_types({layer.inputs.begin(), layer.inputs.end() - writer.settings.count});
    else
      layer.choose_types(std::bind_front(&PluginV3::output_types, this),
                         std::bind_front(&PluginV3::accepts, this));

    const Answers answers{formula(layer.inputs, shape_inputs), writer.settings.count};
    const auto prototype = std::make_shared<PrototypeV3>(
        layer.facts, answers, is_draft ? plugin_ : own_v3(plugin_->clone()));
    if (!is_draft) prototype->configure_and_save();
    Attributes attributes = prototype->facts.attributes();
    prototype->answers.store(attributes);
    const Names results = layer.write(kThirdGenerationOperator, attributes, prototype);
    const std::vector<Shape> size_tensors = answers.formula.size_tensors();
    for (size_t i = 0; i < results.size(); ++i)
      writer.give(i, cut_to_size(writer, results, i, size_tensors[i]));
  }

 private:
  void refuse_aliases() const {
    if (build_.getInterfaceInfo().major < 2) return;
    for (int32_t i = 0; i < build_.getNbOutputs(); ++i)
      if (static_cast<nv::IPluginV3OneBuildV2&>(build_).getAliasedInput(i) >= 0)
        fail("the plugin wants output {} in the memory of an input, which Ingot does not offer", i);
  }

  std::vector<DataType> output_types(const TensorTypes& inputs) const {
    std::vector<nv::DataType> given;
    for (const TensorType& input : inputs) given.push_back(type_of(input.type));
    std::vector<nv::DataType> found(output_count());
    check_status(build_.getOutputDataTypes(found.data(), build_.getNbOutputs(), given.data(),
                                           static_cast<int32_t>(given.size())),
                 "getOutputDataTypes");
    std::vector<DataType> types;
    for (const nv::DataType type : found) types.push_back(type_of(type));
    return types;
  }

  bool accepts(int32_t position, const TensorTypes& inputs, const TensorTypes& outputs) const {
    const Descriptions all(inputs, outputs);
    return build_.supportsFormatCombination(position, all.within(all, all, all).data(),
                                            all.input_count, all.output_count);
  }

  ShapeFormula formula(const TensorTypes& inputs, size_t shape_inputs) const {
    const size_t data_inputs = inputs.size() - shape_inputs;
    Expressions expressions;
    std::vector<nv::DimsExprs> given;
    for (size_t i = 0; i < inputs.size(); ++i)
      given.push_back(expressions.of_input(i, inputs[i].shape, i < data_inputs ? 0 : 1));
    std::vector<nv::DimsExprs> found(output_count());
    check_status(
        build_.getOutputShapes(given.data(), static_cast<int32_t>(data_inputs),
                               given.data() + data_inputs, static_cast<int32_t>(shape_inputs),
                               found.data(), build_.getNbOutputs(), expressions),
        "getOutputShapes");
    return expressions.formula_of(found);
  }

  const SharedV3 plugin_;
  nv::IPluginV3OneBuild& build_;
};

}  // namespace

std::shared_ptr<Plugin> own_plugin(nv::IPluginV3* plugin, Settings& settings) {
  settings.plugin_v3 = plugin;
  return std::make_shared<PluginV3>(plugin);
}

std::shared_ptr<Prototype> restore_third_generation(const Attributes& attributes) {
  const auto prototype = std::make_shared<PrototypeV3>(PluginFacts::from(attributes),
                                                       Answers::from(attributes), nullptr);
  prototype->restore();
  return prototype;
}

}  // namespace ingot::trt
