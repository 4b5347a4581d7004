// The host twin of src/cuda/kernels/ptx/griddepcontrol.cuh.
#pragma once
#include "interface.hpp"
#include "types.cuh"

namespace ptx {

/// The emulator takes every kernel to allow this from its first instruction, which is the worst case.
inline void griddepcontrol_launch_dependents() {}
void griddepcontrol_wait();

}  // namespace ptx
