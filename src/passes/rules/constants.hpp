#pragma once

#include <optional>

#include "graph/graph.hpp"

// Rules leave their work on weights as ops on constants. It is all done at once, a few weights at a time, so that no
// half-way copy of the model is ever held.
namespace ingot {

/// When large results are computed. A device that packs its own copies need never hold deferred ones as well.
enum class Folding : uint8_t { now, deferred };

/// Evaluates what follows from constants alone, except where a large result would outgrow what it is made from.
GraphPtr fold_constants(const Graph& graph, Folding folding = Folding::now);

/// The elements of a fixed value. Nothing if a refit could change them.
std::optional<Tensor> evaluate_constant(Value value);

/// The elements of a fixed value with the weights that it has for now, which a refit may replace. They may only steer
/// a choice between forms that are right for any elements.
Tensor evaluate_present(Value value);

/// The largest magnitude in each row of fixed weights, which run along the first axis. Nothing if a refit could change
/// them.
std::optional<std::vector<double>> largest_of_each_row(Value weights);

}  // namespace ingot
