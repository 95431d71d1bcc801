#include "profiles.h"

namespace ingot::trt {
namespace {

void check_names_inputs(const Profile& profile, const Definition& network) {
  for (const auto& [name, bounds] : profile)
    if (std::ranges::count(network.inputs, name, &Value::name) == 0)
      fail("a profile names '{}', which is not an input", name);
}

Profile complete_profile(const Definition& network, const OptimizationProfile& given) {
  given.check();
  Profile profile = given.shapes;
  check_names_inputs(profile, network);
  for (const Value* input : network.inputs) {
    const Shape& declared = input->input->shape;
    if (!profile.contains(input->name) && !is_fixed(declared))
      fail("a profile lacks input '{}', which is {}", input->name, to_string(declared));
    profile.try_emplace(input->name, std::array{declared, declared, declared});
    const auto allows = [](int64_t fixed, int64_t size) { return fixed == kFree || fixed == size; };
    for (const Shape& shape : profile.at(input->name))
      if (!std::ranges::equal(declared, shape, allows))
        fail("a profile has {} for input '{}', which is {}", to_string(shape), input->name,
             to_string(declared));
  }
  return profile;
}

Profile checked_values(const Definition& network, const Profile& values) {
  check_names_inputs(values, network);
  for (const Value* input : network.inputs) {
    const Shape& shape = input->input->shape;
    if (values.contains(input->name) &&
        (!is_fixed(shape) || element_count(shape) != std::ssize(values.at(input->name)[0])))
      fail("a profile has {} values for input '{}', which is {}", values.at(input->name)[0].size(),
           input->name, to_string(shape));
  }
  return values;
}

/// Those of integers whose values every profile bounds, and not all to the same.
std::set<std::string> inputs_to_carry(const Definition& network, const Limits& limits) {
  const Shapes fixed = target_for(limits).input_values;
  std::set<std::string> names;
  for (const Value* input : network.inputs) {
    const auto bounds = [&](const Profile& values) { return values.contains(input->name); };
    const bool is_bounded =
        !limits.profiles.empty() && std::ranges::all_of(limits.value_profiles, bounds);
    if (is_bounded && !fixed.contains(input->name) && !is_real(input->input->type))
      names.insert(input->name);
  }
  return names;
}

}  // namespace

Limits limits_of(Definition& network, const Config& config, int32_t max_batch) {
  Limits limits{network.name, network.is_implicit ? max_batch : 0};
  if (network.is_implicit && max_batch < 1)
    fail("the largest batch is {}, but must be at least 1", max_batch);
  if (network.is_implicit && !config.profiles.empty())
    fail("optimisation profiles need a network that was created with kEXPLICIT_BATCH");
  for (const auto& profile : config.profiles) {
    limits.profiles.push_back(complete_profile(network, *profile));
    limits.value_profiles.push_back(checked_values(network, profile->values));
    for (const auto& [name, bounds] : profile->values) limits.shape_inputs.insert(name);
  }
  limits.carried_inputs = inputs_to_carry(network, limits);
  const std::set<const Value*> shape_tensors = network.shape_tensors();
  for (const Value* input : network.inputs) {
    if (shape_tensors.contains(input)) limits.shape_inputs.insert(input->name);
    if (limits.profiles.empty() && !is_fixed(input->input->shape))
      log(Severity::warning,
          fmt::format("input '{}' is {}, but there is no optimisation profile to tune for",
                      input->name, to_string(input->input->shape)));
  }
  for (const Value* tensor : network.debug_tensors) limits.debug_tensors.insert(tensor->name);
  limits.hidden_outputs = std::ssize(network.bound_outputs()) - std::ssize(network.outputs);
  return limits;
}

Target target_for(const Limits& limits) {
  Target target{&limits};
  if (limits.profiles.empty()) return target;
  target.input_shapes = shapes_at(limits.profiles[0], nv::OptProfileSelector::kMIN);
  for (const Profile& profile : limits.profiles)
    for (auto& [name, shape] : target.input_shapes)
      shape = common_sizes(common_sizes(shape, profile.at(name)[0]), profile.at(name)[2]);
  for (const auto& [name, bounds] : limits.value_profiles[0]) {
    const std::array fixed{bounds[0], bounds[0], bounds[0]};
    const auto fixes = [&, input = name](const Profile& values) {
      return values.contains(input) && values.at(input) == fixed;
    };
    if (std::ranges::all_of(limits.value_profiles, fixes)) target.input_values[name] = bounds[0];
  }
  return target;
}

Shapes calibration_shapes(const Definition& network, const Config& config) {
  if (!config.calibration_profile && config.profiles.empty()) return {};
  const OptimizationProfile& chosen =
      config.calibration_profile ? *config.calibration_profile : *config.profiles[0];
  return shapes_at(complete_profile(network, chosen), nv::OptProfileSelector::kOPT);
}

}  // namespace ingot::trt
