// A relative position bias is the same along each diagonal. Read from one number for each, it stays in the L1 cache.
#include <algorithm>
#include <cstring>

#include "cuda/lowering/rules.hpp"
#include "graph/build.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "graph/view.hpp"
#include "passes/driver/copier.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/constants.hpp"

namespace ingot::cuda {
namespace {

constexpr int64_t least_side = 128;
constexpr int64_t most_evaluated_count = int64_t{1} << 23;
constexpr int longest_formula = 64;

bool has_equal_diagonals(const Tensor& table) {
  const int64_t element_bytes = bits_of(table.dtype()) / 8;
  const int64_t row_bytes = table.shape().back() * element_bytes;
  const int64_t rows = table.shape().end()[-2];
  const std::span<const std::byte> bytes = table.bytes();
  for (int64_t row = 0; row * row_bytes < std::ssize(bytes); ++row) {
    const std::byte* start = bytes.data() + row * row_bytes;
    if (row % rows > 0 && std::memcmp(start + element_bytes, start - row_bytes, row_bytes - element_bytes) != 0)
      return false;
  }
  return true;
}

/// Whether `value` goes up by one along this axis, and is the same along all others.
bool counts_along(Value value, int axis) {
  const std::optional<View> view = view_of(value);
  Shape strides(value.rank(), 0);
  if (value.rank() >= 2) strides.end()[axis] = 1;
  return view && view->base.as<ops::Iota>() && value.rank() >= 2 && view->strides == strides;
}

/// Gives the indices[..., rows, columns] if `table`[..., heads, rows, columns] is their embedding, with the heads moved
/// to the front.
Value embedded_indices(Value table) {
  const auto* moved = table.as<ops::Transpose>();
  const int rank = table.rank();
  if (moved == nullptr || rank < 3 ||
      !std::ranges::equal(std::span(moved->order).last(3), Ints{rank - 1, rank - 3, rank - 2}))
    return {};
  const Value embedded = table.input(0).as<ops::Reshape>() ? table.input(0).input(0) : table.input(0);
  const auto* gather = embedded.as<ops::Gather>();
  const bool fits = gather != nullptr && gather->axis == 0 && embedded.input(0).rank() == 2 && embedded.rank() >= 3 &&
                    std::ranges::equal(std::span(embedded.shape()).last(3), std::span(table.input(0).shape()).last(3));
  return fits ? embedded.input(1) : Value();
}

/// Whether the graph makes each element from the difference of its row and its column, and from neither alone.
bool follows_from_distance(Value table, std::unordered_set<Value>& seen) {
  if (table.type().count() == 1 || (table.rank() >= 2 && table.size(-1) == 1 && table.size(-2) == 1)) return true;
  if (!seen.insert(table).second) return true;
  if (table.rank() < 2 || seen.size() > longest_formula) return false;
  const Values& inputs = table.node->inputs;
  if (is_a(Function::sub, table) && ((counts_along(inputs[0], -1) && counts_along(inputs[1], -2)) ||
                                     (counts_along(inputs[0], -2) && counts_along(inputs[1], -1)))) {
    return true;
  }
  const auto follows = [&](Value input) {
    const bool is_spread = input.rank() >= 2 && (input.size(-1) == 1) != (input.size(-2) == 1);
    return !is_spread && follows_from_distance(input, seen);
  };
  if (const Value indices = embedded_indices(table)) return follows(indices);
  if (const auto* gather = table.as<ops::Gather>())
    return gather->axis == inputs[0].rank() - 1 && inputs[1].rank() >= 2 && follows(inputs[1]);
  const bool keeps_places =
      table.node->op.role() == Role::elementwise || keeps_matrices(table) || swaps_last_axes(table);
  return keeps_places && std::ranges::all_of(inputs, follows);
}

/// Booleans are left alone, as they take less time to load side by side than one by one. What is computed in each run
/// pays only if it is a bias for each head.
bool is_worth_reading_by_diagonal(Value table, bool is_fixed) {
  return table.rank() >= 2 && bits_of(table.dtype()) >= 16 && table.dtype() != DType::string &&
         !known_at_most(table.size(-2), least_side - 1) && !known_at_most(table.size(-1), least_side - 1) &&
         (is_fixed || (is_float(table.dtype()) && table.rank() >= 3 && table.size(-3) != 1));
}

Value by_diagonal(Value table) {
  const Dim rows = table.size(-2);
  Graph& graph = *table.node->graph;
  const Value from_bottom = reshape(slice(iota(graph, rows), 0, rows - 1, rows, -1), {rows, 1});
  return reshape(gather(diagonals_of(table), from_bottom + iota(graph, table.size(-1)), 1), table.shape());
}

/// By node id: whether it is such a table, and leads to a mask by injective work alone.
std::vector<bool> find_tables(const Graph& graph, const UseLists& use_lists) {
  std::vector<bool> is_in_mask(graph.nodes().size());
  std::vector<bool> is_table(graph.nodes().size());
  for (auto step = use_lists.nodes().rbegin(); step != use_lists.nodes().rend(); ++step) {
    const Node& node = **step;
    const auto* attention = node.op.as<ops::Attention>();
    if (attention != nullptr && node.inputs.size() > 3 && !attention->has_key_ranges)
      is_in_mask[node.inputs[3].node->id] = true;
    if (!is_in_mask[node.id] || node.op.role() == Role::kernel || node.op.role() == Role::control) continue;
    const bool is_fixed = use_lists.is_fixed(node);
    is_table[node.id] = is_worth_reading_by_diagonal(node.result(), is_fixed) && is_toeplitz(node.result(), is_fixed);
    // The fixed work that fusion leaves to the kernel is elementwise.
    if (is_table[node.id] || (is_fixed && node.op.role() != Role::elementwise)) continue;
    for (const Value input : node.inputs) is_in_mask[input.node->id] = true;
  }
  return is_table;
}

}  // namespace

bool is_toeplitz(Value table, bool is_fixed) {
  if (std::unordered_set<Value> seen; follows_from_distance(table, seen)) return true;
  const bool is_known = is_fixed && known_at_most(table.type().count(), most_evaluated_count);
  const std::optional<Tensor> elements = is_known ? evaluate_constant(table) : std::nullopt;
  return elements && has_equal_diagonals(*elements);
}

Value diagonals_of(Value table) {
  const Dim rows = table.size(-2);
  const Dim columns = table.size(-1);
  Graph& graph = *table.node->graph;
  const Value distance = iota(graph, max(rows + columns - 1, 0)) - sizes(graph, {rows - 1}, {});
  const Value places = maximum(distance, -distance * sizes(graph, {columns}, {}));
  const Dim matrices = product(std::span(table.shape()).first(table.rank() - 2));
  return gather(reshape(table, {matrices, rows * columns}), places, 1);
}

GraphPtr read_masks_by_diagonal(const GraphPtr& graph) {
  const UseLists use_lists(*graph);
  const std::vector<bool> is_table = find_tables(*graph, use_lists);
  if (std::ranges::count(is_table, true) == 0) return graph;
  Copier copier(*graph);
  for (const Node* node : use_lists.nodes()) {
    const Node& copy = copier.copy(*node);
    if (is_table[node->id]) copier.set(*node, {by_diagonal(copy.result())});
  }
  return copier.finish();
}

}  // namespace ingot::cuda
