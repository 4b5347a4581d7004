#pragma once

#include <optional>

#include "base/log.hpp"
#include "graph/graph.hpp"
#include "passes/driver/rewrite.hpp"

namespace ingot {

enum class Precision : uint8_t {
  model,  ///< The model's own types.
  fp32,
  fp16,
  tf32,  ///< As fp32, but a GPU may round the operands of matrix work to 11 bits.
  bf16,
  int8,  ///< GEMMs with weights are quantised, and the rest is as fp16.
  fp8,   ///< The same, with E4M3 floats.
};

/// As "fp16".
std::string_view name_of(Precision precision);
std::optional<Precision> precision_named(std::string_view name);

/// A precision for the layers whose names match `pattern`, in which `*` stands for any text.
struct Pin {
  std::string pattern;
  Precision precision = Precision::fp32;
};

/// From an imported graph to the portable one: simplified, with patterns recognised, transposes cancelled and
/// arithmetic at `precision`. Inputs and outputs keep their types. The result serves every device.
GraphPtr optimize(const Graph& imported, Precision precision, const Log& log);

/// The same, counting rewrites in `tally` and making none past its limit.
GraphPtr optimize(const Graph& imported, Precision precision, const Log& log, Tally& tally);

}  // namespace ingot
