#include "passes/rules/siblings.hpp"

#include <algorithm>

#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/packed.hpp"
#include "passes/driver/operands.hpp"
#include "passes/fusion/grouping.hpp"

namespace ingot {
namespace {

/// Slices must start where vector loads can.
constexpr int64_t column_alignment = 8;
constexpr size_t longest_activation = 8;

/// A product or a convolution, and then the nodes of its activation.
using Layer = std::vector<const Node*>;
using Family = std::vector<Layer>;

ptrdiff_t position_in(const Layer& layer, Value value) { return std::ranges::find(layer, value.node) - layer.begin(); }

/// The activation is the longest run of arithmetic on the product and scalars, of which only the end is read outside.
Layer layer_from(const Node& product, const UseLists& use_lists) {
  Layer layer = {&product};
  const auto is_at_hand = [&](Value input) {
    return is_literal(input) || position_in(layer, input) < std::ssize(layer);
  };
  std::set<int> waiting;
  size_t closed = 1;
  while (layer.size() <= longest_activation && !use_lists.is_output(*layer.back())) {
    for (const Node* reader : use_lists.readers(*layer.back())) waiting.insert(reader->id);
    if (waiting.empty()) break;
    const Node& next = product.graph->nodes()[waiting.extract(waiting.begin()).value()];
    if (!next.op.as<ops::Elementwise>() || !std::ranges::all_of(next.inputs, is_at_hand)) break;
    layer.push_back(&next);
    if (waiting.empty()) closed = layer.size();
  }
  layer.resize(closed);
  return layer;
}

/// Whether two layers on one input differ only in their weights.
bool are_alike(const Layer& a, const Layer& b) {
  if (a.size() != b.size() || a.front()->op != b.front()->op) return false;
  if (a.front()->op.as<ops::PackedMatMul>() &&
      !std::ranges::equal(a.front()->inputs, b.front()->inputs, {}, &Value::dtype, &Value::dtype)) {
    return false;
  }
  const auto corresponds = [&](Value x, Value y) {
    return is_literal(x) ? x == y : position_in(a, x) == position_in(b, y);
  };
  return std::equal(a.begin() + 1, a.end(), b.begin() + 1, [&](const Node* x, const Node* y) {
    return x->op == y->op && std::ranges::equal(x->inputs, y->inputs, corresponds);
  });
}

/// Whether a slice would serve the readers as well. It would not if it had to be copied, or cost an epilogue.
bool may_be_sliced(const Node* node, const UseLists& use_lists) {
  const auto is_free = [](const Node* reader) {
    return reader->op.as<ops::Reshape>() || (reader->op.as<ops::Cast>() && reader->types[0].dtype == DType::f32);
  };
  while (!use_lists.is_output(*node) && use_lists.readers(*node).size() == 1 &&
         is_free(use_lists.readers(*node).front())) {
    node = use_lists.readers(*node).front();
  }
  const auto is_epilogue = [&](const Node* reader) {
    return reader->op.role() == Role::elementwise && reader->types[0].shape == node->types[0].shape;
  };
  const auto needs_copy = [](const Node* reader) {
    const auto* conv = reader->op.as<ops::Conv>();
    return (conv && conv->groups > 1) || reader->op.as<ops::Pool>() || reader->op.role() == Role::control;
  };
  return !use_lists.is_output(*node) && !std::ranges::all_of(use_lists.readers(*node), is_epilogue) &&
         std::ranges::none_of(use_lists.readers(*node), needs_copy);
}

/// Whether each row of its own constant weights gives one channel of the result.
bool has_mergeable_weights(const Node& node, const UseLists& use_lists) {
  const auto* conv = node.op.as<ops::Conv>();
  const bool is_plain = conv ? conv->groups == 1 : node.op.as<ops::MatMul>() && node.inputs[1].rank() == 2;
  const bool is_packed = node.op.as<ops::PackedMatMul>() != nullptr;
  if (!(is_plain || is_packed) || use_lists.is_fixed(node)) return false;
  const Value weights = node.inputs[1];
  const auto is_fixed = [&](Value input) { return use_lists.is_fixed(*input.node); };
  const auto runs_each_time = [&](const Node* reader) { return !use_lists.is_fixed(*reader); };
  const bool has_plain_bias = node.inputs.size() != 3 || node.inputs[2].dtype() == weights.dtype();
  return std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_fixed) &&
         (is_packed || (has_plain_bias && weights.size(-1) == node.inputs[0].size(-1))) &&
         weights.size(0).is_multiple_of(column_alignment) &&
         std::ranges::count_if(use_lists.readers(*weights.node), runs_each_time) == 1;
}

/// Those of two or more layers, by the product of the first.
std::unordered_map<const Node*, Family> find_families(const UseLists& use_lists) {
  std::unordered_map<Value, std::vector<Family>> by_input;
  for (const Node* node : use_lists.nodes()) {
    if (!has_mergeable_weights(*node, use_lists)) continue;
    Layer layer = layer_from(*node, use_lists);
    if (!may_be_sliced(layer.back(), use_lists)) continue;
    std::vector<Family>& known = by_input[node->inputs[0]];
    const auto family = std::ranges::find_if(known, [&](const Family& one) { return are_alike(one.front(), layer); });
    (family == known.end() ? known.emplace_back() : *family).push_back(std::move(layer));
  }
  std::unordered_map<const Node*, Family> families;
  for (const auto& [input, known] : by_input) {
    for (const Family& family : known) {
      if (family.size() > 1) families.emplace(family.front().front(), family);
    }
  }
  return families;
}

Value add_wide_product(const Family& family, Copier& copier) {
  Origins origins;
  Values weights;
  Values biases;
  Values scales;
  bool has_bias = false;
  for (const Layer& layer : family) {
    for (const Node* node : layer) append_origins(origins, node->origins);
    const Values own = copier[layer.front()->inputs];
    weights.push_back(own[1]);
    if (own.size() == 4) scales.push_back(own[3]);
    // For packed weights the third input is their scales and the fourth their zeros, which are joined alike.
    has_bias |= own.size() >= 3;
    biases.push_back(own.size() >= 3 ? own[2]
                                     : constant(copier.target(), Tensor(own[1].dtype(), {own[1].size(0).constant()})));
  }
  copier.target().set_origins(origins);
  const Node& first = *family.front().front();
  Values inputs = {copier[first.inputs[0]], concat(weights, 0)};
  if (has_bias) inputs.push_back(concat(biases, 0));
  if (!scales.empty()) inputs.push_back(concat(scales, 0));
  return add_op(first.op, inputs);
}

void add_merged(const Family& family, Copier& copier) {
  const Layer& first = family.front();
  Values wide = {add_wide_product(family, copier)};
  for (const Node* node : std::span(first).subspan(1)) {
    Values inputs;
    for (const Value input : node->inputs)
      inputs.push_back(is_literal(input) ? copier[input] : wide[position_in(first, input)]);
    wide.push_back(add_op(node->op, inputs));
  }
  Dim start = 0;
  for (const Layer& layer : family) {
    const Dim channels = layer.front()->result().size(-1);
    copier.target().set_origins(layer.back()->origins);
    for (size_t i = 0; i < layer.size(); ++i) copier.set(*layer[i], {slice(wide[i], -1, start, channels)});
    start += channels;
  }
}

}  // namespace

GraphPtr merge_siblings(const Graph& graph) {
  const UseLists use_lists(graph);
  const auto families = find_families(use_lists);

  // Constants go first, since a family is merged where its first member stood.
  Copier copier(graph);
  for (const Node* node : use_lists.nodes()) {
    if (use_lists.is_fixed(*node)) copier.copy(*node);
  }
  for (const Node* node : use_lists.nodes()) {
    if (!node->types.empty() && copier[node->result()]) continue;
    if (const auto family = families.find(node); family != families.end()) {
      add_merged(family->second, copier);
    } else {
      copier.copy(*node, with_nested_graphs(node->op, merge_siblings), copier[node->inputs]);
    }
  }
  return copier.finish();
}

}  // namespace ingot
