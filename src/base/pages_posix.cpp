#include "base/pages.hpp"

#include <sys/mman.h>

#include "base/error.hpp"

namespace ingot {

std::shared_ptr<void> allocate_huge_pages(int64_t bytes) {
  const size_t mapped = static_cast<size_t>(bytes) + huge_page_bytes;
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail(Fault::memory, "cannot allocate {} bytes of host memory: try smaller inputs", bytes);
  const std::shared_ptr<void> owner(start, [mapped](void* mapping) { munmap(mapping, mapped); });

  size_t room = mapped;
  void* aligned = std::align(huge_page_bytes, bytes, start, room);
  madvise(aligned, bytes, MADV_HUGEPAGE);  // If it is refused, ordinary pages serve.
  return {owner, aligned};
}

}  // namespace ingot
