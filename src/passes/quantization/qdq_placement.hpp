#pragma once

#include "passes/precision/layer_precisions.hpp"

// Where a model is quantised. The operands of a product or convolution become dequantize(quantize(.)), with a scale for
// each output channel of the weights and one for the whole input. A later stage makes quantised GEMMs of them.
namespace ingot {

/// Whether the node multiplies a computed tensor by enough weights to gain from quantisation. Stems and depthwise
/// convolutions do not.
bool is_worth_quantizing(const Node& node, bool has_fixed_weights);

/// Whether the node averages each channel of an image.
bool is_global_pool(const Node& node);

/// Whether the model itself has quantised the input of this product or convolution.
bool is_already_quantized(const Node& node);

/// The nearest value, from `value` back, that holds the same elements but is no reshape or transpose.
Value behind_rearrangement(Value value);

/// Leaves nested graphs as they are.
GraphPtr place_quantization(const Graph& graph, const LayerPrecisions& precisions);

}  // namespace ingot
