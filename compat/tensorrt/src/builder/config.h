#pragma once

#include <memory>
#include <optional>

#include "plan_limits.h"
#include "timing_cache.h"

namespace ingot::trt {

class OptimizationProfile final : public nv::IOptimizationProfile,
                                  public std::enable_shared_from_this<OptimizationProfile> {
 public:
  explicit OptimizationProfile(Reporter reporter) : reporter_(reporter) {}

  bool setDimensions(const char* input, nv::OptProfileSelector select,
                     nv::Dims dims) noexcept override;
  nv::Dims getDimensions(const char* input, nv::OptProfileSelector select) const noexcept override;
  bool setShapeValues(const char* input, nv::OptProfileSelector select, const int32_t* given,
                      int32_t count) noexcept override;
  bool setShapeValuesV2(const char* input, nv::OptProfileSelector select, const int64_t* given,
                        int32_t count) noexcept override;
  int32_t getNbShapeValues(const char* input) const noexcept override;
  const int32_t* getShapeValues(const char* input,
                                nv::OptProfileSelector select) const noexcept override;
  const int64_t* getShapeValuesV2(const char* input,
                                  nv::OptProfileSelector select) const noexcept override;
  bool isValid() const noexcept override;

  void check() const;

  Profile shapes;
  Profile values;

 private:
  Reporter reporter_;
  std::map<std::string, std::array<std::vector<int32_t>, 3>> narrow_values_;
};

class Config final : public nv::IBuilderConfig {
 public:
  explicit Config(const Reporting& builder);

  int32_t addOptimizationProfile(const nv::IOptimizationProfile* given) noexcept override;
  int32_t getNbOptimizationProfiles() const noexcept override {
    return static_cast<int32_t>(profiles.size());
  }
  bool setCalibrationProfile(const nv::IOptimizationProfile* given) noexcept override;
  const nv::IOptimizationProfile* getCalibrationProfile() noexcept override {
    return calibration_profile.get();
  }
  nv::ITimingCache* createTimingCache(const void* blob, size_t size) const noexcept override;
  bool setTimingCache(const nv::ITimingCache& given, bool) noexcept override;
  const nv::ITimingCache* getTimingCache() const noexcept override {
    return cache ? &*cache : nullptr;
  }
  void setPluginsToSerialize(const char* const* paths, int32_t count) noexcept override;
  const char* getPluginToSerialize(int32_t index) const noexcept override;
  int32_t getNbPluginsToSerialize() const noexcept override {
    return static_cast<int32_t>(plugin_libraries_.size());
  }
  void reset() noexcept override;

  /// Logs what it asks for and a build does not do.
  void warn_of_unmet_requests() const;
  bool allows_refit() const;
  bool uses_cache() const { return cache && !getFlag(nv::BuilderFlag::kDISABLE_TIMING_CACHE); }

  std::vector<std::shared_ptr<const OptimizationProfile>> profiles;
  std::shared_ptr<const OptimizationProfile> calibration_profile;
  std::optional<TimingCache> cache;

 private:
  std::vector<std::string> plugin_libraries_;
};

}  // namespace ingot::trt
