#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "arrays/stream.hpp"

// As much of the ZIP format as .npz files use: stored and deflated members, with 64-bit sizes.
namespace ingot::cli {

struct ZipMember {
  std::string name;
  /// Verifies the checksum on reaching the end.
  ReadBytes read;
};

bool is_zip(std::string_view file);

/// The members whose names end in `suffix`, in the archive's order.
std::vector<ZipMember> open_zip(const Contents& file, std::string_view suffix);

}  // namespace ingot::cli
