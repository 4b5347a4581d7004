#include "graph/ops/ordering.hpp"
#include "onnx/control.hpp"
#include "onnx/indices.hpp"
#include "onnx/operators.hpp"

namespace ingot::onnx {
namespace {

Value sum(Value x, const Ints& axes) { return reduce(Reduction::sum, x, axes); }

template <Reduction reduction>
Value plain(Value x, const Ints& axes) {
  return reduce(reduction, x, axes);
}

/// Roots and logarithms of integers are taken as doubles.
Value as_float(Value x) { return is_float(x.dtype()) ? with_room_for_sums(x) : cast(x, DType::f64); }

Value l1(Value x, const Ints& axes) { return sum(abs(x), axes); }
Value sum_square(Value x, const Ints& axes) { return sum(x * x, axes); }
Value l2(Value x, const Ints& axes) { return sqrt(sum_square(as_float(x), axes)); }
Value log_sum(Value x, const Ints& axes) { return log(sum(as_float(x), axes)); }

Value log_sum_exp(Value x, const Ints& axes) {
  x = as_float(x);
  const Value largest = reduce(Reduction::max, x, axes);
  const Value shift = select(less(abs(largest), infinity), largest, 0);
  return log(sum(exp(x - shift), axes)) + shift;
}

template <Value (*over)(Value, const Ints&)>
Value reduction(Call& in) {
  const Value x = in[0];
  const Value given = in.input_or_attribute(1, "axes");
  Ints axes = given ? in.fixed(given, "the axes") : Ints();
  if (axes.empty() && !in.flag("noop_with_empty_axes")) axes = axes_between(0, x.rank());
  const Value result = cast(over(x, axes), x.dtype());
  return in.flag("keepdims", true) ? result : remove_axes(result, axes);
}

template <bool largest>
Value arg_reduction(Call& in) {
  const int64_t axis = in.axis(in[0].rank(), 0);
  const Value result = add_op(ops::ArgReduce{axis, largest, in.flag("select_last_index")}, {in[0]});
  return in.flag("keepdims", true) ? result : remove_axes(result, {axis});
}

Value softmax(Value x, int64_t axis) { return add_op(ops::Softmax{axis, false}, {x}); }
Value log_softmax(Value x, int64_t axis) { return add_op(ops::Softmax{axis, true}, {x}); }

Value hardmax(Value x, int64_t axis) {
  return cast(equal(add_op(ops::ArgReduce{axis}, {x}), positions(x, axis)), x.dtype());
}

/// Before opset 13 these ran over all the axes from `axis` on.
template <Value (*over)(Value, int64_t)>
Value along_axis(Call& in) {
  const Value x = in[0];
  if (in.opset() >= 13) return over(x, in.axis(x.rank(), -1));
  const int64_t axis = in.axis(x.rank(), 1);
  return reshape(over(reshape(x, joined(sizes_between(x, 0, axis), {product(sizes_from(x, axis))})), axis), x.shape());
}

template <Reduction reduction>
Value accumulation(Call& in) {
  const int64_t axis = in.fixed(as_scalar(in[1]), "the axis")[0];
  Value x = move_axis(in[0], axis, -1);
  if (in.flag("reverse")) x = reversed(x, -1);
  if (in.flag("exclusive")) {
    Shape before(x.rank(), 0);
    before.back() = 1;
    x = slice(pad(x, before, Shape(x.rank(), 0), reduction == Reduction::sum ? 0 : 1), -1, 0, x.size(-1));
  }
  x = add_op(ops::Scan{reduction}, {x});
  return move_axis(in.flag("reverse") ? reversed(x, -1) : x, -1, axis);
}

/// Trip t adds to each element the one 2^t places before it. A shift by the row's maximum would lose small prefixes.
Value log_cum_sum_exp(Call& in) {
  const int64_t axis = in.axis(in[0].rank(), 0);
  const Value x = at_least_f32(in[0]);
  const auto step = [&](Scope& /*scope*/, Value trip, const Values& state) {
    const Value own = state[0];
    const Value reach = apply(Function::shift_left, 1, trip);
    const Value source = iota(graph_of(own), own.size(axis)) - reach;
    const Value other = select(along(less(source, 0), axis, own.rank()), -infinity, gather(own, source, axis));
    const Value larger = maximum(own, other);
    const Value sum = larger + apply(Function::log1p, {exp(-abs(own - other))});
    return Values{less(reach * 2, size_like(reach, own.size(axis))), select(less(abs(larger), infinity), sum, larger)};
  };
  return cast(loop(in, {}, {}, {x}, step)[0], in[0].dtype());
}

template <Reduction reduction>
Value global_pool(Call& in) {
  return reduce(reduction, in[0], axes_between(2, in[0].rank()));
}

Value global_lp_pool(Call& in) {
  const double p = in.number("p", 2);
  return apply(Function::pow, sum(apply(Function::pow, abs(in[0]), p), axes_between(2, in[0].rank())), 1 / p);
}

/// The negative log likelihood of the labels in the second input.
Value likelihood_loss(Call& in, Value log_probabilities) {
  Value labels = cast(in[1], DType::i64);
  const Value ignored = in.has("ignore_index") ? equal(labels, size_like(labels, in.integer("ignore_index"))) : Value();
  const Dim& classes = log_probabilities.size(1);
  labels = wrapped(checked_indices(in, ignored ? select(ignored, 0, labels) : labels, classes), classes);
  const Value chosen = remove_axes(gather_elements(log_probabilities, insert_axis(labels, 1), 1), {1});
  Value weights = in.has(2) ? gather(in[2], labels, 0) : filled(in.graph(), chosen.dtype(), labels.shape(), 1);
  Value losses = -chosen * weights;
  if (ignored) {
    weights = select(ignored, 0, weights);
    losses = select(ignored, 0, losses);
  }
  const std::string_view how = in.choice("reduction", {"mean", "sum", "none"});
  if (how == "none") return losses;
  return how == "sum" ? total(losses) : total(losses) / total(weights);
}

Value negative_log_likelihood(Call& in) { return likelihood_loss(in, in[0]); }

Values softmax_cross_entropy(Call& in) {
  const Value log_probabilities = log_softmax(in[0], 1);
  return {likelihood_loss(in, log_probabilities), log_probabilities};
}

constexpr Operator reduction_table[] = {
    {"ArgMax", arg_reduction<true>, 1, "axis keepdims select_last_index"},
    {"ArgMin", arg_reduction<false>, 1, "axis keepdims select_last_index"},
    {"CumProd", accumulation<Reduction::product>, 2, "exclusive reverse"},
    {"CumSum", accumulation<Reduction::sum>, 2, "exclusive reverse"},
    {"GlobalAveragePool", global_pool<Reduction::mean>, 1},
    {"GlobalLpPool", global_lp_pool, 1, "p"},
    {"GlobalMaxPool", global_pool<Reduction::max>, 1},
    {"Hardmax", along_axis<hardmax>, 1, "axis"},
    {"LogCumSumExp", log_cum_sum_exp, 1, "axis"},
    {"LogSoftmax", along_axis<log_softmax>, 1, "axis"},
    {"NegativeLogLikelihoodLoss", negative_log_likelihood, 3, "ignore_index reduction"},
    {"ReduceL1", reduction<l1>, 2, "axes keepdims noop_with_empty_axes"},
    {"ReduceL2", reduction<l2>, 2, "axes keepdims noop_with_empty_axes"},
    {"ReduceLogSum", reduction<log_sum>, 2, "axes keepdims noop_with_empty_axes"},
    {"ReduceLogSumExp", reduction<log_sum_exp>, 2, "axes keepdims noop_with_empty_axes"},
    {"ReduceMax", reduction<plain<Reduction::max>>, 2, "axes keepdims noop_with_empty_axes"},
    {"ReduceMean", reduction<plain<Reduction::mean>>, 2, "axes keepdims noop_with_empty_axes"},
    {"ReduceMin", reduction<plain<Reduction::min>>, 2, "axes keepdims noop_with_empty_axes"},
    {"ReduceProd", reduction<plain<Reduction::product>>, 2, "axes keepdims noop_with_empty_axes"},
    {"ReduceSum", reduction<sum>, 2, "axes keepdims noop_with_empty_axes"},
    {"ReduceSumSquare", reduction<sum_square>, 2, "axes keepdims noop_with_empty_axes"},
    {"Softmax", along_axis<softmax>, 1, "axis"},
    {"SoftmaxCrossEntropyLoss", softmax_cross_entropy, 3, "ignore_index reduction"},
};

}  // namespace

Operators reduction_operators() { return reduction_table; }

}  // namespace ingot::onnx
