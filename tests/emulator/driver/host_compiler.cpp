#include "emulator/driver/host_compiler.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <sstream>

#include "base/file.hpp"
#include "base/hash.hpp"
#include "emulator/driver/call.hpp"

namespace ingot::emulator {
namespace {

namespace fs = std::filesystem;

/// Integers wrap and types may alias, as the kernels expect of NVRTC. memory.cpp says what the sanitizer is for.
constexpr std::string_view host_flags =
    "-std=c++17 -O1 -pipe -w -Wno-narrowing -fwrapv -fno-strict-aliasing -fsigned-char -fno-math-errno -fno-exceptions "
    "-fno-stack-protector -fsanitize=thread -fPIC -fvisibility=hidden -shared -nostdlib -D__CUDACC_VER_MAJOR__=12 "
    "-D__CUDACC_VER_MINOR__=9";

std::string contents_of(const fs::path& path) { return (std::stringstream() << std::ifstream(path).rdbuf()).str(); }

/// Covers all that a kernel is compiled with, besides its image.
const std::string& headers_digest() {
  static const std::string known = [] {
    std::map<fs::path, std::string> headers;
    for (const fs::directory_entry& file : fs::recursive_directory_iterator(EMULATOR_SOURCES)) {
      if (file.path().extension() == ".cuh" || file.path().filename() == "interface.hpp")
        headers[file.path()] = contents_of(file.path());
    }
    std::string all = EMULATOR_COMPILER " " __VERSION__;
    for (const auto& [path, contents] : headers) all += contents;
    return digest(all);
  }();
  return known;
}

fs::path own_library() {
  Dl_info info;
  dladdr(reinterpret_cast<void*>(own_library), &info);
  return fs::absolute(info.dli_fname);
}

/// Builds in a folder of its own and then renames that, as other processes may want the same kernel.
void build_in(const fs::path& folder, const Image& image, const std::string& name, const std::string& flags) {
  fs::create_directories(folder.parent_path());
  std::string draft_name = folder.string() + "-XXXXXX";
  insist(mkdtemp(draft_name.data()) != nullptr, Result::invalid_image, "cannot make {}", draft_name);
  const fs::path draft = draft_name;
  for (const auto& [file, contents] : image.files) {
    fs::create_directories((draft / file).parent_path());
    std::ofstream(draft / file) << contents;
  }
  std::ofstream(draft / "main.cpp") << text("#include \"cuda_cpp.cuh\"\n#include \"{}\"\nEXPORT_KERNEL({})\n",
                                            Image::main_file, name);
  // Paths print in double quotes.
  std::stringstream command;
  command << "cd " << draft << " && " << fs::path(EMULATOR_COMPILER) << ' ' << flags << " -I. -I"
          << fs::path(EMULATOR_SOURCES) << " -fdebug-prefix-map=" << draft << '=' << folder << " main.cpp "
          << own_library() << " -o kernel.so > log 2>&1";
  const bool has_compiled = std::system(command.str().c_str()) == 0;
  insist(has_compiled, Result::invalid_image, "the emulator cannot compile it in {}: {}", draft.string(),
         contents_of(draft / "log"));
  std::error_code lost_the_race;
  fs::rename(draft, folder, lost_the_race);
  if (lost_the_race) fs::remove_all(draft);
}

}  // namespace

HostKernel compile_for_host(const Image& image, const std::string& name) {
  const std::string flags = text("{} -D__CUDA_ARCH__={}0 {}", host_flags, image.architecture,
                                 environment("INGOT_EMULATOR_FLAGS").value_or(""));
  const fs::path folder = fs::path(environment("INGOT_EMULATOR_CACHE").value_or(EMULATOR_CACHE)) /
                          text("{}-{}", name, digest(headers_digest() + flags + image.write()));
  if (!fs::exists(folder)) build_in(folder, image, name, flags);

  void* library = dlopen((folder / "kernel.so").c_str(), RTLD_NOW);
  if (library == nullptr) throw Refusal{Result::invalid_image, dlerror()};
  const auto* cluster_size = static_cast<const unsigned*>(dlsym(library, "emulated_cluster_size"));
  return {static_cast<const EntryPoint*>(dlsym(library, "emulated_entry_point")), cluster_size ? *cluster_size : 1};
}

}  // namespace ingot::emulator
