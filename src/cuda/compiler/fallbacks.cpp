#include "cuda/compiler/fallbacks.hpp"

#include <utility>

#include "cuda/lowering/lowering.hpp"
#include "graph/ops/control.hpp"
#include "graph/text_form.hpp"
#include "passes/driver/copier.hpp"
#include "plan/plan.hpp"

namespace ingot::cuda {
namespace {

std::string body_text(const Op& fused) { return to_string(*fused.as<ops::Fused>()->body); }

/// The body of two kernels that run as one holds their two Fused ops.
GraphPtr unfused(const Graph& body) {
  const UseLists use_lists(body);
  Copier copier(body);
  for (const Node* node : use_lists.nodes()) {
    if (const auto* fused = node->op.as<ops::Fused>()) {
      copier.set(*node, inline_graph(copier.target(), *fused->body, copier[node->inputs]));
    } else {
      copier.copy(*node);
    }
  }
  return copier.finish();
}

}  // namespace

Fallbacks::Fallbacks(const Architecture& architecture) : full_(&architecture), plain_(architecture) {
  plain_.version = std::min(architecture.version, 70);
}

void Fallbacks::add_failure(const Task& task, const std::string& reason) {
  if (!architecture_for(task).features().mma) fail(Fault::device, "{}", reason);
  reasons_by_body_.emplace(body_text(task.op), reason.substr(0, reason.find('\n')));
}

GraphPtr Fallbacks::apply(const GraphPtr& lowered, const Bindings& hint) {
  return reasons_by_body_.empty() ? lowered : replace_failed(*lowered, hint);
}

GraphPtr Fallbacks::replace_failed(const Graph& lowered, const Bindings& hint) {
  const UseLists use_lists(lowered);
  Copier copier(lowered);
  for (const Node* node : use_lists.nodes()) {
    const auto* fused = node->op.as<ops::Fused>();
    const auto failure = fused ? reasons_by_body_.find(body_text(node->op)) : reasons_by_body_.end();
    if (failure == reasons_by_body_.end()) {
      const auto replace_nested = [&](const Graph& nested) { return replace_failed(nested, hint); };
      copier.copy(*node, fused ? node->op : with_nested_graphs(node->op, replace_nested), copier[node->inputs]);
      continue;
    }
    const GraphPtr plain = lower(*unfused(*fused->body), plain_, hint);
    for (const Node& part : plain->nodes()) {
      if (part.op.as<ops::Fused>()) plain_bodies_.insert(body_text(part.op));
    }
    copier.target().set_origins(node->origins);
    copier.set(*node, inline_graph(copier.target(), *plain, copier[node->inputs]));
    warnings_.emplace(text("no kernel compiled for {}, so it does without tensor cores, and is slow: {}",
                           place_of(node->origins), failure->second),
                      false);
  }
  return copier.finish();
}

void Fallbacks::report(const Log& log) {
  for (auto& [warning, is_logged] : warnings_) {
    if (!std::exchange(is_logged, true)) log.write(Severity::warning, "{}", warning);
  }
}

const Architecture& Fallbacks::architecture_for(const Task& task) const {
  return !plain_bodies_.empty() && plain_bodies_.contains(body_text(task.op)) ? plain_ : *full_;
}

}  // namespace ingot::cuda
