#include "model.h"

#include <fmt/format.h>

#include <cstring>

namespace ingot::trt {

Model::Model(Engine built, Prototypes plugins, const Reporting& maker, nv::IGpuAllocator* allocator)
    : plugins(std::move(plugins)),
      engine(std::move(built)),
      allocator(allocator),
      is_on_gpu(engine.device().kind == Device::Kind::cuda) {
  reportLike(maker);
  const std::optional<Limits> stored = Limits::load(engine.metadata());
  is_native = !stored;
  limits = stored.value_or(Limits());
  Shapes carriers;
  for (const std::string& input : limits.carried_inputs)
    carriers.merge(
        limits.carriers_of(input, element(limits.value_profiles, 0, "profile").at(input)[0]));
  for (const auto* list : {&engine.inputs(), &engine.outputs()}) {
    for (const Binding& binding : *list) {
      if (carriers.contains(binding.name)) continue;
      const bool is_input = list == &engine.inputs();
      const Layout layout =
          limits.layouts.contains(binding.name) ? limits.layouts.at(binding.name) : Layout();
      const bool shows_default = is_native || limits.max_batch > 0;
      const Shape shape = layout.logical(shows_default ? binding.default_shape : binding.shape);
      ports.push_back({binding.name, is_input, binding.type, shape, layout,
                       is_input && limits.shape_inputs.contains(binding.name)});
    }
  }
  if (limits.hidden_outputs > std::ssize(engine.outputs()) ||
      limits.value_profiles.size() != limits.profiles.size())
    fail("the plan's entry 'tensorrt' does not suit its graph");
  if (limits.max_batch > 0) size_outputs_by_sample();
  for (int32_t profile = 0; profile < profile_count(); ++profile) {
    fix_sizes_of_profile(profile);
    for (int32_t i = 0; i < binding_count(); ++i)
      binding_names.push_back(
          profile == 0 ? ports[i].name : fmt::format("{} [profile {}]", ports[i].name, profile));
  }
  for (Port& port : ports) {
    port.shape = port.by_profile[0];
    for (const Shape& shape : port.by_profile) port.shape = common_sizes(port.shape, shape);
  }
}

/// Callers allocate an output as batch times sample, but a Caffe layer may move or merge the first
/// axis. So a sample is what a batch of one gives, and the largest batch must fit in its multiple.
void Model::size_outputs_by_sample() {
  Context context = engine.create_context();
  for (Port& port : ports) {
    Shape sample = port.shape;
    if (port.is_input) {
      element(sample, 0, "batch axis") = 1;
      context.set_shape(port.name, port.layout.stored(sample));
      continue;
    }
    sample = port.layout.logical(context.shape(port.name));
    if (!is_fixed(sample)) continue;
    if (element_count(port.shape) > limits.max_batch * element_count(sample))
      fail("output '{}' grows faster than the batch, so the batch must be explicit", port.name);
    if (sample.empty() || sample[0] != 1) sample.insert(sample.begin(), 1);
    port.shape = sample;
  }
}

/// An output's sizes are fixed too where the profile leaves no input any choice.
void Model::fix_sizes_of_profile(int32_t profile) {
  for (Port& port : ports) port.by_profile.push_back(port.shape);
  if (limits.profiles.empty()) return;
  bool is_all_fixed = limits.shape_inputs.empty();
  for (Port& port : ports) {
    if (!port.is_input) continue;
    const auto& [least, best, most] = limits.profiles[profile].at(port.name);
    port.by_profile.back() = common_sizes(least, most);
    is_all_fixed &= least == most;
  }
  if (!is_all_fixed) return;
  Sample only = sample(profile, nv::OptProfileSelector::kOPT);
  for (Port& port : ports)
    if (!port.is_input && !is_fixed(port.shape))
      port.by_profile.back() = port.layout.logical(only.context.shape(port.name));
}

Model::Sample Model::sample(int32_t profile, nv::OptProfileSelector select) const {
  Sample made{{}, engine.create_context()};
  if (limits.profiles.empty()) return made;
  for (const auto& [name, shape] : shapes_at(limits.profiles[profile], select))
    made.context.set_shape(name, ports[index_of(name.c_str())].layout.stored(shape));
  for (auto& [name, values] : shapes_at(limits.value_profiles[profile], select)) {
    const Port& port = ports[index_of(name.c_str())];
    if (element_count(port.shape) != std::ssize(values))
      fail("the plan's values do not suit input '{}'", name);
    const Tensor typed = Tensor(DataType::int64, port.shape, values.data()).cast(port.type);
    const Buffer& buffer =
        made.values.emplace_back(engine.device(), MemoryKind::mapped, typed.bytes());
    std::memcpy(buffer.data(), typed.data(), typed.bytes());
    made.context.bind(name, buffer.data());
    for (const auto& [carrier, shape] : limits.carriers_of(name, values))
      made.context.set_shape(carrier, shape);
  }
  return made;
}

int32_t Model::find(const char* name) const {
  const auto found = std::ranges::find(ports, text_of(name), &Port::name);
  return found == ports.end() ? -1 : static_cast<int32_t>(found - ports.begin());
}

int32_t Model::index_of(const char* name) const {
  const int32_t index = find(name);
  if (index >= 0) return index;
  std::vector<std::string> known;
  for (const Port& port : ports) known.push_back(fmt::format("'{}'", port.name));
  fail("there is no input or output '{}'; there are {}", text_of(name), fmt::join(known, ", "));
}

int32_t Model::port_of(int32_t binding) const {
  element(binding_names, binding, "binding");
  return binding % binding_count();
}

size_t Model::arena_bytes(int32_t profile) const {
  if (profile < 0 || profile >= profile_count())
    fail("there is no profile {}; there are {}", profile, profile_count());
  const std::lock_guard lock(arena_mutex_);
  if (!arena_bytes_.contains(profile)) {
    const size_t at_best = sample(profile, nv::OptProfileSelector::kOPT).context.arena_bytes();
    const size_t at_most = sample(profile, nv::OptProfileSelector::kMAX).context.arena_bytes();
    arena_bytes_[profile] = std::max(at_best, at_most);
  }
  return arena_bytes_[profile];
}

size_t Model::arena_bytes() const {
  size_t most = 0;
  for (int32_t profile = 0; profile < profile_count(); ++profile)
    most = std::max(most, arena_bytes(profile));
  return most;
}

std::vector<StepInfo> Model::steps() const {
  return sample(0, nv::OptProfileSelector::kOPT).context.steps();
}

}  // namespace ingot::trt
