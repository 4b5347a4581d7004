#pragma once

#include "graph/op.hpp"

// Ops with no inputs.
namespace ingot::ops {

struct Input {
  static constexpr std::string_view name = "input";
  static constexpr Role role = Role::source;
  std::string label;
  Type type;

  Fields fields() { return {{1, "label", &label}, {2, "type", &type}}; }
  Types infer(const Operands& in) const;
};

struct Constant {
  static constexpr std::string_view name = "constant";
  static constexpr Role role = Role::source;
  Tensor value;

  Fields fields() { return {{1, "value", &value}}; }
  Types infer(const Operands& in) const;
};

/// A tensor that is fixed while the engine runs, but that a refit may replace. So no result may rest on its elements.
struct Weight {
  static constexpr std::string_view name = "weight";
  static constexpr Role role = Role::source;
  std::string label;
  /// It has at least one element, and no symbol.
  Type type;
  /// Empty in an engine without weights.
  Tensor value;

  Fields fields() { return {{1, "label", &label}, {2, "type", &type}, {3, "value", &value}}; }
  Types infer(const Operands& in) const;
  bool has_value() const { return value.count() > 0; }
};

/// A small integer or boolean tensor whose elements follow from sizes.
struct Sizes {
  static constexpr std::string_view name = "sizes";
  static constexpr Role role = Role::indexing;
  DType dtype = DType::i64;
  Ints shape;
  Shape values;

  Fields fields() { return {{1, "dtype", EnumField(dtype)}, {2, "shape", &shape}, {3, "values", &values}}; }
  Types infer(const Operands& in) const;
};

/// 0, 1, ..., size - 1 as i64.
struct Iota {
  static constexpr std::string_view name = "iota";
  static constexpr Role role = Role::indexing;
  Dim size;

  Fields fields() { return {{1, "size", &size}}; }
  Types infer(const Operands& in) const;
};

}  // namespace ingot::ops
