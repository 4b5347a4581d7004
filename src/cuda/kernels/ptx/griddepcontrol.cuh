// Programmatic dependent launch, which needs sm_90.
#pragma once
#include "types.cuh"

namespace ptx {

/// Lets the next kernel in the stream start once every block has come this far.
INLINE void griddepcontrol_launch_dependents() { asm volatile("griddepcontrol.launch_dependents;"); }

/// Waits until the kernel before this one has finished and its writes are visible.
INLINE void griddepcontrol_wait() { asm volatile("griddepcontrol.wait;" ::: "memory"); }

}  // namespace ptx
