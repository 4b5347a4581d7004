#include "base/memory_budget.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace ingot {
namespace {

/// A block, counted as held from before it is allocated until after it is released.
class Holding {
 public:
  Holding(std::shared_ptr<std::atomic<int64_t>> held, int64_t bytes, int64_t limit)
      : held_(std::move(held)), bytes_(bytes) {
    int64_t before = *held_;
    do {
      if (bytes > limit - before) {
        fail(Fault::memory,
             "{} more bytes are needed, but {} of the memory limit of {} are in use: raise the limit, or use a smaller "
             "batch or a lower precision",
             bytes, before, limit);
      }
    } while (!held_->compare_exchange_weak(before, before + bytes));
  }

  ~Holding() {
    block_.reset();
    *held_ -= bytes_;
  }

  Holding(const Holding&) = delete;
  Holding& operator=(const Holding&) = delete;

  void* keep(std::shared_ptr<void> block) { return (block_ = std::move(block)).get(); }

 private:
  std::shared_ptr<std::atomic<int64_t>> held_;
  int64_t bytes_;
  std::shared_ptr<void> block_;
};

}  // namespace

std::shared_ptr<void> MemoryBudget::allocate(int64_t bytes, const Source& usual) const {
  const auto obtain = [&] { return has_allocator() ? from_caller(std::max<int64_t>(bytes, 1)) : usual(bytes); };
  if (!has_limit()) return obtain();
  const auto holding = std::make_shared<Holding>(held_, bytes, options_.limit);
  return {holding, holding->keep(obtain())};
}

std::shared_ptr<void> MemoryBudget::from_caller(int64_t bytes) const {
  void* memory = options_.allocate(bytes);
  if (memory == nullptr) fail(Fault::memory, "the allocator refused {} bytes", bytes);
  std::shared_ptr<void> block(memory, [release = options_.release, bytes](void* given) { release(given, bytes); });
  require(reinterpret_cast<uintptr_t>(memory) % 256 == 0, "the allocator must give memory aligned to 256 bytes");
  return block;
}

}  // namespace ingot
