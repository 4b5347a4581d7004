#pragma once

#include <string>
#include <vector>

// What this machine has, for diagnosis. Versions are as CUDA numbers them: 12040 is 12.4.
namespace ingot::cuda {

struct GpuSurvey {
  std::string name;
  std::string target;
  int multiprocessors = 0;
};

struct DriverSurvey {
  std::string path;
  int version = 0;
  std::vector<std::string> passed_over;
  std::vector<GpuSurvey> gpus;
};

/// Throws Fault::device, with the cure, if no driver works. It makes no context, so it takes none of a GPU's memory.
DriverSurvey survey_driver();

/// Gives null if the driver lacks it. It throws as `survey_driver` does.
void* find_driver_function(const char* symbol);

struct NvrtcSurvey {
  /// Empty if the name was a guess, and there is no such library.
  std::string path;
  int version = 0;
  /// What it compiles for when asked for the target: that, or an older architecture.
  std::string target;
  /// Why it cannot be used, if so.
  std::string problem;
  /// How to get one that suits the target and the driver.
  std::string cure;
};

/// Tries one of `nvrtc_candidates()` for a target such as "sm_86" and a driver's version, or 0 for any driver.
NvrtcSurvey survey_nvrtc(const std::string& name, const std::string& target, int driver);

}  // namespace ingot::cuda
