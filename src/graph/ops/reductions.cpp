#include "graph/ops/reductions.hpp"

#include "graph/ops/checks.hpp"

namespace ingot {

std::span<const std::string_view> names_of(Reduction /*reduction*/) {
  static constexpr std::string_view names[] = {"sum", "mean", "product", "min", "max"};
  return names;
}

namespace ops {
namespace {

Shape collapsed(const Operands& in, const Ints& axes) {
  in.require_count(1, 1);
  Shape shape = in[0].shape;
  for (size_t i = 0; i < axes.size(); ++i) {
    require_axis(axes[i], in[0]);
    require(i == 0 || axes[i - 1] < axes[i], "the axes {} must rise", axes);
    shape[axes[i]] = 1;
  }
  return shape;
}

}  // namespace

Types Reduce::infer(const Operands& in) const { return {{in[0].dtype, collapsed(in, axes)}}; }

Types ArgReduce::infer(const Operands& in) const { return {{DType::i64, collapsed(in, {axis})}}; }

Types Softmax::infer(const Operands& in) const {
  collapsed(in, {axis});
  require_float(in[0]);
  return {in[0]};
}

Types Normalize::infer(const Operands& in) const {
  collapsed(in, axes);
  require_float(in[0]);
  return {in[0]};
}

}  // namespace ops
}  // namespace ingot
