// Moves a rotary embedding into the epilogue of the GEMM that projects the queries, keys and values.
#include <algorithm>
#include <unordered_map>

#include "cuda/lowering/rules.hpp"
#include "cuda/tactics/gemm/problem.hpp"
#include "cuda/tactics/gemv.hpp"
#include "graph/ops/movement.hpp"
#include "graph/quantized.hpp"
#include "graph/view.hpp"
#include "passes/driver/operands.hpp"

namespace ingot::cuda {
namespace {

/// Along the axis, the two halves take turns.
Value interleave_halves(Value x, int axis) {
  Shape halves = x.shape();
  halves[axis] = floor_div(x.size(axis), 2);
  halves.insert(halves.begin() + axis, 2);
  return reshape(move_axis(reshape(x, halves), axis, axis + 1), x.shape());
}

/// Gives a table [batch, tokens, 1, size or half of it] in the order of an interleaved head. It is stored in blocks of
/// 8 columns, so what a warp's accumulators need of it is one line of the cache, and not a part of 8.
Value interleaved_table(Value table, int64_t size) {
  const bool is_half = table.size(3) != size;
  if (size % 8 != 0) return is_half ? table : interleave_halves(table, 3);
  const Dim rows = table.size(0) * table.size(1);
  const auto half = [&](int64_t first) {
    return move_axis(reshape(slice(table, 3, first, size / 2), {rows, size / 8, 4, 1}), 1, 0);
  };
  const Value blocks = reshape(concat({half(0), half(is_half ? 0 : size / 2)}, 3), {size / 8, rows, 8});
  const Value by_row = move_axis(blocks, 0, 1);
  return reshape(is_half ? slice(by_row, 2, 0, 4, 2) : by_row, table.shape());
}

struct HeadRange {
  int64_t first = 0;
  int64_t count = 0;

  bool overlaps(const HeadRange& other) const {
    return first < other.first + other.count && other.first < first + count;
  }
  Value of(Value heads) const { return slice(heads, 2, first, count); }
};

/// A projection, seen as [batch, tokens, heads, size].
struct Heads {
  Value product;
  Shape shape;

  int64_t size() const { return shape[3].constant(); }

  /// The column at which `value` starts, if it is a view of a run of heads, or of one half of each.
  std::optional<int64_t> first_column(Value value) const {
    const std::optional<View> view = view_of(value);
    if (!view || view->base != product || value.rank() != 4 || !view->offset.is_constant()) return std::nullopt;
    const View whole = View::whole(product).reshaped(shape).value();
    for (int axis = 0; axis < 4; ++axis) {
      if (axis < 2 && value.size(axis) != shape[axis]) return std::nullopt;
      if (value.size(axis) != 1 && view->strides[axis] != whole.strides[axis]) return std::nullopt;
    }
    const bool is_aligned = (value.size(3) == size() || value.size(3) == size() / 2) &&
                            view->offset.is_multiple_of(value.size(3).constant());
    return is_aligned ? std::optional(view->offset.constant()) : std::nullopt;
  }

  /// Gives [heads, 1]: whether each is in the range.
  Value is_within(const HeadRange& range) const {
    const Value head = reshape(iota(*product.node->graph, shape[2]), {shape[2], 1});
    return apply(Function::bit_and, less_equal(range.first, head), less(head, range.first + range.count));
  }
};

/// Repeats the work on the queries or the keys, for all the heads of a projection whose halves are interleaved. A whole
/// head keeps its shape, and half of one becomes [..., size / 2, 1].
class Interleaver {
 public:
  Interleaver(const Heads& heads, const Values& path, Value interleaved)
      : heads_(heads), path_(path), interleaved_(interleaved) {}

  /// The heads that the work was done on, once `repeat` has found them.
  HeadRange range() const { return range_.value(); }

  /// Null if the work is more than elementwise ops and exchanges of halves.
  Value repeat(Value value) {
    if (value.rank() == 0) return value;
    const auto [place, is_new] = repeated_.try_emplace(value);
    if (!is_new) return place->second;
    const Value result = std::ranges::count(path_, value) > 0 ? repeat_step(value) : table(value);
    return repeated_[value] = result;
  }

 private:
  Value half_of(Value whole, int64_t which) const {
    Shape pairs = whole.shape();
    pairs.back() = heads_.size() / 2;
    pairs.emplace_back(2);
    return slice(reshape(whole, pairs), -1, which, 1);
  }

  Value table(Value value) const {
    if (value.rank() != 4 || value.size(2) != 1) return {};
    return value.size(3) == 1 ? value : interleaved_table(value, heads_.size());
  }

  Value repeat_step(Value value) {
    const int64_t size = heads_.size();
    const bool is_half = value.rank() == 4 && value.size(3) == size / 2;
    if (const std::optional<int64_t> column = heads_.first_column(value)) {
      if (!value.size(2).is_constant() || (range_ && range_->first != *column / size)) return {};
      range_ = {*column / size, value.size(2).constant()};
      return is_half ? half_of(interleaved_, *column % size / (size / 2)) : interleaved_;
    }
    if (value.rank() != 4 || (!is_half && value.size(3) != size)) return {};
    Values inputs;
    for (const Value input : value.node->inputs) {
      Value own = repeat(input);
      const bool is_on_path = std::ranges::count(path_, input) > 0;
      if (!own || (is_on_path && value.node->op.role() == Role::elementwise && input.shape() != value.shape()))
        return {};
      if (is_half && !is_on_path && own.rank() > 0) own = reshape(own, {own.size(0), own.size(1), 1, own.size(3), 1});
      inputs.push_back(own);
    }
    return value.node->op.role() == Role::elementwise ? redo(value, inputs) : exchange(value, inputs);
  }

  Value exchange(Value value, const Values& inputs) const {
    const int64_t half = heads_.size() / 2;
    const auto is_half = [](Value input) { return input.rank() == 5; };
    if (const auto* op = value.as<ops::Concat>()) {
      const bool joins_halves = op->axis == 3 && inputs.size() == 2 && std::ranges::all_of(inputs, is_half);
      return joins_halves ? reshape(concat(inputs, -1), heads_.shape) : Value();
    }
    const auto* op = value.as<ops::Slice>();
    if (op == nullptr || is_half(inputs[0])) return {};
    for (const int64_t which : {0, 1}) {
      if (value == slice(value.input(0), 3, which * half, half)) return half_of(inputs[0], which);
    }
    return {};
  }

  const Heads& heads_;
  const Values& path_;
  Value interleaved_;
  std::optional<HeadRange> range_;
  std::unordered_map<Value, Value> repeated_;
};

/// The projection again, with the halves of each head interleaved unless `is_kept` says otherwise for it.
Value with_interleaved_weights(const Heads& heads, Value is_kept) {
  Values inputs = heads.product.node->inputs;
  for (Value& input : std::span(inputs).subspan(1)) {
    const Value by_head = reshape(input, {heads.shape[2], heads.size(), input.rank() > 1 ? input.size(1) : 1});
    input = reshape(select(reshape(is_kept, {heads.shape[2], 1, 1}), by_head, interleave_halves(by_head, 1)),
                    input.shape());
  }
  return reshape(redo(heads.product, inputs), heads.shape);
}

/// The heads that `v` is some of, if their product has plain, fixed weights.
std::optional<Heads> projection_of(Value v, const Uses& uses) {
  const Value whole = behind_views(v);
  const auto is_fixed = [&](Value input) { return uses.is_fixed(input); };
  if (!whole.as<ops::MatMul>() || is_quantized_gemm(*whole.node) || !v.size(2).is_constant() ||
      !v.size(3).is_constant() || !std::ranges::all_of(std::span(whole.node->inputs).subspan(1), is_fixed)) {
    return std::nullopt;
  }
  const int64_t size = v.size(3).constant();
  if (size < 4 || size % 2 != 0 || !whole.size(-1).is_multiple_of(size)) return std::nullopt;
  const Heads heads = {whole, {v.size(0), v.size(1), floor_div(whole.size(-1), size), size}};
  return product(heads.shape) == whole.type().count() && heads.first_column(v) ? std::optional(heads) : std::nullopt;
}

}  // namespace

bool finishes_pairs(const Node& anchor, const Architecture& architecture, const Bindings& hint) {
  if (!anchor.op.as<ops::MatMul>() || anchor.inputs[1].rank() != 2) return false;
  const Value result = anchor.result();
  return runs_on_tensor_cores(anchor, architecture) && result.size(-1).is_multiple_of(2) &&
         likely(result.type().count(), hint) > most_gemv_tokens * likely(result.size(-1), hint);
}

Value rotate_in_projection(Value result, const Uses& uses, const Architecture& architecture, const Bindings& hint) {
  if (!result.as<ops::Attention>()) return {};
  Values inputs = result.node->inputs;
  const Value v = inputs[2];
  const std::optional<Heads> heads = projection_of(v, uses);
  if (!heads || !finishes_pairs(*heads->product.node, architecture, hint) || inputs[0].size(3) != heads->size() ||
      behind_views(inputs[0]) == heads->product || behind_views(inputs[1]) == heads->product) {
    return {};
  }
  const Values path = values_between(heads->product, {inputs[0], inputs[1], v}, uses);
  if (path.empty()) return {};

  merge_origins(path, path.back());
  const HeadRange values = {heads->first_column(v).value() / heads->size(), v.size(2).constant()};
  const Value interleaved = with_interleaved_weights(*heads, heads->is_within(values));
  Interleaver queries(*heads, path, interleaved);
  Interleaver keys(*heads, path, interleaved);
  const Value q = queries.repeat(inputs[0]);
  const Value k = keys.repeat(inputs[1]);
  if (!q || !k || queries.range().overlaps(keys.range()) || values.overlaps(queries.range()) ||
      values.overlaps(keys.range())) {
    return {};
  }

  const Value rotated = q == k ? q : select(heads->is_within(queries.range()), q, k);
  const Value all = select(heads->is_within(values), interleaved, rotated);
  inputs[0] = queries.range().of(all);
  inputs[1] = keys.range().of(all);
  inputs[2] = values.of(all);
  return redo_as_its_layer(result, inputs);
}

}  // namespace ingot::cuda
