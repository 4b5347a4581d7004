#include "graph/ops/ordering.hpp"

#include <array>

#include "base/error.hpp"

namespace ingot {

std::span<const std::string_view> names_of(Update) {
  static constexpr std::array<std::string_view, 5> names = {"replace", "add", "mul", "min", "max"};
  return names;
}

namespace ops {

Types Scatter::infer(const Operands& in) const {
  in.require_count(3, 3);
  const Type& data = in[0];
  const Type& indices = in[1];
  const Type& updates = in[2];
  require(indices.dtype == DType::i64 && indices.rank() == 1, "expected a vector of i64 indices, found {}", indices);
  require(data.rank() >= 1 && updates.rank() == data.rank() && updates.dtype == data.dtype, "cannot scatter {} into {}",
          updates, data);
  in.require_equal(updates.shape[0], indices.shape[0], "there must be as many updates as indices");
  for (int axis = 1; axis < data.rank(); ++axis) {
    in.require_equal(updates.shape[axis], data.shape[axis], "an update must have the size of what it updates");
  }
  return {data};
}

Types Scan::infer(const Operands& in) const {
  in.require_count(1, 1);
  require(in[0].rank() >= 1, "cannot accumulate along a scalar");
  require(reduction == Reduction::sum || reduction == Reduction::product, "only sums and products accumulate");
  return {in[0]};
}

Types Sort::infer(const Operands& in) const {
  in.require_count(1, 1);
  require(in[0].rank() >= 1, "cannot sort a scalar");
  Shape shape = in[0].shape;
  in.require_at_most(0, count, "the number of elements to take must not be negative");
  in.require_at_most(count, shape.back(), "the number of elements to take must be at most the number there are");
  shape.back() = count;
  return {{DType::i64, shape}};
}

Types NonMaxSuppression::infer(const Operands& in) const {
  in.require_count(3, 3);
  const Type& boxes = in[0];
  const Type& labels = in[1];
  require(boxes.dtype == DType::f32 && boxes.rank() == 3, "expected boxes of f32[groups, N, 4], found {}", boxes);
  require(labels.dtype == DType::i64 && labels.rank() == 2, "expected labels of i64[groups, N], found {}", labels);
  require(in[2] == Type{DType::f32, {}}, "expected an f32 scalar as the threshold, found {}", in[2]);
  in.require_equal(boxes.shape[0], labels.shape[0], "there must be as many groups of boxes as of labels");
  in.require_equal(boxes.shape[1], labels.shape[1], "there must be as many boxes as labels");
  in.require_equal(boxes.shape[2], 4, "a box must have four coordinates");
  return {{DType::boolean, labels.shape}};
}

Types Reinterpret::infer(const Operands& in) const {
  in.require_count(1, 1);
  require(bits_of(to) == bits_of(in[0].dtype), "cannot reinterpret {} as {}: their widths differ", in[0].dtype, to);
  return {{to, in[0].shape}};
}

}  // namespace ops
}  // namespace ingot
