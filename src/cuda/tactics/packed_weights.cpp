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

void write_weights(KernelSource& source, const std::vector<const Node*>& products) {
  const auto write_pointers = [&](std::string_view name, size_t operand) {
    for (size_t i = 0; i < products.size(); ++i)
      source.reads(text("{}{}", name, i), view_of(products[i]->inputs[operand]).value());
    source.add_function(text("  INLINE auto {0}(int matrix) const {{ return matrix == 0 ? {0}0 : {0}{1}; }}\n", name,
                             products.size() - 1));
  };
  const Node& first = *products.front();
  const size_t codes = codes_operand(first);
  if (is_grouped(first)) source.reads("experts", source.job().view(1));
  if (weight_format_of(first.op) == nullptr) {
    Shape pitches;
    for (const Node* product : products) pitches.push_back(view_of(product->inputs[codes]).value().strides.rbegin()[1]);
    source.sizes("weight_pitch", pitches);
    return write_pointers("weights", codes);
  }
  source.type("Scale", first.inputs[codes + 1].dtype());
  write_pointers("codes", codes);
  write_pointers("scales", codes + 1);
  if (packing_of(first).has_zeros) write_pointers("zeros", codes + 2);
}

int decoding_carveout(const Job& job) { return job.architecture.features().dependent_launch ? 40 : Kernel().carveout; }

}  // namespace ingot::cuda
