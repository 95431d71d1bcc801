#include "plan_limits.h"

#include <iomanip>
#include <sstream>

namespace ingot::trt {
namespace {

constexpr const char* kLimitsKey = "tensorrt";

/// Numbers and quoted names, with spaces between. A list starts with its length.
class LimitsWriter {
 public:
  LimitsWriter() { text_.imbue(std::locale::classic()); }
  std::string text() const { return text_.str(); }

  void write(int64_t number) { text_ << number << ' '; }
  void write(const std::string& name) { text_ << std::quoted(name) << ' '; }
  void write(const std::set<std::string>& names) {
    write(std::ssize(names));
    for (const std::string& name : names) write(name);
  }
  void write(const std::vector<Profile>& profiles) {
    write(std::ssize(profiles));
    for (const Profile& profile : profiles) write(profile);
  }

 private:
  void write(const Profile& profile) {
    write(std::ssize(profile));
    for (const auto& [input, shapes] : profile) {
      write(input);
      write(std::ssize(shapes[0]));
      for (const Shape& shape : shapes)
        for (const int64_t size : shape) write(size);
    }
  }

  std::ostringstream text_;
};

class LimitsReader {
 public:
  explicit LimitsReader(const std::string& text) : text_(text) {
    text_.imbue(std::locale::classic());
  }

  bool is_at_end() { return (text_ >> std::ws).eof(); }

  int64_t number() {
    int64_t value = 0;
    text_ >> value;
    check(!text_.fail());
    return value;
  }
  int32_t count() {
    const int64_t value = number();
    check(value >= 0 && value <= INT32_MAX);
    return static_cast<int32_t>(value);
  }
  std::string name() {
    std::string value;
    text_ >> std::quoted(value);
    check(!text_.fail());
    return value;
  }
  std::set<std::string> names() {
    std::set<std::string> all;
    for (int32_t left = count(); left > 0; --left) all.insert(name());
    return all;
  }
  std::vector<Profile> profiles() {
    std::vector<Profile> all;
    for (int32_t left = count(); left > 0; --left) all.push_back(profile());
    return all;
  }

 private:
  static void check(bool is_sound) {
    if (!is_sound) fail("the plan's entry '{}' is damaged", kLimitsKey);
  }

  Profile profile() {
    Profile profile;
    for (int32_t left = count(); left > 0; --left) {
      std::array<Shape, 3>& shapes = profile[name()];
      const int32_t rank = count();
      for (Shape& shape : shapes)
        while (std::ssize(shape) < rank) shape.push_back(number());
    }
    return profile;
  }

  std::istringstream text_;
};

}  // namespace

Shapes shapes_at(const Profile& profile, nv::OptProfileSelector select) {
  Shapes chosen;
  for (const auto& [input, shapes] : profile) chosen[input] = shapes[static_cast<int>(select)];
  return chosen;
}

Shape common_sizes(Shape one, const Shape& other) {
  for (size_t i = 0; i < one.size(); ++i)
    if (i >= other.size() || one[i] != other[i]) one[i] = kFree;
  return one;
}

std::string Limits::carrier_name(const std::string& input, size_t index) {
  return fmt::format("{} [value {}]", input, index);
}

int64_t Limits::carrier_offset(const std::string& input) const {
  int64_t least = 0;
  for (const Profile& profile : value_profiles)
    for (const int64_t value : profile.at(input)[0]) least = std::min(least, value);
  return -least;
}

Shapes Limits::carriers_of(const std::string& input, const Shape& values) const {
  if (!carried_inputs.contains(input)) return {};
  const int64_t offset = carrier_offset(input);
  Shapes carriers;
  for (size_t i = 0; i < values.size(); ++i)
    carriers[carrier_name(input, i)] = {0, values[i] + offset};
  return carriers;
}

std::vector<Shapes> Limits::shapes_to_tune(const Network& network) const {
  std::vector<Shapes> all;
  for (const Profile& profile : profiles) {
    all.push_back(shapes_at(profile, nv::OptProfileSelector::kOPT));
    for (auto& [input, shape] : all.back())
      if (layouts.contains(input)) shape = layouts.at(input).stored(shape);
    for (const auto& [input, bounds] : value_profiles[all.size() - 1])
      all.back().merge(carriers_of(input, bounds[1]));
  }
  if (max_batch == 0) return all;
  for (const int32_t batch : std::set<int32_t, std::greater<>>{max_batch, 1}) {
    all.emplace_back();
    for (Network::Input& input : network.inputs()) {
      input.shape[0] = batch;
      all.back()[input.name] = input.shape;
    }
  }
  return all;
}

void Limits::store(std::map<std::string, std::string>& metadata) const {
  LimitsWriter out;
  out.write(name);
  out.write(max_batch);
  out.write(profiles);
  out.write(shape_inputs);
  out.write(value_profiles);
  out.write(carried_inputs);
  out.write(std::ssize(layouts));
  for (const auto& [binding, layout] : layouts) {
    out.write(binding);
    out.write(static_cast<int64_t>(layout.format()));
    out.write(layout.channels());
  }
  out.write(debug_tensors);
  out.write(hidden_outputs);
  out.write(tuned_on);
  out.write(std::ssize(weights));
  for (const Refittable& each : weights) {
    out.write(each.name);
    out.write(each.layer);
    out.write(static_cast<int64_t>(each.role));
    out.write(each.constant);
  }
  out.write(float32_layers);
  out.write(workspace_bytes);
  metadata[kLimitsKey] = out.text();
}

std::optional<Limits> Limits::load(const std::map<std::string, std::string>& metadata) {
  if (!metadata.contains(kLimitsKey)) return std::nullopt;
  LimitsReader in(metadata.at(kLimitsKey));
  Limits limits{.name = in.name(), .max_batch = in.count(), .profiles = in.profiles()};
  limits.value_profiles.resize(limits.profiles.size());
  if (in.is_at_end()) return limits;  // as in the plans of release 0.1
  limits.shape_inputs = in.names();
  limits.value_profiles = in.profiles();
  limits.carried_inputs = in.names();
  for (int32_t left = in.count(); left > 0; --left) {
    const std::string binding = in.name();
    const auto format = static_cast<nv::TensorFormat>(in.count());
    limits.layouts[binding] = Layout(format, in.count());
  }
  limits.debug_tensors = in.names();
  limits.hidden_outputs = in.count();
  limits.tuned_on = in.name();
  for (int32_t left = in.count(); left > 0; --left)
    limits.weights.push_back(
        {in.name(), in.name(), static_cast<nv::WeightsRole>(in.count()), in.name()});
  limits.float32_layers = in.names();
  limits.workspace_bytes = in.number();
  return limits;
}

}  // namespace ingot::trt
