// Rules that give the matrix kernels fewer, deeper and better aligned problems.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "cuda/lowering/rules.hpp"
#include "cuda/tactics/attention.hpp"
#include "cuda/tactics/direct_conv.hpp"
#include "cuda/tactics/gemm/problem.hpp"
#include "graph/build.hpp"
#include "graph/integer.hpp"
#include "graph/ops/movement.hpp"
#include "graph/quantized.hpp"
#include "passes/fusion/fusion.hpp"
#include "passes/quantization/quantized_gemms.hpp"
#include "passes/rules/constants.hpp"

namespace ingot::cuda {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
/// Each part costs a kernel 128 bytes of arguments.
constexpr size_t most_parts = 8;

Value pad_last_axis(Value x, const Dim& size) {
  Shape after(x.rank(), 0);
  after.back() = size - x.size(-1);
  return pad(x, Shape(x.rank(), 0), after);
}

/// From [n, spatial..., c] to [n, cells..., c * strides...]: each cell holds a block of pixels. `before` is the padding
/// in front, and the far end is padded or cropped to fill the cells.
Value space_to_depth(Value x, const Ints& strides, const Shape& before, const Shape& cells) {
  const auto axes = static_cast<int64_t>(strides.size());
  Shape front = {0};
  Shape back = {0};
  Shape blocked = {x.size(0)};
  Shape result = {x.size(0)};
  Ints order = {0};
  for (int64_t axis = 0; axis < axes; ++axis) {
    front.push_back(before[axis]);
    back.push_back(cells[axis] * strides[axis] - before[axis] - x.size(axis + 1));
    blocked.insert(blocked.end(), {cells[axis], strides[axis]});
    result.push_back(cells[axis]);
    order.push_back(2 * axis + 1);
  }
  front.emplace_back(0);
  back.emplace_back(0);
  blocked.push_back(x.size(-1));
  result.push_back(x.size(-1) * product(strides));
  // Channels go outside the block, since the images that come here mostly arrive one plane after another.
  order.push_back(2 * axes + 1);
  for (int64_t axis = 0; axis < axes; ++axis) order.push_back(2 * axis + 2);
  return reshape(transpose(reshape(pad(x, front, back), blocked), order), result);
}

/// The zero weights that fill a window or join groups would spread a NaN or an infinity, which integers do not have.
bool may_add_zero_weights(const Node& conv) { return !is_float(conv.inputs[0].dtype()); }

Value with_channels_aligned(const ops::Conv& conv, Values operands, int64_t multiple) {
  for (Value& operand : std::span(operands).first(2))
    operand = pad_last_axis(operand, round_up(operand.size(-1), multiple));
  return add_op(conv, operands);
}

/// A convolution of odd channels gets zero ones added. With very few, as in a network's stem, that alone would waste
/// most of the work. So the stride and the padding move into the image too, or else the direct kernel takes it.
Value align_channels(Value result, const Architecture& architecture) {
  const auto* conv = result.as<ops::Conv>();
  if (conv == nullptr || conv->groups != 1) return {};
  Values operands = result.node->inputs;
  const Dim channels = operands[0].size(-1);
  const int64_t multiple = channel_multiple(operands[0]);
  if (!channels.is_constant() || channels.is_multiple_of(multiple)) return {};

  ops::Conv aligned = *conv;
  Window& window = aligned.window;
  const size_t axes = window.taps.size();
  Ints block = window.strides;
  for (size_t axis = 0; axis < axes && !may_add_zero_weights(*result.node); ++axis)
    block[axis] = std::gcd(block[axis], window.taps[axis]);
  if (channels.constant() <= 4 && product(block) == 1) {
    const Value quads = channels == 4 ? result : with_channels_aligned(aligned, operands, 4);
    if (needs_direct_conv(*quads.node, architecture)) return quads == result ? Value() : quads;
  }
  if (channels.constant() < 16 && !conv->transposed && window.dilations == Ints(axes, 1)) {
    Shape cells;
    for (size_t axis = 0; axis < axes; ++axis) {
      window.taps[axis] = divide_up(window.taps[axis], block[axis]);
      window.strides[axis] /= block[axis];
      cells.push_back((window.output[axis] - 1) * window.strides[axis] + window.taps[axis]);
    }
    operands[0] = space_to_depth(operands[0], block, window.pads, cells);
    operands[1] = space_to_depth(operands[1], block, Shape(axes, 0), to_shape(window.taps));
    window.pads = Shape(axes, 0);
  }
  return with_channels_aligned(aligned, operands, multiple);
}

/// A pointwise convolution with a stride reads a slice of the image.
Value slice_for_stride(Value result, const Uses& /*uses*/) {
  const auto* conv = result.as<ops::Conv>();
  if (conv == nullptr || conv->transposed || conv->groups != 1) return {};
  ops::Conv plain = *conv;
  Window& window = plain.window;
  const size_t axes = window.taps.size();
  if (window.taps != Ints(axes, 1) || window.strides == window.taps || window.pads != Shape(axes, 0)) return {};
  Values operands = result.node->inputs;
  for (size_t axis = 0; axis < axes; ++axis) {
    const auto position = static_cast<int64_t>(axis) + 1;
    if (window.output[axis] != ceil_div(operands[0].size(position), window.strides[axis])) return {};
    operands[0] = slice(operands[0], position, 0, window.output[axis], window.strides[axis]);
  }
  window.strides = window.taps;
  return add_op(plain, operands);
}

/// Whether two quantised GEMMs could be one sum. Their scales may differ by their rounding.
bool share_scale(Value a, Value b, const Uses& uses) {
  if (!uses.is_fixed(a.input(3)) || !uses.is_fixed(b.input(3))) return false;
  const std::optional<Tensor> first = evaluate_constant(a.input(3));
  const std::optional<Tensor> second = evaluate_constant(b.input(3));
  if (!first || !second) return false;
  return std::ranges::equal(first->elements<float>(), second->elements<float>(),
                            [](float x, float y) { return std::abs(x - y) <= 1e-6F * std::abs(x); });
}

/// a W' + b V' is [a b] [W V]'. So a residual block's shortcut joins its last convolution, and is never stored.
Value join_summed_products(Value result, const Uses& uses) {
  const auto* sum = result.as<ops::Elementwise>();
  if (sum == nullptr || sum->function != Function::add || result.input(0) == result.input(1)) return {};
  Values terms = result.node->inputs;
  Values parts;
  Values weights;
  Value bias;
  for (Value& term : terms) {
    const bool is_narrowed = term.as<ops::Cast>() && is_float(term.dtype()) && is_quantized_gemm(*term.input(0).node);
    if (is_narrowed && uses.count(term) == 1) term = term.input(0);
    const bool is_product =
        term.as<ops::Conv>() ? is_pointwise(*term.node) : term.as<ops::MatMul>() && term.input(1).rank() == 2;
    if (!is_product || term.node->op != terms[0].node->op || term.shape() != result.shape() ||
        term.input(0).dtype() != terms[0].input(0).dtype() || uses.count(term) != 1 || !uses.is_fixed(term.input(1))) {
      return {};
    }
    for (const Value part : parts_of(term.input(0))) parts.push_back(part);
    weights.push_back(term.input(1));
    if (term.node->inputs.size() > 2) {
      if (bias && bias.type() != term.input(2).type()) return {};
      bias = bias ? bias + term.input(2) : term.input(2);
    }
  }
  const auto scaled = std::ranges::count_if(terms, [](Value term) { return is_quantized_gemm(*term.node); });
  if (scaled == 1 || (scaled == 2 && !share_scale(terms[0], terms[1], uses))) return {};
  for (const Value term : terms) merge_origins(term, result);
  Values operands = {concat(parts, -1), concat(weights, -1)};
  if (bias) operands.push_back(bias);
  if (scaled > 0) operands.push_back(terms[0].input(3));
  return is_readable_in_parts(operands[0]) ? cast(add_op(terms[0].node->op, operands), result.dtype()) : Value();
}

/// Quantised groups that are too narrow for tensor cores are merged, with zeros off the diagonal of their weights.
Value widen_groups(Value result, const Uses& /*uses*/) {
  const auto* conv = result.as<ops::Conv>();
  if (conv == nullptr || conv->groups == 1 || is_depthwise(*result.node) || !may_add_zero_weights(*result.node))
    return {};
  Values operands = result.node->inputs;
  const Value weights = operands[1];
  const Dim filters = floor_div(weights.size(0), conv->groups);
  const Dim channels = weights.size(-1);
  if (!channels.is_constant() || channels.constant() < 2) return {};
  int64_t merged = 1;
  const auto suits = [&] {
    return merged == conv->groups || (conv->groups % merged == 0 && (channels * merged).is_multiple_of(32) &&
                                      (filters * merged).is_multiple_of(16));
  };
  while (!suits()) ++merged;
  if (merged == 1 || merged * channels.constant() > 256) return {};

  const Dim taps = product(conv->window.taps);
  const Value group = iota(*result.node->graph, merged);
  const Value on_diagonal = equal(reshape(group, {merged, 1, 1, 1}), reshape(group, {merged, 1}));
  const Value blocks = reshape(weights, {conv->groups / merged, merged, filters * taps, 1, channels});
  Shape shape = weights.shape();
  shape.back() *= merged;
  operands[1] = reshape(select(on_diagonal, blocks, 0.0), shape);
  return add_op(ops::Conv{conv->window, conv->groups / merged, conv->transposed}, operands);
}

/// Attention by its definition.
Value expand_attention(const Node& node) {
  const auto& op = *node.op.as<ops::Attention>();
  const Value q = node.inputs[0];
  const auto by_head = [&](Value x) {
    const Shape shared = {x.size(0), x.size(1), x.size(2), floor_div(q.size(2), x.size(2)), x.size(3)};
    x = broadcast(reshape(x, {x.size(0), x.size(1), x.size(2), 1, x.size(3)}), shared);
    return move_axis(reshape(x, {x.size(0), x.size(1), q.size(2), x.size(4)}), 2, 1);
  };
  const DType wide = bits_of(q.dtype()) < 32 ? DType::f32 : q.dtype();
  // The cast joins the product's epilogue, which has the sums unrounded.
  Value scores = cast(add_op(ops::MatMul{}, {move_axis(q, 2, 1), by_head(node.inputs[1])}), wide) * op.scale;
  if (op.has_keep(node.inputs.size())) scores = select(node.inputs[4], scores, 0.0);
  if (node.inputs.size() > 3) scores = scores + cast(node.inputs[3], wide);
  if (op.causal) {
    const Value query = reshape(iota(*node.graph, q.size(1)), {q.size(1), 1});
    scores = select(less(query, iota(*node.graph, scores.size(3))), -infinity, scores);
  }
  Value weights = add_op(ops::Softmax{3}, {scores});
  if (op.zeroes_nans) {
    weights = select(apply(Function::is_nan, {weights}), 0.0, weights);
  } else if (node.inputs.size() > 3 && op.safe_softmax) {
    weights = select(equal(reduce(Reduction::max, scores, {3}), -infinity), 0.0, weights);
  }
  return move_axis(add_op(ops::MatMul{}, {cast(weights, q.dtype()), move_axis(by_head(node.inputs[2]), 2, 3)}), 1, 2);
}

}  // namespace

bool is_readable_in_parts(Value operand) {
  const Values parts = parts_of(operand);
  const auto is_aligned = [](Value part) {
    return part.size(-1).is_multiple_of(channel_multiple(part)) && known_at_most(1, part.size(-1));
  };
  return parts.size() > 1 && parts.size() <= most_parts && std::ranges::all_of(parts, is_aligned);
}

std::vector<Rule> matrix_rules(const Architecture& architecture, const Bindings& hint) {
  const auto expand = [&](Value result, const Uses& /*uses*/) {
    const bool lacks_kernel = result.as<ops::Attention>() && !has_attention_kernel(*result.node, architecture);
    return lacks_kernel ? expand_attention(*result.node) : Value();
  };
  const auto add_ranges = [&](Value result, const Uses& /*uses*/) {
    return result.as<ops::Attention>() ? with_key_ranges(*result.node, hint) : Value();
  };
  std::vector<Rule> rules = {
      rule("expand-attention", expand),
      rule("disentangle-attention", disentangle_attention),
      rule("add-key-ranges", add_ranges),
      rule("absorb-upsampling", absorb_upsampling),
      rule("split-into-phases", split_into_phases),
      rule("slice-for-stride", slice_for_stride),
      rule("join-summed-products", join_summed_products),
      rule("cheapen-mask", cheapen_mask),
      rule("split-batch-axes", split_batch_axes),
      rule("split-row-axes", split_row_axes),
      rule("move-rows-before-norm", move_rows_before_norm),
      rule("concat-before-norm", concat_before_norm),
      rule("transpose-before-reduce", transpose_before_reduce),
      rule("split-gated-product",
           [&](Value result, const Uses& uses) { return split_gated_product(result, uses, hint); }),
      rule("rotate-in-projection",
           [&](Value result, const Uses& uses) { return rotate_in_projection(result, uses, architecture, hint); })};
  if (!architecture.features().mma)
    rules.insert(rules.begin(), rule("quantized-gemm-in-floats", quantized_gemm_in_floats));
  for (const Rule& aligning :
       {rule("widen-groups", widen_groups), rule("align-filters", align_filters),
        rule("align-channels", [&](Value result, const Uses&) { return align_channels(result, architecture); })}) {
    rules.push_back({aligning.name, [&architecture, aligning](const Node& node, const Uses& uses) {
                       return node.op.as<ops::Conv>() && runs_on_tensor_cores(node, architecture)
                                  ? aligning.propose(node, uses)
                                  : Values{};
                     }});
  }
  return rules;
}

}  // namespace ingot::cuda
