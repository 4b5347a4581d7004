// Arrays on the host. Programs include <ingot/ingot.hpp>.
#ifndef INGOT_CXX_TENSOR_HPP
#define INGOT_CXX_TENSOR_HPP

#include <ingot/cxx/basics.hpp>
#include <utility>

namespace ingot {
inline namespace v1 {

/// An array in host memory. Copies share the elements.
class Tensor {
 public:
  /// No tensor: the place of a state in a list of inputs or outputs.
  Tensor() = default;
  /// Takes over the handle.
  explicit Tensor(ingot_tensor* handle) : handle_(handle, ingot_tensor_destroy) {}
  /// A copy of `data`, or zeros.
  Tensor(DataType type, const Shape& shape, const void* data = nullptr)
      : Tensor(from(ingot_tensor_create, type, shape.data(), shape.size(), data)) {}

  template <typename T>
  static Tensor of(const Shape& shape, const std::vector<T>& values) {
    Tensor tensor(type_of<T>(), shape);
    if (tensor.count() != values.size()) {
      throw Error(INGOT_ERROR_INVALID, "the tensor's shape needs " + std::to_string(tensor.count()) + " values, but " +
                                           std::to_string(values.size()) + " were given");
    }
    T* element = tensor.data<T>();
    for (const T value : values) *element++ = value;
    return tensor;
  }

  /// Uses `data` in place, so it must outlive the tensor.
  static Tensor wrap(DataType type, const Shape& shape, const void* data) {
    return from(ingot_tensor_wrap, type, shape.data(), shape.size(), data);
  }

  static Tensor from_onnx(const void* data, size_t size, std::string* name = nullptr) {
    ingot_buffer* buffer = nullptr;
    Tensor tensor = from(ingot_tensor_from_onnx, data, size, &buffer);
    const detail::Owned<ingot_buffer> owned(buffer, ingot_buffer_destroy);
    if (name) name->assign(ingot_buffer_data(buffer), ingot_buffer_size(buffer));
    return tensor;
  }

  std::string to_onnx(const std::string& name = "") const {
    return detail::make_string(ingot_tensor_to_onnx, handle(), name.c_str());
  }

  Tensor convert(DataType type) const { return from(ingot_tensor_convert, handle(), type); }

  DataType type() const { return ingot_tensor_dtype(handle()); }
  Shape shape() const {
    const int64_t* sizes = ingot_tensor_shape(handle());
    return {sizes, sizes + ingot_tensor_rank(handle())};
  }
  size_t count() const {
    size_t result = handle() ? 1 : 0;
    for (const int64_t size : shape()) result *= static_cast<size_t>(size);
    return result;
  }
  size_t bytes() const { return ingot_tensor_bytes(handle()); }
  void* data() const { return ingot_tensor_data(handle()); }

  /// Both throw unless the elements are Ts.
  template <typename T>
  T* data() const {
    if (type() != type_of<T>()) {
      throw Error(INGOT_ERROR_INVALID, "the tensor holds " + type_name(type()) + ", not " + type_name(type_of<T>()));
    }
    return static_cast<T*>(data());
  }
  template <typename T>
  std::vector<T> values() const {
    return std::vector<T>(data<T>(), data<T>() + count());
  }

  explicit operator bool() const { return handle_ != nullptr; }
  const ingot_tensor* handle() const { return handle_.get(); }

 private:
  template <typename Function, typename... Arguments>
  static Tensor from(Function function, Arguments... arguments) {
    return Tensor(detail::make(ingot_tensor_destroy, function, arguments...).release());
  }

  std::shared_ptr<ingot_tensor> handle_;
};

}  // namespace v1
}  // namespace ingot

#endif
