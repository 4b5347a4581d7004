#include "cpu/anchor.hpp"

#include <algorithm>

#include "graph/ops/decoding.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/ordering.hpp"
#include "graph/ops/packed.hpp"
#include "graph/quantized.hpp"

namespace ingot::cpu {
namespace {

/// The sink that computes `output` with its Finish alone, if one can.
std::optional<Sink> as_finish(const VectorFunctions& functions, const Term& output, Sink sink) {
  const auto is_result = [&](const Term& term) { return term.is_array() && term.array.buffer == sink.result.buffer; };
  const Term* term = take_number(&output, functions.min, sink.high);
  term = take_number(term, functions.max, sink.low);
  if (sink.high == infinity) term = take_number(term, functions.min, sink.high);
  if (!(sink.low <= sink.high)) return std::nullopt;
  if (is_result(*term)) return sink;

  if (term->function != functions.add) return std::nullopt;
  for (const int side : {0, 1}) {
    const Term& other = *term->operands[1 - side];
    if (is_result(*term->operands[side]) && !is_result(other) && other.is_array() && other.array.is_dense()) {
      sink.addend = other.array;
      return sink;
    }
  }
  return std::nullopt;
}

}  // namespace

Sink Anchor::sink_without_epilogue(int64_t width) {
  Sink plain{results[0], width};
  if (inputs.size() > 2) plain.bias = builder.dense(inputs[2]);
  if (inputs.size() > 3) plain.scale = builder.dense(inputs[3]);
  std::optional<Sink> finishing = as_finish(program().simd().functions, *output.term, plain);
  if (!finishing) return plain;
  output = Lazy::of(results[0], output.dtype);
  return *std::move(finishing);
}

Sink Anchor::finishing_sink(int64_t width) {
  Sink finishing = sink_without_epilogue(width);
  finishing.epilogue = sink(width).epilogue;
  return finishing;
}

Sink Anchor::product_sink(int64_t width, int64_t columns) {
  if (!is_quantized_gemm(node) || columns % most_lanes != 0) return finishing_sink(width);
  auto bytes = QuantizingSink::match(program().simd().functions, *output.term, results[0], destination);
  if (!bytes) return finishing_sink(width);
  Sink whole = sink_without_epilogue(width);
  whole.bytes = std::move(bytes);
  output = Lazy::of(destination);
  return whole;
}

Sink Anchor::sink(int64_t width) {
  Sink plain{results[0], width};
  if (!output.term->is_array() || output.term->array.buffer != destination.buffer) {
    plain.epilogue = builder.loop(output, destination, width);
  }
  output = Lazy::of(destination);
  return plain;
}

Allocate in_scratch(Program& program) {
  return [&program](const Ints& sizes) { return program.scratch(DType::f32, sizes); };
}

const Kernel* find_kernel(const Op& op) {
  if (op.as<ops::MatMul>()) return &matmul_kernel;
  if (op.as<ops::Conv>()) return &conv_kernel;
  if (op.as<ops::Pool>()) return &pool_kernel;
  if (op.as<ops::Attention>()) return &attention_kernel;
  if (op.as<ops::Recurrent>()) return &recurrent_kernel;
  if (op.as<ops::Reduce>()) return &reduce_kernel;
  if (op.as<ops::ArgReduce>()) return &arg_reduce_kernel;
  if (op.as<ops::Softmax>()) return &softmax_kernel;
  if (op.as<ops::Normalize>()) return &normalize_kernel;
  if (op.as<ops::Scatter>()) return &scatter_kernel;
  if (op.as<ops::Scan>()) return &scan_kernel;
  if (op.as<ops::Sort>()) return &sort_kernel;
  if (op.as<ops::NonMaxSuppression>()) return &nms_kernel;
  if (weight_format_of(op)) return &packed_matmul_kernel;
  if (op.as<ops::GroupedMatMul>()) return &experts_kernel;
  if (op.as<ops::PagedAttention>()) return &paged_attention_kernel;
  if (op.as<ops::Write>()) return &write_kernel;
  if (op.as<ops::Sample>()) return &sample_kernel;
  return nullptr;
}

}  // namespace ingot::cpu
