#include "reference/elements.hpp"

#include "graph/half.hpp"

namespace ingot::reference {

template <typename Wide>
void load(const Tensor& from, int64_t first, std::span<Wide> to) {
  const auto fill = [&](auto element) {
    for (int64_t i = 0; i < std::ssize(to); ++i) to[i] = static_cast<Wide>(element(first + i));
  };
  if constexpr (std::is_integral_v<Wide>) {
    fill([&](int64_t i) { return from.integer(i); });
  } else if (from.dtype() == DType::f32) {
    fill([floats = from.elements<float>()](int64_t i) { return floats[i]; });
  } else if (from.dtype() == DType::f16) {
    fill([halves = from.elements<uint16_t>()](int64_t i) { return from_f16(halves[i]); });
  } else {
    fill([&](int64_t i) { return from.number(i); });
  }
}

template <typename Wide>
void store(std::span<const Wide> from, const Tensor& to, int64_t first) {
  const auto drain = [&](auto put) {
    for (int64_t i = 0; i < std::ssize(from); ++i) put(first + i, from[i]);
  };
  if constexpr (std::is_integral_v<Wide>) {
    drain([&](int64_t i, Wide x) { to.set_integer(i, static_cast<int64_t>(x)); });
  } else if (to.dtype() == DType::f32) {
    drain([floats = to.elements<float>()](int64_t i, double x) { floats[i] = static_cast<float>(x); });
  } else if (to.dtype() == DType::f16) {
    drain([halves = to.elements<uint16_t>()](int64_t i, double x) { halves[i] = to_f16(static_cast<float>(x)); });
  } else {
    drain([&](int64_t i, double x) { to.set_number(i, x); });
  }
}

template void load(const Tensor&, int64_t, std::span<double>);
template void load(const Tensor&, int64_t, std::span<int64_t>);
template void load(const Tensor&, int64_t, std::span<uint64_t>);
template void store(std::span<const double>, const Tensor&, int64_t);
template void store(std::span<const int64_t>, const Tensor&, int64_t);
template void store(std::span<const uint64_t>, const Tensor&, int64_t);

Tensor converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  return with_wide_type(is_float(dtype) ? dtype : tensor.dtype(), [&]<typename Wide>(Wide) {
    Tensor result(dtype, tensor.shape());
    std::vector<Wide> chunk;
    for (int64_t first = 0; first < tensor.count(); first += chunk_size) {
      chunk.resize(std::min(chunk_size, tensor.count() - first));
      load<Wide>(tensor, first, chunk);
      store<Wide>(chunk, result, first);
    }
    return result;
  });
}

Ints strides_of(const Ints& shape) {
  Ints strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = shape[axis] == 1 ? 0 : stride;
    stride = times(stride, shape[axis]);
  }
  return strides;
}

int64_t offset_of(const Ints& index, const Ints& strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

}  // namespace ingot::reference
