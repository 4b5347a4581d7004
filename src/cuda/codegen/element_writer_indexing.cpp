// Concat, Pad and Gather, whose elements each come from a place that a test or an index chooses.
#include <algorithm>
#include <utility>

#include "cuda/codegen/element_writer.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "passes/driver/operands.hpp"

namespace ingot::cuda {
namespace {

/// Gives a shape as [before the axis, `middle`, after the axis].
Shape around(const Shape& shape, int64_t axis, const Dim& middle) {
  return {product(std::span(shape).first(axis)), middle, product(std::span(shape).subspan(axis + 1))};
}

Affine join_coordinates(const std::vector<Affine>& coordinates, const Shape& shape) {
  Affine index;
  for (size_t axis = 0; axis < shape.size(); ++axis) index = index * shape[axis] + coordinates[axis];
  return index;
}

}  // namespace

bool ElementWriter::stays_together(const Affine& coordinate, const Dim& boundary) const {
  return !coordinate.is_vector() ||
         (coordinate.step == 1 && is_multiple(coordinate, width()) && boundary.is_multiple_of(width()));
}

std::optional<std::string> ElementWriter::try_concat(Value value, int64_t axis, const Affine& index) {
  if (std::optional<std::string> name = try_interleaving(value, axis, index)) return name;
  const auto coordinates = split(index, around(value.shape(), axis, value.size(axis)));
  if (!coordinates) return std::nullopt;
  const Affine& along = (*coordinates)[1];
  const Values& parts = value.node->inputs;
  if (!std::all_of(parts.begin(), parts.end(), [&](Value part) { return stays_together(along, part.size(axis)); }))
    return std::nullopt;

  const auto compute_part = [&](Value part, const Dim& start) {
    const Dim& size = part.size(axis);
    return compute(part, join_coordinates({(*coordinates)[0], bounded(along + -start, size), (*coordinates)[2]},
                                          around(value.shape(), axis, size)));
  };
  Dim start = 0;
  for (const Value part : parts) {
    const bool is_known = along.terms.empty() && !along.is_vector() && known_at_most(start, along.offset);
    if (is_known && known_at_most(along.offset + 1, start + part.size(axis))) return compute_part(part, start);
    start += part.size(axis);
  }

  const auto is_in_memory = [&](Value part) {
    return behind_views(part).as<ops::Input>() && known_at_most(1, part.size(axis));
  };
  if (parts.size() == 2 && std::ranges::all_of(parts, is_in_memory))
    return select_part(value, axis, *coordinates, index.is_vector());

  std::string name = declare(value.dtype(), index.is_vector());
  start = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::string test = text("if ({} < {})", print(along), source().expression(start + parts[i].size(axis)));
    open_block(i == 0 ? test : "else " + (i + 1 < parts.size() ? test : ""));
    assign(name, text("at({}, e)", compute_part(parts[i], start)));
    close_block();
    start += parts[i].size(axis);
  }
  return name;
}

/// Both parts are read, the unwanted one at its first place. Behind a branch, each load would wait for the one before.
std::string ElementWriter::select_part(Value value, int64_t axis, const std::vector<Affine>& coordinates,
                                       bool is_vector) {
  const Affine& along = coordinates[1];
  Dim start = 0;
  std::vector<std::string> tests;
  std::vector<std::string> packs;
  for (const Value part : value.node->inputs) {
    const Dim& size = part.size(axis);
    const std::string moved = print(along + -start);
    tests.push_back(text("is_below<Index>({}, {})", moved, source().expression(size)));
    const Affine place = define(text("{} ? {} : 0", tests.back(), moved), size, along.is_vector() ? width() : 1) +
                         Affine{0, {}, along.step};
    packs.push_back(
        compute(part, join_coordinates({coordinates[0], place, coordinates[2]}, around(value.shape(), axis, size))));
    start += size;
  }
  return make(value.dtype(), is_vector, text("{} ? at({}, e) : at({}, e)", tests[0], packs[0], packs[1]));
}

/// Where the parts take turns within one vector, as the pairs of a rotary embedding do, each element's part is known.
std::optional<std::string> ElementWriter::try_interleaving(Value value, int64_t axis, const Affine& index) {
  const Dim period = product(std::span(value.shape()).subspan(axis));
  if (index.step != 1 || !is_multiple(index, width()) || !period.is_constant() || width() % period.constant() != 0)
    return std::nullopt;
  const Dim count = value.type().count();
  const Affine first =
      define(text("unsigned_div<Index>({}, {})", print(index), width()), ceil_div(count, width())) * width();
  const std::optional<Vector> outer = std::exchange(interleaved_, Vector{count, index, first});
  std::string name = declare(value.dtype(), true);
  for (int lane = 0; lane < width(); ++lane)
    line(text("{}[{}] = {}[0];", name, lane, try_concat(value, axis, first + lane).value()));
  interleaved_ = outer;
  return name;
}

/// Such parts mostly come from the same vector of an earlier value, which is then computed whole.
std::optional<std::string> ElementWriter::try_lane(Value value, const Affine& index) {
  if (!interleaved_ || index.is_vector() || index.terms != interleaved_->first.terms) return std::nullopt;
  const Dim lane = index.offset;
  if (value.type().count() != interleaved_->count || !known_at_most(0, lane) || !known_at_most(lane + 1, width()))
    return std::nullopt;
  const std::optional<Vector> vector = std::exchange(interleaved_, std::nullopt);
  const std::string whole = compute(value, vector->index);
  interleaved_ = vector;
  return make(value.dtype(), false, text("at({}, {})", whole, source().expression(lane)));
}

std::optional<std::string> ElementWriter::try_pad(Value value, const Affine& index) {
  const auto& pad = *value.as<ops::Pad>();
  const Value data = value.input(0);
  auto coordinates = split(index, value.shape());
  if (!coordinates) return std::nullopt;
  std::vector<int> padded;
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (pad.before[axis] == 0 && pad.after[axis] == 0) continue;
    const Affine& coordinate = (*coordinates)[axis];
    if (!stays_together(coordinate, pad.before[axis]) || !stays_together(coordinate, data.size(axis)))
      return std::nullopt;
    padded.push_back(axis);
  }

  // An index outside reads the first element and drops it. Behind a branch, each load would wait for the one before.
  std::string name = make(value.dtype(), index.is_vector(), compute(value.input(1), {}) + "[0]");
  std::string has_elements = "true";
  for (const int axis : padded) has_elements += text(" && {} > 0", source().expression(data.size(axis)));
  open_block(text("if ({})", has_elements));
  std::string inside = "true";
  for (const int axis : padded) {
    Affine& coordinate = (*coordinates)[axis];
    const std::string moved = print(coordinate + -pad.before[axis]);
    const std::string test = text("is_below<Index>({}, {})", moved, source().expression(data.size(axis)));
    inside += " && " + test;
    coordinate = define(text("{} ? {} : 0", test, moved), data.size(axis), coordinate.is_vector() ? width() : 1) +
                 Affine{0, {}, coordinate.step};
  }
  const std::string element = compute(data, join_coordinates(*coordinates, data.shape()));
  assign(name, text("{} ? at({}, e) : {}[e]", inside, element, name));
  close_block();
  return name;
}

/// Evenly spaced indices that are known to lie below `size` need no loading and no clamping.
std::optional<Affine> ElementWriter::try_even_indices(Value indices, const Dim& size, const Affine& index) {
  const std::optional<Dim> largest = largest_of_even_indices(indices);
  if (!largest || !known_at_most(*largest + 1, size)) return std::nullopt;
  Affine sum;
  for (const Value term : is_a(Function::add, indices) ? indices.node->inputs : Values{indices}) {
    const View view = view_of(term).value().then(ops::Broadcast{indices.shape()}).value();
    const std::optional<Affine> place = restride(index, view.shape, view.strides);
    if (!place) return std::nullopt;
    sum = sum + *place + view.offset;
  }
  return sum;
}

std::optional<std::string> ElementWriter::try_gather(Value value, int64_t axis, const Affine& index) {
  const Value data = value.input(0);
  const Value indices = value.input(1);
  const auto coordinates = split(index, around(data.shape(), axis, indices.type().count()));
  if (!coordinates) return std::nullopt;
  const Affine& before = (*coordinates)[0];
  const Affine& along = (*coordinates)[1];
  const Affine& after = (*coordinates)[2];
  if (along.is_vector() && (before.is_vector() || after.is_vector())) return std::nullopt;

  const Dim& size = data.size(axis);
  if (const std::optional<Affine> place = try_even_indices(indices, size, along))
    return compute(data, join_coordinates({before, *place, after}, around(data.shape(), axis, size)));
  const auto compute_at = [&](const std::string& chosen) {
    const Affine place = define(text("clamp_index<Index>({}, {})", chosen, source().expression(size)), size);
    return compute(data, join_coordinates({before, place, after}, around(data.shape(), axis, size)));
  };
  const auto compute_all = [&] {
    const std::string chosen = compute(indices, along);
    if (!along.is_vector()) return compute_at(chosen + "[0]");
    return element_by_element(value.dtype(), {0, {}, 1},
                              [&](const Affine& lane) { return compute_at(text("at({}, {})", chosen, print(lane))); });
  };
  // What is computed outside a block can be used again, as the corners of a sample use their coordinates.
  if (known_at_most(1, size)) return compute_all();
  std::string name = make(value.dtype(), index.is_vector(), "0");
  open_block(text("if ({} > 0)", source().expression(size)));
  assign(name, text("at({}, e)", compute_all()));
  close_block();
  return name;
}

}  // namespace ingot::cuda
