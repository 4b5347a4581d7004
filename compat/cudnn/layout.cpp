#include "layout.hpp"

#include <climits>
#include <cstdlib>
#include <numeric>

#include "names.hpp"

namespace ingot::cudnn {
namespace {

void check_sizes(const Ints& sizes) {
  require(std::ranges::min(sizes) > 0, "the sizes ", sizes, " must be positive");
  int64_t count = 1;
  for (const int64_t size : sizes) {
    count *= size;
    require_support(count <= INT_MAX, "a tensor must have fewer than 2^31 elements, but its sizes are ", sizes);
  }
}

}  // namespace

int64_t product(const Ints& numbers) {
  return std::accumulate(numbers.begin(), numbers.end(), int64_t{1}, std::multiplies());
}

Layout Layout::strided(cudnnDataType_t type, Ints sizes, Ints strides) {
  valid(type);
  check_sizes(sizes);
  require(std::ranges::count(strides, 0) == 0, "the strides ", strides, " must not be 0");
  require_support(type != CUDNN_DATA_INT8x4 && type != CUDNN_DATA_UINT8x4 && type != CUDNN_DATA_INT8x32,
                  "vectors of integers are not supported");
  return {type, std::move(sizes), std::move(strides)};
}

Layout Layout::packed(cudnnDataType_t type, cudnnTensorFormat_t format, const Ints& sizes) {
  require_support(valid(format) != CUDNN_TENSOR_NCHW_VECT_C, "only NCHW and NHWC are supported");
  check_sizes(sizes);
  Ints order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  if (format == CUDNN_TENSOR_NHWC) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  Ints strides(sizes.size());
  int64_t stride = product(sizes);
  for (const int64_t axis : order) strides[axis] = stride /= sizes[axis];
  return strided(type, sizes, strides);
}

int64_t Layout::element_bytes() const {
  switch (type) {
    case CUDNN_DATA_DOUBLE: return 8;
    case CUDNN_DATA_HALF:
    case CUDNN_DATA_BFLOAT16: return 2;
    case CUDNN_DATA_INT8:
    case CUDNN_DATA_UINT8: return 1;
    default: return 4;
  }
}

int64_t Layout::packed_bytes() const { return product(sizes) * element_bytes(); }

int64_t Layout::spanned_bytes() const {
  int64_t span = sizes.empty() ? 0 : 1;
  for (int axis = 0; axis < rank(); ++axis) span += (sizes[axis] - 1) * std::abs(strides[axis]);
  require_support(span <= INT64_MAX / 8, "the strides ", strides, " span more than any memory");
  return span * element_bytes();
}

Ints Layout::memory_order() const {
  Ints order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [this](int64_t axis) { return std::pair(-strides[axis], axis); });
  return order;
}

bool Layout::is_dense() const {
  int64_t stride = product(sizes);
  return std::ranges::all_of(
      memory_order(), [&](int64_t axis) { return sizes[axis] == 1 || strides[axis] == (stride /= sizes[axis]); });
}

}  // namespace ingot::cudnn
