#include "builder/config.hpp"

#include <algorithm>

namespace nvinfer1::library {
namespace {

std::shared_ptr<const Profile> shared(const IOptimizationProfile* profile) {
  return profile ? static_cast<const Profile*>(profile)->shared_from_this() : nullptr;
}

/// Null if there is none.
template <typename Numbers>
const Numbers* entry_of(const std::map<std::string, std::map<OptProfileSelector, Numbers>>& all, const char* input,
                        OptProfileSelector which) {
  const auto found = all.find(or_empty(input));
  return found != all.end() && found->second.contains(which) ? &found->second.at(which) : nullptr;
}

std::optional<Bounds> bounds_in(const std::map<std::string, std::map<OptProfileSelector, Shape>>& all,
                                const std::string& input) {
  if (!all.contains(input)) return std::nullopt;
  const auto& given = all.at(input);
  require(given.size() == 3, "a profile needs kMIN, kOPT and kMAX for input ", quote(input));
  Bounds bounds;
  std::ranges::transform(given, bounds.begin(), [](const auto& entry) { return entry.second; });
  const auto& [min, opt, max] = bounds;
  require(std::ranges::equal(min, opt, std::less_equal()) && std::ranges::equal(opt, max, std::less_equal()),
          "a profile's shapes for input ", quote(input), " must have one rank, and kMIN <= kOPT <= kMAX, but are ",
          shape_text(min), ", ", shape_text(opt), " and ", shape_text(max));
  return bounds;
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
  const Shape* found = entry_of(shapes_, input, which);
  return found ? dims_of(*found) : no_dims;
}

bool Profile::setShapeValues(const char* input, OptProfileSelector which, const int32_t* values,
                             int32_t count) noexcept {
  if (!values || count < 1 || !setShapeValuesV2(input, which, Shape(values, values + count).data(), count))
    return false;
  narrow_values_[input][which].assign(values, values + count);
  return true;
}

bool Profile::setShapeValuesV2(const char* input, OptProfileSelector which, const int64_t* values,
                               int32_t count) noexcept {
  const int32_t earlier = getNbShapeValues(input);
  if (!input || !values || count < 1 || (earlier >= 0 && earlier != count)) return false;
  values_[input][which].assign(values, values + count);
  narrow_values_[input].erase(which);
  return true;
}

int32_t Profile::getNbShapeValues(const char* input) const noexcept {
  const auto found = values_.find(or_empty(input));
  return found == values_.end() ? -1 : static_cast<int32_t>(found->second.begin()->second.size());
}

const int32_t* Profile::getShapeValues(const char* input, OptProfileSelector which) const noexcept {
  const auto* found = entry_of(narrow_values_, input, which);
  return found ? found->data() : nullptr;
}

const int64_t* Profile::getShapeValuesV2(const char* input, OptProfileSelector which) const noexcept {
  const Shape* found = entry_of(values_, input, which);
  return found ? found->data() : nullptr;
}

std::optional<Bounds> Profile::bounds_of(const std::string& input) const { return bounds_in(shapes_, input); }

std::optional<Bounds> Profile::values_of(const std::string& input) const { return bounds_in(values_, input); }

bool Profile::isValid() const noexcept {
  try {
    for (const auto& entry : shapes_) bounds_of(entry.first);
    for (const auto& entry : values_) values_of(entry.first);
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

Refittable Config::refittable() const {
  const bool has_all = getFlag(BuilderFlag::kREFIT) || getFlag(BuilderFlag::kREFIT_IDENTICAL);
  if (!getFlag(BuilderFlag::kREFIT_INDIVIDUAL)) return has_all || strips_weights() ? Refittable::all : Refittable::none;
  require(!has_all, "BuilderFlag::kREFIT_INDIVIDUAL cannot be used with kREFIT or kREFIT_IDENTICAL");
  return Refittable::marked;
}

bool Config::asks_for_dla() const {
  const auto is_dla = [](const auto& choice) { return choice.second == DeviceType::kDLA; };
  return getDefaultDeviceType() == DeviceType::kDLA || std::ranges::any_of(devices_, is_dla);
}

}  // namespace nvinfer1::library
