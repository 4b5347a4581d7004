#include "onnx/composite.hpp"
#include "onnx/control.hpp"
#include "onnx/operators.hpp"
#include "onnx/scope.hpp"

namespace ingot::onnx {
namespace {

/// A longer split is done while running, rather than by a node for each item.
constexpr int64_t most_listed_items = 4096;

Value import_optional(Call& in) { return in.has(0) ? make_optional(in.any(0)) : absent(in.graph(), in.type("type")); }

Value optional_has_element(Call& in) {
  return in.has(0) ? is_present(in.any(0)) : scalar(in.graph(), DType::boolean, 0);
}

Value optional_get_element(Call& in) {
  in.require_equal(in.size(cast(is_present(in.any(0)), DType::i64)), 1, "the optional must hold something");
  return contents_of(in.any(0));
}

Dim position_input(Call& in, size_t input, const Dim& otherwise) {
  return in.has(input) ? in.signed_sizes(as_scalar(in[input]))[0] : otherwise;
}

Value sequence_empty(Call& in) { return make_sequence(in.graph(), in.dtype("dtype", DType::f32), {}); }
Value sequence_construct(Call& in) { return make_sequence(in.graph(), in[0].dtype(), in.tensors()); }
Value sequence_length(Call& in) { return sizes(in.graph(), {length_of(in.any(0))}, {}); }
Value sequence_at(Call& in) { return item_at(in, in.any(0), in.signed_sizes(as_scalar(in[1]))[0]); }
Value sequence_erase(Call& in) { return without_item(in, in.any(0), position_input(in, 1, -1)); }

Value sequence_insert(Call& in) { return with_item(in, in.any(0), position_input(in, 2, length_of(in.any(0))), in[1]); }

/// Where one item of a split starts along the axis, and how long it is.
struct Piece {
  Dim start;
  Dim length;
};

Value split_to_sequence(Call& in) {
  const Value x = in[0];
  const int64_t axis = in.axis(x.rank(), 0);
  const bool has_lengths = in.has(1) && in[1].rank() > 0;
  const Dim chunk = in.has(1) && !has_lengths ? in.size(in[1]) : 1;
  in.require_at_most(1, chunk, "the length of the pieces must be positive");
  const Dim count = has_lengths ? in[1].type().count() : ceil_div(x.size(axis), chunk);
  if (has_lengths) in.require_equal(in.size(total(in[1])), x.size(axis), "the parts must add up to the whole");

  const auto item = [&](Scope& scope, const Dim& number) {
    Piece piece = {number * chunk, chunk == 1 ? chunk : min(chunk, x.size(axis) - number * chunk)};
    if (has_lengths) {
      const Value lengths = flatten(scope.capture(in[1]));
      piece = {number == 0 ? 0 : in.size(total(slice(lengths, 0, 0, number))), in.size(pick(lengths, 0, number))};
    }
    const Value part = slice(scope.capture(x), axis, piece.start, piece.length);
    return in.has(1) || in.flag("keepdims", true) ? part : remove_axes(part, {axis});
  };
  if (count.is_constant() && count.constant() <= most_listed_items) {
    Values items;
    for (int64_t number = 0; number < count.constant(); ++number) items.push_back(item(in.scope(), number));
    return make_sequence(in.graph(), x.dtype(), items);
  }
  return repeat(in, count, {make_sequence(in.graph(), x.dtype(), {})},
                [&](Scope& scope, Value trip, const Values& state) {
                  Call inner = in.inside(scope);
                  return Values{with_item(inner, state[0], length_of(state[0]), item(scope, in.size(trip)))};
                })[0];
}

/// The sizes that all the items have, and `differs` on the axis `free`.
Shape common_shape(Call& in, const Packed& packed, int64_t free) {
  Shape shape = packed.form.type.shape;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (axis == free) continue;
    const Value column = pick(packed.shapes, 1, axis);
    if (shape[axis] == differs) shape[axis] = in.size(gather(column, size_like(column, 0), 0));
    in.require_equal(in.size(total(inverted(equal(column, size_like(column, shape[axis]))))), 0,
                     "no item may differ from the others in a size that they must share");
  }
  return shape;
}

Value concat_packed(Call& in, const Packed& packed, int64_t axis) {
  Shape shape = common_shape(in, packed, axis);
  const Value lengths = pick(packed.shapes, 1, axis);
  shape[axis] = in.size(total(lengths));
  const Dim outer = product(std::span(shape).first(axis));
  if (outer == 1) return reshape(packed.elements, shape);

  const Value ends = running_sum(lengths);
  const Value place = iota(in.graph(), shape[axis]);
  const Value item = segment_numbers(ends, shape[axis]);
  const Value length = gather(lengths, item, 0);
  const Value start = gather(ends, item, 0) - length;
  const Value row = start * size_like(start, outer - 1) + insert_axis(iota(in.graph(), outer), 1) * length + place;
  const Value rows = reshape(packed.elements, {outer * shape[axis], product(std::span(shape).subspan(axis + 1))});
  return reshape(gather(rows, row, 0), shape);
}

Value concat_from_sequence(Call& in) {
  const bool stacks = in.flag("new_axis");
  if (const std::optional<Values> items = listed_items(in.any(0))) {
    return stacks ? stack(*items, in.integer("axis")) : concat(*items, in.integer("axis"));
  }
  const Packed packed = Packed::of(in.any(0));
  if (packed.form.ranks != Form::Ranks::one)
    fail(Fault::unsupported, "the sequence's items must have one known rank; give their shape in the model");
  if (!stacks) return concat_packed(in, packed, in.axis(packed.form.type.rank()));
  const Value stacked = reshape(packed.elements, joined({packed.length()}, common_shape(in, packed, -1)));
  return move_axis(stacked, 0, in.integer("axis"));
}

constexpr Operator sequence_table[] = {
    {"ConcatFromSequence", concat_from_sequence, 1, "axis new_axis"},
    {"Optional", import_optional, 1, "type"},
    {"OptionalGetElement", optional_get_element, 1},
    {"OptionalHasElement", optional_has_element, 1},
    {"SequenceAt", sequence_at, 2, "", "If the position is not known when building, the items must have one rank."},
    {"SequenceConstruct", sequence_construct, any_number},
    {"SequenceEmpty", sequence_empty, 0, "dtype"},
    {"SequenceErase", sequence_erase, 2},
    {"SequenceInsert", sequence_insert, 3, "", "In a loop, it copies the sequence unless it appends."},
    {"SequenceLength", sequence_length, 1},
    {"SplitToSequence", split_to_sequence, 2, "axis keepdims"},
};

}  // namespace

Operators sequence_operators() { return sequence_table; }

}  // namespace ingot::onnx
