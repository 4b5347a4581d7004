#include "cuda/tactics/packed_weights.hpp"

#include "graph/ops/packed.hpp"

namespace ingot::cuda {
namespace {

size_t codes_operand(const Node& product) { return is_grouped(product) ? 2 : 1; }

}  // namespace

bool is_grouped(const Node& product) { return product.op.as<ops::GroupedMatMul>() != nullptr; }

Dim rows_of(const Node& product) {
  const Shape& shape = product.types[0].shape;
  return ingot::product(std::span(shape).first(shape.size() - 1));
}

kernels::PackingConfig packing_of(const Node& product) {
  const WeightFormat* format = weight_format_of(product.op);
  if (format == nullptr) return {};
  return {format->bits(), !format->is_integer(), static_cast<int>(format->block),
          product.inputs.size() > codes_operand(product) + 2};
}

void write_packed_weights(KernelSource& source) {
  const Job& job = source.job();
  const size_t codes = codes_operand(*job.anchor);
  source.type("Scale", job.anchor->inputs[codes + 1].dtype());
  source.reads("codes", job.view(codes));
  source.reads("scales", job.view(codes + 1));
  if (packing_of(*job.anchor).has_zeros) source.reads("zeros", job.view(codes + 2));
  if (is_grouped(*job.anchor)) source.reads("experts", job.view(1));
}

}  // namespace ingot::cuda
