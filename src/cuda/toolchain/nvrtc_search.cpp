#include "cuda/toolchain/nvrtc_search.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/library.hpp"

namespace ingot::cuda {
namespace {

using Paths = std::vector<std::string>;

/// The loader finds these in its cache, on the host program's own search path, or already open.
constexpr std::string_view sonames[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so.11.1",
                                        "libnvrtc.so.11.0"};

/// The entries of a folder whose names start with `prefix`, the highest versions first.
Paths entries(const std::string& folder, std::string_view prefix) {
  Paths paths;
  for (const std::string& name : list_folder(folder)) {
    if (name.starts_with(prefix)) paths.insert(paths.begin(), text("{}/{}", folder, name));
  }
  return paths;
}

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
  folders.push_back(own_folder() + "/nvrtc");
  Paths toolkits;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (auto toolkit = environment(variable)) toolkits.push_back(*std::move(toolkit));
  }
  for (const char* parent : {"/usr/local", "/opt"}) {
    for (std::string& toolkit : entries(parent, "cuda")) toolkits.push_back(std::move(toolkit));
  }
  for (const std::string& toolkit : toolkits) folders.push_back(toolkit + "/lib64");

  // Ingot itself may be installed as a wheel, beside NVIDIA's.
  Paths package_folders = {own_folder() + "/..", own_folder() + "/../.."};
  for (const std::string& prefix : python_prefixes()) {
    folders.push_back(prefix + "/lib");
    for (const std::string& python : entries(prefix + "/lib", "python3")) {
      package_folders.insert(package_folders.end(), {python + "/site-packages", python + "/dist-packages"});
    }
  }
  for (const std::string& packages : package_folders) {
    for (const std::string& wheel : entries(packages + "/nvidia", "cu")) folders.push_back(wheel + "/lib");
  }
  for (std::string& folder : system_library_folders()) folders.push_back(std::move(folder));
  return folders;
}

}  // namespace

std::vector<std::string> nvrtc_candidates() {
  if (const auto named = environment("INGOT_NVRTC")) return {*named};
  Paths candidates;
  for (const std::string& folder : folders_to_search()) {
    for (const std::string& name : entries(folder, "libnvrtc.so.")) {
      std::string file = real_path(name);
      if (std::ranges::count(candidates, file) == 0) candidates.push_back(std::move(file));
    }
  }
  candidates.insert(candidates.end(), std::begin(sonames), std::end(sonames));
  return candidates;
}

std::shared_ptr<const Nvrtc> open_nvrtc(const std::string& name) {
  // NVRTC opens its built-in functions by a bare name, which finds a library that is already loaded.
  if (const size_t slash = name.rfind('/'); slash != std::string::npos) {
    for (const std::string& builtins : entries(name.substr(0, slash), "libnvrtc-builtins.so.")) Library{builtins};
  }
  try {
    return std::make_shared<Nvrtc>(name);
  } catch (const Error& error) {
    if (std::ranges::count(sonames, name) > 0 && is_absent(error, name)) return nullptr;
    throw;
  }
}

}  // namespace ingot::cuda
