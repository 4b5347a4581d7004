#pragma once

#include <functional>
#include <limits>

#include "graph/graph.hpp"

// Fusion groups nodes into the bodies of Fused ops, each the work of one kernel. Call the elementwise, view and
// indexing ops injective, as TVM does. A body holds scalar constants, injective ops and at most one op whose role is
// `kernel`: its anchor.
//
//   - With no anchor, it is any graph of injective ops, with one output.
//   - Before the anchor come the injective ops that each of its operands may absorb: see `Access`.
//   - After the anchor may come an epilogue: Elementwise, Cast and Reshape ops that keep the number of elements,
//     so that element i of the body's one output needs only element i of the anchor's. Their other operands are any
//     injective ops. Where `FusionRules` allow it, an epilogue may also hold Slices and Concats within each row of a
//     norm, or within each pair of neighbours.
//   - An anchor with several results has no epilogue, and they are all the body's outputs, in order.
//
// Afterwards a graph holds only sources, Fused ops, control ops, Reshapes, which cost nothing, and the ops that
// `FusionRules::accepts` turned down. Nested graphs are fused too.
namespace ingot {

/// How a kernel can read an operand.
enum class Access : uint8_t {
  dense,       ///< Only from memory, in order: it absorbs Reshapes.
  rows,        ///< As `strided`, but the last axis must have stride 1.
  parts,       ///< As `rows`, or a Concat along the last axis of operands that are each read so.
  strided,     ///< It absorbs view ops, as far as `view_of` can follow them.
  computed,    ///< It absorbs any injective ops.
  inner_loop,  ///< As `computed`, but arithmetic bounds the kernel's speed, so it absorbs only a few.
};

/// What decides between storing a value and computing it again. These change no result.
struct FusionCosts {
  /// A thread computes this many neighbouring elements together, and what they share only once.
  int vector_width = 1;
  /// A launch takes as long as this many simple operations.
  double operations_per_launch = 0;
  /// A value of up to this size is read from the cache.
  double cached_bytes = std::numeric_limits<double>::infinity();
  /// The likely values of symbols.
  Bindings hint;
};

/// What a back end's kernels can take.
struct FusionRules {
  /// Whether the node may go into a body at all.
  std::function<bool(const Node&)> accepts;
  std::function<Access(const Node& anchor, size_t operand)> access;
  std::function<bool(const Node& anchor)> takes_epilogue;
  /// Whether a kernel computes just the elements that it reads of an injective op, so that reading a part costs a part.
  bool computes_by_element = true;
  /// Whether the epilogue of a norm over the last axis may read any place of its row, as a rotary embedding does.
  bool rearranges_rows = false;
  /// Whether this anchor's epilogue always has both elements of a pair, as an interleaved rotary embedding needs.
  std::function<bool(const Node& anchor)> rearranges_pairs = [](const Node&) { return false; };
  FusionCosts costs;
};

GraphPtr fuse(const Graph& graph, const FusionRules& rules);

/// What a Concat along the last axis joins; any other value is its own only part.
Values parts_of(Value value);

/// Only a body that was chained has more than one.
std::vector<const Node*> anchors_of(const Graph& body);

/// The last anchor of a Fused op's body; null if it has none.
const Node* anchor_of(const Graph& body);

}  // namespace ingot
