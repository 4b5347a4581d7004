// What differs between operating systems: see system_posix.cpp and system_windows.cpp.
#pragma once

namespace ingot::cli {

/// Whether standard error is a terminal that takes UTF-8 and escape sequences, once it has been asked to.
bool prepare_terminal();

}  // namespace ingot::cli
