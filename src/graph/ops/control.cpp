#include "graph/ops/control.hpp"

#include <algorithm>

#include "graph/graph.hpp"
#include "graph/ops/checks.hpp"

namespace ingot::ops {
namespace {

void require_flag(const Type& type) {
  require(type.dtype == DType::boolean && type.count() == 1, "a condition must be one boolean, but is {}", type);
}

void require_symbols(const Shape& sizes) {
  for (const Dim& size : sizes) require(size.symbol_name() != nullptr, "only a symbol can be bound, not {}", size);
}

void require_signature(const GraphPtr& graph, size_t inputs, size_t outputs) {
  require(graph != nullptr, "a nested graph is missing");
  require(graph->inputs().size() == inputs && graph->outputs().size() == outputs,
          "expected a graph of {} inputs and {} outputs, but found {} and {}", inputs, outputs, graph->inputs().size(),
          graph->outputs().size());
}

}  // namespace

Types Fused::infer(const Operands& in) const {
  require_signature(body, in.size(), body ? body->outputs().size() : 0);
  for (size_t i = 0; i < in.size(); ++i) {
    require(in[i] == body->inputs()[i].type(), "the body takes {}, not {}", body->inputs()[i].type(), in[i]);
  }
  Types results;
  for (const Graph::Output& output : body->outputs()) results.push_back(output.value.type());
  return results;
}

Types Bind::infer(const Operands& in) const {
  in.require_count(1, 1);
  require_symbols(symbols);
  require(is_integer(in[0].dtype) && in[0].count() == std::ssize(symbols), "cannot read {} sizes from {}",
          symbols.size(), in[0]);
  require(limits.empty() || limits.size() == symbols.size(), "expected a limit for each of {}", symbols);
  return {};
}

Types If::infer(const Operands& in) const {
  require_flag(in[0]);
  require_symbols(fresh);
  require_signature(then_branch, in.size() - 1, results.size());
  require_signature(else_branch, in.size() - 1, results.size());
  return results;
}

Types Loop::infer(const Operands& in) const {
  require(in[0].dtype == DType::i64 && in[0].count() == 1, "a trip count must be one i64, but is {}", in[0]);
  require_flag(in[1]);
  require_symbols(fresh);
  require_symbols(varying);
  require(carried >= 0 && carried + 2 <= in.size() && carried <= results.size(), "a loop cannot carry {} values",
          carried);
  require_signature(body, in.size() - 1, results.size() + 1);
  require_flag(body->outputs()[0].value.type());
  for (const Type& stack : std::span(results).subspan(carried))
    require(stack.rank() > 0, "a stack cannot be {}", stack);
  for (const int64_t number : appended) {
    require(number >= 0 && number < carried, "a loop has no carried value number {} to append to", number);
    const Type& whole = body->inputs()[1 + number].type();
    const Type& rows = body->outputs()[1 + number].value.type();
    require(whole.rank() > 0 && std::ranges::count(varying, whole.shape[0]) == 1 && rows.rank() == whole.rank(),
            "a loop cannot append {} to {}", rows, whole);
  }
  return results;
}

}  // namespace ingot::ops
