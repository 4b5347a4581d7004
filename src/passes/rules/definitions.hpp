#pragma once

#include "graph/definitions.hpp"
#include "passes/driver/rewrite.hpp"

namespace ingot {

/// Replaces each op that has a definition by it, unless the device has a kernel for that node.
inline Rule definition_rule(std::function<bool(const Node&)> has_kernel) {
  return {"definition", [has_kernel = std::move(has_kernel)](const Node& node, const Uses& /*uses*/) {
            const Value defined = node.op.role() == Role::kernel && !has_kernel(node) ? definition_of(node) : Value();
            return defined ? Values{defined} : Values();
          }};
}

}  // namespace ingot
