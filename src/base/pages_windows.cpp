#include "base/error.hpp"
#include "base/pages.hpp"
#include "base/windows.hpp"

namespace ingot {

// Large pages need a privilege that few accounts have, so these are ordinary ones.
std::shared_ptr<void> allocate_huge_pages(int64_t bytes) {
  void* start = VirtualAlloc(nullptr, bytes + 1, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (start == nullptr) fail(Fault::memory, "cannot allocate {} bytes of host memory: try smaller inputs", bytes);
  return {start, [](void* pages) { VirtualFree(pages, 0, MEM_RELEASE); }};
}

}  // namespace ingot
