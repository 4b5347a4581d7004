#include <cstdio>
#include <exception>
#include <ingot/operators.hpp>
#include <new>

#include "arguments.hpp"
#include "console.hpp"

namespace ingot::cli {
namespace {

ExitStatus execute(int count, const char* const* words) try {
  const auto parsed = parse_arguments(count, words);
  if (const auto* status = std::get_if<ExitStatus>(&parsed)) return *status;
  const auto& arguments = std::get<Arguments>(parsed);

  open_console(arguments.quiet ? INGOT_LOG_WARNING : arguments.verbose ? INGOT_LOG_VERBOSE : INGOT_LOG_INFO);
  for (const std::string& plugin : arguments.plugins) load_plugin(plugin);
  const ExitStatus status = arguments.command(arguments);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) fail("cannot write the results to standard output");
  return status;
} catch (const std::bad_alloc&) {
  log_error("out of host memory; try smaller inputs");
  return ExitStatus::failure;
} catch (const std::exception& error) {
  log_error(error.what());
  return ExitStatus::failure;
}

}  // namespace
}  // namespace ingot::cli

int main(int count, char** words) { return static_cast<int>(ingot::cli::execute(count, words)); }
