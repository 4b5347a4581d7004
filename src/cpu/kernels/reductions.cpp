#include "graph/ops/reductions.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "cpu/anchor.hpp"
#include "cpu/kernels/group_norm.hpp"

namespace ingot::cpu {
namespace {

constexpr int64_t elements_per_item = 4096;
constexpr int64_t columns_per_item = 256;
/// Columns are summed this many rows at a time, so that a long sum keeps its precision.
constexpr int64_t rows_per_stretch = 128;

/// A tensor with some axes moved to the end, so that each run of elements to reduce is one dense row.
struct Rows {
  Ints order;
  Array array;
  int64_t length = 1;

  Rows(Builder& builder, const Lazy& x, const Ints& axes) {
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (std::ranges::count(axes, axis) == 0) order.push_back(axis);
    }
    for (const int64_t axis : axes) {
      order.push_back(axis);
      length *= x.shape[axis];
    }
    array = builder.dense(builder.transpose(x, order));
  }

  /// Adds a pass that calls `work(frame, first row, rows)` until all are done.
  template <typename Work>
  void for_each(Program& program, Work work) const {
    const int64_t count = array.count() / length;
    const int64_t step = divide_up(elements_per_item, length);
    program.add_pass(divide_up(count, step), 2 * step * length, [=](const Frame& frame, int64_t item) {
      work(frame, item * step, std::min(step, count - item * step));
    });
  }
};

/// For an op that makes a row from each row.
void edit_rows(Anchor& anchor, const Ints& axes, const std::function<void(const float*, float*, int64_t)>& edit) {
  const Rows rows(anchor.builder, anchor.inputs[0], axes);
  const Array in_order = anchor.results[0].with(anchor.results[0].transposed(rows.order));
  const Sink sink = in_order.is_dense() ? anchor.sink(rows.length)
                                        : Sink{anchor.program().scratch(DType::f32, in_order.sizes), rows.length};
  rows.for_each(anchor.program(), [=, x = rows.array](const Frame& frame, int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; ++row) {
      edit(frame.first(x) + row * sink.width, frame.first(sink.result) + row * sink.width, sink.width);
    }
    sink.complete(frame, first * sink.width, count, sink.width);
  });
  anchor.builder.store(Lazy::of(sink.result), in_order);
}

void plan_softmax(Anchor& anchor) {
  const ops::Softmax op = *anchor.node.op.as<ops::Softmax>();
  edit_rows(anchor, {op.axis},
            [op, softmax = anchor.program().simd().softmax](const float* x, float* y, int64_t count) {
              softmax(x, y, count, op.log);
            });
}

void plan_normalize(Anchor& anchor) {
  if (try_to_plan_group_norm(anchor)) return;
  const ops::Normalize& op = *anchor.node.op.as<ops::Normalize>();
  edit_rows(anchor, op.axes,
            [op, normalize = anchor.program().simd().normalize](const float* x, float* y, int64_t count) {
              normalize(x, y, count, static_cast<float>(op.epsilon), op.centered);
            });
}

struct Fold {
  RowFold of_row;
  Function of_pair;
};

Fold fold_of(const Simd& simd, Reduction reduction, DType dtype) {
  const bool is_boolean = dtype == DType::boolean;
  if (reduction == Reduction::min) return {simd.min, Function::min};
  if (reduction == Reduction::product) return {simd.product, Function::mul};
  if (reduction == Reduction::max || is_boolean) return {simd.max, Function::max};
  return {simd.sum, Function::add};
}

/// Reduces the middle axis of x[outer, length, inner] by combining whole rows.
void reduce_columns(Program& program, const Array& x, MapFunction combine, const Array& result) {
  const int64_t length = x.sizes[1];
  const int64_t inner = x.sizes[2];
  const int64_t bytes = bytes_of(x.dtype);
  const int64_t across = divide_up(inner, columns_per_item);
  const Local<std::byte> partial = program.local<std::byte>(columns_per_item * bytes);
  const auto work = [=](const Frame& frame, int64_t item) {
    const int64_t column = item % across * columns_per_item;
    const int64_t columns = std::min(columns_per_item, inner - column);
    const std::byte* in = frame.base<std::byte>(x) + (x.offset + item / across * length * inner + column) * bytes;
    std::byte* total = frame.base<std::byte>(result) + (item / across * inner + column) * bytes;
    for (int64_t row = 0; row < length; row += rows_per_stretch) {
      std::byte* sum = row == 0 ? total : partial.in(frame);
      std::memcpy(sum, in + row * inner * bytes, columns * bytes);
      const int64_t others = std::min(rows_per_stretch, length - row) - 1;
      combine({{{sum}, {in + (row + 1) * inner * bytes, inner}}, sum, 0, others, columns});
      if (row > 0) combine({{{total}, {sum}}, total, 0, 1, columns});
    }
  };
  program.add_pass(x.sizes[0] * across, length * std::min(inner, columns_per_item), work);
}

void reduce(Anchor& anchor, const Ints& axes, const Fold& fold) {
  const Lazy& x = anchor.inputs[0];
  const Array& result = anchor.results[0];
  const int64_t length = x.count() / result.count();
  const MapFunction combine = find_function(anchor.program().simd(), fold.of_pair, result.dtype);
  if (!axes.empty() && axes.back() - axes.front() + 1 == std::ssize(axes)) {
    const int64_t inner = product(std::span(x.shape).subspan(axes.back() + 1));
    if (inner >= most_lanes) {
      const Array columns = anchor.builder.dense(x.reshaped({result.count() / inner, length, inner}));
      return reduce_columns(anchor.program(), columns, combine, result);
    }
  }
  const Rows rows(anchor.builder, x, axes);
  if (result.dtype != DType::f32) {
    return reduce_columns(anchor.program(), rows.array.shaped({result.count(), length, 1}), combine, result);
  }
  rows.for_each(anchor.program(), [=, x = rows.array](const Frame& frame, int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; ++row) {
      frame.first(result)[row] = fold.of_row(frame.first(x) + row * length, length);
    }
  });
}

void plan_reduce(Anchor& anchor) {
  const ops::Reduce& op = *anchor.node.op.as<ops::Reduce>();
  const Lazy& x = anchor.inputs[0];
  const Array& result = anchor.results[0];
  Builder& builder = anchor.builder;
  reduce(anchor, op.axes, fold_of(anchor.program().simd(), op.reduction, x.dtype));

  if (op.reduction != Reduction::mean) return;
  const int64_t length = x.count() / result.count();
  const Lazy divisor = builder.scalar(result.dtype, static_cast<double>(length));
  builder.store(builder.apply(Function::div, {Lazy::of(result), divisor}, result.sizes), result);
}

/// The best of a row with a NaN is NaN.
template <typename T>
int64_t position_of(T best, std::span<const T> row, bool last) {
  const auto is_best = [&](T x) { return x == best || std::isnan(x); };
  return last ? row.rend() - std::find_if(row.rbegin(), row.rend(), is_best) - 1
              : std::ranges::find_if(row, is_best) - row.begin();
}

void plan_arg_reduce(Anchor& anchor) {
  const ops::ArgReduce op = *anchor.node.op.as<ops::ArgReduce>();
  const Rows rows(anchor.builder, anchor.inputs[0], {op.axis});
  const RowFold best_of = op.largest ? anchor.program().simd().max : anchor.program().simd().min;
  const auto position_in = [=](const Frame& frame, int64_t row) {
    if (rows.array.dtype == DType::f32) {
      const std::span<const float> x(frame.first(rows.array) + row * rows.length, rows.length);
      return position_of(best_of(x.data(), rows.length), x, op.last);
    }
    const std::span<const int64_t> x(frame.first<int64_t>(rows.array) + row * rows.length, rows.length);
    return position_of(op.largest ? std::ranges::max(x) : std::ranges::min(x), x, op.last);
  };
  rows.for_each(anchor.program(), [=, result = anchor.results[0]](const Frame& frame, int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; ++row) frame.first<int64_t>(result)[row] = position_in(frame, row);
  });
}

}  // namespace

constinit const Kernel softmax_kernel = {plan_softmax};
constinit const Kernel normalize_kernel = {plan_normalize};
constinit const Kernel reduce_kernel = {.plan = plan_reduce, .takes_integers = true};
constinit const Kernel arg_reduce_kernel = {.plan = plan_arg_reduce, .takes_integers = true};

}  // namespace ingot::cpu
