#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace ingot::emulator {

/// What the emulated NVRTC gives in place of a cubin or PTX: the source itself, as text. The driver compiles it when it
/// is first launched, so the many kernels of an engine that never run cost nothing.
struct Image {
  static constexpr const char* main_file = "kernel.cu";

  int architecture = 0;
  bool is_cubin = false;
  /// They are found by their names.
  std::map<std::string, std::string> files;

  std::string write() const;
  /// Gives nothing for the output of a real compiler.
  static std::optional<Image> read(std::string_view text);
};

}  // namespace ingot::emulator
