#include "cpu/indexing.hpp"

#include <algorithm>
#include <cstring>

namespace ingot::cpu {
namespace {

constexpr int64_t gathered_per_item = 4096;

/// Some indices of a Gather, for one place along the axes before the gathered one.
struct Picks {
  const std::byte* data;
  int64_t axis_size;
  int64_t axis_stride;
  std::span<const int64_t> indices;

  int64_t offset_of(int64_t index) const {
    if (static_cast<uint64_t>(index) < static_cast<uint64_t>(axis_size)) [[likely]]
      return index * axis_stride;
    return std::clamp<int64_t>(index < 0 ? index + axis_size : index, 0, axis_size - 1) * axis_stride;
  }

  /// It takes a copy of the picks, which the stores cannot change.
  template <typename T>
  static void copy_elements(Picks picks, T* out) {
    for (const int64_t index : picks.indices) *out++ = reinterpret_cast<const T*>(picks.data)[picks.offset_of(index)];
  }

  /// Copies `length` elements, `stride` apart, for each index.
  template <typename T>
  void copy(std::byte* to, int64_t length, int64_t stride) const {
    T* out = reinterpret_cast<T*>(to);
    if (length == 1) return copy_elements(*this, out);
    for (const int64_t index : indices) {
      const T* in = reinterpret_cast<const T*>(data) + offset_of(index);
      if (stride == 1) {
        std::memcpy(out, in, length * sizeof(T));
      } else {
        for (int64_t at = 0; at < length; ++at) out[at] = in[at * stride];
      }
      out += length;
    }
  }
};

auto copy_of_width(int64_t bytes) {
  switch (bytes) {
    case 1: return &Picks::copy<uint8_t>;
    case 2: return &Picks::copy<uint16_t>;
    case 4: return &Picks::copy<uint32_t>;
    default: return &Picks::copy<uint64_t>;
  }
}

void fill(Builder& builder, const Lazy& value, const Array& to) {
  builder.store(builder.broadcast(value.reshaped({}), to.sizes), to);
}

}  // namespace

void concat(Builder& builder, const std::vector<Lazy>& parts, int64_t axis, const Array& to) {
  int64_t start = 0;
  for (const Lazy& part : parts) {
    builder.store(part, to.with(to.sliced(axis, start, part.shape[axis])));
    start += part.shape[axis];
  }
}

void pad(Builder& builder, const Lazy& x, const Lazy& filler, const Ints& before, const Array& to) {
  // Axis by axis, fill the two ends of what is left and go on with the middle.
  Lazy kept = x;
  Layout middle = to;
  for (int64_t axis = 0; axis < to.rank(); ++axis) {
    const int64_t size = to.sizes[axis];
    const int64_t begin = std::clamp<int64_t>(before[axis], 0, size);
    const int64_t end = std::clamp(before[axis] + x.shape[axis], begin, size);
    fill(builder, filler, to.with(middle.sliced(axis, 0, begin)));
    fill(builder, filler, to.with(middle.sliced(axis, end, size - end)));
    middle = middle.sliced(axis, begin, end - begin);
    kept = builder.slice(kept, axis, begin - before[axis], end - begin);
  }
  builder.store(kept, to.with(middle));
}

void gather(Builder& builder, const Array& data, const Lazy& indices, int64_t axis, const Array& to) {
  if (to.count() == 0) return;
  if (data.sizes[axis] == 0) return fill(builder, builder.constant(Tensor(to.dtype, {})), to);

  Array from = data;
  if (data.axes(axis + 1, data.rank()).collapsed().rank() > 1) {
    from = builder.program().scratch(data.dtype, data.sizes);
    builder.store(Lazy::of(data), from);
  }
  const Layout outer = from.axes(0, axis);
  const Layout inner = from.axes(axis + 1, from.rank()).collapsed();
  const Array places = builder.dense(indices);
  const int64_t count = places.count();
  const int64_t length = inner.sizes[0];
  const int64_t bytes = bytes_of(to.dtype);
  const int64_t per_item = std::min(count, divide_up(gathered_per_item, length));
  const int64_t parts = divide_up(count, per_item);

  builder.program().add_pass(outer.count() * parts, per_item * length, [=](const Frame& frame, int64_t item) {
    const int64_t first = item % parts * per_item;
    const Picks picks{frame.base<std::byte>(from) + (from.offset + outer.at(item / parts)) * bytes,
                      from.sizes[axis],
                      from.strides[axis],
                      {frame.first<int64_t>(places) + first, static_cast<size_t>(std::min(per_item, count - first))}};
    std::byte* out = frame.base<std::byte>(to) + (to.offset + (item / parts * count + first) * length) * bytes;
    (picks.*copy_of_width(bytes))(out, length, inner.strides[0]);
  });
}

}  // namespace ingot::cpu
