#pragma once

#include <span>
#include <vector>

#include "plan/plan.hpp"

namespace ingot {

inline constexpr int64_t arena_alignment = 256;

constexpr int64_t aligned(int64_t bytes) { return (bytes + arena_alignment - 1) / arena_alignment * arena_alignment; }

/// A need for memory.
struct Tenant {
  int64_t bytes = 0;
  Lifetime lifetime;
};

struct Layout {
  /// By tenant; each is a multiple of `arena_alignment`.
  Ints offsets;
  int64_t bytes = 0;
};

/// Tenants whose lifetimes meet, if only at one tick, do not overlap.
Layout lay_out(std::span<const Tenant> tenants);

/// By buffer: its size, or 0 for one in the pool.
Ints buffer_sizes(const Plan& plan, const Bindings& bindings);
/// Has an offset for each buffer, which means something only for those in the arena.
Layout lay_out_arena(const Plan& plan, const Ints& sizes);

/// Gives each buffer in the pool a slot, shared only with buffers that it never meets, and returns the count of slots.
int assign_pool_slots(std::span<Buffer> buffers);

}  // namespace ingot
