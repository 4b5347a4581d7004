// Tensor maps, with the limits that the driver's documentation gives for them.
#include "emulator/ptx/tensor_map.hpp"

#include <cstring>

#include "emulator/driver/call.hpp"

namespace ingot::emulator {
namespace {

template <typename T>
T within(T value, int64_t least, int64_t most, std::string_view what) {
  const auto number = static_cast<int64_t>(value);
  insist(number >= least && number <= most, Result::invalid_value, "{} is {}, but must be from {} to {}", what, value,
         least, most);
  return value;
}

void insist_on_16_bytes(uint64_t value, std::string_view what) {
  insist(value % 16 == 0, Result::invalid_value, "{} is {}, which is no multiple of 16 bytes", what, value);
}

EncodedTensorMap describe_tensor(int type, uint32_t rank, void* address, const uint64_t* sizes, const uint64_t* strides,
                                 const uint32_t* steps, int swizzle) {
  // These follow CUtensorMapDataType.
  constexpr uint64_t element_bytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4};
  EncodedTensorMap map = {.address = static_cast<std::byte*>(address),
                          .strides = {element_bytes[within(type, 0, 11, "the data type")]},
                          .rank = static_cast<uint8_t>(within(rank, 1, 5, "the rank")),
                          .swizzle_bytes = static_cast<uint8_t>(16 << within(swizzle, 0, 3, "the swizzle")),
                          .rounds_to_tf32 = type == cuda::TensorMap::tf32};
  insist_on_16_bytes(reinterpret_cast<uintptr_t>(address), "the address");
  for (uint32_t axis = 0; axis < rank; ++axis) {
    map.sizes[axis] = within(sizes[axis], 1, UINT32_MAX, "a size");
    map.steps[axis] = within(steps[axis], 1, 8, "an element stride");
    if (axis == 0) continue;
    map.strides[axis] = within(strides[axis - 1], 0, (int64_t{1} << 40) - 1, "a stride");
    insist_on_16_bytes(map.strides[axis], "a stride");
  }
  return map;
}

void store_map(void* opaque, const EncodedTensorMap& map, int interleave, int fill) {
  insist(reinterpret_cast<uintptr_t>(opaque) % 64 == 0, Result::invalid_value, "a tensor map must be aligned to 64");
  insist(interleave == 0 && fill == 0, Result::invalid_value, "interleaving and filling with NaN are not emulated");
  insist_on_16_bytes(map.row_bytes(), "a row of the box");
  insist(map.swizzle_bytes == 16 || map.row_bytes() == map.swizzle_bytes, Result::invalid_value,
         "a swizzle of {} bytes is emulated only for rows of that length, not of {}", map.swizzle_bytes,
         map.row_bytes());
  std::memcpy(opaque, &map, sizeof map);
}

}  // namespace

extern "C" {

Result cuTensorMapEncodeTiled(void* opaque, int type, uint32_t rank, void* address, const uint64_t* sizes,
                              const uint64_t* strides, const uint32_t* box, const uint32_t* steps, int interleave,
                              int swizzle, int /*promotion*/, int fill) {
  return in_context([&] {
    EncodedTensorMap map = describe_tensor(type, rank, address, sizes, strides, steps, swizzle);
    for (uint32_t axis = 0; axis < rank; ++axis) map.box[axis] = within(box[axis], 1, 256, "a size of the box");
    store_map(opaque, map, interleave, fill);
  });
}

Result cuTensorMapEncodeIm2col(void* opaque, int type, uint32_t rank, void* address, const uint64_t* sizes,
                               const uint64_t* strides, const int* lower_corner, const int* upper_corner,
                               uint32_t channels, uint32_t pixels, const uint32_t* steps, int interleave, int swizzle,
                               int /*promotion*/, int fill) {
  return in_context([&] {
    EncodedTensorMap map =
        describe_tensor(type, within(rank, 3, 5, "the rank"), address, sizes, strides, steps, swizzle);
    map.im2col = true;
    map.box[0] = within(channels, 1, 256, "the number of channels");
    map.box[1] = within(pixels, 1, 1024, "the number of pixels");
    const int limit = 1 << (16 / (rank - 2) - 1);
    for (uint32_t axis = 0; axis < rank - 2; ++axis) {
      map.lower_corner[axis] = static_cast<int16_t>(within(lower_corner[axis], -limit, limit - 1, "a lower corner"));
      map.upper_corner[axis] = static_cast<int16_t>(within(upper_corner[axis], -limit, limit - 1, "an upper corner"));
      insist(int64_t{map.sizes[axis + 1]} + upper_corner[axis] > lower_corner[axis], Result::invalid_value,
             "the bounding box is empty");
    }
    store_map(opaque, map, interleave, fill);
  });
}
}

}  // namespace ingot::emulator
