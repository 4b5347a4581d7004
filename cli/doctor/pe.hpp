#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace ingot::cli {

/// An entry point is its name, or "#12" for the ordinal 12.
struct PeImport {
  std::string library;
  std::vector<std::string> entry_points;
  /// Loaded at the first call, and not when the program starts.
  bool is_delayed = false;
};

/// What Windows' loader reads of a program or DLL.
struct PeFile {
  /// As "x64".
  std::string machine;
  /// A .NET assembly, whose code may suit any machine.
  bool is_managed = false;
  std::vector<PeImport> imports;
  std::set<std::string> exports;
};

/// By its first bytes.
bool is_pe_file(const std::string& path);

/// Throws the reason for a damaged file, or for another kind.
PeFile read_pe(const std::string& path);

}  // namespace ingot::cli
