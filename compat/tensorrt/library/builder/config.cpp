#include "builder/config.hpp"

#include <algorithm>

namespace nvinfer1::library {
namespace {

std::shared_ptr<const Profile> shared(const IOptimizationProfile* profile) {
  return profile ? static_cast<const Profile*>(profile)->shared_from_this() : nullptr;
}

}  // namespace

bool Profile::setDimensions(const char* input, OptProfileSelector which, const Dims& dims) noexcept {
  if (!input || dims.nbDims < 0 || dims.nbDims > Dims::MAX_DIMS) return false;
  const Shape shape = shape_of(dims);
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) return false;
  shapes_[input][which] = shape;
  return true;
}

Dims Profile::dimensions(const char* input, OptProfileSelector which) const noexcept {
  const auto found = shapes_.find(or_empty(input));
  return found != shapes_.end() && found->second.contains(which) ? dims_of(found->second.at(which)) : no_dims;
}

std::optional<Bounds> Profile::bounds_of(const std::string& input) const {
  if (!shapes_.contains(input)) return std::nullopt;
  const auto& given = shapes_.at(input);
  require(given.size() == 3, "a profile needs kMIN, kOPT and kMAX for input ", quote(input));
  Bounds bounds;
  std::ranges::transform(given, bounds.begin(), [](const auto& entry) { return entry.second; });
  const auto& [min, opt, max] = bounds;
  require(std::ranges::equal(min, opt, std::less_equal()) && std::ranges::equal(opt, max, std::less_equal()),
          "a profile's shapes for input ", quote(input), " must have one rank, and kMIN <= kOPT <= kMAX, but are ",
          shape_text(min), ", ", shape_text(opt), " and ", shape_text(max));
  return bounds;
}

bool Profile::isValid() const noexcept {
  try {
    for (const auto& entry : shapes_) bounds_of(entry.first);
    return true;
  } catch (const ingot::Error&) {
    return false;
  }
}

int32_t Config::addOptimizationProfile(const IOptimizationProfile* profile) noexcept {
  if (!profile) return -1;
  profiles.push_back(shared(profile));
  return getNbOptimizationProfiles() - 1;
}

bool Config::setCalibrationProfile(const IOptimizationProfile* profile) noexcept {
  calibration_profile = shared(profile);
  return profile != nullptr;
}

void Config::reset() noexcept {
  std::destroy_at(this);
  std::construct_at(this);
}

bool Config::asks_for_dla() const {
  const auto is_dla = [](const auto& choice) { return choice.second == DeviceType::kDLA; };
  return getDefaultDeviceType() == DeviceType::kDLA || std::ranges::any_of(devices_, is_dla);
}

}  // namespace nvinfer1::library
