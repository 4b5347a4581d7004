// The host twin of src/cuda/kernels/ptx/tma.cuh.
#pragma once
#include "interface.hpp"
#include "types.cuh"

namespace ingot::emulator {

/// The coordinates of a box, innermost first. The offsets are for im2col.
struct BoxStart {
  int rank;
  int coordinates[5];
  bool im2col = false;
  u16 offsets[3] = {};
};

/// With no bit set in `blocks`, it loads into this thread's own block.
void tma_load(u32 to, u32 mbarrier, const TensorMap* map, const BoxStart& start, u16 blocks = 0);
void tma_store(const TensorMap* map, const BoxStart& start, u32 from);

}  // namespace ingot::emulator

namespace ptx {

inline void prefetch_tensormap(const TensorMap*) {}
inline void cp_async_bulk_prefetch_tensor(const TensorMap*, int, int) {}

template <typename... Coordinates>
void cp_async_bulk_tensor_load(u32 to, u32 mbarrier, const TensorMap* map, Coordinates... coordinates) {
  ingot::emulator::tma_load(to, mbarrier, map, {sizeof...(coordinates), {int(coordinates)...}});
}

inline void cp_async_bulk_tensor_load_multicast(u32 to, u32 mbarrier, const TensorMap* map, int x, int y, u16 blocks) {
  ingot::emulator::tma_load(to, mbarrier, map, {2, {x, y}}, blocks);
}

template <int axes>
void cp_async_bulk_tensor_load_im2col(u32 to, u32 mbarrier, const TensorMap* map, int channel,
                                      const int (&origin)[axes], int image, const int (&offsets)[axes]) {
  ingot::emulator::BoxStart start = {axes + 2, {channel}, true};
  for (int axis = 0; axis < axes; ++axis) {
    start.coordinates[axis + 1] = origin[axis];
    start.offsets[axis] = u16(offsets[axis]);
  }
  start.coordinates[axes + 1] = image;
  ingot::emulator::tma_load(to, mbarrier, map, start);
}

inline void cp_async_bulk_tensor_store(const TensorMap* map, int x, int y, u32 from) {
  ingot::emulator::tma_store(map, {2, {x, y}}, from);
}

inline void cp_async_bulk_tensor_store(const TensorMap* map, int x, int y, int z, int w, u32 from) {
  ingot::emulator::tma_store(map, {4, {x, y, z, w}}, from);
}

void cp_async_bulk_commit_group();
void cp_async_bulk_wait_group_read();

}  // namespace ptx
