#include <optional>

#include "NvCaffeParser.h"
#include "NvOnnxParser.h"
#include "NvUffParser.h"
#include "definition.h"

namespace ingot::trt {
namespace {

using nvonnxparser::ErrorCode;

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
    return guarded(static_cast<Definition&>(network).logger, "parse", [&] {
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
    logger_ = network.logger;
    return guarded(logger_, "parsing the Caffe model", [&] {
      std::optional<std::string_view> weights;
      if (model) weights.emplace(static_cast<const char*>(model), model_size);
      if (!model) log(Severity::warning, "no caffemodel was given, so the weights are random");
      const std::string_view prototxt(static_cast<const char*>(deploy), deploy ? deploy_size : 0);
      const auto parsed = std::make_shared<Network>(Network::from_caffe(prototxt, weights, true));
      parsed_.emplace_back().tensors = add_model(network, parsed);
      return &parsed_.back();
    });
  }

  nvcaffeparser1::IBinaryProtoBlob* parseBinaryProto(const char* file) noexcept override {
    return guarded(logger_, "parseBinaryProto",
                   [&] { return new BinaryProto(read_binaryproto(text_of(file))); });
  }

 private:
  std::deque<Blobs> parsed_;
  /// That of the last network, as this parser is given none.
  nv::ILogger* logger_ = nullptr;
};

struct ParserError final : nvonnxparser::IParserError {
  ParserError(ErrorCode kind, std::string text, int index)
      : kind(kind), text(std::move(text)), index(index) {}
  ErrorCode code() const noexcept override { return kind; }
  const char* desc() const noexcept override { return text.c_str(); }
  int node() const noexcept override { return index; }

  ErrorCode kind;
  std::string text;
  int index;
};

class OnnxParser final : public nvonnxparser::IParser {
 public:
  OnnxParser(Definition& network, nv::ILogger& logger)
      : network_(network), network_lifetime_(network.lifetime), logger_(&logger) {}

  bool parse(const void* model, size_t size, const char* path) noexcept override {
    return add([&] {
      const std::filesystem::path folder = std::filesystem::path(text_of(path)).parent_path();
      return Network::from_onnx({static_cast<const char*>(model), model ? size : 0}, folder);
    });
  }

  bool parseFromFile(const char* path, int) noexcept override {
    return add([&] {
      const std::string bytes = read_bytes(path);
      try {
        return Network::from_onnx(bytes, std::filesystem::path(path).parent_path());
      } catch (const Error& error) {
        fail("{}: {}", path, error.what());
      }
    });
  }

  bool supportsOperator(const char* op) const noexcept override {
    return guarded(logger_, "supportsOperator", [&] {
      return Network::supports(std::string(text_of(op))) ||
             nv::getPluginRegistry()->getPluginCreator(op, "1");
    });
  }

  int getNbErrors() const noexcept override { return static_cast<int>(errors_.size()); }
  const ParserError* getError(int index) const noexcept override {
    return guarded(logger_, "getError", [&] { return &element(errors_, index, "error"); });
  }
  void clearErrors() noexcept override { errors_.clear(); }

 private:
  void note(ErrorCode code, const std::string& text, int node = -1) {
    errors_.emplace_back(code, text, node);
    report(logger_, Level::kERROR, text);
  }

  template <class Read>
  bool add(const Read& read) {
    return guarded(logger_, "parse", [&] {
      const size_t known_errors = errors_.size();
      ErrorCode stage = ErrorCode::kMODEL_DESERIALIZE_FAILED;
      try {
        const auto model = std::make_shared<Network>(read());
        stage = ErrorCode::kINVALID_GRAPH;
        fill_network(model);
      } catch (const Error& error) {
        note(stage, error.what());
      }
      return errors_.size() == known_errors;
    });
  }

  void fill_network(const std::shared_ptr<const Network>& model) {
    if (network_lifetime_.expired()) fail("the parser's network has been destroyed");
    if (network_.is_implicit && !network_.values.empty())
      fail("the network already has tensors with an implicit batch");
    network_.is_implicit = false;
    const size_t first = network_.nodes.size();
    const std::map<std::string, Value*> tensors = add_model(network_, model);
    for (const std::string& name : model->outputs()) network_.markOutput(*tensors.at(name));
    bool is_supported = true;
    for (size_t i = first; i < network_.nodes.size(); ++i) {
      const Node& node = network_.nodes[i];
      if (!node.origin || Network::supports(node.origin->layer().op)) continue;
      is_supported = false;
      note(ErrorCode::kUNSUPPORTED_NODE,
           fmt::format("node '{}' has the unsupported operator {}, and no plugin is registered "
                       "under that name",
                       node.name, node.origin->layer().op),
           static_cast<int>(i - first));
    }
    // Layers that do not fit together are the parser's to report.
    if (is_supported)
      for (const Value* output : network_.outputs) network_.type_of(*output);
  }

  Definition& network_;
  std::weak_ptr<int> network_lifetime_;
  nv::ILogger* logger_;
  std::deque<ParserError> errors_;
};

}  // namespace
}  // namespace ingot::trt

nvcaffeparser1::ICaffeParser* nvcaffeparser1::createCaffeParser() noexcept {
  return ingot::trt::guarded(nullptr, "createCaffeParser",
                             [] { return new ingot::trt::CaffeParser; });
}

nvonnxparser::IParser* nvonnxparser::createParser(nvinfer1::INetworkDefinition& network,
                                                  nvinfer1::ILogger& logger) noexcept {
  using namespace ingot::trt;
  return guarded(&logger, "createParser",
                 [&] { return new OnnxParser(static_cast<Definition&>(network), logger); });
}

nvuffparser::IUffParser* nvuffparser::createUffParser() noexcept {
  return new (std::nothrow) IUffParser;
}

bool nvuffparser::IUffParser::parse(const char*, nvinfer1::INetworkDefinition& network,
                                    nvinfer1::DataType) noexcept {
  using namespace ingot::trt;
  report(static_cast<Definition&>(network).logger, Level::kERROR,
         "Ingot does not read UFF; convert the TensorFlow graph with tf2onnx, and use the ONNX "
         "parser");
  return false;
}
