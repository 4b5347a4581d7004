#pragma once

#include "cpu/anchor.hpp"

namespace ingot::cpu {

/// Plans a Normalize that is a group norm or an instance norm of a channels-last image, and returns whether it was one.
bool try_to_plan_group_norm(Anchor& anchor);

}  // namespace ingot::cpu
