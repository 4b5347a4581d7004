// Finds the two terms of disentangled attention (He and others, 2021) in a mask.
#include <algorithm>
#include <cmath>

#include "cuda/lowering/rules.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "graph/view.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/constants.hpp"

namespace ingot::cuda {
namespace {

constexpr int most_steps_to_a_term = 16;
constexpr int most_steps_to_an_iota = 8;
constexpr int64_t most_evaluated_starts = int64_t{1} << 22;

std::optional<Dim> as_size(Value value) {
  if (value.type().count() != 1) return std::nullopt;
  if (const auto* sizes = behind_views(value).as<ops::Sizes>(); sizes != nullptr && sizes->values.size() == 1)
    return sizes->values.front();
  const std::optional<double> number = scalar_of(value);
  return number ? std::optional<Dim>(static_cast<int64_t>(*number)) : std::nullopt;
}

/// Gives the strides, if each of these integers is the sum of its coordinates times those.
std::optional<Shape> strides_of_indices(Value indices, int steps = most_steps_to_an_iota) {
  if (const std::optional<View> view = view_of(indices); view && view->base.as<ops::Iota>() && view->offset == 0)
    return view->strides;
  const bool adds = is_a(Function::add, indices);
  if (steps == 0 || (!adds && !is_a(Function::mul, indices))) return std::nullopt;
  std::optional<Shape> strides = strides_of_indices(indices.input(0), steps - 1);
  const std::optional<Shape> more = adds ? strides_of_indices(indices.input(1), steps - 1) : std::nullopt;
  const std::optional<Dim> factor = adds ? std::nullopt : as_size(indices.input(1));
  if (!strides || (!more && !factor)) return std::nullopt;
  for (size_t axis = 0; axis < strides->size(); ++axis)
    (*strides)[axis] = adds ? (*strides)[axis] + (*more)[axis] : (*strides)[axis] * *factor;
  return strides;
}

std::optional<Tensor> elements_of(Value value, const Uses& uses) {
  const bool is_small = known_at_most(value.type().count(), most_evaluated_starts);
  return is_small && uses.is_fixed(value) ? evaluate_constant(value) : std::nullopt;
}

/// Whether element i is i times `length`.
bool are_row_starts(Value starts, const Dim& length, const Uses& uses) {
  if (const std::optional<Tensor> numbers = elements_of(starts, uses)) {
    int64_t row = 0;
    return std::ranges::all_of(numbers->elements<int64_t>(), [&](int64_t start) { return length * row++ == start; });
  }
  Shape expected = View::whole(starts).strides;
  for (Dim& stride : expected) stride *= length;
  return strides_of_indices(starts) == expected;
}

/// Whether all of `places` lie within a row. Those that are computed must be a GatherElements' checked indices.
bool lie_within(Value places, const Dim& length, const Uses& uses) {
  if (const std::optional<Tensor> numbers = elements_of(places, uses)) {
    return std::ranges::all_of(numbers->elements<int64_t>(),
                               [&](int64_t place) { return place >= 0 && known_at_most(place + 1, length); });
  }
  if (!is_a(Function::select, places)) return false;
  const Value checked = places.input(2);
  return is_a(Function::check_index, checked) && as_size(checked.input(1)) == length &&
         places == select(less(checked, 0), checked + checked.input(1), checked);
}

/// Walks from a mask down to its terms.
class TermFinder {
 public:
  TermFinder(const Node& attention, const Uses& uses) : attention_(attention), uses_(uses) {}

  /// Gives the two tables of positions, or fewer if the mask holds anything else.
  Values find_tables(Value bias, bool is_transposed) {
    return visit(bias, is_transposed, 1, most_steps_to_a_term) && tables_[0] && tables_[1] ? tables_ : Values();
  }

 private:
  bool visit(Value term, bool is_transposed, double factor, int steps) {
    if (uniform_value(term) == 0) return true;
    if (steps == 0 || term.type().count() != attention_.inputs[3].type().count()) return false;
    const auto next = [&](Value input) { return visit(input, is_transposed, factor, steps - 1); };
    if (is_a(Function::add, term)) return next(term.input(0)) && next(term.input(1));
    if (keeps_matrices(term)) return next(term.input(0));
    if (term.as<ops::Cast>()) return is_float(term.input(0).dtype()) && next(term.input(0));
    if (swaps_last_axes(term)) return visit(term.input(0), !is_transposed, factor, steps - 1);
    if (const std::optional<Scaled> scaled = as_scaled(term))
      return visit(scaled->value, is_transposed, factor * scaled->factor, steps - 1);
    // Each row of a transposed term belongs to a key.
    Value& table = tables_[is_transposed ? 1 : 0];
    if (table || !term.as<ops::Gather>()) return false;
    table = table_of(term, is_transposed, factor / attention_.op.as<ops::Attention>()->scale);
    return static_cast<bool>(table);
  }

  /// Gives the positions[1, heads, count, size] that `product` multiplies `operand`'s heads by, or null.
  static Value positions_of(Value product, Value operand) {
    const Value by_head = move_axis(operand, 2, 1);
    const auto unmerged = [](Value x) { return keeps_matrices(x) ? x.input(0) : x; };
    if (!product.as<ops::MatMul>() || product.node->inputs.size() != 2) return {};
    const std::optional<View> rows = view_of(unmerged(product.input(0)));
    const Value positions = raise_rank(unbroadcast(unmerged(product.input(1))), 4);
    const bool fits = positions.rank() == 4 && positions.size(0) == 1 && positions.size(1) == by_head.size(1) &&
                      product.type().count() == ingot::product(with_last_size(by_head, positions.size(2)));
    return fits && rows && rows->reshaped(by_head.shape()) == view_of(by_head) ? positions : Value();
  }

  Value table_of(Value gathered, bool is_transposed, double factor) const {
    Value product = gathered.input(0);
    const Value indices = gathered.input(1);
    if (product.rank() != 1 || !is_a(Function::add, indices) || indices.dtype() != DType::i64 || indices.rank() < 2)
      return {};
    while (product.as<ops::Reshape>() ||
           (product.as<ops::Cast>() && is_float(product.input(0).dtype()) && product.dtype() == DType::f32))
      product = product.input(0);
    const Value positions = positions_of(product, attention_.inputs[is_transposed ? 1 : 0]);
    const Value starts = indices.input(0);
    const Value places = indices.input(1);
    // A larger factor could make the table overflow.
    constexpr double rounding = 1e-6;
    if (!positions || std::abs(factor) > 1 + rounding || starts.shape() != with_last_size(indices, 1) ||
        places.type().count() != indices.size(-2) * indices.size(-1) || places.rank() < 2 ||
        places.size(-2) != indices.size(-2) || !are_row_starts(starts, positions.size(2), uses_) ||
        !lie_within(places, positions.size(2), uses_)) {
      return {};
    }
    if (!is_toeplitz(places, uses_.is_fixed(places))) return {};
    const Value diagonals = diagonals_of(is_transposed ? move_axis(places, -2, -1) : places);
    const Value scaled =
        factor > 1 - rounding ? positions : cast(cast(positions, DType::f32) * factor, positions.dtype());
    return gather(scaled, reshape(diagonals, {diagonals.size(1)}), 2);
  }

  const Node& attention_;
  const Uses& uses_;
  Values tables_ = Values(2);
};

}  // namespace

Value disentangle_attention(Value result, const Uses& uses) {
  const auto* attention = result.as<ops::Attention>();
  Values inputs = result.node->inputs;
  if (attention == nullptr || inputs.size() != 5 || attention->has_key_ranges) return {};
  const Value q = inputs[0];
  const Value k = inputs[1];
  if (bits_of(q.dtype()) != 16 || !q.size(3).is_multiple_of(16) || !known_at_most(q.size(3), 64) ||
      !known_at_most(inputs[2].size(3), 64) || inputs[3].shape() != Shape{q.size(0), q.size(2), q.size(1), k.size(1)}) {
    return {};
  }
  const bool is_transposed = swaps_last_axes(inputs[3]);
  const Value filled = is_transposed ? inputs[3].input(0) : inputs[3];
  if (!is_a(Function::select, filled) || filled.input(2).rank() != 0) return {};
  const std::optional<View> kept = view_of(is_transposed ? move_axis(filled.input(0), 2, 3) : filled.input(0));
  if (!kept || kept != view_of(inputs[4])) return {};
  const Values tables = TermFinder(*result.node, uses).find_tables(filled.input(1), is_transposed);
  if (tables.empty()) return {};

  ops::Attention op = *attention;
  op.is_disentangled = true;
  inputs[3] = raise_rank(filled.input(2), 4);
  inputs.insert(inputs.end(), tables.begin(), tables.end());
  return add_op(op, inputs);
}

}  // namespace ingot::cuda
