#include "graph/ops/ordering.hpp"
#include "onnx/boxes.hpp"
#include "onnx/operators.hpp"

namespace ingot::onnx {
namespace {

/// EfficientNMS_TRT looks at no more than this many of an image's best scores, as TensorRT's own does.
constexpr int64_t most_candidates = 5000;

Value non_max_suppression(Call& in) {
  require_rank(in[1], 3, 3, "the scores");
  const Value scores = cast(in[1], DType::f32);
  const Dim& count = scores.size(2);
  const Dim groups = scores.size(0) * scores.size(1);
  Value boxes = with_shape(cast(in[0], DType::f32), {scores.size(0), count, 4});
  boxes = in.flag("center_point_box") ? corners_about(front_half(boxes), back_half(boxes)) : ordered_corners(boxes);
  const auto option = [&](size_t position, DType dtype, double otherwise) {
    return in.has(position) ? cast(as_scalar(in[position]), dtype) : scalar(in.graph(), dtype, otherwise);
  };

  const Value order = sorted_places(scores, count, true);
  const Value passes = less(option(4, DType::f32, -infinity), gather_elements(scores, order, 2));
  const Value labels = reshape(cast(passes, DType::i64) - 1, {groups, count});
  const Value candidates = reshape(rows_at(boxes, order), {groups, count, 4});
  const Tensor* most = in.has(2) ? constant_of(in[2]) : nullptr;
  const ops::NonMaxSuppression op = {most && most->count() == 1 ? most->integer(0) : 0};
  const Value kept = add_op(op, {candidates, labels, option(3, DType::f32, 0)});
  const Value places = in.true_places(kept & less_equal(running_sum(kept), option(2, DType::i64, 0)));
  Values columns = unflattened(places, scores.shape());
  columns.back() = gather(flatten(order), places, 0);
  return stack(columns, 1);
}

/// The boxes of the chosen anchors and classes, as corners.
Value candidate_boxes(Call& in, Value anchor, Value label) {
  const Value given = cast(in[0], DType::f32);
  require_rank(given, 3, 4, "the boxes");
  const Value each = reshape(given, {given.size(0), product(sizes_between(given, 1, given.rank() - 1)), 4});
  const bool per_class = given.rank() == 4 && given.size(2) != 1;
  const Value boxes = rows_at(each, per_class ? anchor * size_like(anchor, given.size(2)) + label : anchor);
  const bool is_centered = in.flag("box_coding");
  if (!in.has(2)) return is_centered ? corners_about(front_half(boxes), back_half(boxes)) : ordered_corners(boxes);

  require_rank(in[2], 3, 3, "the anchors");
  const Value prior = rows_at(broadcast(cast(in[2], DType::f32), {given.size(0), given.size(1), 4}), anchor);
  if (!is_centered) return ordered_corners(ordered_corners(boxes) + ordered_corners(prior));
  return corners_about(front_half(boxes) * back_half(prior) + front_half(prior),
                       exp(back_half(boxes)) * back_half(prior));
}

/// Every size is known beforehand, so nothing waits for the device.
Values efficient_nms(Call& in) {
  require_rank(in[1], 3, 3, "the scores");
  Value scores = cast(in[1], DType::f32);
  if (in.flag("score_activation")) scores = sigmoid(scores);
  const Value classes = size_like(positions(scores, 2), scores.size(2));
  const Value is_background = equal(positions(scores, 2), size_like(classes, in.integer("background_class", -1)));
  scores = reshape(select(is_background, -infinity, scores), {scores.size(0), scores.size(1) * scores.size(2)});

  const Value best = sorted_places(scores, min(scores.size(1), most_candidates), true);
  const Value score = gather_elements(scores, best, 1);
  const Value label = best % classes;
  const Value boxes = candidate_boxes(in, best / classes, label);
  const Value rivals =
      select(less_equal(in.number("score_threshold", 0.5), score), in.flag("class_agnostic") ? label * 0 : label, -1);
  const Value overlap = scalar(in.graph(), DType::f32, in.number("iou_threshold", 0.5));
  const Dim room = in.integer("max_output_boxes", 100);
  const Value kept = cast(add_op(ops::NonMaxSuppression{room.constant()}, {boxes, rivals, overlap}), DType::i32);

  const Value count = minimum(reduce(Reduction::sum, kept, {1}), size_like(kept, room));
  const Value chosen = resized(sorted_places(kept, min(kept.size(1), room), true), 1, room);
  const Value is_used = less(positions(chosen, 1), cast(count, DType::i64));
  return {count, cast(select(insert_axis(is_used, 2), rows_at(boxes, chosen), 0), in[0].dtype()),
          cast(select(is_used, rows_at(score, chosen), 0), in[1].dtype()),
          cast(select(is_used, rows_at(label, chosen), 0), DType::i32)};
}

constexpr Operator detection_table[] = {
    {"*.EfficientNMS_TRT", efficient_nms, 3,
     "background_class box_coding class_agnostic iou_threshold max_output_boxes score_activation score_threshold",
     "Looks at each image's 5,000 best scores."},
    {"NonMaxSuppression", non_max_suppression, 5, "center_point_box"},
};

}  // namespace

Operators detection_operators() { return detection_table; }

}  // namespace ingot::onnx
