#include "cuda/survey.hpp"

#include <array>

#include "base/error.hpp"
#include "base/library.hpp"
#include "cuda/runtime/driver.hpp"
#include "cuda/toolchain/nvrtc_fit.hpp"
#include "cuda/toolchain/nvrtc_search.hpp"

namespace ingot::cuda {
namespace {

GpuSurvey survey_gpu(const Driver& driver, int ordinal) {
  const std::string action = text("describe GPU {}", ordinal);
  int device = 0;
  driver.check(driver.cuDeviceGet(&device, ordinal), action);
  std::array<char, 256> name = {};
  driver.check(driver.cuDeviceGetName(name.data(), name.size() - 1, device), action);
  const auto read = [&](DeviceAttribute attribute) {
    int value = 0;
    driver.check(driver.cuDeviceGetAttribute(&value, attribute, device), action);
    return value;
  };
  return {name.data(), text("sm_{}{}", read(DeviceAttribute::major_version), read(DeviceAttribute::minor_version)),
          read(DeviceAttribute::multiprocessors)};
}

}  // namespace

void* find_driver_function(const char* symbol) {
  static const Library library(Driver().path);
  return library.find(symbol);
}

DriverSurvey survey_driver() {
  const Driver driver;
  DriverSurvey survey = {driver.path, driver.version, driver.passed_over};
  int count = 0;
  driver.check(driver.cuDeviceGetCount(&count), "count the GPUs");
  for (int ordinal = 0; ordinal < count; ++ordinal) survey.gpus.push_back(survey_gpu(driver, ordinal));
  return survey;
}

NvrtcSurvey survey_nvrtc(const std::string& name, const std::string& target, int driver) {
  const int version = parse_architecture(target);
  require(version != 0, "{} is not a GPU architecture: write it as sm_86 or sm_90", quote(target));
  const Architecture gpu = Architecture::of(version);
  NvrtcSurvey survey = {.path = name, .cure = nvrtc_cure(gpu, driver)};
  try {
    const auto nvrtc = open_nvrtc(name);
    survey.path = nvrtc ? nvrtc->path() : "";
    if (!nvrtc) return survey;
    survey.version = nvrtc->version();
    check_fit(*nvrtc, gpu, driver);
    survey.target = nvrtc->nearest(gpu).name();
  } catch (const Error& error) {
    survey.problem = error.what();
  }
  return survey;
}

}  // namespace ingot::cuda
