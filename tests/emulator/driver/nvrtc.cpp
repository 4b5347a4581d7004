// The emulated NVRTC. It compiles nothing, and so reports no errors: see image.hpp.
#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/text.hpp"
#include "emulator/driver/image.hpp"

namespace ingot::emulator {
namespace {

constexpr int known_architectures[] = {70, 75, 80, 86, 87, 89, 90, 100, 120};

struct NvrtcProgram {
  Image image;
  std::string output;
};

/// Adds a file and the headers that it includes.
void add_file(Image& image, const std::string& name, std::string_view contents,
              const std::map<std::string, std::string_view>& headers) {
  if (!image.files.emplace(name, contents).second) return;
  for (const auto& [header, header_contents] : headers) {
    if (contents.find(text("#include \"{}\"", header)) != std::string_view::npos)
      add_file(image, header, header_contents, headers);
  }
}

}  // namespace

extern "C" {

/// No real NVRTC has this version, so Ingot's cache keeps the emulator's images apart from real ones.
int nvrtcVersion(int* major, int* minor) {
  *major = 12;
  *minor = 99;
  return 0;
}

const char* nvrtcGetErrorString(int /*result*/) { return "NVRTC_ERROR_INVALID_OPTION"; }

int nvrtcGetNumSupportedArchs(int* count) {
  *count = std::size(known_architectures);
  return 0;
}

int nvrtcGetSupportedArchs(int* architectures) {
  std::ranges::copy(known_architectures, architectures);
  return 0;
}

int nvrtcCreateProgram(NvrtcProgram** program, const char* source, const char* /*name*/, int count,
                       const char* const* contents, const char* const* names) {
  std::map<std::string, std::string_view> headers;
  for (int i = 0; i < count; ++i) headers[names[i]] = contents[i];
  *program = new NvrtcProgram;
  add_file((*program)->image, Image::main_file, source, headers);
  // The twins take the place of these.
  std::erase_if((*program)->image.files, [](const auto& file) { return file.first.starts_with("ptx/"); });
  return 0;
}

int nvrtcDestroyProgram(NvrtcProgram** program) {
  delete *program;
  return 0;
}

int nvrtcCompileProgram(NvrtcProgram* program, int count, const char* const* options) {
  constexpr int invalid_option = 5;
  const auto* target = std::find_if(options, options + count,
                                    [](std::string_view option) { return option.starts_with("--gpu-architecture="); });
  if (target == options + count) return invalid_option;
  program->image.architecture = std::atoi(std::strrchr(*target, '_') + 1);
  program->image.is_cubin = std::strstr(*target, "=sm_") != nullptr;
  program->output = program->image.write();
  return 0;
}

int nvrtcGetProgramLogSize(NvrtcProgram* /*program*/, size_t* size) {
  *size = 1;
  return 0;
}

int nvrtcGetProgramLog(NvrtcProgram* /*program*/, char* log) {
  *log = '\0';
  return 0;
}

int nvrtcGetPTXSize(NvrtcProgram* program, size_t* size) {
  *size = program->output.size() + 1;
  return 0;
}

int nvrtcGetPTX(NvrtcProgram* program, char* image) {
  std::memcpy(image, program->output.c_str(), program->output.size() + 1);
  return 0;
}

int nvrtcGetCUBINSize(NvrtcProgram* program, size_t* size) { return nvrtcGetPTXSize(program, size); }
int nvrtcGetCUBIN(NvrtcProgram* program, char* image) { return nvrtcGetPTX(program, image); }
}

}  // namespace ingot::emulator
