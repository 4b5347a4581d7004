#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <iomanip>

#include "common/text.hpp"

namespace ingot::integrations::ort {

/// 128 bits, in hexadecimal.
inline std::string digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return text(std::hex, std::setfill('0'), std::setw(16), hash.high64, std::setw(16), hash.low64);
}

}  // namespace ingot::integrations::ort
