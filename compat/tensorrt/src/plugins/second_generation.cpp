// IPluginV2 and the three interfaces that extend it.
#include <utility>

#include "expressions.h"
#include "first_generation.h"
#include "plugin.h"
#include "plugin_writer.h"

namespace ingot::trt {
namespace {

/// Owns a plugin, and makes each call in the form of its interface.
class AnyV2 {
 public:
  explicit AnyV2(nv::IPluginV2* given)
      : extended(dynamic_cast<nv::IPluginV2Ext*>(given)),
        described(dynamic_cast<nv::IPluginV2IOExt*>(given)),
        dynamic(dynamic_cast<nv::IPluginV2DynamicExt*>(given)) {
    if (!given) fail("a plugin's creator or its clone() returned null");
    plugin.reset(given, [](nv::IPluginV2* owned) { owned->destroy(); });
  }

  AnyV2 clone() const { return AnyV2(plugin->clone()); }
  /// Only a dynamic one sees the batch.
  Descriptions describe(const TensorTypes& inputs, const TensorTypes& outputs) const {
    return {inputs, outputs, dynamic ? 0U : 1U};
  }

  std::vector<DataType> output_types(const TensorTypes& inputs) const {
    std::vector<nv::DataType> given;
    for (const TensorType& input : inputs) given.push_back(type_of(input.type));
    std::vector<DataType> types(plugin->getNbOutputs(),
                                is_real(inputs.at(0).type) ? inputs[0].type : DataType::float32);
    for (int32_t i = 0; extended && i < std::ssize(types); ++i)
      types[i] =
          type_of(extended->getOutputDataType(i, given.data(), static_cast<int32_t>(given.size())));
    return types;
  }

  std::vector<Shape> output_shapes(const TensorTypes& inputs) const {
    if (dynamic) return dynamic_output_shapes(inputs);
    std::vector<nv::Dims> dims;
    for (const TensorType& input : inputs) dims.push_back(dims_of(input.shape, 1));
    std::vector<Shape> shapes;
    for (int32_t i = 0; i < plugin->getNbOutputs(); ++i) {
      shapes.push_back(
          shape_of(plugin->getOutputDimensions(i, dims.data(), static_cast<int32_t>(dims.size()))));
      shapes.back().insert(shapes.back().begin(), batch_of(inputs));
    }
    return shapes;
  }

  bool accepts(int32_t position, const TensorTypes& inputs, const TensorTypes& outputs) const {
    const Descriptions all = describe(inputs, outputs);
    if (dynamic)
      return dynamic->supportsFormatCombination(position, all.inputs(), all.input_count,
                                                all.output_count);
    if (described)
      return described->supportsFormatCombination(position, all.inputs(), all.input_count,
                                                  all.output_count);
    if (position == 0)
      return plugin->supportsFormat(all.tensors[0].type, nv::TensorFormat::kLINEAR);
    // Its real inputs have one type.
    const bool is_second_real =
        position < all.input_count && is_real(inputs[0].type) && is_real(inputs[position].type);
    return !is_second_real || inputs[position].type == inputs[0].type;
  }

  void configure(const std::vector<nv::DynamicPluginTensorDesc>& ranges, const Descriptions& all,
                 int32_t max_batch) const {
    const int32_t in = all.input_count;
    const int32_t out = all.output_count;
    if (dynamic) return dynamic->configurePlugin(ranges.data(), in, ranges.data() + in, out);
    if (described) return described->configurePlugin(all.inputs(), in, all.outputs(), out);
    std::vector<nv::Dims> dims;
    std::vector<nv::DataType> types;
    for (const nv::PluginTensorDesc& tensor : all.tensors) {
      dims.push_back(tensor.dims);
      types.push_back(tensor.type);
    }
    const auto is_broadcast = std::make_unique<bool[]>(dims.size());
    if (extended)
      extended->configurePlugin(dims.data(), in, dims.data() + in, out, types.data(),
                                types.data() + in, is_broadcast.get(), is_broadcast.get(),
                                nv::TensorFormat::kLINEAR, max_batch);
    else
      plugin->configureWithFormat(dims.data(), in, dims.data() + in, out, types[0],
                                  nv::TensorFormat::kLINEAR, max_batch);
  }

  static int32_t batch_of(const TensorTypes& inputs) {
    if (inputs.empty() || inputs[0].shape.empty()) fail("the plugin's first input has no batch");
    return static_cast<int32_t>(inputs[0].shape[0]);
  }

  std::shared_ptr<nv::IPluginV2> plugin;
  // The same plugin, where it has these interfaces.
  nv::IPluginV2Ext* extended;
  nv::IPluginV2IOExt* described;
  nv::IPluginV2DynamicExt* dynamic;

 private:
  std::vector<Shape> dynamic_output_shapes(const TensorTypes& inputs) const {
    Expressions expressions;
    std::vector<nv::DimsExprs> given;
    for (size_t i = 0; i < inputs.size(); ++i)
      given.push_back(expressions.of_input(i, inputs[i].shape));
    std::vector<nv::DimsExprs> found;
    for (int32_t i = 0; i < plugin->getNbOutputs(); ++i)
      found.push_back(dynamic->getOutputDimensions(
          i, given.data(), static_cast<int32_t>(given.size()), expressions));
    return expressions.formula_of(found).evaluate(inputs);
  }
};

class PrototypeV2 final : public Prototype {
 public:
  /// `max_batch` is 0 if the batch is explicit.
  PrototypeV2(PluginFacts facts, AnyV2 original, int32_t max_batch)
      : Prototype(std::move(facts)), original_(std::move(original)), max_batch_(max_batch) {}

  TensorTypes infer(const TensorTypes& inputs) override {
    const std::lock_guard lock(mutex_);
    return outputs_of(scratch(), inputs);
  }

  size_t workspace_bytes(const TensorTypes& inputs) override {
    const std::lock_guard lock(mutex_);
    const AnyV2& any = scratch();
    const Descriptions all = configure(any, inputs);
    return any.dynamic ? any.dynamic->getWorkspaceSize(all.inputs(), all.input_count, all.outputs(),
                                                       all.output_count)
                       : any.plugin->getWorkspaceSize(max_batch_for(inputs));
  }

  std::unique_ptr<LivePlugin> start(const TensorTypes& inputs, PluginPool& pool) override;

  /// As a build does, with -1 for the sizes that vary, and then saves it in the facts.
  void configure_and_save() {
    if (facts.bounds && original_.dynamic) {
      const Bounds& bounds = *facts.bounds;
      const TensorTypes outputs =
          common_types(outputs_of(original_, bounds.least), outputs_of(original_, bounds.most));
      configure(original_, original_.describe(common_types(bounds.least, bounds.most), outputs),
                bounds.most);
    } else if (facts.bounds) {
      configure(original_, facts.bounds->most);
    }
    facts.data.assign(original_.plugin->getSerializationSize(), '\0');
    original_.plugin->serialize(facts.data.data());
  }

  Descriptions configure(const AnyV2& any, const TensorTypes& inputs) const {
    Descriptions all = describe(any, inputs);
    configure(any, all, inputs);
    return all;
  }

  int32_t max_batch_for(const TensorTypes& inputs) const {
    const int32_t of_profiles = facts.bounds ? AnyV2::batch_of(facts.bounds->most) : 0;
    return std::max({max_batch_, of_profiles, AnyV2::batch_of(inputs)});
  }

 private:
  TensorTypes outputs_of(const AnyV2& any, const TensorTypes& inputs) const {
    const std::vector<DataType> types =
        facts.output_types.empty() ? any.output_types(inputs) : facts.output_types;
    TensorTypes outputs;
    for (const Shape& shape : any.output_shapes(inputs))
      outputs.push_back({types.at(outputs.size()), shape});
    return outputs;
  }

  Descriptions describe(const AnyV2& any, const TensorTypes& inputs) const {
    return any.describe(inputs, outputs_of(any, inputs));
  }

  void configure(const AnyV2& any, const Descriptions& all, const TensorTypes& inputs) const {
    if (!any.dynamic) return any.configure({}, all, max_batch_for(inputs));
    const Bounds bounds = facts.bounds.value_or(Bounds{inputs, inputs, inputs});
    any.configure(all.within(describe(any, bounds.least), describe(any, bounds.best),
                             describe(any, bounds.most)),
                  all, 0);
  }

  /// Asking about shapes may change a plugin, so a clone answers.
  const AnyV2& scratch() {
    if (!scratch_) scratch_ = original_.clone();
    return *scratch_;
  }

  std::mutex mutex_;
  const AnyV2 original_;
  std::optional<AnyV2> scratch_;
  const int32_t max_batch_;
};

class LiveV2 final : public LivePlugin {
 public:
  LiveV2(const PrototypeV2& prototype, AnyV2 any, const TensorTypes& inputs, PluginPool& pool)
      : prototype_(prototype),
        any_(std::move(any)),
        pool_(pool),
        inputs_(inputs),
        all_(prototype.configure(any_, inputs)) {
    initialize();
  }
  ~LiveV2() override { terminate(); }

  void run(const CustomLayer::Call& call) override {
    if (!is_initialized_ || !have_shapes(call.inputs, inputs_)) follow(types_of(call.inputs));
    addresses_.clear();
    for (const auto* list : {&call.inputs, &call.outputs})
      for (const CustomLayer::Argument& argument : *list) addresses_.push_back(argument.data);
    void* const* inputs = addresses_.data();
    void* const* outputs = inputs + all_.input_count;
    const auto stream = static_cast<cudaStream_t>(call.stream);
    const int32_t status = any_.dynamic
                               ? any_.dynamic->enqueue(all_.inputs(), all_.outputs(), inputs,
                                                       outputs, call.workspace, stream)
                               : any_.plugin->enqueue(AnyV2::batch_of(inputs_), inputs, outputs,
                                                      call.workspace, stream);
    check_status(status, "enqueue");
  }

 private:
  void initialize() {
    check_status(any_.plugin->initialize(), "initialize");
    is_initialized_ = true;
    if (!any_.extended) return;
    pool_.handles.create_for(*any_.plugin);
    any_.extended->attachToContext(pool_.handles.cudnn.get(), pool_.handles.cublas.get(),
                                   pool_.getGpuAllocator());
  }

  void terminate() {
    if (!std::exchange(is_initialized_, false)) return;
    if (any_.extended) any_.extended->detachFromContext();
    any_.plugin->terminate();
  }

  /// Only a dynamic plugin can be told of new shapes. Another starts again, unless just the batch
  /// is new.
  void follow(const TensorTypes& inputs) {
    const auto same_sample = [](const TensorType& one, const TensorType& other) {
      return one.shape.empty() || std::equal(one.shape.begin() + 1, one.shape.end(),
                                             other.shape.begin() + 1, other.shape.end());
    };
    const bool goes_on =
        any_.dynamic || (std::ranges::equal(inputs, inputs_, same_sample) &&
                         prototype_.max_batch_for(inputs) <= prototype_.max_batch_for(inputs_));
    if (!goes_on) terminate();
    if (any_.dynamic || !is_initialized_) all_ = prototype_.configure(any_, inputs);
    if (!is_initialized_) initialize();
    inputs_ = inputs;
  }

  const PrototypeV2& prototype_;
  const AnyV2 any_;
  PluginPool& pool_;
  TensorTypes inputs_;
  Descriptions all_;
  std::vector<void*> addresses_;
  bool is_initialized_ = false;
};

std::unique_ptr<LivePlugin> PrototypeV2::start(const TensorTypes& inputs, PluginPool& pool) {
  const std::lock_guard lock(mutex_);
  return std::make_unique<LiveV2>(*this, original_.clone(), inputs, pool);
}

class PluginV2 final : public Plugin {
 public:
  explicit PluginV2(nv::IPluginV2* plugin) : any_(plugin) {
    if (plugin->getNbOutputs() < 1) fail("the plugin has {} outputs", plugin->getNbOutputs());
  }

  size_t output_count() const override { return any_.plugin->getNbOutputs(); }

  void write(LayerWriter& writer) const override {
    PluginWriter layer(writer, 0);
    PluginFacts& facts = layer.facts;
    facts.type = text_of(any_.plugin->getPluginType());
    facts.version = text_of(any_.plugin->getPluginVersion());
    facts.space = text_of(any_.plugin->getPluginNamespace());
    const bool is_draft = writer.out.is_draft();
    if (is_draft) {
      facts.place = fmt::format("{}", static_cast<const void*>(any_.plugin.get()));
      facts.output_types = any_.output_types(layer.inputs);
    } else {
      layer.choose_types(std::bind_front(&AnyV2::output_types, &any_),
                         std::bind_front(&AnyV2::accepts, &any_));
    }
    const int32_t max_batch = is_draft ? 0 : writer.out.target.limits->max_batch;
    const auto prototype =
        std::make_shared<PrototypeV2>(facts, is_draft ? any_ : any_.clone(), max_batch);
    if (!is_draft) prototype->configure_and_save();
    Attributes attributes = prototype->facts.attributes();
    attributes["max_batch"] = int64_t{max_batch};
    const Names results = layer.write(kSecondGenerationOperator, attributes, prototype);
    for (size_t i = 0; i < results.size(); ++i) writer.give(i, results[i]);
  }

 private:
  const AnyV2 any_;
};

nv::IPluginV2* deserialize_by_creator(const PluginFacts& facts) {
  auto* creator = dynamic_cast<nv::IPluginCreator*>(facts.creator());
  if (!creator)
    fail("the plan has an IPluginV2 '{}', but its creator makes an IPluginV3", facts.type);
  return creator->deserializePlugin(facts.layer.c_str(), facts.data.data(), facts.data.size());
}

}  // namespace

std::shared_ptr<Plugin> own_plugin(nv::IPluginV2* plugin, Settings& settings) {
  settings.plugin = plugin;
  const std::shared_ptr<Plugin> stock = own_stock_plugin(plugin);
  return stock ? stock : std::make_shared<PluginV2>(plugin);
}

std::shared_ptr<Prototype> restore_second_generation(const Attributes& attributes,
                                                     nv::IPluginFactory* factory) {
  const PluginFacts facts = PluginFacts::from(attributes);
  const AnyV2 restored(facts.type == kFirstGenerationType
                           ? restore_first_generation(facts.layer, facts.data, factory)
                           : deserialize_by_creator(facts));
  return std::make_shared<PrototypeV2>(facts, restored,
                                       attribute<int64_t>(attributes, "max_batch"));
}

}  // namespace ingot::trt
