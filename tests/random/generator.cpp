#include "random/generator.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/matrix.hpp"
#include "random/draws.hpp"

namespace ingot::testing {
namespace {

constexpr int64_t most_elements = 6000;
constexpr int highest_rank = 5;

Value random_function(Draws& draws, Value x) {
  using enum Function;
  return apply(draws.one_of({neg, abs, tanh, sigmoid, erf, gelu, sin, cos, atan}), {x});
}

Value random_arithmetic(Draws& draws, Value x) {
  using enum Function;
  const Function function = draws.one_of({add, sub, mul, min, max});
  const double uniform = draws.one_of({0, 1});
  const Value other =
      draws.one_in(4) ? draws.numbers_for(x.shape(), uniform, uniform) : draws.numbers_for(x.shape(), -1.5, 1.5);
  return draws.one_in(2) ? apply(function, x, other) : apply(function, other, x);
}

Value random_transpose(Draws& draws, Value x) { return transpose(x, draws.order(x.rank())); }

/// Merges two axes, splits one, or adds one of size 1.
Value random_reshape(Draws& draws, Value x) {
  Shape shape = x.shape();
  const int64_t axis = draws.below(x.rank());
  const int64_t factor = draws.between(1, 4);
  if (axis > 0 && draws.one_in(2)) {
    shape[axis - 1] *= shape[axis];
    shape.erase(shape.begin() + axis);
  } else if (shape[axis].is_multiple_of(factor)) {
    shape[axis] = floor_div(shape[axis], factor);
    shape.insert(shape.begin() + axis + draws.below(2), factor);
  }
  return reshape(x, shape);
}

Value random_slice(Draws& draws, Value x) {
  const int64_t axis = draws.below(x.rank());
  const Dim size = x.size(axis);
  switch (draws.below(5)) {
    case 0: return slice(x, axis, size - 1, size, -1);
    case 1: return slice(x, axis, 0, ceil_div(size, 2), 2);
    case 2: return slice(x, axis, floor_div(size, 2), size - floor_div(size, 2));
    case 3: return slice(x, axis, size - 1, 1);
    default: return slice(x, axis, 0, 1);
  }
}

Value random_broadcast(Draws& draws, Value x) {
  Shape shape = x.shape();
  for (Dim& size : shape) size = size == 1 ? draws.between(1, 5) : size;
  return broadcast(x, shape);
}

Value random_pad(Draws& draws, Value x) {
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (const int64_t axis : draws.axes(x.rank())) {
    before[axis] = draws.below(3);
    after[axis] = draws.between(known_at_most(2, x.size(axis)) ? -1 : 0, 1);
  }
  return pad(x, before, after, draws.one_of({0.0, 0.5}));
}

Value random_gather(Draws& draws, Value x) {
  const int64_t axis = draws.below(x.rank());
  const Ints shape = draws.one_of<Ints>({{}, {1}, {2}, {5}, {2, 3}});
  return gather(x, draws.numbers(shape, -4, 4, DType::i64), axis);
}

Value random_reduce(Draws& draws, Value x) {
  const Ints axes = draws.axes(x.rank());
  const Reduction reduction = draws.one_of({Reduction::mean, Reduction::max, Reduction::min, Reduction::sum});
  return reduction == Reduction::sum ? tanh(reduce(reduction, x, {axes.back()}) * 0.125) : reduce(reduction, x, axes);
}

Value random_softmax(Draws& draws, Value x) {
  const int64_t axis = draws.below(x.rank());
  if (draws.one_in(2)) return add_op(ops::Softmax{axis, draws.one_in(4)}, {x});
  const Value power = exp(x - reduce(Reduction::max, x, {axis}));
  return power / reduce(Reduction::sum, power, {axis});
}

Value random_positions(Draws& draws, Value x) {
  const int64_t axis = draws.below(x.rank());
  Shape shape(x.rank(), 1);
  shape[axis] = x.size(axis);
  const Value places = reshape(iota(*x.node->graph, x.size(axis)), shape);
  if (draws.one_in(2)) return select(less_equal(static_cast<double>(draws.below(3)), places), x, 0.25);
  return x + apply(Function::sin, {cast(places, DType::f32)});
}

Value random_branch(Draws& draws, Value x) {
  const auto branch = [&] {
    const auto graph = std::make_shared<Graph>();
    Draws inner(*graph, draws.below(1 << 30));
    graph->add_output("y", random_activation(inner, random_norm(inner, graph->add_input("x", x.type()))));
    return graph;
  };
  const ops::If op = {branch(), branch(), {x.type()}};
  // The inputs are exact on every device, so all take the same branch.
  const Value input = x.node->graph->inputs().front();
  Ints axes(input.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return add_op(op, {less(reduce(Reduction::max, input, axes), 0.97), x});
}

constexpr Value (*moves[])(Draws&, Value) = {
    random_function,    random_arithmetic,  random_arithmetic,  random_transpose,  random_transpose, random_transpose,
    random_reshape,     random_reshape,     random_reshape,     random_slice,      random_slice,     random_broadcast,
    random_pad,         random_gather,      random_reduce,      random_softmax,    random_positions, random_linear,
    random_linear,      random_linear,      random_norm,        random_norm,       random_pool,      random_convolution,
    random_convolution, random_convolution, random_activation,  random_activation, random_attention, random_attention,
    random_recurrent,   random_branch,      random_joined_norms};

class Generator {
 public:
  explicit Generator(uint64_t seed) : draws_(*graph_, seed) {}

  GraphPtr run() {
    const Shape shape = input_shape();
    for (int64_t count = draws_.between(1, 2); count > 0; --count) {
      values_.push_back(graph_->add_input(text("x{}", values_.size()), {DType::f32, shape}));
    }
    for (int64_t steps = draws_.between(3, 20); steps > 0; --steps) {
      const Value x = draws_.one_in(6) ? any_value() : values_.back();
      const Value y = draws_.one_in(4) ? joined(x) : moves[draws_.below(std::size(moves))](draws_, x);
      if (y && is_small(y)) values_.push_back(y);
    }
    graph_->add_output("y", values_.back());
    if (draws_.one_in(3)) graph_->add_output("z", any_value());
    return graph_;
  }

 private:
  Shape input_shape() {
    Shape shape(draws_.one_of({1, 2, 3, 3, 3, 4, 4}));
    for (Dim& size : shape) size = draws_.one_of({1, 2, 3, 4, 5, 6, 8, 8});
    if (draws_.one_in(2)) shape.front() = Dim::symbol("a");
    if (draws_.one_in(4)) shape[draws_.below(std::ssize(shape))] = Dim::symbol("b");
    return shape;
  }

  static bool is_small(Value value) {
    const int64_t count = value.type().count().evaluate({{"a", 4}, {"b", 4}});
    return value.rank() > 0 && value.rank() <= highest_rank && count <= most_elements;
  }

  Value any_value() { return values_[draws_.below(std::ssize(values_))]; }

  /// An earlier value, transposed if need be, that broadcasts to `x`. At worst it is `x`.
  Value partner_of(Value x) {
    const auto fits = [](const Dim& size, const Dim& wanted) { return size == 1 || size == wanted; };
    for (int tries = 0; tries < 24; ++tries) {
      Value other = any_value();
      if (draws_.one_in(2)) other = random_transpose(draws_, other);
      if (other != x && std::ranges::equal(other.shape(), x.shape(), fits)) return other;
    }
    return x;
  }

  Value joined(Value x) {
    const Value other = partner_of(x);
    switch (draws_.below(6)) {
      case 0: return concat({broadcast(other, x.shape()), x}, draws_.below(x.rank()));
      case 1: return x * tanh(other);
      case 2: return maximum(other, x);
      case 3: return (other - x) * 0.5;
      default: return x + other;
    }
  }

  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  Draws draws_;
  Values values_;
};

}  // namespace

GraphPtr random_graph(uint64_t seed) { return Generator(seed).run(); }

}  // namespace ingot::testing
