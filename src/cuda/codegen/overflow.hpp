#pragma once

#include "cuda/codegen/job.hpp"

// Which values of a body a kernel checks for overflowing f16.
namespace ingot::cuda {

/// This is asked of a value that is about to be rounded, by a cast or by being stored.
bool needs_overflow_check(const Job& job, Value value);

/// Whether the kernel stores `value`, in global memory or in shared memory for the next anchor.
bool is_stored(Value value);

}  // namespace ingot::cuda
