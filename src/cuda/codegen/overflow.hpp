#pragma once

#include "cuda/codegen/job.hpp"

// Which values of a body a kernel checks for overflowing f16.
namespace ingot::cuda {

enum class OverflowCheck : uint8_t {
  none,
  of_finite,  ///< The quicker one, for a product with weights. Only an infinite activation could mislead it.
  of_any,
};

/// For an f16 value that is about to be rounded, by a cast or by being stored.
OverflowCheck overflow_check(const Job& job, Value value);

/// Whether the kernel stores `value`, in global memory or in shared memory for the next anchor.
bool is_stored(Value value);

}  // namespace ingot::cuda
