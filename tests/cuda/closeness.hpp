#pragma once

#include <gtest/gtest.h>

#include <random>

#include "graph/graph.hpp"
#include "graph/tensor.hpp"

namespace ingot::cuda {

/// Its symbols have the values of `case_sizes`.
Tensor random_tensor(const Type& type, std::mt19937& random);

/// Allows a few roundings of the narrowest type that takes part.
double tolerance_for(const Graph& graph, bool allows_tf32);

/// An element may be off by `tolerance` times the largest expected one in its row. Quantised results have a rule of
/// their own.
testing::AssertionResult is_close(const Tensor& got, const Tensor& want, double tolerance);

}  // namespace ingot::cuda
