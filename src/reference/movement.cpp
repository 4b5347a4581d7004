#include <cstring>

#include "reference/elements.hpp"
#include "reference/kernels.hpp"

namespace ingot::reference {
namespace {

/// Evenly spaced elements of a tensor.
struct Spaced {
  Tensor tensor;
  int64_t offset = 0;
  Ints strides;
};

Spaced whole(const Tensor& tensor) { return {tensor, 0, strides_of(tensor.shape())}; }

template <typename Word>
void copy_words(const Tensor& from, int64_t source, int64_t from_step, const Tensor& to, int64_t target,
                int64_t count) {
  const std::byte* in = from.bytes().data() + source * sizeof(Word);
  std::byte* out = to.bytes().data() + target * sizeof(Word);
  if (from_step == 1) {
    std::memcpy(out, in, count * sizeof(Word));
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(out + i * sizeof(Word), in + i * from_step * static_cast<int64_t>(sizeof(Word)), sizeof(Word));
  }
}

/// Copies `count` elements that lie `from_step` apart to places that follow one another.
void copy_run(const Tensor& from, int64_t source, int64_t from_step, const Tensor& to, int64_t target, int64_t count) {
  if (count == 0) return;
  switch (bits_of(from.dtype())) {
    case 8: return copy_words<uint8_t>(from, source, from_step, to, target, count);
    case 16: return copy_words<uint16_t>(from, source, from_step, to, target, count);
    case 32: return copy_words<uint32_t>(from, source, from_step, to, target, count);
    case 64: return copy_words<uint64_t>(from, source, from_step, to, target, count);
    default:
      for (int64_t i = 0; i < count; ++i) to.set_number(target + i, from.number(source + i * from_step));
  }
}

/// Copies a box of `shape`. Along the last axis the target's elements follow one another.
void copy_box(const Spaced& from, const Spaced& to, Ints shape) {
  if (product(shape) == 0) return;
  if (shape.empty()) return copy_run(from.tensor, from.offset, 1, to.tensor, to.offset, 1);
  const int64_t length = shape.back();
  const int64_t step = from.strides.back();
  shape.pop_back();
  // A transpose goes in strips of columns, so that the cache lines that one row reads are still there for the next.
  const int64_t strip = std::abs(step) > 16 ? 64 : length;
  for (int64_t column = 0; column < length; column += strip) {
    Ints row(shape.size());
    do {
      copy_run(from.tensor, from.offset + offset_of(row, from.strides) + column * step, step, to.tensor,
               to.offset + offset_of(row, to.strides) + column, std::min(strip, length - column));
    } while (advance(row, shape));
  }
}

Tensor packed(const Spaced& from, const Ints& shape) {
  if (from.offset == 0 && from.tensor.count() == product(shape) && from.strides == strides_of(shape)) {
    return from.tensor.reshaped(shape);
  }
  Tensor result(from.tensor.dtype(), shape);
  copy_box(from, whole(result), shape);
  return result;
}

}  // namespace

Tensor transposed(const Tensor& x, const Ints& order) {
  const Ints strides = strides_of(x.shape());
  Spaced from{x};
  Ints shape;
  for (const int64_t axis : order) {
    from.strides.push_back(strides[axis]);
    shape.push_back(x.shape()[axis]);
  }
  return packed(from, shape);
}

Tensor broadcasted(const Tensor& x, const Ints& shape) {
  Spaced from = whole(x);
  from.strides.resize(shape.size());
  return packed(from, shape);
}

Tensor compute(const ops::Transpose& op, const Work& work) { return transposed(work.inputs[0], op.order); }

Tensor compute(const ops::Slice& op, const Work& work) {
  if (product(work.shape) == 0) return {work.dtype, work.shape};
  Spaced from = whole(work.inputs[0]);
  from.offset = offset_of(evaluate(op.starts, work.bindings), from.strides);
  for (size_t axis = 0; axis < op.steps.size(); ++axis) {
    from.strides[axis] *= work.shape[axis] == 1 ? 0 : op.steps[axis];
  }
  return packed(from, work.shape);
}

Tensor compute(const ops::Concat& op, const Work& work) {
  Spaced to = whole(Tensor(work.dtype, work.shape));
  for (const Tensor& part : work.inputs) {
    copy_box(whole(part), to, part.shape());
    to.offset += part.shape()[op.axis] * to.strides[op.axis];
  }
  return to.tensor;
}

Tensor compute(const ops::Pad& op, const Work& work) {
  const Tensor& x = work.inputs[0];
  const Ints before = evaluate(op.before, work.bindings);
  Spaced from = whole(x);
  Spaced to = whole(Tensor(work.dtype, work.shape));
  copy_box({work.inputs[1], 0, Ints(before.size())}, to, work.shape);

  Ints kept;
  for (size_t axis = 0; axis < before.size(); ++axis) {
    const int64_t cropped = std::max<int64_t>(-before[axis], 0);
    const int64_t filled = std::max<int64_t>(before[axis], 0);
    kept.push_back(std::max<int64_t>(std::min(x.shape()[axis] - cropped, work.shape[axis] - filled), 0));
    from.offset += cropped * from.strides[axis];
    to.offset += filled * to.strides[axis];
  }
  copy_box(from, to, kept);
  return to.tensor;
}

Tensor compute(const ops::Gather& op, const Work& work) {
  const Tensor& data = work.inputs[0];
  Tensor result(work.dtype, work.shape);
  if (data.count() == 0) return result;

  const int64_t size = data.shape()[op.axis];
  const int64_t length = product(std::span(data.shape()).subspan(op.axis + 1));
  const Ints indices = widened<int64_t>(work.inputs[1]);
  int64_t target = 0;
  for (int64_t block = 0; block < data.count(); block += size * length) {
    for (const int64_t given : indices) {
      const int64_t index = std::clamp<int64_t>(given < 0 ? given + size : given, 0, size - 1);
      copy_run(data, block + index * length, 1, result, target, length);
      target += length;
    }
  }
  return result;
}

}  // namespace ingot::reference
