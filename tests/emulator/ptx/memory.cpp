// The instructions of memory.cuh and griddepcontrol.cuh.
#include "emulator/gpu/memory.hpp"

#include <cstring>

#include "emulator/gpu/grid.hpp"
#include "ptx/griddepcontrol.cuh"
#include "ptx/memory.cuh"

namespace ingot::emulator {

void cp_async(u32 to, const void* from, int bytes, int source_bytes) {
  if (source_bytes < 0 || source_bytes > bytes) fault("cp.async takes {} bytes to fill {}", source_bytes, bytes);
  Thread::SmallCopy copy = {shared_bytes_at(to, bytes, bytes), bytes, {}};
  if (source_bytes > 0) {
    check_global(from, source_bytes, bytes, Access::read);
    std::memcpy(copy.bytes.data(), from, source_bytes);
  }
  std::memset(copy.to, poison, bytes);
  current->copies.add(copy);
}

void cp_async_wait_group(int pending) {
  current->copies.wait(pending,
                       [](const Thread::SmallCopy& copy) { std::memcpy(copy.to, copy.bytes.data(), copy.size); });
}

}  // namespace ingot::emulator

namespace ptx {

using ingot::emulator::current;

u32 cvta_to_shared(const void* pointer) { return ingot::emulator::shared_address_of(pointer); }

void cp_async_commit_group() { current->copies.commit(); }

void griddepcontrol_wait() {
  current->has_waited_for_previous_kernel = true;
  current->block->has_waited_for_previous_kernel = true;
}

}  // namespace ptx
