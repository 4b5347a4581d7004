#include "cuda/codegen/overflow.hpp"

#include <algorithm>

#include "graph/ops/decoding.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/packed.hpp"
#include "graph/quantized.hpp"
#include "passes/precision/bounds.hpp"

namespace ingot::cuda {

bool needs_overflow_check(const Job& job, Value value) {
  return job.task.checks_overflow && value.dtype() == DType::f16 &&
         !fits_f16(is_rounding_cast(value) ? value.input(0) : value);
}

bool is_stored(Value value) {
  const Graph& body = *value.node->graph;
  const auto reads_from_memory = [&](const Node& node) {
    if (node.op.as<ops::Write>()) return node.inputs[2] == value;
    const bool rounds_first_input = node.op.traits().multiplied_inputs > 0 || node.op.as<ops::Pool>() ||
                                    node.op.as<ops::PagedAttention>() || weight_format_of(node.op) != nullptr;
    return rounds_first_input && node.inputs[0] == value;
  };
  return std::ranges::count(body.outputs(), value, &Graph::Output::value) > 0 ||
         std::ranges::any_of(body.nodes(), reads_from_memory);
}

}  // namespace ingot::cuda
