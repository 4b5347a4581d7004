#include "passes/rules/padding.hpp"

#include <algorithm>
#include <cmath>

#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/packed.hpp"
#include "passes/driver/operands.hpp"

namespace ingot {
namespace {

/// A bias up to this size cannot bring back a key that a mask hides.
constexpr double largest_bias = 1e3;
constexpr int64_t longest_heeded_slice = 4;

/// Whether `term` only picks moderate numbers from a constant, as a position bias does.
bool is_moderate_bias(Value term) {
  while (term.node->op.role() == Role::view || term.as<ops::Gather>()) term = term.input(0);
  const Tensor* table = constant_of(term);
  for (int64_t i = 0; table != nullptr && i < table->count(); ++i) {
    if (!(std::abs(table->number(i)) <= largest_bias)) return false;
  }
  return table != nullptr;
}

/// Where a sequence hides all its keys, they all weigh the same, and so are all heeded.
Value heeded_keys(Value mask, double hiding_distance) {
  const Value rows = reshape(cast(mask, DType::f32), {mask.size(0), mask.size(3)});
  return apply(Function::invert, {less_equal(rows - reduce(Reduction::max, rows, {1}), -hiding_distance)});
}

std::optional<TokenFilter> filter_of_keys(const Node& attention) {
  if (attention.inputs.size() < 4 || attention.op.as<ops::Attention>()->causal) return std::nullopt;
  const Shape by_key = {attention.inputs[1].size(0), 1, 1, attention.inputs[1].size(1)};
  const double distance = attention.op.as<ops::Attention>()->hiding_distance();
  const auto as_it_is = [distance](Graph& /*graph*/, Value copy) { return heeded_keys(copy, distance); };
  const Value mask = attention.inputs[3];
  if (mask.shape() == by_key) return TokenFilter{mask, as_it_is};
  for (size_t side = 0; is_a(Function::add, mask) && side < 2; ++side) {
    if (mask.input(side).shape() == by_key && is_moderate_bias(mask.input(1 - side)))
      return TokenFilter{mask.input(side), as_it_is};
  }
  if (!is_a(Function::select, mask) || mask.input(0).shape() != by_key || !is_moderate_bias(mask.input(1)))
    return std::nullopt;
  const std::optional<double> filler = scalar_of(mask.input(2));
  if (!filler) return std::nullopt;
  return TokenFilter{mask.input(0), [filler, distance](Graph& graph, Value seen) {
                       return heeded_keys(select(seen, scalar(graph, DType::f32, 0), *filler), distance);
                     }};
}

/// A product with a mask of zeros and ones, or a choice by one.
std::optional<TokenFilter> filter_of_elementwise(const Node& reader, size_t operand) {
  const Value x = reader.inputs[operand];
  const bool multiplies = is_a(Function::mul, reader.result());
  if (!multiplies && (!is_a(Function::select, reader.result()) || operand == 0)) return std::nullopt;
  const Value mask = reader.inputs[multiplies ? 1 - operand : 0];
  Shape by_token(x.rank(), 1);
  std::copy_n(x.shape().begin(), 2, by_token.begin());
  if (mask.shape() != by_token || x.shape() == by_token) return std::nullopt;
  return TokenFilter{mask, [multiplies, operand](Graph& /*graph*/, Value copy) {
                       const Value rows = reshape(copy, {copy.size(0), copy.size(1)});
                       if (multiplies) return apply(Function::invert, {equal(rows, 0)});
                       return operand == 1 ? rows : apply(Function::invert, {rows});
                     }};
}

std::optional<TokenFilter> filter_of_slice(const ops::Slice& op, const Dim& length) {
  if (op.steps[1] != 1 || !known_at_most(op.shape[1], longest_heeded_slice)) return std::nullopt;
  return TokenFilter{{}, [op, length](Graph& graph, Value /*mask*/) {
                       const Value place = iota(graph, length) - sizes(graph, {op.starts[1]}, {});
                       return apply(Function::bit_and, less_equal(0, place),
                                    less(place, sizes(graph, {op.shape[1]}, {})));
                     }};
}

std::optional<TokenFilter> filter_of(const Node& reader, size_t operand) {
  if (reader.op.as<ops::Attention>()) return operand == 1 || operand == 2 ? filter_of_keys(reader) : std::nullopt;
  if (const auto* slice = reader.op.as<ops::Slice>()) return filter_of_slice(*slice, reader.inputs[0].size(1));
  return reader.op.as<ops::Elementwise>() ? filter_of_elementwise(reader, operand) : std::nullopt;
}

bool is_product_with_weights(const Node& node) {
  return (node.op.as<ops::MatMul>() || node.op.as<ops::PackedMatMul>()) && node.inputs[1].rank() == 2;
}

/// Whether each token of the result follows from that token alone, of the operands that have tokens.
bool is_tokenwise(const Node& node, const Padding& padding) {
  const int axes = node.types.size() == 1 ? padding.token_axes(node.result()) : 0;
  if (axes == 0 || node.inputs.empty()) return false;
  const Op& op = node.op;
  if (op.role() == Role::elementwise) return true;
  if (op.as<ops::Reshape>()) return padding.token_axes(node.inputs[0]) > 0;
  if (padding.token_axes(node.inputs[0]) != axes) return false;
  if (const auto* concat = op.as<ops::Concat>()) return concat->axis >= axes;
  if (const auto* transpose = op.as<ops::Transpose>())
    return transpose->order[0] == 0 && transpose->order[axes - 1] == axes - 1;
  if (const auto* slice = op.as<ops::Slice>()) return slice->steps[0] == 1 && slice->steps[axes - 1] == 1;
  if (const std::optional<Ints> reduced = op.reduced_axes()) return !reduced->empty() && reduced->front() >= axes;
  return is_product_with_weights(node);
}

class Search {
 public:
  Search(const Graph& graph, const UseLists& use_lists, const Node& attention)
      : use_lists_(use_lists),
        padding_{
            attention.inputs[1].size(0), attention.inputs[1].size(1), {}, std::vector<bool>(graph.nodes().size())} {}

  Padding run() {
    for (auto node = use_lists_.nodes().rbegin(); node != use_lists_.nodes().rend(); ++node) visit(**node);
    return std::move(padding_);
  }

 private:
  bool reads_tokenwise(const Node& reader, size_t operand) const {
    if (std::ranges::count(padding_.attentions, &reader) > 0) return operand == 0;
    return padding_.is_skippable[reader.id] && (operand == 0 || !is_product_with_weights(reader));
  }

  void visit(const Node& node) {
    const bool is_attention = node.op.as<ops::Attention>() && padding_.token_axes(node.result()) == 2 &&
                              padding_.token_axes(node.inputs[0]) == 2 && padding_.token_axes(node.inputs[1]) == 2 &&
                              filter_of_keys(node);
    if ((!is_attention && !is_tokenwise(node, padding_)) || use_lists_.is_output(node) || use_lists_.is_fixed(node))
      return;
    std::vector<TokenFilter> filters;
    for (const Node* reader : use_lists_.readers(node)) {
      for (size_t operand = 0; operand < reader->inputs.size(); ++operand) {
        if (reader->inputs[operand].node != &node || reads_tokenwise(*reader, operand)) continue;
        std::optional<TokenFilter> filter =
            padding_.token_axes(node.result()) == 2 ? filter_of(*reader, operand) : std::nullopt;
        if (!filter) return;
        filters.push_back(*std::move(filter));
      }
    }
    std::ranges::move(filters, std::back_inserter(padding_.filters));
    padding_.is_skippable[node.id] = !is_attention;
    if (is_attention) padding_.attentions.push_back(&node);
    if (is_attention) padding_.filters.push_back(filter_of_keys(node).value());
  }

  const UseLists& use_lists_;
  Padding padding_;
};

}  // namespace

int Padding::token_axes(Value value) const {
  if (!value.type().is_tensor()) return 0;
  if (value.rank() > 2 && value.size(0) == batch && value.size(1) == length) return 2;
  return value.rank() > 1 && value.size(0) == batch * length ? 1 : 0;
}

std::optional<Padding> find_padding(const Graph& graph, const UseLists& use_lists) {
  const auto first = std::ranges::find_if(
      use_lists.nodes(), [](const Node* node) { return node->op.as<ops::Attention>() && filter_of_keys(*node); });
  if (first == use_lists.nodes().end()) return std::nullopt;
  Padding padding = Search(graph, use_lists, **first).run();
  return padding.attentions.empty() ? std::nullopt : std::optional(std::move(padding));
}

}  // namespace ingot
