#pragma once

#include "base/log.hpp"
#include "graph/graph.hpp"
#include "passes/rewrite.hpp"

namespace ingot {

enum class Precision : uint8_t {
  model,  ///< The model's own types.
  fp32,
  fp16,
  tf32,  ///< As fp32, but a GPU may round the operands of matrix work to 11 bits.
  bf16,
};

/// From an imported graph to the portable one: simplified, with patterns recognised, transposes cancelled and
/// arithmetic at `precision`. Inputs and outputs keep their types. Nothing in the result depends on a device.
GraphPtr optimize(const Graph& imported, Precision precision, const Log& log);

/// The same, counting rewrites in `tally` and making none past its limit.
GraphPtr optimize(const Graph& imported, Precision precision, const Log& log, Tally& tally);

}  // namespace ingot
