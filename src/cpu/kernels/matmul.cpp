#include "cpu/kernels/quantized.hpp"
#include "graph/quantized.hpp"

namespace ingot::cpu {
namespace {

Array pack_matmul(const Node& node, Builder& builder, const Lazy& b, bool fixed, const Allocate& allocate) {
  if (!is_quantized_gemm(node)) return pack_panels(builder, b, allocate);
  return pack_bytes(node, builder, b.reshaped({1, b.shape[0], b.shape[1]}), fixed, allocate);
}

void plan_matmul(Anchor& anchor) {
  const Array a = anchor.builder.rows(input_words(anchor));
  const Array& b = anchor.weights;
  const Array& c = anchor.results[0];
  const int64_t last = c.rank() - 1;
  const Layout b_batches = b.axes(0, b.rank() - 3);
  // Where all batches share b, their rows make one tall matrix.
  const int64_t batch_rank = b_batches.count() == 1 ? 0 : last - 1;
  const Layout c_batches = c.axes(0, batch_rank);

  Product product{
      .a_rows = a.with(a.axes(batch_rank, last)),
      .c_rows = c.axes(batch_rank, last),
      .depth = a.sizes.back(),
      .b = b,
      .columns = c.sizes.back(),
      .a_batches = a.axes(0, batch_rank).broadcast(c_batches.sizes),
      .b_batches = b_batches.axes(0, batch_rank).broadcast(c_batches.sizes),
      .c_batches = c_batches,
      .is_widened = has_widened_weights(anchor),
  };
  product.a_rows.offset = a.offset;
  add_product(anchor.program(), std::move(product), anchor.product_sink(c.sizes.back(), c.sizes.back()));
}

}  // namespace

constinit const Kernel matmul_kernel = {plan_matmul, pack_matmul};

}  // namespace ingot::cpu
