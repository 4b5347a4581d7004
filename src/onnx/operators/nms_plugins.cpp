#include "graph/ops/ordering.hpp"
#include "onnx/boxes.hpp"
#include "onnx/operators.hpp"

// The plugins that suppress each class's best boxes and then keep each image's best. Every size is known beforehand,
// so nothing waits for the device.
namespace ingot::onnx {
namespace {

struct Suppression {
  int64_t background = -1;
  /// How many boxes of each class compete, or all if it is not positive; and how many of an image are kept.
  int64_t candidates = 0;
  int64_t room = 0;
  double least_score = 0;
  double most_overlap = 0;
  /// Whether a box covers the pixels at both its corners, as in Caffe, and so is one wider and higher.
  bool is_inclusive = false;
  bool clips = false;
};

/// Each is [N, room, ...], best first. The unused places have zeros, or -1 for the label and the index.
struct Detections {
  Value boxes;
  Value scores;
  Value labels;
  /// Among the image's boxes, which are listed class by class unless the classes share them.
  Value indices;

  Value count() const { return reduce(Reduction::sum, cast(less_equal(0, labels), DType::i32), {1}); }
};

/// From boxes[N, B, 1 or classes, 4] and scores[N, B, classes].
Detections detect(Call& in, Value boxes, Value scores, const Suppression& options) {
  require_rank(boxes, 4, 4, "the boxes");
  require_rank(scores, 3, 3, "the scores");
  const Dim& batch = scores.size(0);
  const Dim& count = scores.size(1);
  const Dim& classes = scores.size(2);
  const bool is_shared = boxes.size(2) == 1;
  boxes = with_shape(cast(boxes, DType::f32), {batch, count, is_shared ? 1 : classes, 4});
  boxes = reshape(transpose(boxes, {0, 2, 1, 3}), {batch, boxes.size(2) * count, 4});
  scores = transpose(cast(scores, DType::f32), {0, 2, 1});

  const Dim most = options.candidates > 0 ? min(count, options.candidates) : count;
  const Value order = sorted_places(scores, most, true);
  const Value best = gather_elements(scores, order, 2);
  const Value label = positions(order, 1);
  const Value index = is_shared ? order : label * size_like(order, count) + order;
  const Value competes = less(options.least_score, best) & inverted(equal(label, size_like(label, options.background)));
  Value rivals = ordered_corners(rows_at(boxes, index));
  if (options.is_inclusive) rivals = concat({front_half(rivals), back_half(rivals) + 1}, -1);
  const Value kept = add_op(ops::NonMaxSuppression{}, {reshape(rivals, {batch * classes, most, 4}),
                                                       reshape(cast(competes, DType::i64) - 1, {batch * classes, most}),
                                                       scalar(in.graph(), DType::f32, options.most_overlap)});

  const auto by_image = [&](Value x) { return reshape(x, {batch, classes * most}); };
  const Value left = select(by_image(kept), by_image(best), -infinity);
  const Value chosen = resized(sorted_places(left, min(left.size(1), options.room), true), 1, options.room);
  const Value is_used = rows_at(by_image(kept), chosen) & less(positions(chosen, 1), size_like(chosen, left.size(1)));
  const Value indices = rows_at(by_image(index), chosen);
  const Value corners = options.clips ? clamp(rows_at(boxes, indices), 0, 1) : rows_at(boxes, indices);
  return {select(insert_axis(is_used, 2), corners, 0), select(is_used, rows_at(left, chosen), 0),
          select(is_used, chosen / size_like(chosen, max(most, 1)), -1), select(is_used, indices, -1)};
}

/// TensorRT's plugins take any tensor that has the right number of elements for each image.
Value split_each_image(Value x, const Shape& trailing) {
  require_rank(x, 2, 64, "each input");
  return reshape(x, joined({x.size(0), floor_div(product(sizes_from(x, 1)), product(trailing))}, trailing));
}

Value boxes_by_class(Call& in, Value boxes) {
  return split_each_image(boxes, {in.flag("shareLocation", true) ? 1 : in.integer("numClasses"), 4});
}

Values dynamic_batched_nms(Call& in) {
  const bool is_normalized = in.flag("isNormalized", true);
  const Detections found =
      detect(in, boxes_by_class(in, in[0]), split_each_image(in[1], {in.integer("numClasses")}),
             {in.integer("backgroundLabelId", -1), in.integer("topK"), in.integer("keepTopK"),
              in.number("scoreThreshold"), in.number("iouThreshold"), !is_normalized && in.flag("caffeSemantics", true),
              is_normalized && in.flag("clipBoxes", true)});
  const DType dtype = in[0].dtype();
  return {found.count(), cast(found.boxes, dtype), cast(found.scores, dtype), cast(found.labels, dtype)};
}

Values batched_nms(Call& in) {
  Values results = dynamic_batched_nms(in);
  results[0] = flatten(results[0]);
  return results;
}

Values mmdeploy_nms(Call& in) {
  const Detections found =
      detect(in, in[0], in[1],
             {in.integer("background_label_id", -1), in.integer("topk"), in.integer("keep_topk"),
              in.number("score_threshold"), in.number("iou_threshold"), false, in.flag("clip_boxes")});
  return {cast(concat({found.boxes, insert_axis(found.scores, 2)}, 2), in[0].dtype()), found.labels, found.indices};
}

/// SSD's boxes, from offsets[N, B, classes, 4] and the priors[N or 1, 2, B * 4], whose second half is their variances.
Value decode_boxes(Call& in, Value offsets, Value priors) {
  enum Coding : uint8_t { corner, center_size, corner_size, tf_center };
  const int64_t coding = in.integer("codeType", tf_center);
  require(coding >= corner && coding <= tf_center, "codeType must be from 0 to 3, but is {}", coding);
  require_rank(priors, 2, 4, "the priors");
  priors = reshape(cast(priors, DType::f32), {priors.size(0), 2, offsets.size(1), 1, 4});
  if (coding == tf_center || !in.flag("varianceEncodedInTarget")) offsets = offsets * pick(priors, 1, 1);
  const Value prior = pick(priors, 1, 0);
  const Value extent = back_half(prior) - front_half(prior);
  if (coding == corner) return prior + offsets;
  if (coding == corner_size) return prior + offsets * concat({extent, extent}, -1);
  const auto x_first = [&](Value pair) { return coding == tf_center ? reversed(pair, -1) : pair; };
  return corners_about(front_half(prior) + (x_first(front_half(offsets)) + 0.5) * extent,
                       exp(x_first(back_half(offsets))) * extent);
}

/// Each row of the first result is the image's number, the label, the score and the box.
Values detection_output(Call& in) {
  const Ints order = normalize_axes(in.integers("inputOrder", Ints{0, 1, 2}), 3);
  require(order.size() == 3, "inputOrder must have 3 values, but is {}", order);
  const Value boxes = decode_boxes(in, boxes_by_class(in, cast(in[order[0]], DType::f32)), in[order[2]]);
  const Value scores = split_each_image(in[order[1]], {in.integer("numClasses")});
  const Detections found =
      detect(in, boxes, in.flag("confSigmoid") ? sigmoid(scores) : scores,
             {in.integer("backgroundLabelId", -1), in.integer("topK"), in.integer("keepTopK"),
              in.number("confidenceThreshold"), in.number("nmsThreshold"), !in.flag("isNormalized", true), true});
  const Value image = broadcast(positions(found.labels, 0), found.labels.shape());
  const Value front = stack({cast(image, DType::f32), cast(found.labels, DType::f32), found.scores}, 2);
  return {insert_axis(cast(concat({front, found.boxes}, 2), in[0].dtype()), 1), along(found.count(), 0, 4)};
}

constexpr std::string_view batched_nms_attributes =
    "backgroundLabelId caffeSemantics clipBoxes iouThreshold isNormalized keepTopK numClasses scoreBits scoreThreshold "
    "shareLocation topK";
constexpr std::string_view detection_output_attributes =
    "backgroundLabelId codeType confSigmoid confidenceThreshold inputOrder isBatchAgnostic isNormalized keepTopK "
    "nmsThreshold numClasses scoreBits shareLocation topK varianceEncodedInTarget";
constexpr std::string_view exact_scores = "Scores are sorted exactly, whatever scoreBits is.";

constexpr Operator nms_plugin_table[] = {
    {"*.BatchedNMSDynamic_TRT", dynamic_batched_nms, 2, batched_nms_attributes, exact_scores},
    {"*.BatchedNMS_TRT", batched_nms, 2, batched_nms_attributes, exact_scores},
    {"*.NMSDynamic_TRT", detection_output, 3, detection_output_attributes, exact_scores},
    {"*.NMS_TRT", detection_output, 3, detection_output_attributes, exact_scores},
    {"*.TRTBatchedNMS", mmdeploy_nms, 2,
     "background_label_id clip_boxes iou_threshold is_normalized keep_topk num_classes return_index score_threshold "
     "topk",
     "Labels and indices are int64, as in the graphs that mmdeploy exports."},
};

}  // namespace

Operators nms_plugin_operators() { return nms_plugin_table; }

}  // namespace ingot::onnx
