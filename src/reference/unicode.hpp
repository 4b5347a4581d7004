#pragma once

#include <string>
#include <string_view>

namespace ingot::reference {

/// A byte that is not part of valid UTF-8 becomes a lone surrogate, which `to_utf8` turns back into that byte.
std::u32string from_utf8(std::string_view bytes);
std::string to_utf8(std::u32string_view letters);

/// Unicode's simple mappings, which are the same in every language and on every system.
char32_t lower_case(char32_t letter);
char32_t upper_case(char32_t letter);

}  // namespace ingot::reference
