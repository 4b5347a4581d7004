#pragma once

#include "emulator/gpu/grid.hpp"

namespace ingot::emulator {

/// Poisons the target at once. The bytes land, and count on the mbarrier, only when a thread waits for that.
void start_transfer(uint32_t to, size_t alignment, std::vector<std::byte> bytes, uint32_t mbarrier);

}  // namespace ingot::emulator
