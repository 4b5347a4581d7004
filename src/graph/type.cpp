#include "graph/type.hpp"

#include "graph/integer.hpp"

namespace ingot {

std::span<const std::string_view> names_of(DType /*dtype*/) {
  static constexpr std::string_view names[] = {
      "",           "f32",    "u8",         "i8",  "u16", "i16",    "i32",    "i64",  "string",
      "bool",       "f16",    "f64",        "u32", "u64", "",       "",       "bf16", "f8e4m3",
      "f8e4m3fnuz", "f8e5m2", "f8e5m2fnuz", "u4",  "i4",  "f4e2m1", "f8e8m0", "u2",   "i2"};
  return names;
}

std::string to_string(DType dtype) {
  const auto number = static_cast<size_t>(dtype);
  const bool known = number < names_of(dtype).size() && !names_of(dtype)[number].empty();
  return known ? std::string(names_of(dtype)[number]) : text("element type {}", number);
}

int bits_of(DType dtype) {
  using enum DType;
  switch (dtype) {
    case u2:
    case i2: return 2;
    case u4:
    case i4:
    case f4e2m1: return 4;
    case boolean:
    case string:
    case u8:
    case i8:
    case f8e4m3:
    case f8e4m3fnuz:
    case f8e5m2:
    case f8e5m2fnuz:
    case f8e8m0: return 8;
    case u16:
    case i16:
    case f16:
    case bf16: return 16;
    case u32:
    case i32:
    case f32: return 32;
    case u64:
    case i64:
    case f64: return 64;
    default: fail(Fault::unsupported, "tensors of {} are not supported", dtype);
  }
}

bool is_unsigned(DType dtype) {
  using enum DType;
  return dtype == u2 || dtype == u4 || dtype == u8 || dtype == u16 || dtype == u32 || dtype == u64;
}

bool is_integer(DType dtype) {
  using enum DType;
  return is_unsigned(dtype) || dtype == i2 || dtype == i4 || dtype == i8 || dtype == i16 || dtype == i32 ||
         dtype == i64;
}

bool is_float(DType dtype) { return !is_integer(dtype) && dtype != DType::boolean && dtype != DType::string; }

Dim product(std::span<const Dim> sizes) {
  Dim result = 1;
  for (const Dim& size : sizes) result *= size;
  return result;
}

int64_t product(std::span<const int64_t> sizes) {
  int64_t result = 1;
  for (const int64_t size : sizes) result = checked_multiply(result, size);
  return result;
}

Ints evaluate(const Shape& shape, const Bindings& bindings) {
  Ints sizes;
  sizes.reserve(shape.size());
  for (const Dim& size : shape) sizes.push_back(size.evaluate(bindings));
  return sizes;
}

std::string to_string(const Type& type) {
  std::string result = text("{}{}", type.dtype, type.shape);
  if (type.kind == Type::Kind::sequence) result = "sequence " + result;
  return type.optional ? "optional " + result : result;
}

}  // namespace ingot
