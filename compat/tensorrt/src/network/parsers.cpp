// The parsers of ONNX and UFF.
#include "NvOnnxParser.h"
#include "NvUffParser.h"
#include "definition.h"
#include "parser_errors.h"
#include "plugins/plugin.h"

namespace ingot::trt {
namespace {

class OnnxParser final : public WithErrors<nvonnxparser::IParser> {
 public:
  OnnxParser(Definition& network, nv::ILogger& logger)
      : network_(network), network_lifetime_(network.lifetime) {
    reportTo(&logger);
  }

  bool parse(const void* model, size_t size, const char* path) noexcept override {
    return add([&] { return read_onnx(model, size, path); });
  }

  bool parseFromFile(const char* path, int) noexcept override {
    return add([&] { return read_onnx_file(path); });
  }

  bool supportsOperator(const char* op) const noexcept override {
    return guarded(*this, "supportsOperator", [&] {
      return Network::supports(std::string(text_of(op))) ||
             nv::getPluginRegistry()->getCreator(op, "1");
    });
  }

  const nv::ITensor* getLayerOutputTensor(const char* layer, int64_t index) noexcept override {
    return guarded(*this, "getLayerOutputTensor", [&]() -> const Value* {
      const auto node = std::ranges::find(network().nodes, text_of(layer), &Node::name);
      return node == network().nodes.end() ? nullptr : element(node->outputs, index, "output");
    });
  }

 private:
  Definition& network() const {
    if (network_lifetime_.expired()) fail("the parser's network has been destroyed");
    return network_;
  }

  template <class Read>
  bool add(const Read& read) {
    return guarded(*this, "parse", [&] {
      const int known_errors = getNbErrors();
      nvonnxparser::ErrorCode stage = nvonnxparser::ErrorCode::kMODEL_DESERIALIZE_FAILED;
      try {
        const auto model = std::make_shared<Network>(read());
        stage = nvonnxparser::ErrorCode::kINVALID_GRAPH;
        fill_network(model);
      } catch (const Error& error) {
        note({stage, error.what()});
      }
      return getNbErrors() == known_errors;
    });
  }

  void fill_network(const std::shared_ptr<const Network>& model) {
    if (network().is_implicit && !network_.values.empty())
      fail("the network already has tensors with an implicit batch");
    network_.is_implicit = false;
    const size_t first = network_.nodes.size();
    const bool prefers_plugins = getFlag(nvonnxparser::OnnxParserFlag::kENABLE_PLUGIN_OVERRIDE);
    const auto plugin_for = [&](const Layer& layer, Settings& settings) {
      const bool asks = prefers_plugins || !Network::supports(layer.op);
      return asks ? create_plugin_for(layer, settings) : nullptr;
    };
    const std::map<std::string, Value*> tensors = add_model(network_, model, plugin_for);
    for (const std::string& name : model->outputs()) network_.markOutput(*tensors.at(name));
    bool is_supported = true;
    for (size_t i = first; i < network_.nodes.size(); ++i) {
      const Node& node = network_.nodes[i];
      if (!node.origin || Network::supports(node.origin->layer().op)) continue;
      is_supported = false;
      note({nvonnxparser::ErrorCode::kUNSUPPORTED_NODE,
            fmt::format("node '{}' has the unsupported operator {}, and no plugin is registered "
                        "under that name",
                        node.name, node.origin->layer().op),
            static_cast<int>(i - first), node.origin->layer()});
    }
    // Layers that do not fit together are the parser's to report.
    if (is_supported)
      for (const Value* output : network_.outputs) network_.type_of(*output);
  }

  Definition& network_;
  std::weak_ptr<int> network_lifetime_;
};

}  // namespace

Network read_onnx(const void* model, size_t size, const char* path) {
  const std::filesystem::path folder = std::filesystem::path(text_of(path)).parent_path();
  return Network::from_onnx({static_cast<const char*>(model), model ? size : 0}, folder);
}

Network read_onnx_file(const char* path) {
  const std::string bytes = read_bytes(path);
  try {
    return read_onnx(bytes.data(), bytes.size(), path);
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

}  // namespace ingot::trt

nvonnxparser::IParser* nvonnxparser::createParser(nvinfer1::INetworkDefinition& network,
                                                  nvinfer1::ILogger& logger) noexcept {
  using namespace ingot::trt;
  return guarded(&logger, "createParser",
                 [&] { return new OnnxParser(static_cast<Definition&>(network), logger); });
}

void* createNvOnnxParser_INTERNAL(void* network, void* logger, int) noexcept {
  return nvonnxparser::createParser(*static_cast<nvinfer1::INetworkDefinition*>(network),
                                    *static_cast<nvinfer1::ILogger*>(logger));
}

nvuffparser::IUffParser* nvuffparser::createUffParser() noexcept {
  return new (std::nothrow) IUffParser;
}

bool nvuffparser::IUffParser::parse(const char*, nvinfer1::INetworkDefinition& network,
                                    nvinfer1::DataType) noexcept {
  using namespace ingot::trt;
  report(network, Level::kERROR,
         "Ingot does not read UFF; convert the TensorFlow graph with tf2onnx, and use the ONNX "
         "parser");
  return false;
}
