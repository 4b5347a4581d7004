#include "graph/build.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "graph/dim_atoms.hpp"
#include "graph/known_sizes.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"

namespace ingot {
namespace {

bool is_fixed(const Shape& shape) {
  return std::all_of(shape.begin(), shape.end(), [](const Dim& size) { return size.is_constant(); });
}

Ints identity_order(int rank) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

/// Gives `x` the form that Elementwise takes for a result of this shape.
Value fit(Value x, const Shape& shape) {
  if (x.rank() == 0) return x;
  x = raise_rank(x, static_cast<int>(shape.size()));
  Shape fitted = x.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (fitted[axis] != 1) fitted[axis] = shape[axis];
  }
  return broadcast(x, fitted);
}

}  // namespace

Value constant(Graph& graph, Tensor value) { return graph.add(ops::Constant{std::move(value)}, {}).result(); }

Value scalar(Graph& graph, DType dtype, double value) {
  return constant(graph, Tensor::from_numbers(dtype, {}, {&value, 1}));
}

Value sizes(Graph& graph, const Shape& values, Ints shape, DType dtype) {
  if (is_fixed(values)) return constant(graph, Tensor::from_integers(dtype, std::move(shape), evaluate(values, {})));
  return graph.add(ops::Sizes{dtype, std::move(shape), values}, {}).result();
}

Value iota(Graph& graph, const Dim& size) { return graph.add(ops::Iota{size}, {}).result(); }

const Tensor* constant_of(Value value) {
  const auto* op = value.as<ops::Constant>();
  return op ? &op->value : nullptr;
}

std::optional<double> scalar_of(Value value) {
  while (value.node->op.role() == Role::view) value = value.input(0);
  const Tensor* tensor = constant_of(value);
  return tensor && tensor->count() == 1 ? std::optional(tensor->number(0)) : std::nullopt;
}

Value add_op(const Op& op, const Values& inputs) {
  if (const Value folded = fold_sizes(op, inputs)) return folded;
  return inputs.front().node->graph->add(op, inputs).result();
}

int64_t normalize_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "a tensor of rank {} has no axis {}", rank, axis);
  return axis < 0 ? axis + rank : axis;
}

Shape broadcast_shapes(Graph& graph, const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(graph, b, a);
  Shape shape = a;
  for (size_t axis = 0; axis < b.size(); ++axis) {
    Dim& size = shape[a.size() - b.size() + axis];
    if (size != 1 && b[axis] != 1 && size != b[axis]) {
      const std::string meaning =
          text("cannot broadcast {} with {}: sizes must be the same or 1", brief_text(a), brief_text(b));
      require(!size.is_constant() || !b[axis].is_constant(), "{}", meaning);
      const Dim both = broadcast_size(size, b[axis]);
      for (const Dim& one : {size, b[axis]})
        graph.add_condition({(one - 1) * (one - both), Condition::Relation::equal, 0, meaning});
    }
    size = broadcast_size(size, b[axis]);
  }
  return shape;
}

Value reshape(Value x, Shape shape) {
  if (x.shape() == shape) return x;
  if (const Tensor* tensor = constant_of(x); tensor && is_fixed(shape)) {
    return constant(*x.node->graph, tensor->reshaped(evaluate(shape, {})));
  }
  if (x.as<ops::Reshape>()) return reshape(x.input(0), std::move(shape));
  return add_op(ops::Reshape{std::move(shape)}, {x});
}

Value raise_rank(Value x, int rank) {
  require(x.rank() <= rank, "expected a rank of at most {}, but found {}", rank, x.type());
  Shape shape = x.shape();
  shape.insert(shape.begin(), rank - x.rank(), 1);
  return reshape(x, std::move(shape));
}

Value transpose(Value x, Ints order) {
  for (int64_t& axis : order) axis = normalize_axis(axis, x.rank());
  return order == identity_order(x.rank()) ? x : add_op(ops::Transpose{std::move(order)}, {x});
}

Value move_axis(Value x, int64_t from, int64_t to) {
  from = normalize_axis(from, x.rank());
  Ints order = identity_order(x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + normalize_axis(to, x.rank()), from);
  return transpose(x, std::move(order));
}

Value slice(Value x, int64_t axis, const Dim& start, const Dim& size, int64_t step) {
  axis = normalize_axis(axis, x.rank());
  if (start == 0 && step == 1 && size == x.size(axis)) return x;
  ops::Slice op = {Shape(x.rank(), 0), Ints(x.rank(), 1), x.shape()};
  op.starts[axis] = start;
  op.steps[axis] = step;
  op.shape[axis] = size;
  return add_op(op, {x});
}

Value broadcast(Value x, Shape shape) {
  if (x.rank() > 0) x = raise_rank(x, static_cast<int>(shape.size()));
  return x.shape() == shape ? x : add_op(ops::Broadcast{std::move(shape)}, {x});
}

Value concat(const Values& parts, int64_t axis) {
  require(!parts.empty(), "there is nothing to concatenate");
  axis = normalize_axis(axis, parts.front().rank());
  return parts.size() == 1 ? parts.front() : add_op(ops::Concat{axis}, parts);
}

Value pad(Value x, Shape before, Shape after, double filler) {
  if (before == Shape(x.rank(), 0) && after == before) return x;
  return add_op(ops::Pad{std::move(before), std::move(after)}, {x, scalar(*x.node->graph, x.dtype(), filler)});
}

Value gather(Value x, Value indices, int64_t axis) {
  return add_op(ops::Gather{normalize_axis(axis, x.rank())}, {x, indices});
}

Value cast(Value x, DType dtype) { return x.dtype() == dtype ? x : add_op(ops::Cast{dtype}, {x}); }

Value reduce(Reduction reduction, Value x, Ints axes) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
  std::sort(axes.begin(), axes.end());
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  std::erase_if(axes, [&](int64_t axis) { return x.size(axis) == 1; });
  return axes.empty() ? x : add_op(ops::Reduce{reduction, std::move(axes)}, {x});
}

Value apply(Function function, Values operands) {
  Shape shape;
  for (const Value operand : operands) shape = broadcast_shapes(*operand.node->graph, shape, operand.shape());
  for (Value& operand : operands) operand = fit(operand, shape);
  return add_op(ops::Elementwise{function}, operands);
}

Value Operand::beside(const Operand& other) const {
  if (value_) return value_;
  if (!other.value_) fail(Fault::internal, "two numbers have no element type between them");
  return scalar(*other.value_.node->graph, other.value_.dtype(), number_);
}

Value apply(Function function, const Operand& a, const Operand& b) {
  return apply(function, Values{a.beside(b), b.beside(a)});
}

Value select(Value condition, const Operand& if_true, const Operand& if_false) {
  return apply(Function::select, Values{condition, if_true.beside(if_false), if_false.beside(if_true)});
}

}  // namespace ingot
