#pragma once

#include <vector>

#include "cuda/toolchain/architecture.hpp"
#include "passes/driver/rewrite.hpp"
#include "plan/shapes.hpp"

// Rewrites that suit a portable graph to the GPU's kernels. The rules refer to the arguments.
namespace ingot::cuda {

/// Tensor-core kernels load 16 bytes at a time.
inline int64_t channel_multiple(Value operand) { return bits_of(operand.dtype()) == 8 ? 16 : 8; }

/// The value of a size under the hint, or 0 if it depends on data.
inline int64_t likely(const Dim& size, const Bindings& hint) {
  return is_bound(symbols_in(Shape{size}), hint) ? size.evaluate(hint) : 0;
}

/// Whether a matrix kernel can read this operand's parts where they lie, so that they need not be joined first.
bool is_readable_in_parts(Value operand);

/// Gives a convolution of odd channels aligned ones, by adding filters to the convolution before it.
Value align_filters(Value result, const Uses& uses);

/// A convolution of an image whose pixels are repeated is a transposed one of the image itself, with summed weights.
/// Of 3x3 taps after a doubling, 2x2 are left.
Value absorb_upsampling(Value result, const Uses& uses);

/// Each place of a strided transposed convolution meets only the taps of one phase. So this computes every phase as
/// further channels of plain convolutions, and then interleaves them.
Value split_into_phases(Value result, const Uses& uses);

/// Makes the work that leads to an attention's mask cheap enough for the kernel's inner loop.
Value cheapen_mask(Value result, const Uses& uses);

/// Whether each matrix of `table`[..., rows, columns] is known to be the same along each diagonal.
bool is_toeplitz(Value table, bool is_fixed);

/// Gives [matrices, rows + columns - 1] of such a table. The diagonals start at the bottom of the first column, and end
/// at the right of the first row.
Value diagonals_of(Value table);

/// Turns each table in a mask that is the same along its diagonals into a gather from a vector of them.
GraphPtr read_masks_by_diagonal(const GraphPtr& graph);

/// DeBERTa multiplies its queries and keys by every relative position, and gathers a bias from the products. The
/// attention kernel can compute the few that it needs.
Value disentangle_attention(Value result, const Uses& uses);

/// A gated layer multiplies one half of a product's columns by a function of the other. As two products, that work
/// is their epilogues, and only half as much is stored.
Value split_gated_product(Value result, const Uses& uses, const Bindings& hint);

/// Whether every kernel for this node gives its epilogue two neighbouring columns at once.
bool finishes_pairs(const Node& anchor, const Architecture& architecture, const Bindings& hint);

/// A rotary embedding pairs each element of a head with the one half a head away. Scores do not depend on the order of
/// the elements, so this reorders the projection's weights to make the pairs neighbours, which its epilogue can rotate.
Value rotate_in_projection(Value result, const Uses& uses, const Architecture& architecture, const Bindings& hint);

/// Where a norm's rows are shifted, padded and cut into windows for a product, the norm reads them in that order.
Value move_rows_before_norm(Value result, const Uses& uses);

/// Where two streams of tokens are normalised and then joined, one norm reads both, and can take in the work that
/// follows.
Value concat_before_norm(Value result, const Uses& uses);

/// Where the rows that a reduction gives are transposed, it computes them in that order.
Value transpose_before_reduce(Value result, const Uses& uses);

/// The rows of a batched product that were merged from several axes get those again, if that saves copying them.
Value split_row_axes(Value result, const Uses& uses);

/// Heads that were merged into the batch of a product get their own axis again, if that saves copying an operand.
Value split_batch_axes(Value result, const Uses& uses);

/// Most masks only leave each query one run of keys: those of padding, of windows and of causality. This finds those
/// runs once for all the layers that share a mask, so that their kernels skip the hidden tiles and never read the mask.
Value with_key_ranges(const Node& attention, const Bindings& hint);

std::vector<Rule> matrix_rules(const Architecture& architecture, const Bindings& hint);
std::vector<Rule> row_rules(const Architecture& architecture, const Bindings& hint);

}  // namespace ingot::cuda
