#include <algorithm>

#include "api/handles.hpp"
#include "onnx/tensor_proto.hpp"

using namespace ingot;
using namespace ingot::api;

namespace {

Tensor filled(DType dtype, const Ints& shape, const void* data) {
  Tensor tensor(dtype, shape);
  if (data) std::copy_n(static_cast<const std::byte*>(data), tensor.bytes().size(), tensor.bytes().begin());
  return tensor;
}

Tensor convert(const Tensor& source, DType dtype) {
  require(dtype != DType::string || source.dtype() == dtype, "numbers cannot be converted to strings; add a Cast node");
  Tensor result(dtype, source.shape());
  const bool rounds = is_float(dtype);
  const bool from_float = is_float(source.dtype());
  for (int64_t index = 0; index < source.count(); ++index) {
    const double value = source.number(index);
    if (rounds || from_float) {
      result.set_number(index, value);
    } else {
      result.set_integer(index, source.integer(index));
    }
    require(rounds || result.number(index) == value, "element {} is {}, which {} cannot hold", index, value,
            ingot_dtype_name(static_cast<ingot_dtype>(dtype)));
  }
  return result;
}

}  // namespace

DType api::checked_dtype(ingot_dtype dtype) {
  require(ingot_dtype_name(dtype) != nullptr, "{} is no data type; expected one such as INGOT_FLOAT32", dtype);
  return static_cast<DType>(dtype);
}

Ints api::given_shape(const int64_t* shape, size_t rank) {
  const std::span<const int64_t> sizes = given(shape, rank, "shape");
  Ints result(sizes.begin(), sizes.end());
  require(std::ranges::all_of(sizes, [](int64_t size) { return size >= 0; }), "the shape {} has a negative size",
          result);
  return result;
}

Tensor api::copy_of(const ingot_tensor* tensor) {
  const Tensor& source = given(tensor, "tensor").tensor;
  return filled(source.dtype(), source.shape(), source.bytes().data());
}

ingot_status ingot_tensor_create(ingot_dtype dtype, const int64_t* shape, size_t rank, const void* data,
                                 ingot_tensor** tensor) {
  return hand_out(tensor, [&] { return filled(checked_dtype(dtype), given_shape(shape, rank), data); });
}

ingot_status ingot_tensor_wrap(ingot_dtype dtype, const int64_t* shape, size_t rank, const void* data,
                               ingot_tensor** tensor) {
  return hand_out(tensor, [&] {
    Tensor result(checked_dtype(dtype), given_shape(shape, rank), data, nullptr);
    require(data != nullptr || result.count() == 0, "the argument `data` is NULL");
    const int alignment = std::max(bits_of(result.dtype()) / 8, 1);
    require(reinterpret_cast<uintptr_t>(data) % alignment == 0,
            "the argument `data` is not aligned to {} bytes; ingot_tensor_create copies from any address", alignment);
    return result;
  });
}

ingot_status ingot_tensor_convert(const ingot_tensor* tensor, ingot_dtype dtype, ingot_tensor** converted) {
  return hand_out(converted, [&] { return convert(given(tensor, "tensor").tensor, checked_dtype(dtype)); });
}

ingot_status ingot_tensor_from_onnx(const void* data, size_t size, ingot_buffer** name, ingot_tensor** tensor) {
  if (name) *name = nullptr;
  return hand_out(tensor, [&] {
    const auto [label, borrowed] =
        onnx::read_tensor({nullptr, given(static_cast<const std::byte*>(data), size, "data")});
    Tensor result = filled(borrowed.dtype(), borrowed.shape(), borrowed.bytes().data());
    if (name) *name = new ingot_buffer{label};
    return result;
  });
}

ingot_status ingot_tensor_to_onnx(const ingot_tensor* tensor, const char* name, ingot_buffer** message) {
  return hand_out(message, [&] { return onnx::write_tensor(optional_text(name), given(tensor, "tensor").tensor); });
}

void ingot_tensor_destroy(ingot_tensor* tensor) { delete tensor; }

ingot_dtype ingot_tensor_dtype(const ingot_tensor* tensor) {
  return tensor ? static_cast<ingot_dtype>(tensor->tensor.dtype()) : 0;
}

size_t ingot_tensor_rank(const ingot_tensor* tensor) { return tensor ? tensor->tensor.shape().size() : 0; }

const int64_t* ingot_tensor_shape(const ingot_tensor* tensor) {
  return tensor ? tensor->tensor.shape().data() : nullptr;
}

void* ingot_tensor_data(const ingot_tensor* tensor) { return tensor ? tensor->tensor.bytes().data() : nullptr; }

size_t ingot_tensor_bytes(const ingot_tensor* tensor) { return tensor ? tensor->tensor.bytes().size() : 0; }
