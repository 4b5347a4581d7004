#include "reference/unicode.hpp"

#include <bit>
#include <cstdint>
#include <locale>
#include <stdexcept>

namespace ingot::reference {
namespace {

constexpr char32_t stray_bytes = 0xDC00;

int encoded_length(char32_t letter) { return letter < 0x80 ? 1 : letter < 0x800 ? 2 : letter < 0x10000 ? 3 : 4; }

const std::locale& unicode_locale() {
  static const std::locale locale = [] {
    try {
      return std::locale("C.UTF-8");
    } catch (const std::runtime_error&) {
      return std::locale::classic();
    }
  }();
  return locale;
}

}  // namespace

std::u32string from_utf8(std::string_view bytes) {
  std::u32string letters;
  while (!bytes.empty()) {
    const auto first = static_cast<uint8_t>(bytes[0]);
    const int ones = std::countl_one(first);
    char32_t letter = first & (0x7F >> ones);
    int length = 1;
    for (; length < ones && length < std::ssize(bytes) && (bytes[length] & 0xC0) == 0x80; ++length) {
      letter = letter << 6 | (bytes[length] & 0x3F);
    }
    const bool is_letter = letter < 0xD800 || (letter > 0xDFFF && letter <= 0x10FFFF);
    const bool is_valid = ones == 0 || (ones > 1 && length == ones && length == encoded_length(letter) && is_letter);
    letters += is_valid ? letter : stray_bytes + first;
    bytes.remove_prefix(is_valid ? length : 1);
  }
  return letters;
}

std::string to_utf8(std::u32string_view letters) {
  std::string bytes;
  for (const char32_t letter : letters) {
    const int length = letter >> 8 == stray_bytes >> 8 ? 1 : encoded_length(letter);
    bytes += static_cast<char>(length == 1 ? letter : 0xFF00 >> length | letter >> 6 * (length - 1));
    for (int left = length - 2; left >= 0; --left) bytes += static_cast<char>(0x80 | (letter >> 6 * left & 0x3F));
  }
  return bytes;
}

char32_t lower_case(char32_t letter) { return std::tolower(static_cast<wchar_t>(letter), unicode_locale()); }
char32_t upper_case(char32_t letter) { return std::toupper(static_cast<wchar_t>(letter), unicode_locale()); }

}  // namespace ingot::reference
