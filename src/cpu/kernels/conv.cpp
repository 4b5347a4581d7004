#include <algorithm>

#include "cpu/indexing.hpp"
#include "cpu/kernels/quantized.hpp"
#include "cpu/kernels/window.hpp"
#include "cpu/kernels/winograd.hpp"
#include "graph/quantized.hpp"

namespace ingot::cpu {
namespace {

/// With more outputs for each input channel, a matrix product has enough columns to be faster.
constexpr int64_t most_depthwise_multiplier = 4;

bool is_depthwise(const ops::Conv& conv, const Ints& weights) {
  return conv.groups > 1 && weights.back() == 1 && weights[0] <= conv.groups * most_depthwise_multiplier;
}

Array pack(const Node& node, Builder& builder, const Lazy& weights, bool fixed, const Allocate& allocate) {
  const ops::Conv& conv = *node.op.as<ops::Conv>();
  const int64_t outputs = weights.shape[0];
  const int64_t depth = weights.count() / outputs;
  const Lazy by_group = weights.reshaped({conv.groups, outputs / conv.groups, depth});
  if (is_quantized_gemm(node)) return pack_bytes(node, builder, by_group, fixed, allocate);
  if (is_depthwise(conv, weights.shape)) {
    Array packed = allocate({depth, outputs});
    builder.store(builder.transpose(weights.reshaped({outputs, depth}), {1, 0}), packed);
    return packed;
  }
  if (const int64_t side = fixed ? winograd_side(node) : 0) return pack_winograd(builder, weights, side, allocate);
  return pack_panels(builder, by_group, allocate);
}

void plan_depthwise(Anchor& anchor, const ops::Conv& conv) {
  // Repeating each input channel gives every output channel its own.
  const Lazy& x = anchor.inputs[0];
  Ints shape = x.shape;
  shape.back() = anchor.results[0].sizes.back();
  const Lazy repeated = anchor.builder.broadcast(x.reshaped({x.count(), 1}), {x.count(), shape.back() / conv.groups});
  add_slide(anchor, anchor.builder.rows(repeated.reshaped(shape)), conv.window, conv.transposed,
            Slide::Kind::weighted_sum);
}

/// The input, with zeros wherever a tap reaches outside it. Its offset is still that of the first real pixel.
Array padded_input(Anchor& anchor, const std::vector<Phase>& phases) {
  const Lazy x = input_words(anchor);
  Ints before(x.rank());
  Ints end = x.shape;
  for (const Phase& phase : phases) {
    for (size_t axis = 1; axis <= phase.size(); ++axis) {
      const Sweep& sweep = phase[axis - 1];
      for (const Sweep::Tap& tap : sweep.taps) {
        before[axis] = std::max(before[axis], -tap.input);
        end[axis] = std::max(end[axis], tap.input + (sweep.count - 1) * sweep.input_step + 1);
      }
    }
  }
  Ints sizes = end;
  for (int64_t axis = 0; axis < x.rank(); ++axis) sizes[axis] += before[axis];
  if (sizes == x.shape) return anchor.builder.rows(x);

  Array padded = anchor.program().scratch(DType::f32, sizes);
  pad(anchor.builder, x, zero_word(anchor), before, padded);
  for (int64_t axis = 0; axis < x.rank(); ++axis) padded.offset += before[axis] * padded.strides[axis];
  return padded;
}

/// Gives the product one segment for each tap of the phase, or for each line of taps if a line lies in one piece.
void add_segments(Product& product, const Array& x, const Window& window, const Phase& phase) {
  const int64_t channels = product.depth;
  const Ints tap_strides = Layout::dense(window.taps).strides;
  for (size_t axis = 0; axis < phase.size(); ++axis) {
    std::vector<Product::Segment> taps;
    for (const Sweep::Tap& tap : phase[axis].taps) {
      taps.push_back({tap.input * x.strides[axis + 1], tap.number * tap_strides[axis] * channels});
    }
    const bool is_one_piece = axis + 1 == phase.size() && taps.size() > 1 &&
                              taps[1].a_offset == taps[0].a_offset + channels &&
                              taps[1].b_row == taps[0].b_row + channels;
    if (is_one_piece) {
      product.depth *= std::ssize(taps);
      taps.resize(1);
    }
    std::vector<Product::Segment> pairs;
    for (const Product::Segment& known : product.segments) {
      for (const Product::Segment& tap : taps)
        pairs.push_back({known.a_offset + tap.a_offset, known.b_row + tap.b_row});
    }
    product.segments = std::move(pairs);
  }
}

/// Each output pixel is a row, which reads its window in place, and each group is a batch.
void plan_as_product(Anchor& anchor, const ops::Conv& conv) {
  const std::vector<Phase> phases = phases_of(conv.window, conv.transposed, anchor.bindings);
  const Array x = padded_input(anchor, phases);
  const Array& y = anchor.results[0];
  const int64_t outputs = y.sizes.back();
  const int64_t group_inputs = x.sizes.back() / conv.groups;
  const Sink sink =
      conv.transposed ? anchor.sink_without_epilogue(outputs) : anchor.product_sink(outputs, outputs / conv.groups);

  for (const Phase& phase : phases) {
    Layout a_rows = x.axes(0, x.rank() - 1);
    Layout c_rows = y.axes(0, y.rank() - 1);
    a_rows.offset = x.offset;
    for (int64_t axis = 1; axis < a_rows.rank(); ++axis) {
      const Sweep& sweep = phase[axis - 1];
      a_rows = a_rows.sliced(axis, 0, sweep.count, sweep.input_step);
      c_rows = c_rows.sliced(axis, sweep.first, sweep.count, sweep.step);
    }
    Product product{
        .a_rows = x.with(a_rows),
        .c_rows = c_rows,
        .depth = group_inputs,
        .b = anchor.weights,
        .columns = outputs / conv.groups,
        .a_batches = {0, {conv.groups}, {group_inputs}},
        .b_batches = anchor.weights.axes(0, 1),
        .c_batches = {0, {conv.groups}, {outputs / conv.groups}},
        .is_widened = has_widened_weights(anchor),
    };
    add_segments(product, x, conv.window, phase);
    add_product(anchor.program(), std::move(product), sink);
  }
}

void plan_conv(Anchor& anchor) {
  const ops::Conv& conv = *anchor.node.op.as<ops::Conv>();
  if (is_quantized_gemm(anchor.node)) return plan_as_product(anchor, conv);
  if (is_depthwise(conv, anchor.inputs[1].shape)) return plan_depthwise(anchor, conv);
  if (const int64_t side = anchor.has_fixed_weights ? winograd_side(anchor.node) : 0)
    return plan_winograd(anchor, side);
  plan_as_product(anchor, conv);
}

}  // namespace

constinit const Kernel conv_kernel = {plan_conv, pack};

}  // namespace ingot::cpu
