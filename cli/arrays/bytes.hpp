#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "text.hpp"

namespace ingot::cli {

static_assert(std::endian::native == std::endian::little);

inline void require_within(uint64_t file_size, uint64_t offset, uint64_t size) {
  if (offset > file_size || size > file_size - offset) {
    fail("it is cut short or damaged: expected {} bytes at offset {}, but it ends at {}; save or copy it again", size,
         offset, file_size);
  }
}

/// A part of a file, whose position and size may themselves come from the file.
inline std::string_view part(std::string_view file, uint64_t offset, uint64_t size) {
  require_within(file.size(), offset, size);
  return file.substr(offset, size);
}

template <typename Integer>
uint64_t little_endian(std::string_view file, uint64_t offset) {
  Integer value = 0;
  std::memcpy(&value, part(file, offset, sizeof value).data(), sizeof value);
  return value;
}

}  // namespace ingot::cli
