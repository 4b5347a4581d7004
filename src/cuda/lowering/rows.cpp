// A row never spans blocks, so a few long rows would leave most of the GPU idle. These rules cut them into pieces.
#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "cuda/lowering/rules.hpp"
#include "cuda/tactics/group_norm.hpp"
#include "graph/build.hpp"
#include "graph/integer.hpp"

namespace ingot::cuda {
namespace {

/// Below this many elements for each block, a further kernel costs more than it saves.
constexpr int64_t long_for_a_block = 48 * 1024;
constexpr int64_t long_if_scattered = 16 * 1024;

/// How a reduction is done in two steps.
struct Cut {
  /// 0 if one step is better.
  int64_t pieces = 0;
  /// Those that the first step reduces.
  Ints first_axes;
};

Cut choose_cut(Value x, const Ints& axes, const Architecture& architecture, const Bindings& hint) {
  const int64_t count = likely(x.type().count(), hint);
  if (!is_float(x.dtype()) || count == 0 || axes.empty()) return {};
  const Ints shape = evaluate(x.shape(), hint);
  const auto length_of = [&](const Ints& some) {
    return std::transform_reduce(some.begin(), some.end(), int64_t{1}, std::multiplies(),
                                 [&](int64_t axis) { return shape[axis]; });
  };

  // A group norm's rows are short runs that lie far apart. Reducing each channel first reads whole lines of memory.
  Ints outer = axes;
  for (int64_t last = x.rank() - 1; !outer.empty() && outer.back() == last; --last) outer.pop_back();
  const int64_t run = length_of(axes) / length_of(outer);
  const bool is_scattered = run > 1 && run * bits_of(x.dtype()) < 8 * 128 && length_of(axes) >= long_if_scattered;
  const Ints& first = is_scattered ? outer : axes;

  // Rows that are interleaved in memory share a block.
  const int64_t interleaved = product(std::span(shape).subspan(first.back() + 1));
  const int64_t blocks = divide_up(count / length_of(first), std::min<int64_t>(interleaved, 32));
  if (!is_scattered && (blocks > architecture.multiprocessors || count / blocks < long_for_a_block)) return {};
  const int64_t enough = divide_up(int64_t{4} * architecture.multiprocessors, blocks);
  const int64_t pieces = std::clamp<int64_t>(count / blocks / 8192, 1, enough);
  return is_scattered || pieces > 1 ? Cut{pieces, first} : Cut{};
}

double neutral_of(Reduction reduction) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  return reduction == Reduction::max       ? -infinity
         : reduction == Reduction::min     ? infinity
         : reduction == Reduction::product ? 1
                                           : 0;
}

Value widened(Value x) { return bits_of(x.dtype()) < 32 ? cast(x, DType::f32) : x; }

/// Cuts along the longest of the axes, and pads it if no nearby count divides it.
Value reduce_in_pieces(Reduction reduction, Value x, const Ints& axes, const Cut& how, const Bindings& hint) {
  const int64_t cut = std::ranges::max(how.first_axes, {}, [&](int64_t axis) { return x.size(axis).evaluate(hint); });
  const Dim size = x.size(cut);
  int64_t pieces = std::min(how.pieces, size.evaluate(hint));
  for (int64_t divisor = pieces; 2 * divisor > pieces; --divisor) {
    if (!size.is_multiple_of(divisor)) continue;
    pieces = divisor;
    break;
  }
  const Dim piece =
      size.is_multiple_of(pieces) ? floor_div(size, pieces) : round_up(ceil_div(size, pieces), channel_multiple(x));

  Shape padding(x.rank(), 0);
  padding[cut] = piece * pieces - size;
  Shape divided = x.shape();
  divided[cut] = piece;
  divided.insert(divided.begin() + cut, pieces);
  Shape reduced = x.shape();
  Dim length = 1;
  Ints within;
  Ints across = {cut};
  for (const int64_t axis : axes) {
    (axis <= how.first_axes.back() ? within : across).push_back(axis < cut ? axis : axis + 1);
    length *= std::exchange(reduced[axis], 1);
  }

  const Reduction step = reduction == Reduction::mean ? Reduction::sum : reduction;
  const Value padded = pad(x, Shape(x.rank(), 0), padding, neutral_of(step));
  const Value total = reshape(reduce(step, reduce(step, reshape(padded, divided), within), across), reduced);
  return reduction == Reduction::mean ? total / cast(sizes(*x.node->graph, {length}, {}), x.dtype()) : total;
}

/// Three kernels read `x`. Its widening is written three ways on purpose: common-subexpression elimination would
/// otherwise make one value of it, which would be stored in f32.
Value normalize_in_pieces(const ops::Normalize& op, Value x, const Cut& how, const Bindings& hint) {
  const auto mean_of = [&](Value terms) { return reduce_in_pieces(Reduction::mean, terms, op.axes, how, hint); };
  const Value sample = reshape(widened(reshape(x, {x.type().count()})), x.shape());
  if (!op.centered) return widened(x) * (1.0 / sqrt(mean_of(sample * sample) + op.epsilon));
  const Value mean = mean_of(sample);
  return (mean - widened(x)) * (-1.0 / sqrt(mean_of((sample - mean) * (sample - mean)) + op.epsilon));
}

/// Finds the best of each piece of the last axis, and then the best of those. Padding never wins, as it comes last.
Value arg_reduce_in_pieces(const ops::ArgReduce& op, Value x) {
  constexpr int64_t piece = 2048;
  Graph& graph = *x.node->graph;
  Shape result = x.shape();
  const Dim length = std::exchange(result.back(), 1);
  const Dim rows = product(result);
  const Dim pieces = ceil_div(length, piece);
  const Value padded = pad(reshape(x, {rows, length}), {0, 0}, {0, pieces * piece - length},
                           neutral_of(op.largest ? Reduction::max : Reduction::min));
  const Value within =
      reshape(add_op(ops::ArgReduce{2, op.largest}, {reshape(padded, {rows, pieces, piece})}), {rows, pieces});
  const Value row = reshape(iota(graph, rows), {rows, 1});
  const Value places = within + reshape(iota(graph, pieces), {1, pieces}) * piece;
  const Value bests = gather(reshape(x, {rows * length}), row * sizes(graph, {length}, {}) + places, 0);
  const Value best = add_op(ops::ArgReduce{1, op.largest}, {bests});
  return reshape(best * piece + gather(reshape(within, {rows * pieces}), row * sizes(graph, {pieces}, {}) + best, 0),
                 result);
}

}  // namespace

std::vector<Rule> row_rules(const Architecture& architecture, const Bindings& hint) {
  const auto cut_long_rows = [&](const Node& node, const Uses& /*uses*/) -> Values {
    const auto* reduction = node.op.as<ops::Reduce>();
    const auto* normalize = node.op.as<ops::Normalize>();
    if (reduction == nullptr && normalize == nullptr) return {};
    if (has_group_norm_kernel(node)) return {};
    const Value x = node.inputs[0];
    const Cut how = choose_cut(x, reduction != nullptr ? reduction->axes : normalize->axes, architecture, hint);
    if (how.pieces == 0) return {};
    return {cast(reduction != nullptr ? reduce_in_pieces(reduction->reduction, widened(x), reduction->axes, how, hint)
                                      : normalize_in_pieces(*normalize, x, how, hint),
                 x.dtype())};
  };
  const auto cut_arg_reduce = [&](const Node& node, const Uses& /*uses*/) -> Values {
    const auto* op = node.op.as<ops::ArgReduce>();
    if (op == nullptr || op->last || op->axis != node.inputs[0].rank() - 1) return {};
    if (choose_cut(node.inputs[0], {op->axis}, architecture, hint).pieces == 0) return {};
    return {arg_reduce_in_pieces(*op, node.inputs[0])};
  };
  return {{"cut-long-rows", cut_long_rows}, {"cut-long-arg-reduce", cut_arg_reduce}};
}

}  // namespace ingot::cuda
