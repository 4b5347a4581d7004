#pragma once

#include "graph/op.hpp"

namespace ingot {

/// A view of one attribute of a custom operator, as ingot/operators.h describes it.
struct CustomAttribute {
  /// Followed by a zero byte.
  std::string_view name;
  DType dtype = DType::f32;
  std::span<const int64_t> shape;
  std::span<const std::byte> bytes;
};

/// The packed form is in docs/internals/engine-file.md. It is aligned, so that attributes are read in place.
void pack_attribute(std::string& packed, const CustomAttribute& attribute);
std::vector<CustomAttribute> unpack_attributes(const std::string& packed);

namespace ops {

/// An operator that the user supplies: see graph/custom_operators.hpp. It holds all that its shape rule said. As with
/// the ops that run graphs, no pass may fold, fuse or retype it.
struct Custom {
  static constexpr std::string_view name = "custom";
  static constexpr Role role = Role::control;
  std::string domain;
  std::string type;
  std::string attributes;
  Types results;
  /// Whether the operator could launch work on a stream when this node was made.
  bool launches = false;
  /// CUDA source, or empty. The fields after it are for that.
  std::string kernel;
  Dim blocks;
  int64_t threads = 0;
  Shape sizes;

  Fields fields() {
    return {{1, "domain", &domain},   {2, "type", &type},         {3, "attributes", &attributes},
            {4, "results", &results}, {5, "launches", &launches}, {6, "kernel", &kernel},
            {7, "blocks", &blocks},   {8, "threads", &threads},   {9, "sizes", &sizes}};
  }
  Types infer(const Operands& in) const;

  std::string full_name() const { return domain.empty() ? type : domain + "." + type; }
};

}  // namespace ops
}  // namespace ingot
