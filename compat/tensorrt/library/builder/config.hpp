#pragma once

#include <map>

#include "network/weight_names.hpp"

namespace nvinfer1::library {

/// Shared, since a configuration may outlive the builder that made its profiles.
class Profile final : public IOptimizationProfile, public std::enable_shared_from_this<Profile> {
 public:
  bool setDimensions(const char* input, OptProfileSelector which, const Dims& dims) noexcept override;
  bool setShapeValues(const char* input, OptProfileSelector which, const int32_t* values,
                      int32_t count) noexcept override;
  bool setShapeValuesV2(const char* input, OptProfileSelector which, const int64_t* values,
                        int32_t count) noexcept override;
  int32_t getNbShapeValues(const char* input) const noexcept override;
  const int32_t* getShapeValues(const char* input, OptProfileSelector which) const noexcept override;
  const int64_t* getShapeValuesV2(const char* input, OptProfileSelector which) const noexcept override;
  bool isValid() const noexcept override;

  /// None if it says nothing of that input. Throws if it says too little, or its bounds are out of order.
  std::optional<Bounds> bounds_of(const std::string& input) const;
  /// The same for the elements of a shape tensor.
  std::optional<Bounds> values_of(const std::string& input) const;

 private:
  Dims dimensions(const char* input, OptProfileSelector which) const noexcept override;

  template <typename Numbers>
  using ByInput = std::map<std::string, std::map<OptProfileSelector, Numbers>>;

  ByInput<Shape> shapes_;
  ByInput<Shape> values_;
  ByInput<std::vector<int32_t>> narrow_values_;
};

class TimingCache final : public ITimingCache {
 public:
  IHostMemory* serialize() const noexcept override { return make_host_memory("Ingot keeps its own timing cache.\n"); }
};

class Config final : public IBuilderConfig {
 public:
  int32_t addOptimizationProfile(const IOptimizationProfile* profile) noexcept override;
  int32_t getNbOptimizationProfiles() const noexcept override { return static_cast<int32_t>(profiles.size()); }
  bool setCalibrationProfile(const IOptimizationProfile* profile) noexcept override;
  const IOptimizationProfile* getCalibrationProfile() noexcept override { return calibration_profile.get(); }
  void setDeviceType(const ILayer* layer, DeviceType type) noexcept override { devices_[layer] = type; }
  DeviceType getDeviceType(const ILayer* layer) const noexcept override {
    return isDeviceTypeSet(layer) ? devices_.at(layer) : getDefaultDeviceType();
  }
  bool isDeviceTypeSet(const ILayer* layer) const noexcept override { return devices_.contains(layer); }
  void resetDeviceType(const ILayer* layer) noexcept override { devices_.erase(layer); }
  void reset() noexcept override;
  ITimingCache* createTimingCache(const void*, size_t) const noexcept override { return new TimingCache; }
  const ITimingCache* getTimingCache() const noexcept override { return &timing_cache_; }

  bool asks_for_dla() const;
  bool strips_weights() const { return getFlag(BuilderFlag::kSTRIP_PLAN) || getFlag(BuilderFlag::kWEIGHTLESS); }
  Refittable refittable() const;

  std::vector<std::shared_ptr<const Profile>> profiles;
  std::shared_ptr<const Profile> calibration_profile;

 private:
  std::map<const ILayer*, DeviceType> devices_;
  TimingCache timing_cache_;
};

}  // namespace nvinfer1::library
