#pragma once

#include "passes/driver/rewrite.hpp"

namespace ingot::cpu {

/// Suits products with packed weights to their kernel, and replaces those that it cannot take by their definitions.
std::vector<Rule> packed_weight_rules();

}  // namespace ingot::cpu
