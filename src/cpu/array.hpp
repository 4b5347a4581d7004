#pragma once

#include <optional>

#include "graph/integer.hpp"
#include "graph/type.hpp"

namespace ingot::cpu {

inline int64_t bytes_of(DType dtype) { return bits_of(dtype) / 8; }

/// Where a tensor's elements lie, once its sizes are known. The offset and the strides count elements.
struct Layout {
  int64_t offset = 0;
  Ints sizes;
  Ints strides;

  static Layout dense(Ints sizes);

  int64_t rank() const { return std::ssize(sizes); }
  int64_t count() const { return product(sizes); }
  bool is_dense() const;
  /// Whether every element is the same one.
  bool is_uniform() const;

  /// The offset of an element, counting them in row-major order.
  int64_t at(int64_t index) const;
  /// `at` for each index from `first` on.
  void list_offsets(int64_t first, std::span<int64_t> offsets) const;

  /// The same order in the fewest axes, and at least one.
  Layout collapsed() const;
  /// Nothing if strides cannot express it.
  std::optional<Layout> reshaped(const Ints& new_sizes) const;
  Layout transposed(const Ints& order) const;
  Layout sliced(int64_t axis, int64_t start, int64_t size, int64_t step = 1) const;
  /// Adds axes in front as needed.
  Layout broadcast(const Ints& new_sizes) const;
  /// Only the axes in [begin, end), and no offset.
  Layout axes(int64_t begin, int64_t end) const;

  friend bool operator==(const Layout&, const Layout&) = default;
};

/// Memory whose address may be known only while running.
struct Buffer {
  enum class Kind : uint8_t { operand, scratch, constant };

  Kind kind = Kind::constant;
  /// The operand's number, or the offset in the scratch memory in bytes.
  int64_t position = 0;
  void* constant = nullptr;

  friend bool operator==(const Buffer&, const Buffer&) = default;
};

struct Array : Layout {
  Buffer buffer;
  DType dtype = DType::f32;

  Array with(Layout layout) const { return {std::move(layout), buffer, dtype}; }
  /// This is dense.
  Array shaped(const Ints& new_sizes) const { return with(reshaped(new_sizes).value()); }

  friend bool operator==(const Array&, const Array&) = default;
};

}  // namespace ingot::cpu
