#pragma once

#include <cstdint>

namespace ingot {

/// How often this thread has called `operator new`.
int64_t heap_allocations();

}  // namespace ingot
