#include <unistd.h>

#include "system.hpp"

namespace ingot::cli {

bool prepare_terminal() { return isatty(STDERR_FILENO) != 0; }

}  // namespace ingot::cli
