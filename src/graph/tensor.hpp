#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

#include "graph/type.hpp"

namespace ingot {

/// A dense row-major array in host memory. Copies share the elements, which are not changed once shared.
class Tensor {
 public:
  Tensor() = default;
  /// Zero-filled and 64-byte aligned.
  Tensor(DType dtype, Ints shape);
  /// Uses memory that `owner` keeps alive, or that the caller does if it is null. `data` is aligned for its elements.
  Tensor(DType dtype, Ints shape, const void* data, const std::shared_ptr<const void>& owner);

  /// Its elements are made, and then kept, when something first reads them. `make` gives the same ones each time.
  static Tensor deferred(DType dtype, Ints shape, std::function<Tensor()> make);

  /// The values, converted to `dtype`.
  static Tensor from_numbers(DType dtype, Ints shape, std::span<const double> values);
  static Tensor from_integers(DType dtype, Ints shape, std::span<const int64_t> values);

  DType dtype() const { return dtype_; }
  const Ints& shape() const { return shape_; }
  Type type() const { return {dtype_, to_shape(shape_)}; }
  int64_t count() const { return count_; }

  int64_t byte_count() const;
  /// The same for tensors that share their elements.
  const void* identity() const { return recipe_ ? static_cast<const void*>(recipe_.get()) : data_.get(); }
  bool is_deferred() const { return recipe_ != nullptr; }
  /// The same elements. If they have to be made, only the result holds them.
  Tensor transient() const;

  std::span<std::byte> bytes() const { return {data(), static_cast<size_t>(byte_count())}; }
  template <typename T>
  std::span<T> elements() const {
    return {reinterpret_cast<T*>(data()), static_cast<size_t>(count_)};
  }

  /// One element of any numeric type, converted. Slow: loops over weights should use `elements`.
  double number(int64_t index) const;
  int64_t integer(int64_t index) const;
  void set_number(int64_t index, double value) const;
  void set_integer(int64_t index, int64_t value) const;

  /// Shares the elements.
  Tensor reshaped(Ints shape) const;

 private:
  class Recipe;

  std::byte* data() const { return recipe_ ? kept_data() : data_.get(); }
  std::byte* kept_data() const;

  DType dtype_ = DType::f32;
  Ints shape_ = {0};
  int64_t count_ = 0;
  std::shared_ptr<std::byte> data_;
  std::shared_ptr<Recipe> recipe_;
};

}  // namespace ingot
