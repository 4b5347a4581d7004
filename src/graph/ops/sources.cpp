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
