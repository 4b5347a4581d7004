// The host twin of src/cuda/kernels/ptx/math.cuh.
#pragma once
#include "interface.hpp"
#include "types.cuh"

namespace ptx {

[[gnu::const]] f32 min_nan(f32 a, f32 b);
[[gnu::const]] f32 max_nan(f32 a, f32 b);
[[gnu::const]] f32 ex2_approx_ftz(f32 x);
[[gnu::const]] f32 rcp_approx_ftz(f32 x);
[[gnu::const]] f32 tanh_approx(f32 x);

}  // namespace ptx
