#pragma once

#include "graph/op.hpp"

// Ops that move elements without changing them. Axes count from 0 and are never negative.
namespace ingot::ops {

struct Reshape {
  static constexpr std::string_view name = "reshape";
  static constexpr Role role = Role::view;
  Shape shape;

  Fields fields() { return {{1, "shape", &shape}}; }
  Types infer(const Operands& in) const;
};

/// Axis i of the result is axis order[i] of the input.
struct Transpose {
  static constexpr std::string_view name = "transpose";
  static constexpr Role role = Role::view;
  Ints order;

  Fields fields() { return {{1, "order", &order}}; }
  Types infer(const Operands& in) const;
};

/// Along each axis, element i is the input's element starts + i * steps, which must exist. Steps may be negative.
struct Slice {
  static constexpr std::string_view name = "slice";
  static constexpr Role role = Role::view;
  Shape starts;
  Ints steps;
  Shape shape;

  Fields fields() { return {{1, "starts", &starts}, {2, "steps", &steps}, {3, "shape", &shape}}; }
  Types infer(const Operands& in) const;
};

/// The input is a scalar or has the result's rank. Each of its sizes is the result's or 1, perhaps only at run time.
struct Broadcast {
  static constexpr std::string_view name = "broadcast";
  static constexpr Role role = Role::view;
  Shape shape;

  Fields fields() { return {{1, "shape", &shape}}; }
  Types infer(const Operands& in) const;
};

struct Concat {
  static constexpr std::string_view name = "concat";
  static constexpr Role role = Role::indexing;
  int64_t axis = 0;

  Fields fields() { return {{1, "axis", &axis}}; }
  Types infer(const Operands& in) const;
};

/// Inputs: data, and the scalar to pad with. Negative amounts crop.
struct Pad {
  static constexpr std::string_view name = "pad";
  static constexpr Role role = Role::indexing;
  Shape before;
  Shape after;

  Fields fields() { return {{1, "before", &before}, {2, "after", &after}}; }
  Types infer(const Operands& in) const;
};

/// Inputs: data, and integer indices whose shape replaces `axis`. A negative index counts from the end, and one that is
/// still out of range is clamped. From an empty axis the result is zero, but importers refuse or clear such a
/// result, so rules need not keep it.
struct Gather {
  static constexpr std::string_view name = "gather";
  static constexpr Role role = Role::indexing;
  int64_t axis = 0;

  Fields fields() { return {{1, "axis", &axis}}; }
  Types infer(const Operands& in) const;
};

}  // namespace ingot::ops
