// Reordering weights in host memory. Each function returns false if an order is not a permutation, or a size is wrong.
#ifndef NV_UTILS_H
#define NV_UTILS_H

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "NvInfer.h"

namespace nvinfer1 {
namespace detail {

inline bool isOrder(int32_t const* order, int32_t count) {
  std::vector<int32_t> places(static_cast<size_t>(count));
  std::iota(places.begin(), places.end(), 0);
  return std::is_permutation(places.begin(), places.end(), order);
}

/// 0 for the types that are narrower than a byte.
inline size_t bytesOf(DataType type) {
  if (type == DataType::kINT4 || type == DataType::kFP4) return 0;
  if (type == DataType::kHALF || type == DataType::kBF16) return 2;
  return type == DataType::kINT64 ? 8 : type == DataType::kFLOAT || type == DataType::kINT32 ? 4 : 1;
}

}  // namespace detail

namespace utils {

/// Transposes. Axis i of the result has the size `shape[i]`, and is axis `order[i]` of the input.
inline bool reshapeWeights(Weights const& input, int32_t const* shape, int32_t const* order, void* result,
                           int32_t rank) {
  size_t const width = detail::bytesOf(input.type);
  if (!input.values || !result || width == 0 || rank < 0 || !detail::isOrder(order, rank)) return false;
  std::vector<size_t> strides(static_cast<size_t>(rank));
  size_t count = 1;
  for (int32_t source = rank - 1; source >= 0; --source) {
    auto const axis = static_cast<size_t>(std::find(order, order + rank, source) - order);
    if (shape[axis] < 0) return false;
    strides[axis] = count;
    count *= static_cast<size_t>(shape[axis]);
  }
  if (count != static_cast<size_t>(input.count)) return false;
  for (size_t to = 0; to < count; ++to) {
    size_t from = 0;
    for (size_t axis = strides.size(), rest = to; axis-- > 0; rest /= static_cast<size_t>(shape[axis])) {
      from += rest % static_cast<size_t>(shape[axis]) * strides[axis];
    }
    std::memcpy(static_cast<char*>(result) + to * width, static_cast<char const*>(input.values) + from * width, width);
  }
  return true;
}

/// In place: piece i becomes what piece `order[i]` was.
inline bool reorderSubBuffers(void* data, int32_t const* order, int32_t count, int32_t pieceBytes) {
  if (!data || count < 0 || pieceBytes < 0 || !detail::isOrder(order, count)) return false;
  auto* const bytes = static_cast<char*>(data);
  ptrdiff_t const size = pieceBytes;
  std::vector<char> const before(bytes, bytes + count * size);
  for (int32_t piece = 0; piece < count; ++piece)
    std::copy_n(before.begin() + order[piece] * size, size, bytes + piece * size);
  return true;
}

/// In place, each of `count` matrices.
inline bool transposeSubBuffers(void* data, DataType type, int32_t count, int32_t height, int32_t width) {
  if (!data || count < 0 || height < 0 || width < 0) return false;
  int64_t const elements = int64_t{count} * height * width;
  auto* const bytes = static_cast<char*>(data);
  std::vector<char> const before(bytes, bytes + static_cast<size_t>(elements) * detail::bytesOf(type));
  int32_t const shape[] = {count, width, height};
  int32_t const order[] = {0, 2, 1};
  return reshapeWeights({type, before.data(), elements}, shape, order, data, 3);
}

}  // namespace utils
}  // namespace nvinfer1

#endif
