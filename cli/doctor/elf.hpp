#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ingot::cli {

struct ElfSymbol {
  std::string name;
  /// As "GLIBC_2.34"; empty if it has none.
  std::string version;
};

/// What the dynamic loader reads of a program or library.
struct ElfFile {
  uint16_t machine = 0;
  /// The loader that a program asks for. Libraries have none.
  std::string interpreter;
  std::string soname;
  std::vector<std::string> needed;
  std::optional<std::string> rpath;
  std::optional<std::string> runpath;
  std::vector<ElfSymbol> defined;
  /// Weak references, which may stay unresolved, are left out.
  std::vector<ElfSymbol> undefined;
};

/// Whether the loader would consider the file for a 64-bit program of this machine, or pass over it.
bool suits_machine(const std::string& path, uint16_t machine);

/// Reads little-endian 64-bit files, and throws the reason for any other or for a damaged one.
ElfFile read_elf(const std::string& path);

}  // namespace ingot::cli
