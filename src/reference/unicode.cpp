#include "reference/unicode.hpp"

#include <utf8/checked.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <span>

namespace ingot::reference {
namespace {

constexpr char32_t stray_bytes = 0xDC00;

/// The letters first, first + step, ... last each map to the letter `offset` further on.
struct CaseRange {
  char32_t first;
  char32_t last;
  char32_t step;
  int32_t offset;
};

#include "reference/unicode_cases.inc"

char32_t map_case(char32_t letter, std::span<const CaseRange> ranges) {
  const auto range = std::ranges::lower_bound(ranges, letter, {}, &CaseRange::last);
  const bool is_listed = range != ranges.end() && letter >= range->first && (letter - range->first) % range->step == 0;
  return is_listed ? letter + range->offset : letter;
}

}  // namespace

std::u32string from_utf8(std::string_view bytes) {
  std::u32string letters;
  for (const auto* next = bytes.begin(); next != bytes.end();) {
    const auto* const invalid = utf8::find_invalid(next, bytes.end());
    utf8::utf8to32(next, invalid, std::back_inserter(letters));
    next = invalid;
    if (next != bytes.end()) letters += stray_bytes + static_cast<uint8_t>(*next++);
  }
  return letters;
}

std::string to_utf8(std::u32string_view letters) {
  std::string bytes;
  for (const char32_t letter : letters) {
    if (letter >> 8 == stray_bytes >> 8) {
      bytes += static_cast<char>(letter);
    } else {
      utf8::append(letter, std::back_inserter(bytes));
    }
  }
  return bytes;
}

char32_t lower_case(char32_t letter) { return map_case(letter, lower_case_ranges); }
char32_t upper_case(char32_t letter) { return map_case(letter, upper_case_ranges); }

}  // namespace ingot::reference
