// Top-k by a running selection, and longer results by a radix sort.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "cpu/anchor.hpp"
#include "graph/ops/ordering.hpp"

namespace ingot::cpu {
namespace {

/// For a shorter row, the radix sort's tables cost more than comparing does.
constexpr int64_t shortest_for_radix = 256;
/// Selecting is faster if at most one element in this many is wanted.
constexpr int64_t sparsest_for_radix = 16;

/// A key, and then a position to settle ties.
using SortEntry = std::pair<uint64_t, int64_t>;

/// An unsigned integer that sorts as the element does, with NaN last and both zeros equal.
uint64_t sort_key(float x) {
  constexpr uint32_t zero = 1U << 31;
  const auto magnitude = std::bit_cast<uint32_t>(std::abs(x));
  const uint32_t negative = -(std::bit_cast<uint32_t>(x) >> 31);
  return std::isnan(x) ? UINT32_MAX : zero + ((magnitude ^ negative) - negative);
}

uint64_t sort_key(int64_t x) {
  return static_cast<uint64_t>(x) ^ uint64_t { 1 } << 63;
}

/// Gathers the entries that might be among the first `count`. Whenever there are too many it keeps those that are so
/// far, and their last key then turns most others away.
template <typename Key>
const SortEntry* select_first(const Key& key_at, int64_t length, int64_t count, SortEntry* entries) {
  const int64_t room = 2 * count + shortest_for_radix;
  uint64_t bound = UINT64_MAX;
  int64_t held = 0;
  for (int64_t position = 0; position < length; ++position) {
    const uint64_t key = key_at(position);
    if (key > bound) continue;
    entries[held++] = {key, position};
    if (held < room) continue;
    std::nth_element(entries, entries + count - 1, entries + held);
    held = count;
    bound = entries[count - 1].first;
  }
  std::nth_element(entries, entries + count, entries + held);
  std::sort(entries, entries + count);
  return entries;
}

/// A stable sort by each byte in which the keys differ, from the lowest. `entries` has room for twice the length.
template <typename Key>
const SortEntry* radix_sort(const Key& key_at, int64_t length, SortEntry* entries) {
  SortEntry* spare = entries + length;
  uint64_t differing = 0;
  for (int64_t position = 0; position < length; ++position) {
    entries[position] = {key_at(position), position};
    differing |= entries[position].first ^ entries[0].first;
  }
  for (int shift = 0; shift < 64; shift += 8) {
    if ((differing >> shift & 0xff) == 0) continue;
    std::array<int64_t, 256> places{};
    for (const SortEntry& entry : std::span(entries, length)) ++places[entry.first >> shift & 0xff];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), int64_t{0});
    for (const SortEntry& entry : std::span(entries, length)) spare[places[entry.first >> shift & 0xff]++] = entry;
    std::swap(entries, spare);
  }
  return entries;
}

template <typename T>
void add_sort(Program& program, const Array& x, bool descending, const Array& result) {
  const int64_t length = x.sizes.back();
  const int64_t count = result.sizes.back();
  const bool by_radix = length >= shortest_for_radix && count * sparsest_for_radix > length;
  const uint64_t flipped_bits = descending ? UINT64_MAX : 0;
  const Local<SortEntry> memory = program.local<SortEntry>(by_radix ? 2 * length : length);
  program.add_pass(x.count() / length, 8 * length, [=](const Frame& frame, int64_t row) {
    const T* elements = frame.first<T>(x) + row * length;
    const auto key_at = [=](int64_t position) { return sort_key(elements[position]) ^ flipped_bits; };
    const SortEntry* sorted =
        by_radix ? radix_sort(key_at, length, memory.in(frame)) : select_first(key_at, length, count, memory.in(frame));
    std::transform(sorted, sorted + count, frame.first<int64_t>(result) + row * count,
                   [](const SortEntry& entry) { return entry.second; });
  });
}

void plan_sort(Anchor& anchor) {
  const Array x = anchor.builder.dense(anchor.inputs[0]);
  const auto add = x.dtype == DType::f32 ? add_sort<float> : add_sort<int64_t>;
  add(anchor.program(), x, anchor.node.op.as<ops::Sort>()->descending, anchor.results[0]);
}

}  // namespace

constinit const Kernel sort_kernel = {.plan = plan_sort, .takes_integers = true};

}  // namespace ingot::cpu
