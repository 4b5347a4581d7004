#pragma once

#include <string>
#include <string_view>
#include <vector>

// As much of the ZIP format as .npz files use: stored and deflated members, with 64-bit sizes.
namespace ingot::cli {

struct ZipMember {
  std::string name;
  std::string contents;
};

bool is_zip(std::string_view file);

/// The members whose names end in `suffix`, in the archive's order, with their checksums verified.
std::vector<ZipMember> unzip(std::string_view file, std::string_view suffix);

}  // namespace ingot::cli
