#include "passes/rules/token_packing.hpp"

#include <algorithm>
#include <cmath>

#include "graph/ops/control.hpp"
#include "graph/ops/custom.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/ordering.hpp"
#include "graph/ops/packed.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/padding.hpp"

namespace ingot {
namespace {

/// The number of packed tokens takes at most this many values, so that a context can keep what it prepares for each.
constexpr int64_t most_counts = 32;

Shape replace_front(const Shape& shape, int axes, Shape front) {
  front.insert(front.end(), shape.begin() + axes, shape.end());
  return front;
}

/// The floats that come into the skippable work, other than weights and the embeddings that are looked up in them.
Values find_float_inputs(const Padding& padding, const UseLists& use_lists, const std::vector<bool>& is_late) {
  Values found;
  for (const Node* node : use_lists.nodes()) {
    if (!padding.is_skippable[node->id]) continue;
    for (const Value input : node->inputs) {
      const Value source = behind_views(input).as<ops::Gather>() ? behind_views(input).input(0) : behind_views(input);
      if (!is_late[input.node->id] && is_float(input.dtype()) && padding.token_axes(input) > 0 &&
          !use_lists.is_fixed(*source.node))
        found.push_back(input);
    }
  }
  return found;
}

bool pays(const Padding& padding, const UseLists& use_lists, const PackingOptions& options, const Bindings& hint) {
  const auto count_of = [&](Value value) { return static_cast<double>(value.type().count().evaluate(hint)); };
  double work = 0;
  double copies = 0;
  for (const Node* node : use_lists.nodes()) {
    if (padding.is_skippable[node->id] && (node->op.as<ops::MatMul>() || node->op.as<ops::PackedMatMul>()))
      work += count_of(node->inputs[0]) * static_cast<double>(node->result().size(-1).evaluate(hint));
  }
  for (const Node* attention : padding.attentions) {
    if (!padding.is_skippable[attention->id])
      copies += 2 * (count_of(attention->inputs[0]) + count_of(attention->inputs[1]));
  }
  return padding.batch != 1 && padding.length != 1 &&
         (padding.batch * padding.length).evaluate(hint) >= options.least_tokens &&
         work > std::max(options.least_work, copies * options.least_work_per_copy);
}

/// By node id: whether it follows from work that will be packed.
std::vector<bool> find_late_nodes(const Padding& padding, const UseLists& use_lists) {
  std::vector<bool> is_late = padding.is_skippable;
  for (const Node* attention : padding.attentions) is_late[attention->id] = true;
  for (const Node* node : use_lists.nodes()) {
    for (const Value input : node->inputs) is_late[node->id] = is_late[node->id] || is_late[input.node->id];
  }
  return is_late;
}

/// A packed value keeps its rank: it is [1, tokens, ...] or [tokens, ...].
class Packer {
 public:
  Packer(const Graph& graph, const UseLists& use_lists, const Padding& padding, Dim tokens)
      : use_lists_(use_lists), padding_(padding), copier_(graph), tokens_(std::move(tokens)) {}

  GraphPtr run(const std::vector<bool>& is_late, const Values& float_inputs, int64_t row_multiple) {
    for (const Node* node : use_lists_.nodes()) {
      if (!is_late[node->id]) copier_.copy(*node);
    }
    copier_.target().set_origins(padding_.attentions.back()->origins);
    is_real_ = find_real_tokens(float_inputs);
    number_tokens(row_multiple);
    for (const Node* node : use_lists_.nodes()) {
      if (!is_late[node->id]) continue;
      copier_.target().set_origins(node->origins);
      if (padding_.is_skippable[node->id] && node->op.as<ops::Attention>()) {
        add_packed_attention(*node);
      } else if (padding_.is_skippable[node->id]) {
        add_packed(*node);
      } else {
        Values inputs;
        for (const Value input : node->inputs) inputs.push_back(padded(input));
        copier_.copy(*node, node->op, std::move(inputs));
      }
    }
    return copier_.finish();
  }

 private:
  Dim capacity() const { return padding_.batch * padding_.length; }

  /// A token that brings in a NaN or an infinity is kept too, since a weight of zero would pass that on.
  Value find_real_tokens(const Values& float_inputs) {
    Values terms;
    for (const TokenFilter& filter : padding_.filters)
      terms.push_back(filter.heeded(copier_.target(), filter.mask ? copier_[filter.mask] : Value()));
    for (const Value input : float_inputs) {
      const Value sums = reduce(Reduction::sum, as_rows(copier_[input], padding_.token_axes(input)) * 0, {1});
      terms.push_back(apply(Function::is_nan, {reshape(sums, {padding_.batch, padding_.length})}));
    }
    Value is_real = terms.front();
    std::unordered_set<Value> seen = {is_real};
    for (const Value term : terms) {
      if (seen.insert(term).second) is_real = apply(Function::bit_or, is_real, term);
    }
    return is_real;
  }

  /// The real tokens come first, and as much of the padding follows as rounds their number up.
  void number_tokens(int64_t row_multiple) {
    Graph& graph = copier_.target();
    const Value ones = cast(is_real_, DType::i32);
    const Value counts = reduce(Reduction::sum, ones, {1});
    ends_ = reshape(add_op(ops::Scan{}, {reshape(counts, {padding_.batch})}), counts.shape());
    starts_ = ends_ - counts;
    const Value order = add_op(ops::Sort{capacity(), true}, {reshape(ones, {capacity()})});

    const Value step = sizes(graph, {round_up(ceil_div(max(capacity(), 1), most_counts), row_multiple)}, {});
    const Value total = reduce(Reduction::sum, cast(counts, DType::i64), {0});
    graph.add(ops::Bind{{tokens_}, {capacity()}},
              {minimum((total + step - 1) / step * step, sizes(graph, {capacity()}, {}))});
    sources_ = slice(order, 0, 0, tokens_);
  }

  static Value as_rows(Value x, int axes) {
    const std::span<const Dim> shape = x.shape();
    return reshape(x, {product(shape.first(axes)), product(shape.subspan(axes))});
  }

  Shape packed_shape(const Shape& shape, int axes) const {
    return replace_front(shape, axes, axes == 2 ? Shape{1, tokens_} : Shape{tokens_});
  }

  /// From x[batch or 1, length or 1, ...], or x[batch * length, ...] if one axis counts tokens, to [tokens, elements].
  Value picked_rows(Value x, int axes = 2) {
    const Value rows = as_rows(x, axes);
    if (rows.size(0) == capacity()) return gather(rows, sources_, 0);
    const Value length = sizes(copier_.target(), {padding_.length}, {});
    return gather(rows, apply(x.size(0) == 1 ? Function::rem : Function::div, sources_, length), 0);
  }

  /// An operand of packed work, whose first `axes` axes count tokens or are broadcast over them.
  Value packed(Value operand, int axes) {
    const Value copy = copier_[operand];
    if (padding_.is_skippable[operand.node->id] || operand.rank() == 0) return copy;
    if (product(std::span(operand.shape()).first(axes)) == 1) return copy;
    return reshape(picked_rows(copy, axes), packed_shape(operand.shape(), axes));
  }

  /// An operand of other work. If it was packed, a real token of the same sequence stands in for the padding.
  Value padded(Value operand) {
    if (!padding_.is_skippable[operand.node->id]) return copier_[operand];
    const Value slots = starts_ + maximum(add_op(ops::Scan{}, {cast(is_real_, DType::i32)}) - 1, 0);
    return reshape(gather(as_rows(copier_[operand], padding_.token_axes(operand)), slots, 0), operand.shape());
  }

  /// Each real token sees those of its own sequence, and each other token only itself.
  void add_packed_attention(const Node& node) {
    const Value by_key = reshape(cast(copier_[node.inputs[3]], DType::f32), is_real_.shape());
    const Value is_biased = select(is_real_, apply(Function::invert, {equal(by_key, 0)}), 0);
    const Value has_bias = less(0, reduce(Reduction::max, cast(is_biased, DType::i32), {1}));

    const Value is_real = picked_rows(is_real_);
    const Value place = reshape(cast(iota(copier_.target(), tokens_), DType::i32), {tokens_, 1});
    const Value first = select(is_real, picked_rows(starts_), place);
    const Value end = select(is_real, picked_rows(select(has_bias, -1, ends_)), place + 1);
    const Value bias = reshape(select(is_real, picked_rows(by_key), 0), {1, tokens_});
    const Value mask = select(equal(first, reshape(first, {1, tokens_})), bias, -HUGE_VAL);

    ops::Attention op = *node.op.as<ops::Attention>();
    op.has_key_ranges = true;
    copier_.copy(node, op,
                 {packed(node.inputs[0], 2), packed(node.inputs[1], 2), packed(node.inputs[2], 2), raise_rank(mask, 4),
                  raise_rank(concat({first, end}, 1), 4)});
  }

  void add_packed(const Node& node) {
    const int axes = padding_.token_axes(node.result());
    const Shape shape = packed_shape(node.types[0].shape, axes);
    const size_t tokenwise = node.op.role() == Role::kernel ? 1 : node.inputs.size();
    Values inputs = copier_[node.inputs];
    for (size_t i = 0; i < tokenwise; ++i)
      inputs[i] = packed(node.inputs[i], node.op.as<ops::Reshape>() ? padding_.token_axes(node.inputs[i]) : axes);
    Op op = node.op;
    if (op.as<ops::Reshape>()) op = ops::Reshape{shape};
    if (const auto* slice = node.op.as<ops::Slice>()) op = ops::Slice{slice->starts, slice->steps, shape};
    copier_.copy(node, op, std::move(inputs));
  }

  const UseLists& use_lists_;
  const Padding& padding_;
  Copier copier_;
  Dim tokens_;
  /// This is [batch, length].
  Value is_real_;
  /// These are [batch, 1], and say where each sequence lies among the packed tokens.
  Value starts_;
  Value ends_;
  /// By packed token: its place in the padded batch.
  Value sources_;
};

}  // namespace

GraphPtr pack_tokens(const Graph& graph, const PackingOptions& options, Bindings& hint) {
  const UseLists use_lists(graph);
  // Nodes change their order, which those that bind symbols, keep state or call the user's code may not allow.
  const auto is_movable = [](const Node* node) {
    return node->op.role() != Role::control && node->op.binds().empty() && !node->op.as<ops::Custom>();
  };
  std::optional<Padding> padding =
      std::ranges::all_of(use_lists.nodes(), is_movable) ? find_padding(graph, use_lists) : std::nullopt;
  if (!padding) return nullptr;
  const std::vector<bool> is_late = find_late_nodes(*padding, use_lists);
  const auto comes_late = [&](const TokenFilter& filter) { return filter.mask && is_late[filter.mask.node->id]; };
  if (std::ranges::any_of(padding->filters, comes_late)) return nullptr;

  // Sequences that share a tile of attention would also share a NaN, which only floats from outside can bring.
  const Values float_inputs = find_float_inputs(*padding, use_lists, is_late);
  for (const Node* attention : padding->attentions) {
    const bool has_only_padding =
        attention->inputs.size() == 4 && attention->inputs[3].shape() == Shape{padding->batch, 1, 1, padding->length};
    padding->is_skippable[attention->id] =
        has_only_padding && float_inputs.empty() && options.skips_hidden_keys(*attention);
  }
  if (!pays(*padding, use_lists, options, hint)) return nullptr;

  std::string name = "packed_tokens";
  while (hint.contains(name)) name += '_';
  hint[name] = ops::Bind::guess_below((padding->batch * padding->length).evaluate(hint));
  return Packer(graph, use_lists, *padding, Dim::symbol(name)).run(is_late, float_inputs, options.row_multiple);
}

}  // namespace ingot
