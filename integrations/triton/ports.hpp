#pragma once

#include <vector>

#include "triton/host.hpp"

namespace ingot::integrations::triton {

/// An input or an output of a model.
struct Port {
  std::string name;
  TRITONSERVER_DataType type = TRITONSERVER_TYPE_INVALID;
  Shape shape;
  bool is_optional = false;
};

/// Triton has no scalars, so clients see one as a tensor of one element.
inline Shape served_shape(const Shape& shape) { return shape.empty() ? Shape{1} : shape; }

struct Ports {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

/// Both throw for a type that Triton lacks, and for strings.
TRITONSERVER_DataType triton_type(DataType type);
std::vector<Port> ports_of(const std::vector<Value>& values);

}  // namespace ingot::integrations::triton
