#include "cuda/toolchain/nvrtc_search.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/library.hpp"

namespace ingot::cuda {
namespace {

using Paths = std::vector<std::string>;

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
  const std::string search_path = environment("PATH").value_or("") + ':';
  for (size_t start = 0, end = 0; (end = search_path.find(':', start)) != std::string::npos; start = end + 1) {
    const std::string folder = search_path.substr(start, end - start);
    if (folder.starts_with('/') && is_file(folder + "/python3")) prefixes.push_back(folder + "/..");
  }
  if (const auto home = environment("HOME")) prefixes.push_back(*home + "/.local");
  return prefixes;
}

Paths folders_to_search() {
  Paths folders = {own_folder() + "/nvrtc"};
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
  return folders;
}

}  // namespace

std::vector<std::string> nvrtc_candidates() {
  if (const auto named = environment("INGOT_NVRTC")) return {*named};
  Paths candidates;
  for (const std::string& folder : folders_to_search()) {
    // The other names in a folder are links to the same file.
    const Paths libraries = entries(folder, "libnvrtc.so.");
    if (!libraries.empty()) candidates.push_back(libraries.front());
  }
  candidates.insert(candidates.end(),
                    {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so.11.1", "libnvrtc.so.11.0"});
  return candidates;
}

std::shared_ptr<const Nvrtc> open_nvrtc(const std::string& name) {
  // NVRTC opens its built-in functions by a bare name, which finds a library that is already loaded.
  if (const size_t slash = name.rfind('/'); slash != std::string::npos) {
    for (const std::string& builtins : entries(name.substr(0, slash), "libnvrtc-builtins.so.")) Library{builtins};
  }
  return std::make_shared<Nvrtc>(name);
}

}  // namespace ingot::cuda
