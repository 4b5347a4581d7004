#include "graph/ops/sources.hpp"

#include "graph/ops/checks.hpp"

namespace ingot::ops {

Types Input::infer(const Operands& in) const {
  in.require_count(0, 0);
  return {type};
}

Types Constant::infer(const Operands& in) const {
  in.require_count(0, 0);
  return {value.type()};
}

Types Weight::infer(const Operands& in) const {
  in.require_count(0, 0);
  const bool is_numeric = type.is_tensor() && type.dtype != DType::string;
  require(is_numeric && type.count().is_constant() && type.count() != 0,
          "a weight needs numbers and a fixed shape, but {} is {}", quote(label), type);
  require(!has_value() || value.type() == type, "the weight {} is {}, but holds {}", quote(label), type, value.type());
  return {type};
}

Types Sizes::infer(const Operands& in) const {
  in.require_count(0, 0);
  require(product(shape) == std::ssize(values), "the shape {} cannot hold {} sizes", shape, values.size());
  require(!is_float(dtype), "sizes cannot be {}", dtype);
  return {{dtype, to_shape(shape)}};
}

Types Iota::infer(const Operands& in) const {
  in.require_count(0, 0);
  require_sizes(in, {size});
  return {{DType::i64, {size}}};
}

}  // namespace ingot::ops
