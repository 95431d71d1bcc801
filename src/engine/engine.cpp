#include "ingot/engine.h"

#include <array>

#include "accuracy/quantizer.h"
#include "backend/devices.h"
#include "core/digest.h"
#include "core/exhaustion.h"
#include "core/memory.h"
#include "engine/context_state.h"
#include "engine/engine_state.h"
#include "engine/fallback_warning.h"
#include "import/model_file.h"
#include "ingot/file_draft.h"
#include "ingot/log.h"
#include "ingot/model_file.h"
#include "passes/simplify.h"
#include "plan/engine_cache.h"
#include "quantize/quantize.h"

namespace ingot {
namespace {

/// Puts into the plan those of the options that it keeps.
void apply(const Options& options, Plan& plan) {
  if (options.precision != Precision::automatic) plan.precision = options.precision;
  if (options.batch != 0 || !options.shapes.empty()) {
    plan.shapes.clear();
    for (const Shapes& given : options.shapes.empty() ? std::vector<Shapes>(1) : options.shapes)
      plan.shapes.push_back(complete_shapes(plan.graph, given, options.batch));
  }
  if (!options.float32_layers.empty())
    plan.float32_layers.assign(options.float32_layers.begin(), options.float32_layers.end());
  for (const auto& [key, value] : options.metadata) plan.metadata[key] = value;
  if (!options.use_stored_kernels) plan.kernels.clear();
}

void check_float32_layers(const Graph& graph, const Options& options) {
  if (options.float32_layers.empty()) return;
  std::unordered_set<std::string_view> layers;
  for (const Node& node : graph.nodes) layers.insert(layer_name(node));
  for (const std::string& name : options.float32_layers) {
    if (!layers.contains(name)) fail("there is no layer '{}' to run in float32", name);
    if (options.int8.int8_layers.contains(name))
      fail("layer '{}' is to be both in int8 and in float32", name);
  }
}

void keep_outputs(Graph& graph, const std::vector<std::string>& outputs) {
  select_outputs(graph, outputs);
  check_structure(graph);
  remove_unused(graph);
  check_operators(graph);
}

Plan unbuilt_plan(Graph graph, const Options& options) {
  Plan plan{.graph = std::move(graph), .workspace_limit = options.workspace_limit};
  if (quantize::needs_ranges(options.precision))
    plan.quantization.table.model = quantize::model_digest(plan.graph);
  check_float32_layers(plan.graph, options);
  keep_outputs(plan.graph, options.outputs);
  apply(options, plan);
  return plan;
}

std::shared_ptr<Engine::State> build_plan(Plan plan, Quantizer& quantizer,
                                          std::shared_ptr<Processor> processor,
                                          const Options& options) {
  simplify(plan.graph);
  quantizer.apply(plan, processor);
  release_freed_memory();
  const Shapes shapes = default_shapes(plan);
  auto state = std::make_shared<Engine::State>(std::move(plan), std::move(processor), options);
  warn_of_fallbacks(state->executable(), shapes);
  return state;
}

std::shared_ptr<Engine::State> load_plan(const Bytes& bytes, const Options& options) {
  if (!options.weights.empty() || options.random_weights)
    fail("a plan has its weights inside, and takes no others");
  Plan plan = read_plan(bytes);
  // Simplification keeps the values of outputs only: another name may now stand for a folded layer.
  const std::unordered_set<std::string> outputs(plan.graph.outputs.begin(),
                                                plan.graph.outputs.end());
  for (const std::string& name : options.outputs)
    if (!outputs.contains(name))
      fail("the plan has no output '{}', only {}; build it again from the model with that output",
           name, quoted_list(plan.graph.outputs));
  check_float32_layers(plan.graph, options);
  keep_outputs(plan.graph, options.outputs);
  plan.workspace_limit = std::min<uint64_t>(plan.workspace_limit, options.workspace_limit);
  // What the guard found of one 8-bit format says nothing of the other.
  const bool was_quantized = quantize::needs_ranges(plan.precision);
  const bool changes_format = was_quantized && quantize::needs_ranges(options.precision) &&
                              options.precision != plan.precision;
  if (changes_format) plan.quantization.table.ranges.clear();
  // A quantised plan has no ranges if none of its layers needs one.
  const bool is_calibrated =
      was_quantized && !changes_format && !quantize::gives_ranges(options.int8);
  apply(options, plan);
  std::shared_ptr<Processor> processor = open_processor(options.device, plan.kernels.empty());
  if (!is_calibrated) Quantizer(plan, options).apply(plan, processor);
  return std::make_shared<Engine::State>(std::move(plan), std::move(processor), options);
}

/// Content and options; neither the path nor a time stamp.
std::string cache_key(const Plan& plan, const Quantizer& quantizer, const Processor& processor,
                      const Options& options) {
  Digest digest;
  digest.add(version())
      .add(digest_of(plan.graph))
      .add(to_string(plan.precision))
      .add(static_cast<int64_t>(plan.workspace_limit));
  digest.add(processor.name()).add(options.threads).add(options.tune);
  for (const Shapes& shapes : plan.shapes)
    for (const auto& [name, shape] : shapes) digest.add(name).add(to_string(shape));
  for (const std::string& name : plan.float32_layers) digest.add(name);
  quantizer.add_to_digest(digest);
  return digest.hex();
}

std::shared_ptr<Engine::State> open_model(const std::filesystem::path& path, Bytes bytes,
                                          const Options& options) {
  Plan plan = unbuilt_plan(import_model(path, bytes.view, options), options);
  plan.metadata.merge(model_metadata(bytes.view));  // the options' entries stay
  bytes = {};
  release_freed_memory();
  const std::shared_ptr<Processor> processor = open_processor(options.device, true);
  Quantizer quantizer(plan, options);
  if (!options.use_cache) return build_plan(std::move(plan), quantizer, processor, options);

  const CacheSlot slot(cache_key(plan, quantizer, *processor, options));
  if (std::optional<Plan> cached = slot.load()) {
    // Metadata is no part of the key, so the entry's may be another file's, or missing.
    cached->metadata = std::move(plan.metadata);
    plan = {};
    release_freed_memory();
    apply(options, *cached);
    auto state = std::make_shared<Engine::State>(std::move(*cached), processor, options);
    state->from_cache = true;
    return state;
  }
  const std::string name = path.filename().string();
  log(Severity::note,
      fmt::format(
          "building an engine for {} on {}, as the cache has none for this model and these options",
          name, processor->name()));
  auto state = build_plan(std::move(plan), quantizer, processor, options);
  slot.store(state->plan(),
             fmt::format("{}, {}, {}", name, processor->name(), to_string(state->precision())));
  return state;
}

}  // namespace

Engine Engine::State::build(Graph graph, const Options& options) {
  return Engine(reporting_exhaustion([&] {
    Plan plan = unbuilt_plan(std::move(graph), options);
    Quantizer quantizer(plan, options);
    return build_plan(std::move(plan), quantizer, open_processor(options.device, true), options);
  }));
}

Engine::Engine(std::shared_ptr<State> state) : state_(std::move(state)) {}

Engine Engine::open(const std::filesystem::path& model, const Options& options) {
  Bytes bytes = read_file(model);
  return Engine(with_error_context(model.string(), [&] {
    return reporting_exhaustion([&] {
      return identify_model(bytes.view) == ModelFormat::plan
                 ? load_plan(bytes, options)
                 : open_model(model, std::move(bytes), options);
    });
  }));
}

Engine Engine::deserialize(const void* plan, size_t bytes, const Options& options) {
  const Bytes copy = Bytes::copy_of({static_cast<const char*>(plan), plan ? bytes : 0});
  refuse_if_mistaken_for_a_plan(copy.view);
  return Engine(reporting_exhaustion([&] { return load_plan(copy, options); }));
}

std::string Engine::serialize() const {
  return reporting_exhaustion([&] { return write_plan(state_->plan()); });
}

void Engine::save(const std::filesystem::path& path) const {
  check_plan_destination(path);
  reporting_exhaustion([&] {
    const Plan plan = state_->plan();
    FileDraft(path, PlanPieces(plan).all()).commit();
  });
}

Context Engine::create_context() const { return Context(std::make_unique<Context::State>(state_)); }

const std::vector<Binding>& Engine::inputs() const { return state_->bindings().inputs; }

const std::vector<Binding>& Engine::outputs() const { return state_->bindings().outputs; }

Device Engine::device() const { return state_->processor().device(); }

std::string Engine::device_name() const { return state_->processor().name(); }

Precision Engine::precision() const { return state_->precision(); }

const Quantization& Engine::quantization() const {
  static const Quantization none;
  return state_->is_calibrated() ? state_->quantization() : none;
}

const std::map<std::string, std::string>& Engine::metadata() const { return state_->metadata(); }

std::vector<LayerError> Engine::compare(const Tensors& inputs) const {
  return state_->compare(inputs);
}

std::string Engine::tuning_records() const { return state_->plan().tuning_records; }

bool Engine::from_cache() const { return state_->from_cache; }

std::string_view version() { return INGOT_VERSION; }

std::string_view to_string(Precision precision) {
  return std::array{"auto", "fp32", "fp16", "int8", "tf32", "bf16", "fp8"}.at(
      static_cast<size_t>(precision));
}

}  // namespace ingot
