#include "config.h"

namespace ingot::trt {
namespace {

/// Null if the profile lacks the input.
template <class Entries>
auto* entry_of(const Entries& entries, const char* input, nv::OptProfileSelector select) {
  const auto found = entries.find(std::string(text_of(input)));
  return found == entries.end() ? nullptr
                                : &element(found->second, static_cast<int>(select), "selector");
}

std::shared_ptr<const OptimizationProfile> checked_profile(const nv::IOptimizationProfile* given) {
  if (!given) fail("the profile is null");
  const auto& profile = static_cast<const OptimizationProfile&>(*given);
  profile.check();
  return profile.shared_from_this();
}

}  // namespace

bool OptimizationProfile::setDimensions(const char* input, nv::OptProfileSelector select,
                                        nv::Dims dims) noexcept {
  return succeeds(reporter_, "setDimensions", [&] {
    const Shape shape = shape_of(dims);
    if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
      fail("{} has a size below 0", to_string(shape));
    element(shapes[std::string(text_of(input))], static_cast<int>(select), "selector") = shape;
  });
}

nv::Dims OptimizationProfile::getDimensions(const char* input,
                                            nv::OptProfileSelector select) const noexcept {
  return guarded(reporter_, "getDimensions", [&] {
    const Shape* shape = entry_of(shapes, input, select);
    return shape ? dims_of(*shape) : kInvalidDims;
  });
}

bool OptimizationProfile::setShapeValues(const char* input, nv::OptProfileSelector select,
                                         const int32_t* given, int32_t count) noexcept {
  const Shape wide(given, given + (given ? std::max(count, 0) : 0));
  return setShapeValuesV2(input, select, given ? wide.data() : nullptr, count);
}

bool OptimizationProfile::setShapeValuesV2(const char* input, nv::OptProfileSelector select,
                                           const int64_t* given, int32_t count) noexcept {
  return succeeds(reporter_, "setShapeValues", [&] {
    if (count < 0 || (count > 0 && !given)) fail("there are no values");
    const std::string name(text_of(input));
    element(values[name], static_cast<int>(select), "selector").assign(given, given + count);
    narrow_values_[name][static_cast<int>(select)].assign(given, given + count);
  });
}

int32_t OptimizationProfile::getNbShapeValues(const char* input) const noexcept {
  const auto found = values.find(std::string(text_of(input)));
  if (found == values.end()) return -1;
  return static_cast<int32_t>(std::ranges::max(found->second, {}, &Shape::size).size());
}

const int32_t* OptimizationProfile::getShapeValues(const char* input,
                                                   nv::OptProfileSelector select) const noexcept {
  return guarded(reporter_, "getShapeValues", [&] {
    const auto* found = entry_of(narrow_values_, input, select);
    return found ? found->data() : nullptr;
  });
}

const int64_t* OptimizationProfile::getShapeValuesV2(const char* input,
                                                     nv::OptProfileSelector select) const noexcept {
  return guarded(reporter_, "getShapeValuesV2", [&] {
    const auto* found = entry_of(values, input, select);
    return found ? found->data() : nullptr;
  });
}

bool OptimizationProfile::isValid() const noexcept {
  return succeeds(reporter_, "isValid", [&] { check(); });
}

void OptimizationProfile::check() const {
  for (const Profile* bounds : {&shapes, &values})
    for (const auto& [input, given] : *bounds)
      if (!fits_within(given[0], given[1]) || !fits_within(given[1], given[2]))
        fail("the profile of '{}' needs kMIN <= kOPT <= kMAX, but has {}, {} and {}", input,
             to_string(given[0]), to_string(given[1]), to_string(given[2]));
}

Config::Config(const Reporting& builder) {
  reportLike(builder);
  setMaxWorkspaceSize(device_memory_bytes());
}

int32_t Config::addOptimizationProfile(const nv::IOptimizationProfile* given) noexcept {
  const bool is_added = succeeds(*this, "addOptimizationProfile",
                                 [&] { profiles.push_back(checked_profile(given)); });
  return is_added ? getNbOptimizationProfiles() - 1 : -1;
}

bool Config::setCalibrationProfile(const nv::IOptimizationProfile* given) noexcept {
  return succeeds(*this, "setCalibrationProfile",
                  [&] { calibration_profile = checked_profile(given); });
}

nv::ITimingCache* Config::createTimingCache(const void* blob, size_t size) const noexcept {
  return guarded(*this, "createTimingCache", [&] {
    return new TimingCache({static_cast<const char*>(blob), blob ? size : 0});
  });
}

bool Config::setTimingCache(const nv::ITimingCache& given, bool) noexcept {
  cache.emplace(static_cast<const TimingCache&>(given));
  return true;
}

void Config::setPluginsToSerialize(const char* const* paths, int32_t count) noexcept {
  plugin_libraries_.clear();
  for (int32_t i = 0; paths && i < count; ++i) plugin_libraries_.emplace_back(text_of(paths[i]));
}

const char* Config::getPluginToSerialize(int32_t index) const noexcept {
  return guarded(*this, "getPluginToSerialize",
                 [&] { return element(plugin_libraries_, index, "library").c_str(); });
}

void Config::reset() noexcept {
  const Config fresh(static_cast<const Reporting&>(*this));
  setFlags(fresh.getFlags());
  setMaxWorkspaceSize(fresh.getMaxWorkspaceSize());
  setBuilderOptimizationLevel(fresh.getBuilderOptimizationLevel());
  setDefaultDeviceType(fresh.getDefaultDeviceType());
  setDLACore(fresh.getDLACore());
  setEngineCapability(fresh.getEngineCapability());
  setRuntimePlatform(fresh.getRuntimePlatform());
  setInt8Calibrator(nullptr);
  setProgressMonitor(nullptr);
  setAlgorithmSelector(nullptr);
  profiles.clear();
  calibration_profile = nullptr;
  cache.reset();
  plugin_libraries_.clear();
}

bool Config::allows_refit() const {
  using enum nv::BuilderFlag;
  return getFlag(kREFIT) || getFlag(kREFIT_IDENTICAL) || getFlag(kREFIT_INDIVIDUAL) ||
         getFlag(kSTRIP_PLAN);
}

void Config::warn_of_unmet_requests() const {
  using enum nv::BuilderFlag;
  const auto warn_if = [](bool condition, std::string_view message) {
    if (condition) log(Severity::warning, message);
  };
  const nv::EngineCapability capability = getEngineCapability();
  warn_if(getDefaultDeviceType() == nv::DeviceType::kDLA || getDLACore() >= 0 ||
              capability == nv::EngineCapability::kDLA_STANDALONE,
          "Ingot does not use a DLA; every layer runs on the GPU");
  warn_if(getFlag(kSAFETY_SCOPE) || capability == nv::EngineCapability::kSAFETY,
          "Ingot is not certified for safety; this is an ordinary engine");
  warn_if(getFlag(kFP8) || getFlag(kBF16) || getFlag(kINT4) || getFlag(kFP4),
          "Ingot chooses none of bf16, fp8, int4 and fp4 by itself; those flags have no effect");
  warn_if(getFlag(kSTRIP_PLAN), "the plan keeps its weights, and can be refitted");
  warn_if(getFlag(kWEIGHT_STREAMING), "Ingot does not stream weights; all are on the device");
  warn_if(getRuntimePlatform() != nv::RuntimePlatform::kSAME_AS_BUILD, "Ingot runs on Linux alone");
  warn_if(!plugin_libraries_.empty(),
          "a plan holds no plugin libraries; load them before the plan");
}

}  // namespace ingot::trt
