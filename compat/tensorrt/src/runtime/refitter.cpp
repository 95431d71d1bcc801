// A refit builds the network that the plan kept again, with other constants and the same tactics.
#include "model.h"
#include "network/parser_errors.h"

namespace ingot::trt {
namespace {

Network with_constants(const Network& source, const Tensors& replacements) {
  Network copy;
  for (const Network::Input& input : source.inputs()) copy.add_input(input);
  for (const auto& [name, value] : source.constants())
    copy.add_constant(replacements.contains(name) ? replacements.at(name) : value, name);
  for (size_t i = 0; i < source.layer_count(); ++i) copy.add_layer(source.layer(i), source, i);
  copy.set_outputs(source.outputs());
  return copy;
}

Network kept_network(const Engine& engine) {
  if (!engine.metadata().contains(kNetworkKey)) fail("the engine was built without kREFIT");
  return Network::deserialize(engine.metadata().at(kNetworkKey));
}

class Refitter final : public nv::IRefitter {
 public:
  Refitter(std::shared_ptr<Model> model, nv::ILogger& logger)
      : model_(std::move(model)), network_(kept_network(model_->engine)) {
    reportTo(&logger);
  }

  bool setWeights(const char* layer, nv::WeightsRole role, nv::Weights weights) noexcept override {
    return succeeds(*this, "setWeights", [&] {
      const auto is_meant = [&](const Refittable& each) {
        return !each.layer.empty() && each.layer == text_of(layer) && each.role == role;
      };
      if (role == nv::WeightsRole::kANY || std::ranges::none_of(all(), is_meant))
        fail("layer '{}' has no weights of role {}", text_of(layer), static_cast<int>(role));
      for (const Refittable& each : all())
        if (is_meant(each)) replace(each.constant, weights);
    });
  }

  bool setNamedWeights(const char* name, nv::Weights weights,
                       nv::TensorLocation) noexcept override {
    return succeeds(*this, "setNamedWeights", [&] {
      for (const std::string& constant : constants_named(name)) replace(constant, weights);
    });
  }

  bool unsetNamedWeights(const char* name) noexcept override {
    return guarded(*this, "unsetNamedWeights", [&] {
      size_t count = 0;
      for (const std::string& constant : constants_named(name))
        count += replacements_.erase(constant);
      return count > 0;
    });
  }

  nv::Weights getNamedWeights(const char* name) const noexcept override {
    return guarded(*this, "getNamedWeights", [&] {
      const std::string constant = constants_named(name).front();
      const Tensor& value = replacements_.contains(constant) ? replacements_.at(constant)
                                                             : network_.constants().at(constant);
      return nv::Weights{type_of(value.type()), value.data(), value.size()};
    });
  }

  nv::Weights getWeightsPrototype(const char* name) const noexcept override {
    const nv::Weights weights = getNamedWeights(name);
    return {weights.type, nullptr, weights.values ? weights.count : -1};
  }

  int32_t getAll(int32_t capacity, const char** layers, nv::WeightsRole* roles) noexcept override {
    int32_t count = 0;
    for (const Refittable& each : all()) {
      if (each.role == nv::WeightsRole::kANY) continue;
      if (count < capacity && layers) layers[count] = each.layer.c_str();
      if (count < capacity && roles) roles[count] = each.role;
      ++count;
    }
    return count;
  }

  int32_t getAllWeights(int32_t capacity, const char** names) noexcept override {
    std::set<std::string_view> seen;
    for (const Refittable& each : all()) {
      const bool is_new = !each.name.empty() && seen.insert(each.name).second;
      if (is_new && std::ssize(seen) <= capacity && names)
        names[seen.size() - 1] = each.name.c_str();
    }
    return static_cast<int32_t>(seen.size());
  }

  bool refitCudaEngine() noexcept override {
    return succeeds(*this, "refitCudaEngine", [&] { refit(); });
  }

  /// Takes the constants of a model that has the same ones as the engine's had.
  void take_from(const Network& parsed) {
    for (size_t i = 0; i < parsed.layer_count(); ++i) {
      const std::string& op = parsed.layer(i).op;
      if (op == "If" || op == "Loop" || op == "Scan")
        log(Severity::warning,
            fmt::format("the weights inside {} '{}' are not refitted", op, parsed.layer(i).name));
    }
    std::multimap<std::string_view, std::string> constants;
    for (const Refittable& each : all()) constants.emplace(each.name, each.constant);
    for (const auto& [name, value] : parsed.constants()) {
      const auto [first, end] = constants.equal_range(name);
      if (first == end) fail("the engine has no weights '{}'", name);
      for (auto entry = first; entry != end; ++entry) replace(entry->second, value);
    }
  }

  void refit() {
    Network changed = with_constants(network_, replacements_);
    const Engine& before = model_->engine;
    Options options{.device = before.device(),
                    .precision = before.precision(),
                    .float32_layers = model_->limits.float32_layers};
    options.int8.table.ranges = before.quantization().table.ranges;
    options.int8.float_layers.insert(before.quantization().float_layers.begin(),
                                     before.quantization().float_layers.end());
    options.shapes = model_->limits.shapes_to_tune(changed);
    options.tune = false;
    options.tuning_records = before.tuning_records();
    options.workspace_limit = model_->limits.workspace_bytes;
    options.metadata = before.metadata();
    options.metadata[kNetworkKey] = changed.serialize();
    const PrototypeCollector plugins;
    model_->engine = Engine::build(changed, options);
    ++model_->refits;
  }

 private:
  const std::vector<Refittable>& all() const { return model_->limits.weights; }

  std::vector<std::string> constants_named(const char* name) const {
    std::vector<std::string> constants;
    for (const Refittable& each : all())
      if (!each.name.empty() && each.name == text_of(name)) constants.push_back(each.constant);
    if (constants.empty()) fail("there are no weights '{}'", text_of(name));
    return constants;
  }

  void replace(const std::string& constant, const Tensor& value) {
    const Tensor& before = network_.constants().at(constant);
    if (value.size() != before.size())
      fail("'{}' has {} values, but {} were given", constant, before.size(), value.size());
    replacements_[constant] = value.reshaped(before.shape()).cast(before.type());
  }

  void replace(const std::string& constant, const nv::Weights& weights) {
    const int64_t count = network_.constants().at(constant).size();
    if (weights.count != count || (count > 0 && !weights.values))
      fail("'{}' has {} values, but {} were given", constant, count,
           weights.values ? weights.count : 0);
    const Tensor given = tensor_of(weights, {count});
    const Tensor own(given.type(), given.shape());
    const Stream stream(model_->engine.device());
    stream.copy(own.data(), given.data(), own.bytes());
    stream.synchronize();
    replace(constant, own);
  }

  std::shared_ptr<Model> model_;
  const Network network_;
  Tensors replacements_;
};

class ParserRefitter final : public WithErrors<nvonnxparser::IParserRefitter> {
 public:
  ParserRefitter(Refitter& refitter, nv::ILogger& logger) : refitter_(refitter) {
    reportTo(&logger);
  }

  bool refitFromBytes(const void* model, size_t size, const char* path) noexcept override {
    return take([&] { return read_onnx(model, size, path); });
  }
  bool refitFromFile(const char* path) noexcept override {
    return take([&] { return read_onnx_file(path); });
  }

 private:
  bool take(const std::function<Network()>& read) {
    return guarded(*this, "refitting", [&] {
      try {
        refitter_.take_from(read());
        return true;
      } catch (const Error& error) {
        note({nvonnxparser::ErrorCode::kREFIT_FAILED, error.what()});
        return false;
      }
    });
  }

  Refitter& refitter_;
};

}  // namespace
}  // namespace ingot::trt

nvinfer1::IRefitter* nvinfer1::createInferRefitter(ICudaEngine& engine, ILogger& logger) noexcept {
  using namespace ingot::trt;
  return guarded(&logger, "createInferRefitter",
                 [&] { return new Refitter(model_of(engine), logger); });
}

nvonnxparser::IParserRefitter* nvonnxparser::createParserRefitter(
    nvinfer1::IRefitter& refitter, nvinfer1::ILogger& logger) noexcept {
  using namespace ingot::trt;
  return guarded(&logger, "createParserRefitter",
                 [&] { return new ParserRefitter(static_cast<Refitter&>(refitter), logger); });
}

void* createInferRefitter_INTERNAL(void* engine, void* logger, int32_t version) noexcept {
  if (!ingot::trt::is_our_version(logger, version)) return nullptr;
  return nvinfer1::createInferRefitter(*static_cast<nvinfer1::ICudaEngine*>(engine),
                                       *static_cast<nvinfer1::ILogger*>(logger));
}

void* createNvOnnxParserRefitter_INTERNAL(void* refitter, void* logger, int32_t) noexcept {
  return nvonnxparser::createParserRefitter(*static_cast<nvinfer1::IRefitter*>(refitter),
                                            *static_cast<nvinfer1::ILogger*>(logger));
}
