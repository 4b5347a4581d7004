#pragma once

#include <string>
#include <vector>

#include "engine/runtime/context.hpp"

namespace ingot::cases {

/// Runs on device buffers that have guard bytes round them, and throws if one of those changes. As floats the guards
/// and the outputs' first contents are NaN, so reading too far or writing too little shows too.
std::vector<Tensor> run_guarded(Context& context, const std::vector<Tensor>& inputs);

/// Throws unless the types match, integers and non-finite values are the same, the relative L2 error is within
/// `tolerance`, and no single element is far out.
void require_close(const Tensor& found, const Tensor& expected, double tolerance);

}  // namespace ingot::cases
