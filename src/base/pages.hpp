#pragma once

#include <cstdint>
#include <memory>

namespace ingot {

inline constexpr int64_t huge_page_bytes = int64_t{2} << 20;

/// Zeroed memory straight from the system, in huge pages where it grants them: they fault in faster, and a kernel that
/// streams through them seldom waits for an address translation. Pages that are never touched cost nothing.
std::shared_ptr<void> allocate_huge_pages(int64_t bytes);

}  // namespace ingot
