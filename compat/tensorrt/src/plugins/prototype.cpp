#include "prototype.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <utility>

#include "first_generation.h"
#include "plan_limits.h"

extern "C" TENSORRTAPI ingot::CustomLayer* ingot_tensorrt_plugin_layer(
    const ingot::Attributes& attributes, bool is_of_third_generation);

namespace ingot::trt {
namespace {

thread_local PrototypeCollector* current_collector = nullptr;
thread_local PluginPool* current_pool = nullptr;

/// For each: its type, its rank and its sizes.
Shape packed(const TensorTypes& types) {
  Shape numbers;
  for (const auto& [type, shape] : types) {
    numbers.insert(numbers.end(), {static_cast<int64_t>(type_of(type)), std::ssize(shape)});
    numbers.insert(numbers.end(), shape.begin(), shape.end());
  }
  return numbers;
}

TensorTypes unpacked(const Shape& numbers) {
  TensorTypes types;
  int64_t position = 0;
  const auto next = [&] { return element(numbers, position++, "saved size"); };
  while (position < std::ssize(numbers)) {
    TensorType& each = types.emplace_back(TensorType{type_of(static_cast<nv::DataType>(next()))});
    for (int64_t left = next(); left > 0; --left) each.shape.push_back(next());
  }
  return types;
}

/// The prototypes that are alive, by all that their layers' attributes hold.
class KnownPrototypes {
 public:
  void remember(const Attributes& attributes, const std::shared_ptr<Prototype>& prototype) {
    const std::lock_guard lock(mutex_);
    std::erase_if(by_key_, [](const auto& entry) { return entry.second.expired(); });
    const std::string key = key_of(attributes);
    prototype->identity = std::hash<std::string>()(key);
    by_key_.emplace(key, prototype);
  }

  /// The newest; null if there is none.
  std::shared_ptr<Prototype> recall(const Attributes& attributes) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<Prototype> newest;
    const auto [first, end] = by_key_.equal_range(key_of(attributes));
    for (auto entry = first; entry != end; ++entry) {
      std::shared_ptr<Prototype> alive = entry->second.lock();
      if (alive) newest = std::move(alive);
    }
    return newest;
  }

 private:
  static std::string key_of(const Attributes& attributes) {
    std::string key;
    for (const auto& [name, value] : attributes) {
      key += attribute<std::string>(attributes, name) + '\0';
      key += fmt::format("{} {};", attribute<int64_t>(attributes, name),
                         fmt::join(attribute<Shape>(attributes, name), " "));
    }
    return key;
  }

  std::mutex mutex_;
  std::multimap<std::string, std::weak_ptr<Prototype>> by_key_;
};

KnownPrototypes& known_prototypes() {
  // Never destroyed, as a program's engine may be a global.
  static auto* instance = new KnownPrototypes;
  return *instance;
}

class PluginLayer final : public CustomLayer {
 public:
  explicit PluginLayer(std::shared_ptr<Prototype> prototype) : prototype_(std::move(prototype)) {}

  TensorTypes infer(const TensorTypes& inputs) override { return prototype_->infer(inputs); }
  /// A plugin does not say where it runs: it gets the pointers of the engine's device.
  bool runs_on(Device::Kind device) const override {
    return (device == Device::Kind::cuda) == (cuda_device_count() > 0);
  }
  size_t workspace_bytes(const TensorTypes& inputs) override {
    return prototype_->workspace_bytes(inputs);
  }

  void run(const Call& call) override {
    if (current_pool) return current_pool->run(prototype_, call);
    // Calibration runs it, with no context of the program's.
    if (!own_pool_) own_pool_.emplace(Prototypes(), nullptr, nullptr);
    own_pool_->run(prototype_, call);
  }

 private:
  std::shared_ptr<Prototype> prototype_;
  std::optional<PluginPool> own_pool_;
};

/// Null if the plugin has neither a prototype nor a creator in this library.
std::unique_ptr<CustomLayer> make_plugin_layer(const Attributes& attributes,
                                               bool is_of_third_generation) {
  std::shared_ptr<Prototype> prototype = known_prototypes().recall(attributes);
  const bool is_of_first = attribute<std::string>(attributes, "type") == kFirstGenerationType;
  nv::IPluginFactory* factory = current_collector ? current_collector->factory : nullptr;
  // The program may end an IPlugin with the engine that it was made for, so it serves no other.
  if (is_of_first && factory && std::ranges::count(current_collector->found, prototype) == 0)
    prototype = nullptr;
  if (!prototype) {
    if (!is_of_first && !PluginFacts::from(attributes).creator()) return nullptr;
    prototype = is_of_third_generation ? restore_third_generation(attributes)
                                       : restore_second_generation(attributes, factory);
    known_prototypes().remember(attributes, prototype);
  }
  if (current_collector && std::ranges::count(current_collector->found, prototype) == 0)
    current_collector->found.push_back(prototype);
  return std::make_unique<PluginLayer>(prototype);
}

/// A plugin library that was built with the other set of headers has loaded the other library, and
/// registered its creators there. A custom layer is the same for both.
std::unique_ptr<CustomLayer> ask_other_library(const Attributes& attributes,
                                               bool is_of_third_generation) {
  void* other = dlopen(kIsVersion10 ? "libingot_tensorrt.so" : "libingot_tensorrt10.so",
                       RTLD_LAZY | RTLD_NOLOAD);
  const auto make = reinterpret_cast<decltype(&ingot_tensorrt_plugin_layer)>(
      other ? dlsym(other, "ingot_tensorrt_plugin_layer") : nullptr);
  return std::unique_ptr<CustomLayer>(make ? make(attributes, is_of_third_generation) : nullptr);
}

void register_plugin_operators() {
  for (const bool is_third : {false, true}) {
    register_custom_layer(is_third ? kThirdGenerationOperator : kSecondGenerationOperator, "1",
                          [is_third](const Attributes& attributes) {
                            std::unique_ptr<CustomLayer> layer =
                                make_plugin_layer(attributes, is_third);
                            if (!layer) layer = ask_other_library(attributes, is_third);
                            if (layer) return layer;
                            const PluginFacts facts = PluginFacts::from(attributes);
                            fail(
                                "no creator is registered for plugin '{}', version '{}', in "
                                "namespace '{}'; link or load its library first",
                                facts.type, facts.version, facts.space);
                          });
  }
}

class BufferAllocator final : public nv::IGpuAllocator {
 public:
  void* allocate(uint64_t bytes, uint64_t, nv::AllocatorFlags) override {
    return guarded(::getLogger(), "allocating for a plugin", [&] {
      const Buffer buffer(current_device(), MemoryKind::device, bytes);
      return buffers_.emplace(buffer.data(), buffer).first->first;
    });
  }
  bool deallocate(void* memory) override { return !memory || buffers_.erase(memory) > 0; }
  void free(void* memory) override { deallocate(memory); }

 private:
  std::map<void*, Buffer> buffers_;
};

}  // namespace

Attributes PluginFacts::attributes() const {
  Shape types;
  for (const DataType each : output_types) types.push_back(static_cast<int64_t>(type_of(each)));
  Attributes all{{"type", type}, {"version", version}, {"namespace", space},   {"layer", layer},
                 {"data", data}, {"place", place},     {"output_types", types}};
  if (bounds)
    all.insert({{"least", packed(bounds->least)},
                {"best", packed(bounds->best)},
                {"most", packed(bounds->most)}});
  return all;
}

PluginFacts PluginFacts::from(const Attributes& attributes) {
  const auto text = [&](std::string_view name) { return attribute<std::string>(attributes, name); };
  const auto types = [&](std::string_view name) {
    return unpacked(attribute<Shape>(attributes, name));
  };
  PluginFacts facts{text("type"),  text("version"), text("namespace"),
                    text("layer"), text("data"),    text("place")};
  for (const int64_t code : attribute<Shape>(attributes, "output_types"))
    facts.output_types.push_back(type_of(static_cast<nv::DataType>(code)));
  if (attributes.contains("least")) facts.bounds = {types("least"), types("best"), types("most")};
  return facts;
}

nv::IPluginCreatorInterface* PluginFacts::creator() const {
  return nv::getPluginRegistry()->getCreator(type.c_str(), version.c_str(), space.c_str());
}

void remember(const Attributes& attributes, const std::shared_ptr<Prototype>& prototype) {
  register_plugin_operators();
  known_prototypes().remember(attributes, prototype);
}

PrototypeCollector::PrototypeCollector(nv::IPluginFactory* factory)
    : factory(factory), outer_(std::exchange(current_collector, this)) {
  register_plugin_operators();
}

PrototypeCollector::~PrototypeCollector() { current_collector = outer_; }

PluginPool::PluginPool(const Prototypes& prototypes, nv::IGpuAllocator* allocator,
                       nv::IErrorRecorder* recorder)
    : own_allocator_(std::make_unique<BufferAllocator>()),
      allocator_(allocator ? allocator : own_allocator_.get()),
      recorder_(recorder) {
  for (const std::shared_ptr<Prototype>& prototype : prototypes) {
    Member& member = members_[prototype->identity];
    member.prototype = prototype;
    if (!prototype->facts.bounds) continue;
    try {
      member.live = prototype->start(prototype->facts.bounds->best, *this);
    } catch (const Error& error) {
      fail("layer '{}': {}", prototype->facts.layer, error.what());
    }
  }
}

PluginPool::~PluginPool() = default;

void PluginPool::run(const std::shared_ptr<Prototype>& prototype, const CustomLayer::Call& call) {
  Member& member = members_[prototype->identity];
  if (!member.prototype) member.prototype = prototype;
  if (!member.live) member.live = member.prototype->start(types_of(call.inputs), *this);
  member.live->run(call);
}

PluginPool::Use::Use(PluginPool& pool) : outer_(std::exchange(current_pool, &pool)) {}
PluginPool::Use::~Use() { current_pool = outer_; }

Descriptions::Descriptions(const TensorTypes& inputs, const TensorTypes& outputs, size_t skipped)
    : input_count(static_cast<int32_t>(inputs.size())),
      output_count(static_cast<int32_t>(outputs.size())) {
  for (const TensorTypes* list : {&inputs, &outputs})
    for (const auto& [type, shape] : *list)
      tensors.push_back({dims_of(shape, skipped), type_of(type), nv::TensorFormat::kLINEAR, 1});
}

std::vector<nv::DynamicPluginTensorDesc> Descriptions::within(const Descriptions& least,
                                                              const Descriptions& best,
                                                              const Descriptions& most) const {
  std::vector<nv::DynamicPluginTensorDesc> ranges;
  for (size_t i = 0; i < tensors.size(); ++i)
    ranges.push_back(
        {tensors[i], least.tensors.at(i).dims, most.tensors.at(i).dims, best.tensors.at(i).dims});
  return ranges;
}

TensorTypes types_of(const std::vector<CustomLayer::Argument>& arguments) {
  TensorTypes types;
  for (const CustomLayer::Argument& argument : arguments) types.push_back(argument.type);
  return types;
}

bool have_shapes(const std::vector<CustomLayer::Argument>& arguments, const TensorTypes& types) {
  return std::ranges::equal(arguments, types, [](const auto& argument, const auto& type) {
    return argument.type.shape == type.shape;
  });
}

TensorTypes common_types(TensorTypes least, const TensorTypes& most) {
  for (size_t i = 0; i < least.size(); ++i)
    least[i].shape = common_sizes(least[i].shape, most.at(i).shape);
  return least;
}

void check_status(int32_t status, std::string_view function) {
  if (status != 0) fail("the plugin's {}() returned {}", function, status);
}

}  // namespace ingot::trt

ingot::CustomLayer* ingot_tensorrt_plugin_layer(const ingot::Attributes& attributes,
                                                bool is_of_third_generation) {
  return ingot::trt::make_plugin_layer(attributes, is_of_third_generation).release();
}
