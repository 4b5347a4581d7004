#include "cuda/tactics/gemm/gated.hpp"

#include <algorithm>

#include "cuda/tactics/gemm/pair.hpp"
#include "cuda/tactics/gemm/warp_specialized.hpp"
#include "cuda/tactics/gemv.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/movement.hpp"
#include "passes/fusion/fusion.hpp"
#include "plan/shapes.hpp"

namespace ingot::cuda {
namespace {

/// Gives the body's one anchor if that is a product of 16-bit floats with a matrix, and otherwise null.
const Node* lone_product(const Graph& body) {
  const std::vector<const Node*> anchors = anchors_of(body);
  if (anchors.size() != 1 || body.outputs().size() != 1 || !anchors[0]->op.as<ops::MatMul>()) return nullptr;
  const Values& operands = anchors[0]->inputs;
  return operands[1].rank() == 2 && bits_of(operands[0].dtype()) == 16 ? anchors[0] : nullptr;
}

/// Whether element i of `input` is read only for element i of the body's output, after its anchor.
bool is_read_in_place(const Graph& body, Value input) {
  std::unordered_set<Value> following = {input};
  return std::ranges::all_of(body.nodes(), [&](const Node& node) {
    if (std::ranges::none_of(node.inputs, [&](Value one) { return following.contains(one); })) return true;
    following.insert(node.result());
    return (node.op.role() == Role::elementwise || node.op.as<ops::Reshape>()) &&
           node.types[0].count() == input.type().count();
  });
}

/// Gives a member's A as a view of one of the pair's values.
std::optional<View> multiplied_input(const Node& member) {
  const Graph& body = *member.op.as<ops::Fused>()->body;
  std::optional<View> view = view_of(anchor_of(body)->inputs[0]);
  const auto input = view ? std::ranges::find(body.inputs(), view->base) : body.inputs().end();
  if (input == body.inputs().end()) return std::nullopt;
  view->base = member.inputs[input - body.inputs().begin()];
  return view;
}

}  // namespace

bool may_be_gated(const Graph& first, const Graph& second, Value input, const Architecture& architecture,
                  const Bindings& hint) {
  const Node* gate = lone_product(first);
  const Node* gated = lone_product(second);
  if (!architecture.features().wgmma || gate == nullptr || gated == nullptr || gate->types != gated->types)
    return false;
  const Value result = gate->result();
  const Dim count = result.type().count();
  return result.size(-1).is_multiple_of(8) && input.type().count() == count && is_read_in_place(second, input) &&
         is_bound(symbols_in(Shape{count}), hint) &&
         count.evaluate(hint) > most_gemv_tokens * result.size(-1).evaluate(hint);
}

bool multiply_one_input(const Graph& pair) {
  const std::vector<const Node*> members = anchors_of(pair);
  const std::optional<View> first = multiplied_input(*members[0]);
  const std::optional<View> second = multiplied_input(*members[1]);
  return first && second && *first == *second;
}

void propose_gated_gemm(const Job& job, Candidates& candidates) {
  const KernelPair pair(job);
  const Job& gated = pair.second->job;
  const Values& operands = job.anchor->inputs;
  const auto gate = std::ranges::find_if(operands, [](Value operand) { return operand.as<ops::Fused>() != nullptr; });
  if (TmaProblem::of(pair.first->job)) {
    propose_warp_specialized(
        gated, {.gate = &pair.first->job, .gate_result = gated.body.inputs()[gate - operands.begin()]}, candidates);
  }
  pair.complete(job, candidates);
}

}  // namespace ingot::cuda
