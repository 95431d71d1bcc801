#include "NvCaffeParser.h"
#include "definition.h"
#include "plugins/plugin.h"

namespace ingot::trt {
namespace {

/// The layers of one model that the program's factories make plugins for.
class FactoryLayers {
 public:
  struct Factories {
    nvcaffeparser1::IPluginFactory* first = nullptr;
    nvcaffeparser1::IPluginFactoryExt* extended = nullptr;
    nvcaffeparser1::IPluginFactoryV2* second = nullptr;
    std::string space;
  };

  FactoryLayers(const Factories& factories, const Definition& network)
      : factories_(factories), network_(network) {}

  Network::CaffeOverrides overrides() {
    return {std::bind_front(&FactoryLayers::claims, this),
            std::bind_front(&FactoryLayers::define, this)};
  }

  std::shared_ptr<Plugin> plugin_for(const Layer& layer, Settings& settings) const {
    if (layer.op != kOperator) return nullptr;
    settings = plugins_.at(attribute<int64_t>(layer.attributes, "plugin"));
    return clone_plugin(settings);
  }

 private:
  static constexpr const char* kOperator = "CaffePlugin";

  bool is_of_second(const std::string& name) const {
    return factories_.second && factories_.second->isPluginV2(name.c_str());
  }

  bool claims(const std::string& name) const {
    return is_of_second(name) || (factories_.first && factories_.first->isPlugin(name.c_str())) ||
           (factories_.extended && factories_.extended->isPluginExt(name.c_str()));
  }

  std::vector<Shape> define(Layer& layer, const std::vector<Shape>& inputs,
                            const std::vector<Tensor>& weights) {
    layer.op = kOperator;
    layer.attributes["plugin"] = std::ssize(plugins_);
    plugins_.push_back(create(layer.name, weights));
    kept_weights_.insert(kept_weights_.end(), weights.begin(), weights.end());
    return output_shapes(plugins_.back(), inputs);
  }

  Settings create(const std::string& name, const std::vector<Tensor>& blobs) const {
    std::vector<nv::Weights> weights;
    for (const Tensor& blob : blobs)
      weights.push_back({type_of(blob.type()), blob.data(), blob.size()});
    const auto count = static_cast<int32_t>(weights.size());
    Settings made;
    if (is_of_second(name))
      made.plugin = factories_.second->createPlugin(name.c_str(), weights.data(), count,
                                                    factories_.space.c_str());
    else
      made.plugin_v1 = factories_.first->createPlugin(name.c_str(), weights.data(), count);
    if (!made.plugin && !made.plugin_v1) fail("the factory made no plugin for it");
    return made;
  }

  /// A network of this one layer tells, as a stock plugin has no answer of its own.
  std::vector<Shape> output_shapes(const Settings& plugin, const std::vector<Shape>& inputs) const {
    Definition alone(network_, network_.getBuilder(), network_.is_implicit, false);
    std::vector<nv::ITensor*> tensors;
    for (const Shape& shape : inputs) {
      const Shape seen = shape_of(dims_of(shape, alone.is_implicit));
      tensors.push_back(
          &alone.add_input(std::to_string(tensors.size()), {DataType::float32, seen}));
    }
    const Node* node = alone.add_layer(plugin_layer_type(plugin), tensors, plugin);
    if (!node) fail("its plugin cannot be added");
    std::vector<Shape> shapes;
    for (const Value* output : node->outputs) {
      shapes.push_back(alone.type_of(*output).shape);
      if (alone.is_implicit) shapes.back().at(0) = inputs[0].at(0);
    }
    return shapes;
  }

  const Factories factories_;
  const Definition& network_;
  std::vector<Settings> plugins_;
  /// A plugin may point to its weights for as long as the parser lives.
  std::vector<Tensor> kept_weights_;
};

class BinaryProto final : public nvcaffeparser1::IBinaryProtoBlob {
 public:
  explicit BinaryProto(Tensor blob) : blob_(std::move(blob)) {}
  const void* getData() noexcept override { return blob_.data(); }

  nv::DimsNCHW getDimensions() noexcept override {
    nv::DimsNCHW dims(1, 1, 1, 1);
    const Shape& shape = blob_.shape();
    for (int64_t i = 0; i < std::ssize(shape); ++i) {
      // The last sizes keep their places, and any before the fourth last join the first.
      const int64_t axis = std::max<int64_t>(i + 4 - std::ssize(shape), 0);
      dims.d[axis] *= static_cast<int32_t>(shape[i]);
    }
    return dims;
  }

 private:
  Tensor blob_;
};

class CaffeParser final : public nvcaffeparser1::ICaffeParser {
  struct Blobs final : nvcaffeparser1::IBlobNameToTensor {
    nv::ITensor* find(const char* name) const noexcept override {
      const auto found = tensors.find(std::string(text_of(name)));
      return found == tensors.end() ? nullptr : found->second;
    }
    std::map<std::string, Value*> tensors;
  };

 public:
  const Blobs* parse(const char* deploy, const char* model, nv::INetworkDefinition& network,
                     nv::DataType type) noexcept override {
    return guarded(network, "parse", [&] {
      const std::string prototxt = read_bytes(deploy);
      const std::string weights = model ? read_bytes(model) : "";
      return parseBuffers(prototxt.data(), prototxt.size(), model ? weights.data() : nullptr,
                          weights.size(), network, type);
    });
  }

  const Blobs* parseBuffers(const void* deploy, size_t deploy_size, const void* model,
                            size_t model_size, nv::INetworkDefinition& target,
                            nv::DataType) noexcept override {
    auto& network = static_cast<Definition&>(target);
    // It is given no logger of its own.
    reportTo(network.getLogger());
    return guarded(*this, "parsing the Caffe model", [&] {
      std::optional<std::string_view> weights;
      if (model) weights.emplace(static_cast<const char*>(model), model_size);
      if (!model) log(Severity::warning, "no caffemodel was given, so the weights are random");
      const std::string_view prototxt(static_cast<const char*>(deploy), deploy ? deploy_size : 0);
      FactoryLayers& claimed = claimed_.emplace_back(factories_, network);
      const auto parsed = std::make_shared<Network>(
          Network::from_caffe(prototxt, weights, true, claimed.overrides()));
      parsed_.emplace_back().tensors =
          add_model(network, parsed, std::bind_front(&FactoryLayers::plugin_for, &claimed));
      return &parsed_.back();
    });
  }

  nvcaffeparser1::IBinaryProtoBlob* parseBinaryProto(const char* file) noexcept override {
    return guarded(*this, "parseBinaryProto",
                   [&] { return new BinaryProto(read_binaryproto(text_of(file))); });
  }

  void setPluginFactory(nvcaffeparser1::IPluginFactory* factory) noexcept override {
    factories_.first = factory;
    factories_.extended = nullptr;
  }
  void setPluginFactoryExt(nvcaffeparser1::IPluginFactoryExt* factory) noexcept override {
    factories_.first = factory;
    factories_.extended = factory;
  }
  void setPluginFactoryV2(nvcaffeparser1::IPluginFactoryV2* factory) noexcept override {
    factories_.second = factory;
  }
  void setPluginNamespace(const char* space) noexcept override {
    factories_.space = text_of(space);
  }

 private:
  FactoryLayers::Factories factories_;
  std::deque<FactoryLayers> claimed_;
  std::deque<Blobs> parsed_;
};

}  // namespace
}  // namespace ingot::trt

nvcaffeparser1::ICaffeParser* nvcaffeparser1::createCaffeParser() noexcept {
  return ingot::trt::guarded(nullptr, "createCaffeParser",
                             [] { return new ingot::trt::CaffeParser; });
}
