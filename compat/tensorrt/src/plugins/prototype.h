// A plugin in an engine. The engine has a prototype of it, and each context a live plugin, which
// serves all its shapes. Ingot's custom layers, of which there is one for each shape, lead to
// those.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "library_handles.h"

namespace ingot::trt {

using TensorTypes = std::vector<TensorType>;

/// A plugin's inputs at the least, the best and the greatest shapes of the profiles.
struct Bounds {
  TensorTypes least;
  TensorTypes best;
  TensorTypes most;
};

/// What the attributes of a plugin's layer hold, in all generations.
struct PluginFacts {
  std::string type;
  std::string version;
  std::string space;
  std::string layer;
  /// What the plugin saved of itself.
  std::string data;
  /// Tells apart the layers of one network.
  std::string place;
  /// Empty if the plugin is to be asked.
  std::vector<DataType> output_types;
  std::optional<Bounds> bounds;

  Attributes attributes() const;
  static PluginFacts from(const Attributes& attributes);
  /// Null if none is registered.
  nv::IPluginCreatorInterface* creator() const;
};

class PluginPool;

class LivePlugin {
 public:
  virtual ~LivePlugin() = default;
  virtual void run(const CustomLayer::Call& call) = 0;
};

/// Any number of threads may use it.
class Prototype {
 public:
  explicit Prototype(PluginFacts facts) : facts(std::move(facts)) {}
  virtual ~Prototype() = default;

  virtual TensorTypes infer(const TensorTypes& inputs) = 0;
  virtual size_t workspace_bytes(const TensorTypes& inputs) = 0;
  /// Configured for these inputs, and initialised.
  virtual std::unique_ptr<LivePlugin> start(const TensorTypes& inputs, PluginPool& pool) = 0;

  PluginFacts facts;
  /// A hash of its layer's attributes. Another engine's prototype may have the same.
  size_t identity = 0;
};

using Prototypes = std::vector<std::shared_ptr<Prototype>>;

inline constexpr const char* kSecondGenerationOperator = "TensorRtPlugin";
inline constexpr const char* kThirdGenerationOperator = "TensorRtPluginV3";

// These two ask the registered creator. For an IPlugin it is the factory, which may be null.
std::shared_ptr<Prototype> restore_second_generation(const Attributes& attributes,
                                                     nv::IPluginFactory* factory);
std::shared_ptr<Prototype> restore_third_generation(const Attributes& attributes);

/// While the prototype lives, a layer with these attributes leads to it, and needs no creator.
void remember(const Attributes& attributes, const std::shared_ptr<Prototype>& prototype);

/// While it lives, Ingot can make an engine with plugins on this thread, and it gathers those.
class PrototypeCollector {
 public:
  explicit PrototypeCollector(nv::IPluginFactory* factory = nullptr);
  ~PrototypeCollector();
  PrototypeCollector(const PrototypeCollector&) = delete;
  PrototypeCollector& operator=(const PrototypeCollector&) = delete;

  Prototypes found;
  nv::IPluginFactory* const factory;

 private:
  PrototypeCollector* outer_;
};

/// The live plugins of a context.
class PluginPool final : public nv::IPluginResourceContext {
 public:
  /// Starts those whose shapes are known. Either of the last two may be null.
  PluginPool(const Prototypes& prototypes, nv::IGpuAllocator* allocator,
             nv::IErrorRecorder* recorder);
  ~PluginPool() override;

  nv::IGpuAllocator* getGpuAllocator() const override { return allocator_; }
  nv::IErrorRecorder* getErrorRecorder() const override { return recorder_; }

  void run(const std::shared_ptr<Prototype>& prototype, const CustomLayer::Call& call);

  /// While it lives, the plugins that run on this thread are the pool's.
  class Use {
   public:
    explicit Use(PluginPool& pool);
    ~Use();
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;

   private:
    PluginPool* outer_;
  };

  LibraryHandles handles;

 private:
  std::unique_ptr<nv::IGpuAllocator> own_allocator_;
  nv::IGpuAllocator* allocator_;
  nv::IErrorRecorder* recorder_;
  struct Member {
    std::shared_ptr<Prototype> prototype;
    std::unique_ptr<LivePlugin> live;
  };
  /// By identity, so that a plugin that saves too little of itself is not taken for another
  /// engine's.
  std::map<size_t, Member> members_;
};

/// Inputs and then outputs, as a plugin's calls take them.
struct Descriptions {
  /// Leaves out the first `skipped` sizes of each.
  Descriptions(const TensorTypes& inputs, const TensorTypes& outputs, size_t skipped = 0);

  const nv::PluginTensorDesc* inputs() const { return tensors.data(); }
  const nv::PluginTensorDesc* outputs() const { return tensors.data() + input_count; }
  /// With the bounds of others like them.
  std::vector<nv::DynamicPluginTensorDesc> within(const Descriptions& least,
                                                  const Descriptions& best,
                                                  const Descriptions& most) const;

  std::vector<nv::PluginTensorDesc> tensors;
  int32_t input_count;
  int32_t output_count;
};

TensorTypes types_of(const std::vector<CustomLayer::Argument>& arguments);
bool have_shapes(const std::vector<CustomLayer::Argument>& arguments, const TensorTypes& types);
/// With `kFree` for each size that varies.
TensorTypes common_types(TensorTypes least, const TensorTypes& most);
/// Throws, with the name of the plugin's function, unless it returned 0.
void check_status(int32_t status, std::string_view function);

}  // namespace ingot::trt
