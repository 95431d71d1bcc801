// IPlugin and IPluginExt, shown as an IPluginV2 whose clones all lead to the program's one plugin.
#include "first_generation.h"

#include <cstring>
#include <memory>
#include <vector>

namespace ingot::trt {
namespace {

std::vector<Shape> shapes_of_all(const nv::Dims* dims, int32_t count) {
  std::vector<Shape> shapes;
  for (int32_t i = 0; i < count; ++i) shapes.push_back(shape_of(dims[i]));
  return shapes;
}

/// What the build learned of a plugin. One that comes from a plan is never asked about it again.
struct Configuration {
  int64_t type = 0;
  int64_t max_batch = 0;
  int64_t workspace_bytes = 0;
  std::vector<Shape> inputs;
  std::vector<Shape> outputs;

  std::string bytes() const {
    Shape numbers{type, max_batch, workspace_bytes};
    for (const std::vector<Shape>* shapes : {&inputs, &outputs}) {
      numbers.push_back(std::ssize(*shapes));
      for (const Shape& shape : *shapes) {
        numbers.push_back(std::ssize(shape));
        numbers.insert(numbers.end(), shape.begin(), shape.end());
      }
    }
    return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(int64_t)};
  }

  /// Leaves what follows it in `bytes`.
  static Configuration take_from(std::string_view& bytes) {
    const auto next = [&] {
      int64_t number = 0;
      if (bytes.size() < sizeof number) fail("what the plan holds of an IPlugin is cut short");
      std::memcpy(&number, bytes.data(), sizeof number);
      bytes.remove_prefix(sizeof number);
      return number;
    };
    Configuration found{next(), next(), next()};
    for (std::vector<Shape>* shapes : {&found.inputs, &found.outputs}) {
      for (int64_t shapes_left = next(); shapes_left > 0; --shapes_left) {
        Shape& shape = shapes->emplace_back();
        for (int64_t left = next(); left > 0; --left) shape.push_back(next());
      }
    }
    return found;
  }
};

/// Keeps a plugin initialised for as long as an engine has it.
class Tenure {
 public:
  Tenure(nv::IPlugin& plugin, Configuration configuration)
      : configuration(std::move(configuration)), plugin_(plugin) {
    const int32_t status = plugin.initialize();
    if (status != 0) fail("the plugin's initialize() returned {}", status);
  }
  ~Tenure() { plugin_.terminate(); }
  Tenure(const Tenure&) = delete;
  Tenure& operator=(const Tenure&) = delete;

  const Configuration configuration;

 private:
  nv::IPlugin& plugin_;
};

class FirstAsSecond final : public nv::IPluginV2 {
 public:
  explicit FirstAsSecond(nv::IPlugin& plugin, std::shared_ptr<const Tenure> tenure = nullptr)
      : plugin_(plugin),
        extended_(dynamic_cast<nv::IPluginExt*>(&plugin)),
        tenure_(std::move(tenure)) {}

  const char* getPluginType() const override { return kFirstGenerationType; }
  const char* getPluginVersion() const override { return "1"; }
  const char* getPluginNamespace() const override { return ""; }
  void setPluginNamespace(const char*) override {}
  IPluginV2* clone() const override { return new FirstAsSecond(*this); }
  void destroy() override { delete this; }
  int32_t initialize() override { return 0; }
  void terminate() override {}

  int32_t getNbOutputs() const override {
    return tenure_ ? static_cast<int32_t>(configuration().outputs.size()) : plugin_.getNbOutputs();
  }

  nv::Dims getOutputDimensions(int32_t index, const nv::Dims* inputs, int32_t count) override {
    if (!tenure_) return plugin_.getOutputDimensions(index, inputs, count);
    if (shapes_of_all(inputs, count) != configuration().inputs)
      fail("an IPlugin takes only the sizes that it was built for");
    return dims_of(configuration().outputs.at(index));
  }

  bool supportsFormat(nv::DataType type, nv::PluginFormat format) const override {
    return extended_ ? extended_->supportsFormat(type, format) : type == nv::DataType::kFLOAT;
  }

  void configureWithFormat(const nv::Dims* inputs, int32_t input_count, const nv::Dims* outputs,
                           int32_t output_count, nv::DataType type, nv::PluginFormat format,
                           int32_t max_batch) override {
    Configuration wanted{.type = static_cast<int64_t>(type),
                         .max_batch = max_batch,
                         .inputs = shapes_of_all(inputs, input_count),
                         .outputs = shapes_of_all(outputs, output_count)};
    if (!tenure_) tenure_ = latest_->lock();
    if (tenure_) return check_serves(wanted);
    if (extended_)
      extended_->configureWithFormat(inputs, input_count, outputs, output_count, type, format,
                                     max_batch);
    else
      plugin_.configure(inputs, input_count, outputs, output_count, max_batch);
    wanted.workspace_bytes = static_cast<int64_t>(plugin_.getWorkspaceSize(max_batch));
    tenure_ = std::make_shared<Tenure>(plugin_, wanted);
    *latest_ = tenure_;
  }

  size_t getWorkspaceSize(int32_t) const override { return configuration().workspace_bytes; }

  using IPluginV2::enqueue;
  int32_t enqueue(int32_t batch, const void* const* inputs, void** outputs, void* workspace,
                  cudaStream_t stream) override {
    return plugin_.enqueue(batch, inputs, outputs, workspace, stream);
  }

  size_t getSerializationSize() const override {
    return configuration().bytes().size() + plugin_.getSerializationSize();
  }

  void serialize(void* buffer) const override {
    plugin_.serialize(std::ranges::copy(configuration().bytes(), static_cast<char*>(buffer)).out);
  }

 private:
  const Configuration& configuration() const {
    if (!tenure_) fail("an IPlugin needs inputs of fixed sizes");
    return tenure_->configuration;
  }

  void check_serves(const Configuration& wanted) const {
    const Configuration& own = configuration();
    if (wanted.type != own.type || wanted.inputs != own.inputs || wanted.max_batch > own.max_batch)
      fail("the IPlugin is in an engine for other sizes, and cannot be cloned for these");
  }

  nv::IPlugin& plugin_;
  nv::IPluginExt* extended_;
  /// A network's own clone has none, so the network may outlive the plugin.
  std::shared_ptr<const Tenure> tenure_;
  /// Shared by all clones, so that two engines of a network do not both initialise it.
  std::shared_ptr<std::weak_ptr<const Tenure>> latest_ =
      std::make_shared<std::weak_ptr<const Tenure>>();
};

}  // namespace

nv::IPluginV2* as_second_generation(nv::IPlugin& plugin) { return new FirstAsSecond(plugin); }

nv::IPluginV2* restore_first_generation(const std::string& layer, std::string_view data,
                                        nv::IPluginFactory* factory) {
  if (!factory)
    fail("layer '{}' is an IPlugin, so deserializeCudaEngine needs an IPluginFactory", layer);
  const Configuration configuration = Configuration::take_from(data);
  nv::IPlugin* plugin = factory->createPlugin(layer.c_str(), data.data(), data.size());
  if (!plugin) fail("the IPluginFactory made no plugin for layer '{}'", layer);
  return new FirstAsSecond(*plugin, std::make_shared<Tenure>(*plugin, configuration));
}

}  // namespace ingot::trt
