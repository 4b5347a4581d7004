#include "passes/fusion/recomputation.hpp"

#include <algorithm>
#include <array>

#include "graph/build.hpp"
#include "graph/ops/movement.hpp"
#include "graph/quantized.hpp"
#include "passes/driver/operands.hpp"
#include "passes/fusion/grouping.hpp"

namespace ingot {
namespace {

constexpr double most_repeats = 4;
constexpr size_t most_demands = 4;
/// Small values get more leeway, though not without end: a plan also runs sizes far above its hint.
constexpr double most_small_repeats = 32;
constexpr size_t most_small_demands = 16;
constexpr double most_table_elements = 4096;
constexpr double least_expansion = 4;
constexpr int longest_expansion = 8;

/// Whether a kernel that computes by element makes strides of it: evenly spaced indices, or a gather by such.
bool is_strided(const Node& node) {
  const Value indices = node.op.as<ops::Gather>() ? node.inputs[1] : node.result();
  return is_a(Function::add, indices) && largest_of_even_indices(indices);
}

/// Views, counting, widening and casts of a graph's input cost no more than a load of their result would.
bool is_free(const Node& node) {
  if (node.op.as<ops::Cast>()) {
    const Value input = node.inputs[0];
    const bool is_narrow = is_quantized(input.dtype()) || (is_float(input.dtype()) && bits_of(input.dtype()) == 16);
    return input.as<ops::Input>() || (is_narrow && !constant_of(input) && !input.as<ops::Weight>());
  }
  return node.op.role() == Role::view || node.inputs.empty();
}

/// A lookup costs what a load of its stored result would, and index arithmetic hides behind the loads that it serves.
bool is_cheap(const Node& node) {
  const bool is_index_work = node.op.role() == Role::elementwise && !is_float(node.types[0].dtype);
  return is_index_work || node.op.as<ops::Cast>() || node.op.as<ops::Gather>();
}

/// Whether it takes about one instruction for each element.
bool is_simple_arithmetic(const Node& node) {
  return node.op.role() == Role::elementwise && (is_simple(node) || is_cheap(node));
}

bool moves_last_axis(const Node& node) {
  const auto* transpose = node.op.as<ops::Transpose>();
  return transpose != nullptr && transpose->order.back() + 1 != std::ssize(transpose->order);
}

bool has_one_operand_to_load(const Node& node) {
  return std::ranges::count_if(node.inputs, is_literal) + 1 == std::ssize(node.inputs);
}

}  // namespace

bool is_simple(const Node& node) {
  using enum Function;
  const auto* op = node.op.as<ops::Elementwise>();
  return op == nullptr ||
         std::ranges::count(std::array{neg, abs, floor, add, sub, mul, min, max, select}, op->function) > 0;
}

Recomputation::Recomputation(const Graph& graph, const UseLists& use_lists, const FusionRules& rules)
    : use_lists_(use_lists),
      rules_(rules),
      follows_from_sizes_(graph.nodes().size()),
      is_expansion_(graph.nodes().size()),
      recipes_(graph.nodes().size()) {
  const auto is_known = [&](Value input) {
    return use_lists.is_fixed(*input.node) || follows_from_sizes_[input.node->id];
  };
  for (const Node* node : use_lists.nodes()) {
    follows_from_sizes_[node->id] = node->op.role() != Role::source && node->op.role() != Role::kernel &&
                                    node->op.role() != Role::control && !use_lists.is_fixed(*node) &&
                                    std::ranges::all_of(node->inputs, is_known);
    find_recipe(*node);
  }
}

void Recomputation::find_recipe(const Node& node) {
  double bytes = 0;
  for (const Value result : node.results()) {
    if (result.type().is_tensor()) bytes += likely_count(result, rules_.costs.hint) * bits_of(result.dtype()) / 8;
  }
  Recipe recipe = {.operations = node.op.role() == Role::view ? 0 : 1};
  for (const Value input : node.inputs) {
    if (is_literal(input)) continue;
    recipe.bytes_read += recipes_[input.node->id].bytes_read;
    recipe.operations += recipes_[input.node->id].operations;
  }
  // Booleans are judged as the mask of floats that they would select.
  const bool is_large =
      bytes * (!node.types.empty() && node.types[0].dtype == DType::boolean ? 4 : 1) > rules_.costs.cached_bytes;
  is_expansion_[node.id] = (is_simple_arithmetic(node) || node.op.as<ops::Gather>()) && is_large &&
                           bytes >= least_expansion * recipe.bytes_read && recipe.operations <= longest_expansion;
  const bool is_computed =
      is_expansion_[node.id] || (!node.inputs.empty() && is_free(node)) || (!node.types.empty() && is_strided(node));
  recipes_[node.id] = is_computed && recipe.bytes_read <= bytes ? recipe : Recipe{bytes};
}

bool Recomputation::pays(const Node& node, std::span<const Demand> demands, std::span<const Node* const> roots) const {
  const auto is_fixed = [&](const Node* one) { return use_lists_.is_fixed(*one); };
  // A constant is better transposed once, at load, than read across its rows in every run.
  if (is_expansion_[node.id] || (is_free(node) && !(moves_last_axis(node) && is_fixed(&node)))) return true;
  if (rules_.computes_by_element && is_strided(node)) return true;
  if (demands.empty() || (is_fixed(&node) && !std::ranges::all_of(roots, is_fixed))) return false;

  double work = 0;
  for (const Demand& demand : demands) work += demand.repeats * demand.share;
  if (std::ranges::any_of(demands, &Demand::is_in_inner_loop)) {
    return work < 1.001 && (node.op.role() == Role::elementwise || node.op.as<ops::Gather>());
  }
  if (is_index_table(node, roots) || costs_less_than_a_launch(node, demands, work)) return true;
  if (demands.size() == 1) {
    return demands[0].repeats <= most_repeats || is_cheap(node) ||
           (rules_.computes_by_element && is_simple_arithmetic(node) && has_one_operand_to_load(node));
  }
  if (demands.size() > most_demands || !rules_.computes_by_element) return false;
  // Readers that split a value between them repeat no work. One kernel that reads it at a few places, as an
  // interpolation does, finds its operands in the cache.
  const bool is_one_kernel = demands.front().group == demands.back().group;
  return work < 1.001 || (is_one_kernel && work <= most_repeats && is_simple(node));
}

/// Whether only sizes go into the node and into the kernels that want it, as for the places and weights of a resize.
/// Such tables are small, so a launch costs more than doing their work again.
bool Recomputation::is_index_table(const Node& node, std::span<const Node* const> roots) const {
  const auto is_a_table = [&](const Node* root) {
    return follows_from_sizes_[root->id] && likely_count(root->result()) <= most_table_elements;
  };
  return follows_from_sizes_[node.id] && roots.size() <= 2 * most_demands && std::ranges::all_of(roots, is_a_table);
}

bool Recomputation::costs_less_than_a_launch(const Node& node, std::span<const Demand> demands, double work) const {
  const auto is_moderate = [](const Demand& demand) { return demand.repeats <= most_small_repeats; };
  // Storing such an operand in the node's place would save no launch.
  const auto would_be_stored = [](Value input) { return input.as<ops::Concat>() || input.as<ops::Pad>(); };
  return is_simple_arithmetic(node) && std::ranges::none_of(node.inputs, would_be_stored) &&
         demands.size() <= most_small_demands && std::ranges::all_of(demands, is_moderate) &&
         work * likely_count(node.result(), rules_.costs.hint) < rules_.costs.operations_per_launch;
}

}  // namespace ingot
