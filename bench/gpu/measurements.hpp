#pragma once

#include "graph/type.hpp"

namespace ingot::bench {

/// Times memory-bound operators on large tensors, and prints their bandwidth as a share of a plain copy's.
void measure_bandwidth();

/// What surrounds a run in FP16: loading, enqueueing, concurrent contexts, and plans that were not tuned for their
/// batch, their GPU or its best instructions. The model's inputs have the batch first, and no other free size.
void measure_engine_costs(const std::string& model, const Ints& tuned, const Ints& between);

}  // namespace ingot::bench
