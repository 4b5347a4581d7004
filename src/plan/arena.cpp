#include "plan/arena.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

namespace ingot {
namespace {

/// An allocation that meets more than this goes on top, which keeps the time linear. It would hardly find a gap anyway.
constexpr size_t most_neighbours = 256;
constexpr int64_t largest_arena = int64_t{1} << 56;

template <typename Key>
std::vector<int> indices_sorted_by(size_t count, Key key) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return key(a) < key(b); });
  return order;
}

/// Finds the allocations that are already placed and meet a lifetime: a binary tree over all allocations in the order
/// that they start, in which each node knows the latest end of a placed allocation below it.
class Timeline {
 public:
  explicit Timeline(std::span<const Allocation> allocations)
      : allocations_(allocations),
        by_start_(indices_sorted_by(allocations.size(), [&](int i) { return allocations[i].lifetime.first; })),
        position_(allocations.size()),
        leaves_(std::bit_ceil(allocations.size())),
        latest_end_(2 * leaves_, -1) {
    for (size_t i = 0; i < by_start_.size(); ++i) position_[by_start_[i]] = i;
  }

  void add(int allocation) {
    for (size_t node = leaves_ + position_[allocation]; node > 0; node /= 2) {
      latest_end_[node] = std::max(latest_end_[node], allocations_[allocation].lifetime.last);
    }
  }

  /// Stops once it has more than `most_neighbours`.
  void find(Lifetime lifetime, std::vector<int>& found) const { search(1, 0, leaves_, lifetime, found); }

 private:
  void search(size_t node, size_t begin, size_t size, Lifetime lifetime, std::vector<int>& found) const {
    if (latest_end_[node] < lifetime.first || found.size() > most_neighbours) return;
    if (allocations_[by_start_[begin]].lifetime.first > lifetime.last) return;
    if (size == 1) {
      found.push_back(by_start_[begin]);
      return;
    }
    search(2 * node, begin, size / 2, lifetime, found);
    search(2 * node + 1, begin + size / 2, size / 2, lifetime, found);
  }

  std::span<const Allocation> allocations_;
  std::vector<int> by_start_;
  std::vector<size_t> position_;
  size_t leaves_;
  std::vector<int> latest_end_;
};

int64_t lowest_gap(int64_t room, std::vector<int>& neighbours, std::span<const Allocation> allocations,
                   const Ints& offsets) {
  std::sort(neighbours.begin(), neighbours.end(), [&](int a, int b) { return offsets[a] < offsets[b]; });
  int64_t offset = 0;
  for (const int neighbour : neighbours) {
    if (offset + room <= offsets[neighbour]) break;
    offset = std::max(offset, offsets[neighbour] + aligned(allocations[neighbour].bytes));
  }
  return offset;
}

}  // namespace

// The largest go first, each into the lowest gap that its neighbours in time leave.
ArenaLayout lay_out(std::span<const Allocation> allocations) {
  ArenaLayout layout{Ints(allocations.size())};
  Timeline timeline(allocations);
  std::vector<int> neighbours;
  for (const int index : indices_sorted_by(allocations.size(), [&](int i) { return -allocations[i].bytes; })) {
    const Allocation& allocation = allocations[index];
    if (allocation.bytes == 0) break;
    if (allocation.bytes > largest_arena - layout.bytes) {
      fail(Fault::memory, "a tensor of {} bytes is more than any device holds: try smaller inputs", allocation.bytes);
    }
    neighbours.clear();
    timeline.find(allocation.lifetime, neighbours);
    const int64_t room = aligned(allocation.bytes);
    const bool crowded = neighbours.size() > most_neighbours;
    layout.offsets[index] = crowded ? layout.bytes : lowest_gap(room, neighbours, allocations, layout.offsets);
    layout.bytes = std::max(layout.bytes, layout.offsets[index] + room);
    timeline.add(index);
  }
  return layout;
}

Ints buffer_sizes(const Plan& plan, const Bindings& bindings) {
  Ints sizes;
  for (const Buffer& buffer : plan.buffers) {
    // A branch that these shapes never take may make no sense for them.
    sizes.push_back(buffer.storage == Buffer::Storage::pool ? 0
                                                            : std::max<int64_t>(buffer.bytes.evaluate(bindings), 0));
  }
  return sizes;
}

ArenaLayout lay_out_arena(const Plan& plan, const Ints& sizes) {
  std::vector<Allocation> allocations;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const Buffer& buffer = plan.buffers[i];
    allocations.push_back({buffer.storage == Buffer::Storage::arena ? sizes[i] : 0, buffer.lifetime});
  }
  return lay_out(allocations);
}

int assign_pool_slots(std::span<Buffer> buffers) {
  int count = 0;
  std::multimap<int, int> slots_by_end;
  for (const int index : indices_sorted_by(buffers.size(), [&](int i) { return buffers[i].lifetime.first; })) {
    Buffer& buffer = buffers[index];
    if (buffer.storage != Buffer::Storage::pool) continue;
    const auto earliest = slots_by_end.begin();
    if (earliest != slots_by_end.end() && earliest->first < buffer.lifetime.first) {
      buffer.index = earliest->second;
      slots_by_end.erase(earliest);
    } else {
      buffer.index = count++;
    }
    slots_by_end.emplace(buffer.lifetime.last, buffer.index);
  }
  return count;
}

}  // namespace ingot
