#include <limits>

#include "layers/layer_kinds.hpp"

namespace nvinfer1::library {
namespace {

Value lowest(Step& step, ingot::DataType type) { return step.number(-std::numeric_limits<double>::infinity(), type); }

/// `start` plus, along each axis, the place times that axis's entry of `steps`.
Value affine_of_places(Step& step, const Value& sizes, Value start, const Value& steps) {
  const int64_t rank = sizes.shape().at(0);
  require(count_of(steps.shape()) == rank, "it has ", rank, " axes, so beta must be an input with a step for each");
  for (int64_t axis = 0; axis < rank; ++axis) {
    const auto entry = [&](const Value& vector) { return step("Gather", {vector, step.integers({axis})}); };
    Shape column(rank - axis, 1);
    column[0] = -1;
    const Value places = step.cast(step.count_to(entry(sizes)), start.type());
    const Value offsets = step("Mul", {places, entry(step.reshape(steps, {step.integers({-1})}))});
    start = step("Add", {start, step.reshape(offsets, {step.integers(column)})});
  }
  return start;
}

/// Of [batch, boxes, classes], with all but each item's `most` best made the lowest.
Value best_scores(Step& step, Value scores, int64_t most) {
  require(most > 0, "its limit of boxes must be positive, but is ", most);
  const Shape shape = scores.shape();
  if (const Shape item(shape.begin() + 1, shape.end()); is_static(item) && count_of(item) <= most) return scores;
  const Value rows = step("Flatten", {scores});
  const Value count = step("Min", {step.sizes(rows, 1, 2), step.integers({most})});
  const Values best = step.add({"TopK"}, {rows, count}, 2);
  const Value none = step("Expand", {lowest(step, rows.type()), step.sizes(rows, 0, 2)});
  return step.reshape(step("ScatterElements", {none, best[1], best[0]}, {{"axis", 1}}), {step.sizes(scores, 0, 3)});
}

Value column_of(Step& step, const Value& rows, const Shape& columns) {
  return step("Gather", {rows, step.integers(columns)}, {{"axis", 1}});
}

/// Rows of item, class and box, by item and then by class.
Value select_boxes(Step& step, const Value& boxes, const Value& scores, BoundingBoxFormat format) {
  const auto threshold = [&](size_t input) {
    return step.has(input) ? step.cast(step[input], INGOT_FLOAT32) : step.number(0, INGOT_FLOAT32);
  };
  const auto select = [&](const Value& some_boxes, const Value& by_class) {
    return step("NonMaxSuppression", {some_boxes, by_class, step.sizes_input(2), threshold(3), threshold(4)},
                {{"center_point_box", format == BoundingBoxFormat::kCENTER_SIZES}});
  };
  const Value by_class = step.move_axis(scores, 2, 1);
  if (rank_of(boxes) == 3) return select(boxes, by_class);

  // Each class has its own boxes, so it is treated as an item.
  const Value classes = step.sizes(scores, 2, 3);
  const Value items = step("Mul", {step.sizes(scores, 0, 1), classes});
  const Value count = step.sizes(scores, 1, 2);
  const Value rows = select(step.reshape(step.move_axis(boxes, 2, 1), {items, count, step.integers({4})}),
                            step.reshape(by_class, {items, step.integers({1}), count}));
  const Value item = column_of(step, rows, {0});
  return step("Concat", {step("Div", {item, classes}), step("Mod", {item, classes}), column_of(step, rows, {2})},
              {{"axis", 1}});
}

void require_padded(AttentionIOForm form) {
  require(form == AttentionIOForm::kPADDED_BHND, "its tensors must be AttentionIOForm::kPADDED_BHND");
}

/// Equal keys keep their order.
Value sorted_rows(Step& step, const Value& rows, const Value& keys, bool descending) {
  const Value count = step.sizes(rows, 0, 1);
  const Values sorted = step.add({"TopK", {{"largest", descending}}}, {step.reshape(keys, {count}), count}, 2);
  return step("Gather", {rows, sorted[1]});
}

Values fill(Step& step, const IFillLayer& layer) {
  step.require_explicit_batch();
  const ingot::DataType type = ingot_type(layer.outputTypeIsSet(0) ? layer.getOutputType(0) : layer.getToType());
  // Places above 2048 are not exact in half precision.
  const ingot::DataType exact = is_float(type) ? +INGOT_FLOAT32 : type;
  const auto parameter = [&](size_t input, double real, int64_t integer) {
    if (step.has(input)) return step.cast(step[input], exact);
    return is_float(exact) ? step.number(real, exact)
                           : step.constant(ingot::Tensor::of<int64_t>({}, {integer}).convert(exact));
  };
  const Value sizes = step.has(0) ? step.sizes_input(0) : step.integers(shape_of(layer.getDimensions()));
  const Value alpha = parameter(1, layer.getAlpha(), layer.getAlphaInt64());
  const Value beta = parameter(2, layer.getBeta(), layer.getBetaInt64());
  if (layer.getOperation() == FillOperation::kLINSPACE)
    return {step.cast(affine_of_places(step, sizes, alpha, beta), type)};

  require(is_float(type), "random numbers must be floats");
  const bool is_uniform = layer.getOperation() == FillOperation::kRANDOM_UNIFORM;
  const Value draws =
      step(is_uniform ? "RandomUniformLike" : "RandomNormalLike", {step("Expand", {step.number(0, exact), sizes})});
  const Value width = is_uniform ? step("Sub", {beta, alpha}) : beta;
  return {step.cast(step("Add", {step("Mul", {draws, width}), alpha}), type)};
}

Values scatter(Step& step, const IScatterLayer& layer) {
  step.require_explicit_batch();
  const Values x = step.alike({step[0], step[2]});
  const Values operands = {x[0], step.sizes_input(1), x[1]};
  if (layer.getMode() == ScatterMode::kND) return {step("ScatterND", operands)};
  return {step("ScatterElements", operands, {{"axis", step.axis(x[0], layer.getAxis())}})};
}

Values non_zero(Step& step, const INonZeroLayer& layer) {
  step.require_explicit_batch();
  return {step.cast(step("NonZero", {step[0]}), ingot_type(layer.getIndicesType()))};
}

Values suppression(Step& step, const INMSLayer& layer) {
  step.require_explicit_batch();
  require(rank_of(step[0]) == 3 || rank_of(step[0]) == 4, "its boxes need 3 or 4 axes, but have ", rank_of(step[0]));
  require(rank_of(step[1]) == 3, "its scores need 3 axes, but have ", rank_of(step[1]));
  const Value scores = best_scores(step, step.cast(step[1], INGOT_FLOAT32), layer.getTopKBoxLimit());
  Value rows = select_boxes(step, step.cast(step[0], INGOT_FLOAT32), scores, layer.getBoundingBoxFormat());
  // TensorRT's order is by item and then by score.
  rows = sorted_rows(step, rows, step("GatherND", {scores, column_of(step, rows, {0, 2, 1})}), true);
  rows = sorted_rows(step, rows, column_of(step, rows, {0}), false);
  const Value count = step.reshape(step.sizes(rows, 0, 1), {step.integers({})});
  return {step.cast(rows, ingot_type(layer.getIndicesType())), step.cast(count, INGOT_INT32)};
}

Values reverse_sequence(Step& step, const IReverseSequenceLayer& layer) {
  step.require_explicit_batch();
  const int batch = step.axis(step[0], layer.getBatchAxis());
  const int time = step.axis(step[0], layer.getSequenceAxis());
  require(batch != time, "its batch and its sequence must be different axes");
  // ONNX wants the two in front.
  const int moved_batch = batch < time ? batch + 1 : batch;
  const Value x = step.move_axis(step.move_axis(step[0], time, 0), moved_batch, 1);
  const Value y = step("ReverseSequence", {x, step.sizes_input(1)});
  return {step.move_axis(step.move_axis(y, 1, moved_batch), 0, time)};
}

Values squeeze(Step& step, const ISqueezeLayer&) { return {step("Squeeze", {step[0], step.sizes_input(1)})}; }

Values unsqueeze(Step& step, const IUnsqueezeLayer&) { return {step("Unsqueeze", {step[0], step.sizes_input(1)})}; }

Values ragged_softmax(Step& step, const IRaggedSoftMaxLayer&) {
  const Value x = step[0];
  const Value places = step.count_to(step.sizes(x, rank_of(x) - 1, rank_of(x)));
  const Value inside = step("Less", {places, step.cast(step[1], INGOT_INT64)});
  const Value y = step("Softmax", {step("Where", {inside, x, lowest(step, x.type())})});
  // A row of no length would be NaNs.
  return {step("Where", {inside, y, step.number(0, x.type())})};
}

Values cumulative(Step& step, const ICumulativeLayer& layer) {
  return {step("CumSum", {step[0], step.sizes_input(1)},
               {{"exclusive", layer.getExclusive()}, {"reverse", layer.getReverse()}})};
}

Values einsum(Step& step, const IEinsumLayer& layer) {
  step.require_explicit_batch();
  return {step("Einsum", step.alike(step.inputs()), {{"equation", layer.getEquation()}})};
}

Values rotary_embedding(Step& step, const IRotaryEmbeddingLayer& layer) {
  step.require_explicit_batch();
  Values x = step.alike({step[0], step[1], step[2]});
  if (step.has(3)) x.push_back(step.sizes_input(3));
  return {step("RotaryEmbedding", x,
               {{"interleaved", layer.getInterleaved()}, {"rotary_embedding_dim", layer.getRotaryEmbeddingDim()}})};
}

Values attention(Step& step, const IAttention& layer) {
  step.require_explicit_batch();
  require(layer.getNormalizationOperation() == AttentionNormalizationOp::kSOFTMAX,
          "its normalisation must be kSOFTMAX");
  require_padded(layer.getQueryForm());
  require_padded(layer.getKeyValueForm());
  require(!step.has(3) || !layer.getCausal(), "it cannot be causal and have a mask");
  Values x = {step[0], step[1], step[2], step.has(3) ? step[3] : Value()};
  const auto restrict_to = [&](const Value& allowed) {
    if (!x[3].handle()) return allowed;
    return x[3].type() == INGOT_BOOL ? step("And", {x[3], allowed})
                                     : step("Where", {allowed, x[3], lowest(step, x[3].type())});
  };
  const Value queries = step.sizes(x[0], 2, 3);
  Value keys = step.sizes(x[1], 2, 3);
  const Value places = step.count_to(keys);
  if (step.has(4)) {
    keys = step.reshape(step.sizes_input(4), {step.integers({-1, 1, 1, 1})});
    x[3] = restrict_to(step("Less", {places, keys}));
  }
  if (layer.getCausalKind() == CausalMaskKind::kLOWER_RIGHT) {
    const Value rows = step.reshape(step.count_to(queries), {step.integers({-1, 1})});
    x[3] = restrict_to(step("LessOrEqual", {places, step("Add", {rows, step("Sub", {keys, queries})})}));
  }
  return {step("Attention", x, {{"scale", 1.0}, {"is_causal", layer.getCausalKind() == CausalMaskKind::kUPPER_LEFT}})};
}

Values cache_update(Step& step, const IKVCacheUpdateLayer& layer) {
  require_padded(layer.getUpdateForm());
  return {step("TensorScatter", {step[0], step[1], step.sizes_input(2)})};
}

constexpr LayerKind tensor_kinds[] = {
    kind<attention>(LayerType::kATTENTION_OUTPUT, "Attention", {.most_inputs = 5}),
    kind<cache_update>(LayerType::kKVCACHE_UPDATE, "KVCacheUpdate"),
    kind<cumulative>(LayerType::kCUMULATIVE, "Cumulative"),
    kind<einsum>(LayerType::kEINSUM, "Einsum"),
    kind<fill>(LayerType::kFILL, "Fill", {.most_inputs = 3}),
    kind<non_zero>(LayerType::kNON_ZERO, "NonZero"),
    kind<ragged_softmax>(LayerType::kRAGGED_SOFTMAX, "RaggedSoftMax"),
    kind<reverse_sequence>(LayerType::kREVERSE_SEQUENCE, "ReverseSequence"),
    kind<rotary_embedding>(LayerType::kROTARY_EMBEDDING, "RotaryEmbedding", {.most_inputs = 4}),
    kind<scatter>(LayerType::kSCATTER, "Scatter"),
    kind<squeeze>(LayerType::kSQUEEZE, "Squeeze"),
    kind<suppression>(LayerType::kNMS, "NMS", {.most_inputs = 5, .outputs = 2}),
    kind<unsqueeze>(LayerType::kUNSQUEEZE, "Unsqueeze"),
};

}  // namespace

LayerKinds tensor_layers() { return tensor_kinds; }

}  // namespace nvinfer1::library
