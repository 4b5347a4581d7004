#pragma once

#include <string>

namespace ingot::integrations {

/// From a library that the process has loaded already, or null.
void* find_symbol(const std::string& library, const char* name);

}  // namespace ingot::integrations
