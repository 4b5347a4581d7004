#include "log.hpp"

#include <array>
#include <cstdio>
#include <ctime>

#include "flags.hpp"

namespace ingot::cli::trtexec {

void write_log(Level level, std::string_view message) {
  const std::time_t now = std::time(nullptr);
  std::tm local = {};
  std::array<char, 32> stamp = {};
  std::strftime(stamp.data(), stamp.size(), "%m/%d/%Y-%H:%M:%S", localtime_r(&now, &local));
  std::FILE* file = level == Level::warning || level == Level::error ? stderr : stdout;
  for (const std::string& line : split(message, '\n')) {
    std::fprintf(file, "[%s] [%c] %s\n", stamp.data(), static_cast<char>(level), line.c_str());
  }
}

}  // namespace ingot::cli::trtexec
