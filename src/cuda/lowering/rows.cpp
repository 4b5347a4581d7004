// A row never spans blocks, so a few long rows would leave most of the GPU idle. These rules cut them into pieces.
#include <algorithm>
#include <limits>
#include <utility>

#include "cuda/lowering/rules.hpp"
#include "graph/build.hpp"
#include "graph/integer.hpp"

namespace ingot::cuda {
namespace {

/// Below this many elements for each block, a further kernel costs more than it saves.
constexpr int64_t long_for_a_block = 48 * 1024;

/// How many pieces each row is best cut into.
int64_t piece_count(Value x, const Ints& axes, const Architecture& architecture, const Bindings& hint) {
  std::set<std::string> symbols;
  x.type().count().collect_symbols(symbols);
  if (!is_float(x.dtype()) || !std::ranges::all_of(symbols, [&](const auto& name) { return hint.contains(name); }))
    return 1;
  const Ints shape = evaluate(x.shape(), hint);
  int64_t length = 1;
  for (const int64_t axis : axes) length *= shape[axis];
  const int64_t count = product(shape);
  if (count == 0 || axes.empty()) return 1;

  // Rows that are interleaved in memory share a block.
  const int64_t interleaved = product(Ints(shape.begin() + std::ranges::max(axes) + 1, shape.end()));
  const int64_t blocks = divide_up(count / length, std::min<int64_t>(interleaved, 32));
  if (blocks > architecture.multiprocessors || count / blocks < long_for_a_block) return 1;
  return std::min<int64_t>(count / blocks / 8192, divide_up(int64_t{4} * architecture.multiprocessors, blocks));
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
Value reduce_in_pieces(Reduction reduction, Value x, const Ints& axes, int64_t pieces, const Bindings& hint) {
  const int64_t cut = std::ranges::max(axes, {}, [&](int64_t axis) { return x.size(axis).evaluate(hint); });
  const Dim size = x.size(cut);
  pieces = std::min(pieces, size.evaluate(hint));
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
  for (const int64_t axis : axes) {
    within.push_back(axis < cut ? axis : axis + 1);
    length *= std::exchange(reduced[axis], 1);
  }

  const Reduction step = reduction == Reduction::mean ? Reduction::sum : reduction;
  const Value padded = pad(x, Shape(x.rank(), 0), padding, neutral_of(step));
  const Value total = reshape(reduce(step, reduce(step, reshape(padded, divided), within), {cut}), reduced);
  return reduction == Reduction::mean ? total / cast(sizes(*x.node->graph, {length}, {}), x.dtype()) : total;
}

Value normalize_in_pieces(const ops::Normalize& op, Value x, int64_t pieces, const Bindings& hint) {
  const auto mean_of = [&](Value terms) { return reduce_in_pieces(Reduction::mean, terms, op.axes, pieces, hint); };
  if (!op.centered) return x * (1.0 / sqrt(mean_of(x * x) + op.epsilon));
  const Value mean = mean_of(x);
  // The two differences are spelled differently, or they would be one value, and be stored.
  return (x + -mean) * (1.0 / sqrt(mean_of((x - mean) * (x - mean)) + op.epsilon));
}

}  // namespace

std::vector<Rule> row_rules(const Architecture& architecture, const Bindings& hint) {
  const auto cut_long_rows = [&](const Node& node, const Uses& /*uses*/) -> Values {
    const auto* reduction = node.op.as<ops::Reduce>();
    const auto* normalize = node.op.as<ops::Normalize>();
    if (reduction == nullptr && normalize == nullptr) return {};
    const Value x = node.inputs[0];
    const int64_t pieces = piece_count(x, reduction != nullptr ? reduction->axes : normalize->axes, architecture, hint);
    if (pieces < 2) return {};
    return {cast(reduction != nullptr
                     ? reduce_in_pieces(reduction->reduction, widened(x), reduction->axes, pieces, hint)
                     : normalize_in_pieces(*normalize, widened(x), pieces, hint),
                 x.dtype())};
  };
  return {{"cut-long-rows", cut_long_rows}};
}

}  // namespace ingot::cuda
