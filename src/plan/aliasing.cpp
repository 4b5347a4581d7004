#include "plan/aliasing.hpp"

#include <algorithm>
#include <climits>

#include "base/error.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/decoding.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"

namespace ingot {
namespace {

Value behind_reshapes(Value value) {
  while (value.as<ops::Reshape>()) value = value.input(0);
  return value;
}

/// Whether a body reads this input for anything but the data of a Write.
bool is_read_again(const Graph& body, Value input) {
  int readers = 0;
  for (const Node& node : body.nodes()) {
    if (node.op.as<ops::Reshape>()) continue;
    readers += static_cast<int>(std::ranges::count(node.inputs, input, behind_reshapes));
  }
  return readers > 1;
}

}  // namespace

std::optional<size_t> updated_input(Value result) {
  const auto* fused = result.as<ops::Fused>();
  const Value written = fused ? behind_reshapes(fused->body->outputs()[result.index].value) : Value();
  if (!written || !written.as<ops::Write>()) return std::nullopt;
  const Values& inputs = fused->body->inputs();
  const auto data = std::ranges::find(inputs, behind_reshapes(written.input(0)));
  if (data == inputs.end()) fail(Fault::internal, "the data of a write must be in memory");
  return data - inputs.begin();
}

Liveness::Liveness(const Graph& graph) {
  const std::vector<bool> live = graph.live_nodes();
  for (const Node& node : graph.nodes()) {
    if (!live[node.id] || node.op.as<ops::Reshape>()) continue;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.op.as<ops::Commit>() && i % 2 == 0) {
        require(node.inputs[i].as<ops::Input>() != nullptr, "only an input can be a state");
        states_.insert(node.inputs[i]);
      } else {
        last_readers_[behind_reshapes(node.inputs[i])] = node.id;
      }
    }
  }
  for (const Graph::Output& output : graph.outputs()) last_readers_[behind_reshapes(output.value)] = INT_MAX;
}

bool Liveness::may_overwrite(const Node& node, size_t input) const {
  const Value value = behind_reshapes(node.inputs[input]);
  const Graph& body = *node.op.as<ops::Fused>()->body;
  return (value.as<ops::Fused>() || states_.contains(value)) && last_readers_.at(value) == node.id &&
         std::ranges::count(node.inputs, value, behind_reshapes) == 1 && !is_read_again(body, body.inputs()[input]);
}

}  // namespace ingot
