#pragma once

#include <string_view>

#include "text.hpp"

namespace ingot::cli::trtexec {

enum class Level : char { verbose = 'V', info = 'I', warning = 'W', error = 'E' };

/// Each line gets the time and the level's letter. Warnings and errors go to stderr, and the rest to stdout.
void write_log(Level level, std::string_view message);

template <typename... Values>
void inform(std::string_view pattern, const Values&... values) {
  write_log(Level::info, text(pattern, values...));
}

template <typename... Values>
void warn(std::string_view pattern, const Values&... values) {
  write_log(Level::warning, text(pattern, values...));
}

}  // namespace ingot::cli::trtexec
