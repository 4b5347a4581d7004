#include <limits>

#include "cuda/lowering/rules.hpp"
#include "graph/build.hpp"
#include "graph/ops/matrix.hpp"

namespace ingot::cuda {
namespace {

/// Up to this many keys are one tile, which is never skipped.
constexpr int64_t most_keys_of_one_tile = 128;

Value key_ranges_of(Value mask, double hiding_distance) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  Graph& graph = *mask.node->graph;
  const Value key = cast(iota(graph, mask.size(3)), DType::i32);
  // Each reduction tests for zero in its own way, so that none of the tests is stored.
  const Value first = reduce(Reduction::min, select(equal(mask, 0), key, INT32_MAX), {3});
  const Value end = reduce(Reduction::max, select(less(0, abs(mask)), 0, key + 1), {3});
  const Value zeros = reduce(Reduction::sum, cast(less_equal(0, mask), DType::i32), {3});
  const Value highest_other = reduce(Reduction::max, select(equal(-mask, 0), -infinity, mask), {3});

  // With no zero, only infinities hide the keys. Equal finite numbers would leave them all an equal share.
  const Value are_others_hidden =
      select(less(0, zeros), less(highest_other, -hiding_distance), equal(highest_other, -infinity));
  const Value start = minimum(first, end);
  return concat({start, select(are_others_hidden, select(equal(end - start, zeros), end, -1), -1)}, 3);
}

}  // namespace

Value with_key_ranges(const Node& attention, const Bindings& hint) {
  if (attention.inputs.size() != 4) return {};
  const Value mask = attention.inputs[3];
  const Dim& keys = mask.size(3);
  if (mask.size(1) != 1 || known_at_most(keys, most_keys_of_one_tile) || likely(keys, hint) < most_keys_of_one_tile)
    return {};
  ops::Attention op = *attention.op.as<ops::Attention>();
  op.has_key_ranges = true;
  Values inputs = attention.inputs;
  inputs.push_back(key_ranges_of(mask, op.hiding_distance()));
  return add_op(op, inputs);
}

}  // namespace ingot::cuda
