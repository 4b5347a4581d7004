// A relative position bias is the same along each diagonal. Read from one number for each, it stays in the L1 cache.
#include <algorithm>
#include <cstring>

#include "cuda/lowering/rules.hpp"
#include "graph/build.hpp"
#include "graph/ops/matrix.hpp"
#include "passes/driver/copier.hpp"
#include "passes/rules/constants.hpp"

namespace ingot::cuda {
namespace {

constexpr int64_t least_side = 128;
constexpr int64_t most_evaluated_count = int64_t{1} << 23;

/// Booleans are left alone, as they take less time to load side by side than one by one.
bool is_toeplitz_table(Value table) {
  if (table.rank() < 2 || bits_of(table.dtype()) < 16 || table.dtype() == DType::string ||
      !known_at_most(least_side, min(table.size(-2), table.size(-1))) ||
      !known_at_most(table.type().count(), most_evaluated_count)) {
    return false;
  }
  const std::optional<Tensor> elements = evaluate_constant(table);
  if (!elements) return false;
  const int64_t element_bytes = bits_of(table.dtype()) / 8;
  const int64_t row_bytes = table.size(-1).constant() * element_bytes;
  const int64_t rows = table.size(-2).constant();
  const std::span<const std::byte> bytes = elements->bytes();
  for (int64_t row = 0; row * row_bytes < std::ssize(bytes); ++row) {
    const std::byte* start = bytes.data() + row * row_bytes;
    if (row % rows > 0 && std::memcmp(start + element_bytes, start - row_bytes, row_bytes - element_bytes) != 0)
      return false;
  }
  return true;
}

/// The diagonals start at the bottom of the first column, and end at the right of the first row.
Value by_diagonal(Value table) {
  const Dim rows = table.size(-2);
  const Dim columns = table.size(-1);
  const Dim matrices = product(std::span(table.shape()).first(table.rank() - 2));
  const Value flat = reshape(table, {matrices, rows * columns});
  const Value first_column = slice(flat, 1, (rows - 1) * columns, rows - 1, -columns.constant());
  const Value diagonals = concat({first_column, slice(flat, 1, 0, columns)}, 1);
  Graph& graph = *table.node->graph;
  const Value from_bottom = reshape(slice(iota(graph, rows), 0, rows - 1, rows, -1), {rows, 1});
  return reshape(gather(diagonals, from_bottom + iota(graph, columns), 1), table.shape());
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
    is_table[node.id] = use_lists.is_fixed(node) && is_toeplitz_table(node.result());
    // The fixed work that fusion leaves to the kernel is elementwise.
    if (is_table[node.id] || (use_lists.is_fixed(node) && node.op.role() != Role::elementwise)) continue;
    for (const Value input : node.inputs) is_in_mask[input.node->id] = true;
  }
  return is_table;
}

}  // namespace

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
