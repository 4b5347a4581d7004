#include "cuda/lowering.hpp"

#include <algorithm>
#include <limits>

#include "cuda/tactics/attention.hpp"
#include "graph/build.hpp"
#include "graph/integer.hpp"
#include "graph/ops/matrix.hpp"
#include "passes/fusion.hpp"
#include "passes/rewrite.hpp"

namespace ingot::cuda {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
/// Tensor-core kernels load 16 bytes at a time.
constexpr int64_t channel_multiple = 8;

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

/// A convolution of odd channels gets zero ones added. With very few, as in a network's stem, that alone would waste
/// most of the work, so the stride and the padding move into the image too.
Value align_channels(Value result, const Uses& /*uses*/) {
  const auto* conv = result.as<ops::Conv>();
  if (conv == nullptr || result.dtype() != DType::f16 || conv->groups != 1) return {};
  Values operands = result.node->inputs;
  const Dim channels = operands[0].size(-1);
  if (!channels.is_constant() || channels.is_multiple_of(channel_multiple)) return {};

  ops::Conv aligned = *conv;
  Window& window = aligned.window;
  const size_t axes = window.taps.size();
  if (channels.constant() < 2 * channel_multiple && !conv->transposed && window.dilations == Ints(axes, 1)) {
    Shape cells;
    for (size_t axis = 0; axis < axes; ++axis) {
      window.taps[axis] = divide_up(window.taps[axis], window.strides[axis]);
      cells.push_back(window.output[axis] + window.taps[axis] - 1);
    }
    operands[0] = space_to_depth(operands[0], window.strides, window.pads, cells);
    operands[1] = space_to_depth(operands[1], window.strides, Shape(axes, 0), to_shape(window.taps));
    window.strides = Ints(axes, 1);
    window.pads = Shape(axes, 0);
  }
  for (const size_t position : {0, 1}) {
    operands[position] = pad_last_axis(operands[position], round_up(operands[position].size(-1), channel_multiple));
  }
  return add_op(aligned, operands);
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
  Value scores =
      add_op(ops::MatMul{}, {cast(move_axis(q, 2, 1), wide), cast(by_head(node.inputs[1]), wide)}) * op.scale;
  if (node.inputs.size() > 3) scores = scores + cast(node.inputs[3], wide);
  if (op.causal) {
    const Value query = reshape(iota(*node.graph, q.size(1)), {q.size(1), 1});
    scores = select(less(query, iota(*node.graph, scores.size(3))), -infinity, scores);
  }
  Value weights = add_op(ops::Softmax{3}, {scores});
  if (node.inputs.size() > 3) weights = select(equal(reduce(Reduction::max, scores, {3}), -infinity), 0.0, weights);
  return move_axis(add_op(ops::MatMul{}, {cast(weights, q.dtype()), move_axis(by_head(node.inputs[2]), 2, 3)}), 1, 2);
}

bool has_kernel_type(const Type& type) {
  return type.is_tensor() && type.dtype != DType::string && bits_of(type.dtype) >= (is_float(type.dtype) ? 16 : 8);
}

bool works_on_rows(const Op& op) {
  return op.as<ops::Reduce>() || op.as<ops::ArgReduce>() || op.as<ops::Softmax>() || op.as<ops::Normalize>();
}

bool takes_epilogue(const Node& anchor) {
  return works_on_rows(anchor.op) || anchor.op.as<ops::MatMul>() || anchor.op.as<ops::Conv>() ||
         anchor.op.as<ops::Pool>();
}

bool accepts(const Node& node) {
  const auto usable = [](Value value) { return has_kernel_type(value.type()); };
  if (!std::all_of(node.inputs.begin(), node.inputs.end(), usable) ||
      !std::all_of(node.types.begin(), node.types.end(), has_kernel_type)) {
    return false;
  }
  return node.op.role() != Role::kernel || takes_epilogue(node) || node.op.as<ops::Attention>() ||
         node.op.as<ops::Recurrent>();
}

Access access(const Node& anchor, size_t operand) {
  if (works_on_rows(anchor.op)) return Access::computed;
  if (anchor.op.as<ops::MatMul>()) return operand < 2 ? Access::rows : Access::strided;
  if (anchor.op.as<ops::Attention>()) return operand < 3 ? Access::rows : Access::strided;
  if (anchor.op.as<ops::Recurrent>()) return operand < 2 ? Access::strided : Access::computed;
  return Access::dense;
}

}  // namespace

GraphPtr lower(const Graph& portable, const Architecture& architecture) {
  std::vector<Rule> rules = {{"expand attention", [&](const Node& node, const Uses&) {
                                const bool expand =
                                    node.op.as<ops::Attention>() && !has_attention_kernel(node, architecture);
                                return expand ? Values{expand_attention(node)} : Values{};
                              }}};
  if (architecture.has_mma()) rules.push_back(rule("align channels", align_channels));
  return fuse(*rewrite(portable, rules), {accepts, access, takes_epilogue});
}

}  // namespace ingot::cuda
