#pragma once

#include "passes/driver/copier.hpp"

namespace ingot {

/// By node id: whether the f32 result of a matrix op can be foreseen to leave f16's range. The other overflows are
/// found by the run, which costs a caller who only enqueues an error, and so is the second best. It finds:
///
///   - a result that its weights make too large, soon after a norm or an embedding has set the scale;
///   - a long sum of products that cannot be negative, as in linear attention;
///   - the transform and the filter bank of a log spectrogram, whose powers span many decades.
std::vector<bool> find_large_products(const Graph& graph, const UseLists& use_lists);

/// Whether all the weights for one input channel of a MatMul or a Conv are too small for f16 to keep their digits, as
/// those for a raw feature that is huge are.
bool has_vanishing_channel(const Node& product);

}  // namespace ingot
