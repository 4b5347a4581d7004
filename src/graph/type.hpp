#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/dim.hpp"

namespace ingot {

/// Numbered as ONNX numbers them. Engine files store these numbers.
enum class DType : uint8_t {
  f32 = 1,
  u8 = 2,
  i8 = 3,
  u16 = 4,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  string = 8,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  bf16 = 16,
  f8e4m3 = 17,
  f8e4m3fnuz = 18,
  f8e5m2 = 19,
  f8e5m2fnuz = 20,
  u4 = 21,
  i4 = 22,
  f4e2m1 = 23,
  f8e8m0 = 24,
  u2 = 25,
  i2 = 26,
};

/// Indexed by number; the gaps are empty.
std::span<const std::string_view> names_of(DType);
std::string to_string(DType dtype);
/// Elements narrower than a byte are packed, the first in the low bits.
int bits_of(DType dtype);
bool is_float(DType dtype);
bool is_integer(DType dtype);
bool is_unsigned(DType dtype);

using Ints = std::vector<int64_t>;
using Shape = std::vector<Dim>;

Dim product(std::span<const Dim> sizes);
int64_t product(std::span<const int64_t> sizes);
Ints evaluate(const Shape& shape, const Bindings& bindings);
inline Shape to_shape(const Ints& sizes) { return {sizes.begin(), sizes.end()}; }

struct Type {
  enum class Kind : uint8_t { tensor, sequence };

  DType dtype = DType::f32;
  /// Row-major. Of a sequence: its items' shape, in which a symbol may differ from item to item.
  Shape shape;
  Kind kind = Kind::tensor;
  /// The value may be absent.
  bool optional = false;

  bool is_tensor() const { return kind == Kind::tensor && !optional; }
  int rank() const { return static_cast<int>(shape.size()); }
  Dim count() const { return product(shape); }
  Dim bytes() const { return ceil_div(count() * bits_of(dtype), 8); }

  friend bool operator==(const Type&, const Type&) = default;
};

using Types = std::vector<Type>;

/// As "f32[batch, 3]".
std::string to_string(const Type& type);

}  // namespace ingot
