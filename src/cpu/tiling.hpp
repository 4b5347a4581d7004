#pragma once

#include "passes/driver/rewrite.hpp"

namespace ingot::cpu {

/// The CPU stores what it gathers, and RoI align or deformable attention gathers many times more than it gives. So a
/// reduction of gathered rows becomes a loop over tiles of its first axis, each small enough to stay in the cache.
Value tile_reduction(Value result, const Uses& uses);

}  // namespace ingot::cpu
