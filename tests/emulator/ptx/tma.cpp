#include "ptx/tma.cuh"

#include <algorithm>
#include <cstring>

#include "emulator/gpu/memory.hpp"
#include "emulator/ptx/barrier.hpp"
#include "emulator/ptx/tensor_map.hpp"

namespace ingot::emulator {
namespace {

constexpr size_t box_alignment = 128;

using Coordinates = std::array<int64_t, 5>;

/// Lists where each row of a tiled box starts.
std::vector<Coordinates> rows_of_tile(const EncodedTensorMap& map, const BoxStart& start) {
  std::vector<Coordinates> rows(1);
  std::copy_n(start.coordinates, map.rank, rows[0].begin());
  for (int axis = 1; axis < map.rank; ++axis) {
    const size_t inner_rows = rows.size();
    for (int distance = map.steps[axis]; distance < map.box[axis]; distance += map.steps[axis]) {
      for (size_t row = 0; row < inner_rows; ++row) rows.emplace_back(Coordinates(rows[row]))[axis] += distance;
    }
  }
  return rows;
}

/// Lists the pixels of an im2col box. Windows start at every step of the bounding box, image after image, and the
/// offsets pick one pixel of each.
std::vector<Coordinates> rows_of_im2col(const EncodedTensorMap& map, const BoxStart& start) {
  const int axes = map.rank - 2;
  const auto last_origin = [&](int axis) { return int64_t{map.sizes[axis + 1]} - 1 + map.upper_corner[axis]; };
  Coordinates origin = {};
  std::copy_n(start.coordinates, map.rank, origin.begin());
  for (int axis = 0; axis < axes; ++axis) {
    if (origin[axis + 1] < map.lower_corner[axis] || origin[axis + 1] > last_origin(axis))
      fault("an im2col copy starts at {}, outside the bounding box", origin[axis + 1]);
    if (start.offsets[axis] >> 16 / axes != 0) fault("the im2col offset {} has too many bits", start.offsets[axis]);
  }
  std::vector<Coordinates> rows;
  while (rows.size() < map.box[1]) {
    Coordinates& pixel = rows.emplace_back(origin);
    for (int axis = 0; axis < axes; ++axis) pixel[axis + 1] += start.offsets[axis];
    int axis = 0;
    for (; axis < axes && (origin[axis + 1] += map.steps[axis + 1]) > last_origin(axis); ++axis)
      origin[axis + 1] = map.lower_corner[axis];
    if (axis == axes) ++origin[axes + 1];
  }
  return rows;
}

/// The part of a box that lies inside the tensor.
class Box {
 public:
  Box(const TensorMap* opaque, const BoxStart& start, Access access) {
    std::memcpy(&map_, opaque, sizeof map_);
    if (start.rank != map_.rank || start.im2col != map_.im2col)
      fault("a copy and its tensor map differ in rank or mode");
    if (start.coordinates[0] * map_.element_bytes() % 16 != 0) fault("a box is not aligned to 16 bytes in its tensor");
    for (const Coordinates& row : start.im2col ? rows_of_im2col(map_, start) : rows_of_tile(map_, start)) {
      add_row(row, access);
      bytes_ += map_.row_bytes();
    }
  }

  const EncodedTensorMap& map() const { return map_; }
  /// This counts what lies outside the tensor too.
  uint32_t bytes() const { return bytes_; }

  /// Calls `copy(global memory, offset from the box's start in shared memory, bytes)`.
  template <typename Copy>
  void for_each_piece(uint32_t shared_address, Copy copy) const {
    for (const Run& run : runs_) {
      for (uint32_t done = 0; done < run.bytes; done += 16) {
        copy(run.global + done, swizzle(shared_address + run.offset + done, map_.swizzle_bytes) - shared_address,
             std::min(16U, run.bytes - done));
      }
    }
  }

 private:
  struct Run {
    std::byte* global;
    uint32_t offset;
    uint32_t bytes;
  };

  void add_row(const Coordinates& row, Access access) {
    const int64_t first = std::max<int64_t>(row[0], 0);
    const int64_t end = std::min<int64_t>(row[0] + map_.box[0], map_.sizes[0]);
    if (first >= end) return;
    std::byte* global = map_.address + first * map_.element_bytes();
    for (int axis = 1; axis < map_.rank; ++axis) {
      if (row[axis] < 0 || row[axis] >= map_.sizes[axis]) return;
      global += row[axis] * map_.strides[axis];
    }
    const Run run = {global, static_cast<uint32_t>(bytes_ + (first - row[0]) * map_.element_bytes()),
                     static_cast<uint32_t>((end - first) * map_.element_bytes())};
    check_global(run.global, run.bytes, 1, access);
    runs_.push_back(run);
  }

  EncodedTensorMap map_;
  std::vector<Run> runs_;
  uint32_t bytes_ = 0;
};

void round_to_tf32(std::vector<std::byte>& bytes) {
  for (size_t i = 0; i < bytes.size(); i += 4) {
    uint32_t bits = 0;
    std::memcpy(&bits, &bytes[i], 4);
    if ((bits & 0x7f800000) != 0x7f800000) bits = (bits + 0xfff + (bits >> 13 & 1)) & 0xffffe000;
    std::memcpy(&bytes[i], &bits, 4);
  }
}

}  // namespace

void tma_load(u32 to, u32 mbarrier, const TensorMap* map, const BoxStart& start, u16 blocks) {
  const Box box(map, start, Access::read);
  cluster_bytes_at(to, box.bytes(), box_alignment);
  std::vector<std::byte> bytes(box.bytes());
  box.for_each_piece(to, [&](std::byte* global, u32 offset, u32 size) { std::memcpy(&bytes[offset], global, size); });
  if (box.map().rounds_to_tf32) round_to_tf32(bytes);
  if (blocks == 0) return start_transfer(to, box_alignment, std::move(bytes), mbarrier);
  for (unsigned rank = 0; rank < 16; ++rank) {
    if (blocks >> rank & 1) start_transfer(with_rank(to, rank), box_alignment, bytes, with_rank(mbarrier, rank));
  }
}

void tma_store(const TensorMap* map, const BoxStart& start, u32 from) {
  if (*std::min_element(start.coordinates, start.coordinates + start.rank) < 0)
    fault("a TMA store starts at a negative coordinate");
  const Box box(map, start, Access::write);
  const std::byte* shared = shared_bytes_at(from, box.bytes(), box_alignment);
  box.for_each_piece(from, [](std::byte* global, u32, u32 size) { std::memset(global, poison, size); });
  // A GPU may read the box at any time until the wait, so it must not change between the two.
  current->bulk_stores.add([=, at_issue = std::vector(shared, shared + box.bytes())] {
    if (!std::equal(at_issue.begin(), at_issue.end(), shared))
      fault("shared memory changed while its TMA store was in flight");
    box.for_each_piece(from,
                       [&](std::byte* global, u32 offset, u32 size) { std::memcpy(global, shared + offset, size); });
  });
}

}  // namespace ingot::emulator

namespace ptx {

using ingot::emulator::current;

void cp_async_bulk_commit_group() { current->bulk_stores.commit(); }

void cp_async_bulk_wait_group_read() {
  current->bulk_stores.wait(0, [](const std::function<void()>& finish) { finish(); });
}

}  // namespace ptx
