#include <algorithm>

#include "base/file.hpp"
#include "base/library.hpp"
#include "base/nvidia.hpp"
#include "base/system.hpp"

namespace ingot {
namespace {

using Paths = std::vector<std::string>;

/// The loader finds these in its cache, on the host program's own search path, or already open.
constexpr std::string_view sonames[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so.11.1",
                                        "libnvrtc.so.11.0"};

/// The roots of the Python environments that the user seems to work in.
Paths python_prefixes() {
  Paths prefixes;
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (auto prefix = environment(variable)) prefixes.push_back(*std::move(prefix));
  }
  for (const std::string& folder : search_path("PATH")) {
    if (is_file(folder + "/python3")) prefixes.push_back(folder + "/..");
  }
  if (const auto home = environment("HOME")) prefixes.push_back(*home + "/.local");
  return prefixes;
}

Paths folders_to_search() {
  Paths folders = search_path("LD_LIBRARY_PATH");
  const auto add_wheels_in = [&](const std::string& packages) {
    for (const std::string& wheel : versions_in(packages + "/nvidia", "cu")) folders.push_back(wheel + "/lib");
  };
  // What was installed with Ingot, which may itself be a wheel, comes before the machine's toolkits.
  folders.push_back(own_folder() + "/nvrtc");
  add_wheels_in(own_folder() + "/..");
  add_wheels_in(own_folder() + "/../..");

  Paths toolkits;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (auto toolkit = environment(variable)) toolkits.push_back(*std::move(toolkit));
  }
  for (const char* parent : {"/usr/local", "/opt"}) {
    for (std::string& toolkit : versions_in(parent, "cuda")) toolkits.push_back(std::move(toolkit));
  }
  for (const std::string& toolkit : toolkits) folders.push_back(toolkit + "/lib64");

  for (const std::string& prefix : python_prefixes()) {
    folders.push_back(prefix + "/lib");
    for (const std::string& python : versions_in(prefix + "/lib", "python3")) {
      add_wheels_in(python + "/site-packages");
      add_wheels_in(python + "/dist-packages");
    }
  }
  for (std::string& folder : system_library_folders()) folders.push_back(std::move(folder));
  return folders;
}

}  // namespace

const char* const driver_file_name = "libcuda.so.1";
const char* const broken_driver_cure = "Take that file off LD_LIBRARY_PATH, or install the driver again";
const char* const lone_nvrtc_cure = "may lack its own libnvrtc-builtins; put its folder first on LD_LIBRARY_PATH";

/// The loader's own choice, and then the copies that it may hide.
Paths driver_files() {
  Paths files = {driver_file_name};
  for (const auto& folders : {search_path("LD_LIBRARY_PATH"), system_library_folders()}) {
    for (const std::string& folder : folders) {
      if (const std::string file = text("{}/{}", folder, driver_file_name); is_file(file)) files.push_back(file);
    }
  }
  return files;
}

Paths nvrtc_files() {
  Paths candidates;
  for (const std::string& folder : folders_to_search()) {
    for (const std::string& name : versions_in(folder, "libnvrtc.so.")) {
      std::string file = real_path(name);
      if (std::ranges::count(candidates, file) == 0) candidates.push_back(std::move(file));
    }
  }
  candidates.insert(candidates.end(), std::begin(sonames), std::end(sonames));
  return candidates;
}

Paths nvrtc_builtins(const std::string& nvrtc) {
  return nvrtc.find('/') == std::string::npos ? Paths() : versions_in(folder_of_file(nvrtc), "libnvrtc-builtins.so.");
}

bool is_guessed_nvrtc(const std::string& name) { return std::ranges::count(sonames, name) > 0; }

}  // namespace ingot
