#pragma once

#include <span>
#include <vector>

#include "plan/plan.hpp"

namespace ingot {

inline constexpr int64_t arena_alignment = 256;

constexpr int64_t aligned(int64_t bytes) { return (bytes + arena_alignment - 1) / arena_alignment * arena_alignment; }

/// A need for memory.
struct Allocation {
  int64_t bytes = 0;
  Lifetime lifetime;
};

struct ArenaLayout {
  /// By allocation; each is a multiple of `arena_alignment`.
  Ints offsets;
  int64_t bytes = 0;
};

/// Allocations whose lifetimes meet, if only at one tick, do not overlap.
ArenaLayout lay_out(std::span<const Allocation> allocations);

/// By buffer: its size, or 0 for one in the pool.
Ints buffer_sizes(const Plan& plan, const Bindings& bindings);
/// Has an offset for each buffer, which means something only for those in the arena.
ArenaLayout lay_out_arena(const Plan& plan, const Ints& sizes);

/// Gives each buffer in the pool a slot, shared only with buffers that it never meets, and returns the count of slots.
int assign_pool_slots(std::span<Buffer> buffers);

}  // namespace ingot
