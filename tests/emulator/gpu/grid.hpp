// The threads of a running kernel, and their scheduler. One cluster runs at a time, on the thread that launched it.
// Each of its threads is a fibre that runs until it has to wait.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "emulator/gpu/fibre.hpp"
#include "interface.hpp"

namespace ingot::emulator {

/// Memory that holds nothing yet is filled with this, which is NaN in every float format.
inline constexpr int poison = 0xff;

struct Launch {
  const EntryPoint* entry = nullptr;
  uint3 grid, block;
  unsigned cluster = 1;
  unsigned shared_bytes = 0;
  /// All of `arguments` point into `argument_memory`.
  std::vector<void*> arguments;
  std::span<const std::byte> argument_memory;
  /// With programmatic dependent launch, a kernel starts before the ones ahead of it have ended.
  bool is_dependent = false;
};

/// Returns what the kernel did wrong, or nothing. Only one kernel may run at a time.
std::string run_kernel(const Launch& launch, uint64_t seed);

struct Thread;
struct Block;

/// Asynchronous operations, which finish only when a wait asks for their group.
template <typename Operation>
class Groups {
 public:
  void add(Operation operation) { operations_.push_back(std::move(operation)); }
  void commit() { ends_.push_back(operations_.size()); }
  bool is_empty() const { return operations_.empty(); }
  void clear() {
    operations_.clear();
    ends_.clear();
  }

  /// Finishes all committed groups but the newest `pending`.
  template <typename Finish>
  void wait(size_t pending, Finish finish) {
    if (ends_.size() <= pending) return;
    ends_.erase(ends_.begin(), ends_.end() - pending - 1);
    const size_t count = ends_.front();
    ends_.erase(ends_.begin());
    for (size_t& end : ends_) end -= count;
    for (size_t i = 0; i < count; ++i) finish(operations_[i]);
    operations_.erase(operations_.begin(), operations_.begin() + count);
  }

 private:
  std::vector<Operation> operations_;
  std::vector<size_t> ends_;
};

/// Threads that wait for a number of arrivals.
struct Barrier {
  unsigned arrived = 0;
  std::vector<Thread*> waiting;

  void arrive_and_wait(unsigned expected, const char* instruction);
  void release_if_complete(unsigned expected);
};

/// Bytes on their way to shared memory.
struct Transfer {
  std::byte* to;
  std::vector<std::byte> bytes;
};

struct Mbarrier {
  int arrivals = 0;
  int pending_arrivals = 0;
  /// PTX calls this the tx-count.
  int64_t pending_bytes = 0;
  int parity = 0;
  std::deque<Transfer> in_flight;
  int64_t bytes_in_flight = 0;
  std::vector<Thread*> waiting;
};

struct Wgmma;

struct Warpgroup {
  Barrier barrier;
  /// The instructions that some thread has issued and that have not finished, after `finished` that have.
  std::deque<std::shared_ptr<Wgmma>> in_flight;
  size_t finished = 0;
};

/// An instruction that the lanes of a warp execute together. `execute` gets each lane's operands, or null.
struct Collective {
  const char* name;
  void (*execute)(const std::array<void*, 32>& lanes);
};

struct Warp {
  Thread* lanes = nullptr;
  // Each of these has a bit for each lane.
  uint32_t alive = 0;
  uint32_t ready = 0;
  uint32_t converging = 0;
};

struct Block {
  uint3 index;
  unsigned rank = 0;
  unsigned alive = 0;
  bool has_waited_for_previous_kernel = false;
  std::array<Barrier, 16> barriers;
  /// They are found by their address.
  std::map<uint32_t, Mbarrier> mbarriers;
  std::vector<Warpgroup> warpgroups;
};

struct Thread {
  struct SmallCopy {
    std::byte* to;
    int size;
    std::array<std::byte, 16> bytes;
  };

  Fibre* fibre = nullptr;
  Block* block = nullptr;
  Warp* warp = nullptr;
  /// This is its place in the block, counted along x first.
  unsigned number = 0;
  uint3 index;
  const char* waits_at = nullptr;
  bool has_waited_for_previous_kernel = false;

  // These describe the collective that it waits at.
  const Collective* collective = nullptr;
  uint32_t mask = 0;
  void* operands = nullptr;

  Groups<SmallCopy> copies;
  Groups<std::function<void()>> bulk_stores;
  /// Each `wgmma` is known by its number in the warpgroup.
  Groups<size_t> wgmmas;
  size_t wgmmas_issued = 0;

  unsigned lane() const { return number % 32; }
};

struct Cluster {
  const Launch* launch = nullptr;
  std::vector<Block> blocks;
  unsigned alive = 0;
  Barrier barrier;
};

inline Cluster cluster;
inline Thread* current = nullptr;

/// Lets other threads run until one of them wakes this one.
void suspend(const char* instruction);
inline void wake(Thread& thread) { thread.warp->ready |= 1U << thread.lane(); }

/// Waits for the lanes in `mask` that have not exited, and executes the instruction for them all.
void converge(const Collective& collective, uint32_t mask, void* operands);

/// Ends the kernel. A debugger that breaks here shows the kernel's own stack.
[[noreturn]] void stop_kernel(std::string reason);

template <typename... Arguments>
[[noreturn, gnu::cold, gnu::noinline]] void fault(std::string_view pattern, const Arguments&... arguments) {
  stop_kernel(text(pattern, arguments...));
}

}  // namespace ingot::emulator
