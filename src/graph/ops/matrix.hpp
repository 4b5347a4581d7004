#pragma once

#include "graph/ops/reductions.hpp"

// Ops with kernels that composition cannot match. Each has one layout, the one that fast kernels want on every device:
// the axis that is summed over comes last. Importers transpose into it, and the layout pass cancels those transposes.
// Narrow floats are summed in f32. A bias or a mask may be f32 beside narrower operands.
//
// A MatMul or a Conv with a fourth input, scale[N], is a quantised GEMM: u8 or i8 by i8, or f8e4m3 by f8e4m3. Its bias,
// its scale and its result, sum * scale + bias, are f32.
namespace ingot {

/// How a window slides over the spatial axes of [batch, spatial..., channels]. Along each axis, tap t of output place i
/// reads input place i * stride + t * dilation - pad. Places outside the input are left out.
struct Window {
  Ints taps;
  Ints strides;
  Ints dilations;
  Shape pads;
  /// The spatial sizes of the result, which imply the padding at the far end.
  Shape output;

  /// Numbered 1 to 5, after which come `more`.
  Fields fields(const Fields& more);
};

enum class Cell : uint8_t { plain, gru, lstm };
std::span<const std::string_view> names_of(Cell);

enum class Direction : uint8_t { forward, backward, both };
std::span<const std::string_view> names_of(Direction);

namespace ops {

/// a[..., M, K] times the transpose of b[..., N, K], plus an optional bias[N]. Either b has rank 2, or both have one
/// rank and each leading size is shared or the constant 1.
struct MatMul {
  static constexpr std::string_view name = "matmul";
  static constexpr Role role = Role::kernel;
  static constexpr Traits traits = {.multiplied_inputs = 2, .takes_epilogue = true, .takes_any_float = true};

  Fields fields() { return {}; }  // NOLINT(readability-convert-member-functions-to-static)
  Types infer(const Operands& in) const;
  static Dim flops(const Types& in, const Types& out) { return 2 * out[0].count() * in[0].shape.back(); }
};

/// Inputs: x[batch, spatial..., C], weights[N, taps..., C / groups] and an optional bias[N].
/// If transposed, the window's input and output swap roles: tap t of input place i adds to output place
/// i * stride + t * dilation - pad.
struct Conv {
  static constexpr std::string_view name = "conv";
  static constexpr Role role = Role::kernel;
  static constexpr Traits traits = {
      .multiplied_inputs = 2, .takes_epilogue = true, .takes_any_float = true, .is_batched = true};
  Window window;
  int64_t groups = 1;
  bool transposed = false;

  Fields fields() { return window.fields({{6, "groups", &groups}, {7, "transposed", &transposed}}); }
  Types infer(const Operands& in) const;
  Dim flops(const Types& in, const Types& out) const;
};

/// The sum or the max under a window of x[batch, spatial..., C]. An average is a sum and then a product.
struct Pool {
  static constexpr std::string_view name = "pool";
  static constexpr Role role = Role::kernel;
  static constexpr Traits traits = {.takes_epilogue = true, .takes_any_float = true, .is_batched = true};
  Window window;
  Reduction reduction = Reduction::max;

  Fields fields() { return window.fields({{6, "reduction", EnumField(reduction)}}); }
  Types infer(const Operands& in) const;
  Dim flops(const Types& /*in*/, const Types& out) const { return out[0].count() * product(window.taps); }
};

/// softmax(scale * q k' + mask) v, giving [batch, queries, heads, value size].
/// Inputs: q[batch, queries, heads, size], k[batch, keys, key heads, size], v[batch, keys, key heads, value size] and
/// an optional float mask[batch, heads, queries, keys], any of whose sizes may be the constant 1. Head h uses key head
/// h / (heads / key heads). If causal, query i sees keys 0 to i.
/// After the mask may come a boolean `keep`, sized likewise. Where it is false the mask replaces the score.
struct Attention {
  static constexpr std::string_view name = "attention";
  static constexpr Role role = Role::kernel;
  static constexpr Traits traits = {.multiplied_inputs = 3, .takes_any_float = true, .is_batched = true};
  double scale = 1;
  bool causal = false;
  /// Whether a query whose scores are all -inf gives zeros. If not, it gives NaN, as Softmax does.
  bool safe_softmax = true;
  /// The input after the mask is then i32 key_ranges[batch, 1, queries, 2], sized as the mask is, and there is no
  /// `keep`. It changes no result. It says that a query's mask is 0 from the first key up to the second, and hides all
  /// others. If the second is negative it says nothing.
  bool has_key_ranges = false;
  /// Whether a query with a NaN among its scores gives every key a weight of zero.
  bool zeroes_nans = false;
  /// Whether the model itself has its scores in f16, whatever type they have by now.
  bool half_scores = false;
  /// DeBERTa's disentangled attention. After `keep` come two tables[1, heads, queries + keys - 1, size] of relative
  /// positions. With d = key - query + queries - 1, q times row d of the first and k times row d of the second are
  /// added to q k'. The mask counts only where it replaces the score.
  bool is_disentangled = false;

  Fields fields() {
    return {{1, "scale", &scale},
            {2, "causal", &causal},
            {3, "safe_softmax", &safe_softmax},
            {4, "has_key_ranges", &has_key_ranges},
            {5, "zeroes_nans", &zeroes_nans},
            {6, "half_scores", &half_scores},
            {7, "is_disentangled", &is_disentangled}};
  }
  /// A key whose mask is this far below another's has no weight. Only scores whose own rounding errors are greater
  /// than 1 could overcome that, whereas real scores do overcome a mask of -1e4.
  double hiding_distance() const { return half_scores ? 6e4 : 1e8; }
  bool has_keep(size_t input_count) const { return input_count > 4 && !has_key_ranges; }
  Types infer(const Operands& in) const;
  static Dim flops(const Types& in, const Types& out) { return 2 * (in[0].count() + out[0].count()) * in[1].shape[1]; }
};

/// Every step of one recurrent layer with the usual activations, H units and D directions. Gates are in ONNX's order:
/// update, reset, new for a GRU, whose reset comes after the product; input, output, forget, cell for an LSTM.
/// Inputs: x[batch, steps, D, gates * H], already multiplied by the input weights; weights[D, gates * H, H];
/// bias[D, gates * H], added to the recurrent product; h[D, batch, H]; for an LSTM c[D, batch, H]; and optional integer
/// lengths[batch], past which the state is kept and the result is zero.
/// Results: y[batch, steps, D, H], the last h and, for an LSTM, the last c.
struct Recurrent {
  static constexpr std::string_view name = "recurrent";
  static constexpr Role role = Role::kernel;
  static constexpr Traits traits = {.multiplied_inputs = 2, .takes_any_float = true, .is_batched = true};
  Cell cell = Cell::plain;
  Direction direction = Direction::forward;

  int gates() const;
  int states() const { return cell == Cell::lstm ? 2 : 1; }
  int directions() const { return direction == Direction::both ? 2 : 1; }

  Fields fields() { return {{1, "cell", EnumField(cell)}, {2, "direction", EnumField(direction)}}; }
  Types infer(const Operands& in) const;
  static Dim flops(const Types& in, const Types& /*out*/) { return 2 * in[0].count() * in[1].shape[2]; }
};

}  // namespace ops

struct Node;

/// Whether the node is a Conv each of whose channels follows from the same channel of its input.
bool is_depthwise(const Node& node);

}  // namespace ingot
