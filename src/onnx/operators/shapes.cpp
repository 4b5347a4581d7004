#include <algorithm>

#include "onnx/operators.hpp"

namespace ingot::onnx {
namespace {

/// The size that leaves `count` elements. Equal sizes cancel first, which keeps the result simple and right when empty.
Dim missing_size(Shape from, const Shape& others) {
  Dim divisor = 1;
  for (const Dim& size : others) {
    if (const auto same = std::ranges::find(from, size); same != from.end()) {
      from.erase(same);
    } else {
      divisor *= size;
    }
  }
  return floor_div(product(from), divisor);
}

/// Whether it holds an integer read from data, which may turn out to be Reshape's 0 or -1.
bool is_read_from_data(const Dim& size) {
  return std::ranges::any_of(size.terms(), [](const Term& term) {
    return std::ranges::any_of(term.factors, [](const auto& atom) { return atom->kind == Atom::Kind::signed_symbol; });
  });
}

/// Reshape's rule, for a shape that depends on data. The sizes become plain symbols, so later ones stay simple.
Shape resolve_while_running(Call& in, const Shape& given, bool copies_zeros) {
  const Value x = in[0];
  Shape known;
  for (int axis = 0; axis < std::ssize(given); ++axis) {
    const Dim magnitude = max(given[axis], -given[axis]);
    const Dim copied = copies_zeros && axis < x.rank() ? x.size(axis) * (1 - min(max(magnitude, 0), 1)) : 0;
    const bool varies = is_read_from_data(given[axis]);
    known.push_back(varies                      ? in.named(magnitude + copied)
                    : given[axis].is_constant() ? magnitude + copied
                                                : given[axis]);
  }
  const Dim missing = missing_size(x.shape(), known);
  const bool has_minus_one = std::ranges::count(given, Dim(-1)) > 0;
  Shape shape = known;
  for (size_t axis = 0; axis < given.size(); ++axis) {
    if (given[axis] == -1) {
      shape[axis] = in.named(missing);
    } else if (!has_minus_one && is_read_from_data(given[axis])) {
      shape[axis] = in.named(known[axis] + min(max(-given[axis], 0), 1) * (missing - 1));
    }
  }
  return shape;
}

Value import_reshape(Call& in) {
  const Value x = in[0];
  const bool copies_zeros = !in.flag("allowzero");
  Shape shape = in.signed_sizes(in[1]);
  require(std::ranges::count(shape, Dim(-1)) <= 1, "the shape {} has more than one -1", shape);
  if (std::ranges::any_of(shape, is_read_from_data)) return reshape(x, resolve_while_running(in, shape, copies_zeros));

  for (int axis = 0; copies_zeros && axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0) shape[axis] = x.size(normalize_axis(axis, x.rank()));
  }
  if (const auto missing = std::ranges::find(shape, Dim(-1)); missing != shape.end()) {
    *missing = 1;
    *missing = missing_size(x.shape(), shape);
  }
  return reshape(x, shape);
}

Value import_flatten(Call& in) {
  const Value x = in[0];
  const int64_t axis = in.integer("axis", 1) == x.rank() ? x.rank() : in.axis(x.rank(), 1);
  return reshape(x, {product(sizes_between(x, 0, axis)), product(sizes_from(x, axis))});
}

Value squeeze(Call& in) {
  const Value x = in[0];
  const Value given = in.input_or_attribute(1, "axes");
  Ints axes = given ? normalize_axes(in.fixed(given, "the axes"), x.rank()) : Ints();
  for (const int64_t axis : axes) in.require_equal(x.size(axis), 1, "an axis to squeeze must have size 1");
  if (!axes.empty()) return remove_axes(x, axes);

  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.size(axis) == 1) axes.push_back(axis);
    if (x.size(axis).is_constant()) continue;
    in.require_at_most(1, max(x.size(axis) - 1, 1 - x.size(axis)),
                       "with no axes given, a size that varies must not be 1, as that would change the rank");
  }
  return remove_axes(x, axes);
}

Value unsqueeze(Call& in) {
  const Ints given = in.fixed(in.input_or_attribute(1, "axes"), "the axes");
  Ints axes = normalize_axes(given, in[0].rank() + static_cast<int>(given.size()));
  std::ranges::sort(axes);
  require(std::ranges::adjacent_find(axes) == axes.end(), "the axes {} name one twice", given);
  Shape shape = in[0].shape();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshape(in[0], shape);
}

Value import_transpose(Call& in) {
  Ints backwards = axes_between(0, in[0].rank());
  std::ranges::reverse(backwards);
  return transpose(in[0], in.integers("perm", backwards));
}

Value expand(Call& in) { return broadcast(in[0], broadcast_shapes(in.graph(), in[0].shape(), in.sizes(in[1]))); }

Value tile(Call& in) {
  const Value x = in[0];
  const Shape repeats = in.sizes(with_length(in[1], x.rank()));
  require(std::ssize(repeats) == x.rank(), "expected {} repeats for {}, but found {}", x.rank(), x.type(), repeats);
  Shape spaced;
  Shape repeated;
  Shape result;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] != 1) {
      spaced.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    spaced.push_back(x.size(axis));
    repeated.push_back(x.size(axis));
    result.push_back(repeats[axis] * x.size(axis));
  }
  return reshape(broadcast(reshape(x, spaced), repeated), result);
}

Value import_concat(Call& in) {
  // Exporters start a list with an empty tensor, whose other sizes need not match.
  Values parts = in.tensors();
  const int64_t axis = in.integer("axis");
  std::erase_if(
      parts, [&](Value part) { return part.shape() == Shape{0} || part.size(normalize_axis(axis, part.rank())) == 0; });
  return parts.empty() ? in[0] : concat(parts, axis);
}

Values split(Call& in) {
  const Value x = in[0];
  const int64_t axis = in.axis(x.rank(), 0);
  const auto count = static_cast<int64_t>(in.output_count());
  require(in.integer("num_outputs", count) == count, "num_outputs differs from its {} outputs", count);
  const Value given = in.input_or_attribute(1, "split");
  Shape lengths = given ? in.sizes(with_length(given, count)) : Shape();
  if (lengths.empty() && count > 0) {
    lengths.assign(count, ceil_div(x.size(axis), count));
    if (in.has("num_outputs")) lengths.back() = x.size(axis) - lengths[0] * (count - 1);
  }
  require(std::ssize(lengths) == count, "it has {} outputs, but the lengths {}", count, lengths);
  Values parts;
  Dim start = 0;
  for (const Dim& length : lengths) {
    parts.push_back(slice(x, axis, start, length));
    start += length;
  }
  in.require_equal(start, x.size(axis), "the parts must add up to the whole");
  return parts;
}

Dim block_size(Call& in) {
  require_rank(in[0], 4, 4, "the input");
  require(in.integer("blocksize") > 0, "its blocksize must be positive");
  return in.integer("blocksize");
}

Value depth_to_space(Call& in) {
  const Dim block = block_size(in);
  const Shape& from = in[0].shape();
  const Dim depth = floor_div(from[1], block * block);
  const Value moved =
      in.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? transpose(reshape(in[0], {from[0], block, block, depth, from[2], from[3]}), {0, 3, 4, 1, 5, 2})
          : transpose(reshape(in[0], {from[0], depth, block, block, from[2], from[3]}), {0, 1, 4, 2, 5, 3});
  return reshape(moved, {from[0], depth, from[2] * block, from[3] * block});
}

Value space_to_depth(Call& in) {
  const Dim block = block_size(in);
  const Shape& from = in[0].shape();
  const Dim height = floor_div(from[2], block);
  const Dim width = floor_div(from[3], block);
  const Value blocks = reshape(in[0], {from[0], from[1], height, block, width, block});
  const Ints order = in.choice("mode", {"DCR", "CRD"}) == "DCR" ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4};
  return reshape(transpose(blocks, order), {from[0], from[1] * block * block, height, width});
}

constexpr Operator shape_table[] = {
    {"Concat", import_concat, any_number, "axis"},
    {"DepthToSpace", depth_to_space, 1, "blocksize mode"},
    {"Expand", expand, 2},
    {"Flatten", import_flatten, 1, "axis"},
    {"Reshape", import_reshape, 2, "allowzero"},
    {"SpaceToDepth", space_to_depth, 1, "blocksize mode"},
    {"Split", split, 2, "axis num_outputs split"},
    {"Squeeze", squeeze, 2, "axes", "With no axes given, see [ranks that vary](#ranks-that-vary)."},
    {"Tile", tile, 2},
    {"Transpose", import_transpose, 1, "perm"},
    {"Unsqueeze", unsqueeze, 2, "axes"},
};

}  // namespace

Operators shape_operators() { return shape_table; }

}  // namespace ingot::onnx
