// What ONNX Runtime loads: a factory, and the provider that it makes for each session.
#include "fused_node.h"
#include "named_options.h"
#include "partition.h"

namespace ingot::onnxruntime {
namespace {

constexpr const char* kName = "IngotExecutionProvider";

/// ONNX Runtime files a provider's options among the session's, under its name in lower case.
Options options_of(const Ort::ConstSessionOptions& session) {
  constexpr std::string_view kPrefix = "ep.ingotexecutionprovider.";
  OrtKeyValuePairs* entries = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(session, &entries));
  Options options;
  for (const auto& [key, value] : Ort::KeyValuePairs(entries).GetKeyValuePairs())
    if (key.starts_with(kPrefix))
      integrations::set_option(options, key.substr(kPrefix.size()), value);
  return options;
}

class Provider : public OrtEp {
 public:
  explicit Provider(Options options)
      : OrtEp{.ort_version_supported = ORT_API_VERSION}, options_(std::move(options)) {
    GetName = [](const OrtEp*) noexcept { return kName; };
    GetCapability = [](OrtEp*, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
      return as_status([&] { claim_nodes(Ort::ConstGraph(graph), claims); });
    };
    Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** nodes, size_t count,
                 OrtNodeComputeInfo** results, OrtNode**) noexcept {
      return as_status(
          [&] { static_cast<Provider*>(self)->compile(graphs, nodes, count, results); });
    };
    ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** nodes, size_t count) noexcept {
      for (size_t i = 0; i < count; ++i) delete static_cast<FusedNode*>(nodes[i]);
    };
  }

 private:
  static void claim_nodes(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* claims) {
    // Bodies are offered first. They stay whole, so that their If or Loop can be taken with them.
    if (graph.GetParentNode()) return;
    const OrtNodeFusionOptions fusion{.ort_version_supported = ORT_API_VERSION,
                                      .drop_constant_initializers = true};
    for (const Nodes& group : supported_groups(graph)) {
      const std::vector<const OrtNode*> nodes(group.begin(), group.end());
      Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, nodes.data(),
                                                                          nodes.size(), &fusion));
    }
  }

  void compile(const OrtGraph** graphs, const OrtNode** nodes, size_t count,
               OrtNodeComputeInfo** results) const {
    std::vector<std::unique_ptr<FusedNode>> made;
    for (size_t i = 0; i < count; ++i)
      made.push_back(std::make_unique<FusedNode>(Ort::ConstGraph(graphs[i]),
                                                 Ort::ConstNode(nodes[i]), options_));
    for (size_t i = 0; i < count; ++i) results[i] = made[i].release();
  }

  const Options options_;
};

/// Tensors come and go in the host's memory, so to ONNX Runtime this is a provider for the CPU,
/// whatever device the engines use.
class Factory : public OrtEpFactory {
 public:
  Factory() : OrtEpFactory{.ort_version_supported = ORT_API_VERSION} {
    GetName = [](const OrtEpFactory*) noexcept { return kName; };
    GetVendor = [](const OrtEpFactory*) noexcept { return "Ingot"; };
    GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
    GetVersion = [](const OrtEpFactory* self) noexcept {
      return static_cast<const Factory*>(self)->version_.c_str();
    };
    GetSupportedDevices = offer_for_cpu;
    CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const*,
                  size_t, const OrtSessionOptions* session, const OrtLogger*,
                  OrtEp** result) noexcept {
      return as_status(
          [&] { *result = new Provider(options_of(Ort::ConstSessionOptions(session))); });
    };
    ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
      delete static_cast<Provider*>(provider);
    };
    IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
    CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
      *transfer = nullptr;
      return nullptr;
    };
  }

 private:
  static OrtStatus* offer_for_cpu(OrtEpFactory* self, const OrtHardwareDevice* const* devices,
                                  size_t count, OrtEpDevice** offers, size_t room,
                                  size_t* offered) noexcept {
    *offered = 0;
    for (size_t i = 0; i < count && room > 0; ++i) {
      if (Ort::ConstHardwareDevice(devices[i]).Type() != OrtHardwareDeviceType_CPU) continue;
      OrtStatus* fault = Ort::GetEpApi().CreateEpDevice(self, devices[i], nullptr, nullptr, offers);
      *offered = fault ? 0 : 1;
      return fault;
    }
    return nullptr;
  }

  const std::string version_{version()};
};

}  // namespace
}  // namespace ingot::onnxruntime

extern "C" INGOT_API OrtStatus* CreateEpFactories(const char*, const OrtApiBase* base,
                                                  const OrtLogger*, OrtEpFactory** factories,
                                                  size_t room, size_t* count) {
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  if (!api)
    return base->GetApi(1)->CreateStatus(
        ORT_EP_FAIL, "this ONNX Runtime is older than the one that Ingot's provider was built for");
  Ort::InitApi(api);
  return ingot::onnxruntime::as_status([&] {
    *count = std::min<size_t>(room, 1);
    if (room > 0) factories[0] = new ingot::onnxruntime::Factory();
  });
}

extern "C" INGOT_API OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<ingot::onnxruntime::Factory*>(factory);
  return nullptr;
}
