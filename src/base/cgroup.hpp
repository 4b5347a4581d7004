#pragma once

#include <string>

namespace ingot {

/// The tightest quota of this process's cgroups and their parents, or infinity. `root` holds `proc` and `sys`.
double cores_in_quota(const std::string& root = "");

}  // namespace ingot
