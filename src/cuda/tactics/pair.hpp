#pragma once

#include "graph/graph.hpp"

// Two kernels that one can stand for, although others read the first one's result too. See `pair_up`.
namespace ingot::cuda {

/// Whether a narrow product can take the result of the one before it while that is still on the chip. It pays where the
/// result is too large to wait in the cache.
bool pairs_products(const Graph& first, const Graph& second, Value input, const Bindings& hint);

/// Whether `first` is a norm or a softmax, and can write its results a second time, as bytes.
bool pairs_rows_with_quantization(const Graph& first, const Graph& second);

/// Whether each byte of a body's result follows from the same element of its one input, and from nothing else.
bool only_quantizes(const Graph& body);

}  // namespace ingot::cuda
