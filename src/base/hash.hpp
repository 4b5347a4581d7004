#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace ingot {

/// XXH3, so values are the same on every machine and may be stored.
uint64_t hash_bytes(std::span<const std::byte> bytes);
inline uint64_t hash_text(std::string_view text) { return hash_bytes(std::as_bytes(std::span(text))); }

constexpr uint64_t hash_combine(uint64_t seed, uint64_t value) {
  const uint64_t mixed = (seed ^ (value + 0x9e3779b97f4a7c15)) * 0xff51afd7ed558ccd;
  return mixed ^ (mixed >> 29);
}

/// 128 bits as 32 hexadecimal digits: wide enough to stand for the text in a cache.
std::string digest(std::string_view text);

}  // namespace ingot
