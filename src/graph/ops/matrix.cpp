#include "graph/ops/matrix.hpp"

#include "graph/graph.hpp"
#include "graph/ops/checks.hpp"

namespace ingot {

Fields Window::fields(const Fields& more) {
  Fields all = {{1, "taps", &taps},
                {2, "strides", &strides},
                {3, "dilations", &dilations},
                {4, "pads", &pads},
                {5, "output", &output}};
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

std::span<const std::string_view> names_of(Cell /*cell*/) {
  static constexpr std::string_view names[] = {"plain", "gru", "lstm"};
  return names;
}

std::span<const std::string_view> names_of(Direction /*direction*/) {
  static constexpr std::string_view names[] = {"forward", "backward", "both"};
  return names;
}

namespace ops {
namespace {

void require_bias(const Operands& in, const Type& bias, const Shape& shape) {
  require(bias.dtype == in[0].dtype || (bias.dtype == DType::f32 && is_float(in[0].dtype)),
          "a bias beside {} cannot be {}", in[0], bias);
  require_shape(in, bias, shape, "the bias");
}

/// The type of the result of a MatMul or a Conv with this many columns.
DType product_dtype(const Operands& in, const Dim& columns) {
  if (in.size() < 4) {
    require_same_dtype(in[0], in[1]);
    if (in.size() == 3) require_bias(in, in[2], {columns});
    return in[0].dtype;
  }
  const bool are_integers = (in[0].dtype == DType::u8 || in[0].dtype == DType::i8) && in[1].dtype == DType::i8;
  require(are_integers || (in[0].dtype == DType::f8e4m3 && in[1].dtype == DType::f8e4m3),
          "a product with a scale cannot multiply {} by {}", in[0], in[1]);
  for (const size_t position : {2, 3}) {
    require(in[position].dtype == DType::f32, "a quantised GEMM needs an f32 bias and scale, not {}", in[position]);
    require_shape(in, in[position], {columns}, "the bias or scale");
  }
  return DType::f32;
}

Type slide(const Operands& in, const Window& window, const Dim& channels) {
  const size_t axes = window.taps.size();
  require(window.strides.size() == axes && window.dilations.size() == axes && window.pads.size() == axes &&
              window.output.size() == axes,
          "a window must describe each of its {} axes", axes);
  require_rank(in[0], static_cast<int>(axes) + 2, "the input");
  Shape shape = {in[0].shape.front()};
  for (size_t axis = 0; axis < axes; ++axis) {
    require(window.taps[axis] > 0 && window.strides[axis] > 0 && window.dilations[axis] > 0,
            "the window sizes {}, strides {} and dilations {} must be positive", window.taps, window.strides,
            window.dilations);
    in.require_at_most(0, window.output[axis], "the input must be large enough for the window");
    shape.push_back(window.output[axis]);
  }
  shape.push_back(channels);
  return {in[0].dtype, shape};
}

}  // namespace

Types MatMul::infer(const Operands& in) const {  // NOLINT(readability-convert-member-functions-to-static)
  in.require_count(2, 4);
  const Type& a = in[0];
  const Type& b = in[1];
  require(a.rank() >= 2 && (b.rank() == 2 || b.rank() == a.rank()), "cannot multiply {} by the transpose of {}", a, b);
  in.require_equal(a.shape.back(), b.shape.back(), "the inner sizes of a matrix product must be the same");

  Shape shape = a.shape;
  shape.back() = b.shape[b.rank() - 2];
  for (int axis = 0; axis < b.rank() - 2; ++axis) {
    if (shape[axis] == 1) shape[axis] = b.shape[axis];
    if (b.shape[axis] != 1)
      in.require_equal(shape[axis], b.shape[axis], "the batch sizes of a matrix product must be the same");
  }
  return {{product_dtype(in, shape.back()), shape}};
}

Types Conv::infer(const Operands& in) const {
  in.require_count(2, 4);
  const Type& weights = in[1];
  require_rank(weights, static_cast<int>(window.taps.size()) + 2, "the weights");
  const Dim& filters = weights.shape.front();
  const Type result = slide(in, window, filters);

  require(groups > 0, "the number of groups must be positive, but is {}", groups);
  in.require_equal(in[0].shape.back(), weights.shape.back() * groups,
                   "the input must have as many channels as the weights take");
  in.require_equal(floor_mod(filters, groups), 0, "the groups must divide the output channels");
  for (size_t axis = 0; axis < window.taps.size(); ++axis) {
    in.require_equal(weights.shape[axis + 1], window.taps[axis], "the weights must have the window's size");
  }
  return {{product_dtype(in, filters), result.shape}};
}

Dim Conv::flops(const Types& in, const Types& out) const {
  const Shape& walked = (transposed ? in[0] : out[0]).shape;
  return 2 * product(std::span(walked).first(walked.size() - 1)) * in[1].count();
}

Types Pool::infer(const Operands& in) const {
  in.require_count(1, 1);
  require(reduction == Reduction::sum || reduction == Reduction::max, "a pool takes the sum or the max");
  require(in[0].rank() > 0, "cannot pool a scalar");
  return {slide(in, window, in[0].shape.back())};
}

Types Attention::infer(const Operands& in) const {
  const size_t tables = is_disentangled ? 2 : 0;
  require(!is_disentangled || !has_key_ranges, "disentangled attention takes no ranges of keys");
  in.require_count(has_key_ranges || is_disentangled ? 5 + tables : 3, 5 + tables);
  const size_t count = in.size() - tables - (has_key_ranges ? 1 : 0);
  for (size_t i = 0; i < count; ++i) {
    require_rank(in[i], 4, "each operand of attention");
    if (i < 4) require_float(in[i]);
    if (i == 4) require(in[i].dtype == DType::boolean, "the scores to keep must be booleans, not {}", in[i]);
    if (i < 3) require_same_dtype(in[0], in[i]);
  }
  const Shape& q = in[0].shape;
  const Shape& k = in[1].shape;
  require_shape(in, in[1], {q[0], k[1], k[2], q[3]}, "the keys");
  require_shape(in, in[2], {q[0], k[1], k[2], in[2].shape[3]}, "the values");
  in.require_equal(floor_mod(q[2], k[2]), 0, "the key heads must divide the query heads");
  if (has_key_ranges) {
    require(in[4].dtype == DType::i32, "the ranges of keys must be i32, not {}", in[4]);
    require_shape(in, in[4], {in[3].shape[0], 1, in[3].shape[2], 2}, "the ranges of keys");
  }
  for (size_t i = count; i < count + tables; ++i) {
    require_same_dtype(in[0], in[i]);
    require_shape(in, in[i], {1, q[2], max(q[1] + k[1] - 1, 0), q[3]}, "the relative positions");
  }
  for (size_t i = 3; i < count; ++i) {
    Shape scores = {q[0], q[2], q[1], k[1]};
    for (int axis = 0; axis < 4; ++axis) {
      if (in[i].shape[axis] == 1) scores[axis] = 1;
    }
    require_shape(in, in[i], scores, "the mask");
  }
  return {{in[0].dtype, {q[0], q[1], q[2], in[2].shape[3]}}};
}

int Recurrent::gates() const {
  if (cell == Cell::plain) return 1;
  return cell == Cell::gru ? 3 : 4;
}

Types Recurrent::infer(const Operands& in) const {
  const size_t lengths = 3 + states();
  in.require_count(lengths, lengths + 1);
  require_float(in[0]);
  require_rank(in[0], 4, "the input");
  require_rank(in[1], 3, "the recurrent weights");
  require_same_dtype(in[0], in[1]);
  const Dim& batch = in[0].shape[0];
  const Dim& steps = in[0].shape[1];
  const Dim& units = in[1].shape[2];
  require_shape(in, in[0], {batch, steps, directions(), units * gates()}, "the input");
  require_shape(in, in[1], {directions(), units * gates(), units}, "the recurrent weights");
  require_bias(in, in[2], {directions(), units * gates()});

  Types results = {{in[0].dtype, {batch, steps, directions(), units}}};
  for (size_t state = 3; state < lengths; ++state) {
    results.push_back({in[0].dtype, {directions(), batch, units}});
    require_same_dtype(in[0], in[state]);
    require_shape(in, in[state], results.back().shape, "the initial state");
  }
  if (in.size() > lengths) {
    require(is_integer(in[lengths].dtype), "sequence lengths must be integers, but are {}", in[lengths]);
    require_shape(in, in[lengths], {batch}, "the sequence lengths");
  }
  return results;
}

}  // namespace ops

bool is_depthwise(const Node& node) {
  const auto* conv = node.op.as<ops::Conv>();
  return conv != nullptr && conv->groups > 1 && node.inputs[1].size(-1) == 1 && node.inputs[1].size(0) == conv->groups;
}

}  // namespace ingot
