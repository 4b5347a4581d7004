#include "passes/optimize.hpp"

#include "passes/rewrite.hpp"

namespace ingot {

GraphPtr optimize(const Graph& imported, Precision /*precision*/, const Log& /*log*/) { return rewrite(imported, {}); }

}  // namespace ingot
