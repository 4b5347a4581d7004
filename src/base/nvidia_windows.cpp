// Only places that an administrator or the user chose for the purpose: never the current folder, and never PATH.
#include <algorithm>

#include "base/file.hpp"
#include "base/library.hpp"
#include "base/nvidia.hpp"
#include "base/system.hpp"
#include "base/windows.hpp"

namespace ingot {
namespace {

using Paths = std::vector<std::string>;

Paths folders_named_by(std::initializer_list<const char*> variables) {
  Paths folders;
  for (const char* variable : variables) {
    if (auto folder = environment(variable); folder && windows::is_absolute(*folder))
      folders.push_back(*std::move(folder));
  }
  return folders;
}

Paths folders_to_search() {
  Paths roots = folders_named_by({"CUDA_HOME", "CUDA_PATH"});
  for (const std::string& programs : folders_named_by({"ProgramFiles"})) {
    std::ranges::move(versions_in(programs + "/NVIDIA GPU Computing Toolkit/CUDA", "v"), std::back_inserter(roots));
  }
  for (const std::string& prefix : folders_named_by({"VIRTUAL_ENV", "CONDA_PREFIX"})) {
    roots.push_back(prefix + "/Library");
    std::ranges::move(versions_in(prefix + "/Lib/site-packages/nvidia", "cu"), std::back_inserter(roots));
  }
  Paths folders = {own_folder(), own_folder() + "/nvrtc"};
  for (const std::string& root : roots) {
    for (const char* bin : {"/bin", "/bin/x64", "/bin/x86_64"}) folders.push_back(root + bin);
  }
  return folders;
}

Paths dlls_in(const std::string& folder, std::string_view prefix) {
  Paths files = versions_in(folder, prefix);
  std::erase_if(files, [](const std::string& file) { return !file.ends_with(".dll") || file.ends_with(".alt.dll"); });
  for (std::string& file : files) file = windows::narrow(windows::full_path(file));
  return files;
}

}  // namespace

const char* const driver_file_name = "nvcuda.dll";
const char* const broken_driver_cure = "Install the driver again";
const char* const lone_nvrtc_cure = "may lack its own nvrtc-builtins64 DLL; put that beside it";

Paths driver_files() { return {driver_file_name}; }

Paths nvrtc_files() {
  Paths files;
  for (const std::string& folder : folders_to_search()) {
    for (std::string& file : dlls_in(folder, "nvrtc64_")) {
      if (std::ranges::count(files, file) == 0) files.push_back(std::move(file));
    }
  }
  return files;
}

Paths nvrtc_builtins(const std::string& nvrtc) {
  return nvrtc.find_first_of("/\\:") == std::string::npos ? Paths()
                                                          : dlls_in(folder_of_file(nvrtc), "nvrtc-builtins64_");
}

bool is_guessed_nvrtc(const std::string& /*name*/) { return false; }

}  // namespace ingot
