#pragma once

#include <map>

#include "graph/graph.hpp"
#include "graph/ops/sources.hpp"

// The weights that a refit may replace. Nested graphs count in all of these.
namespace ingot {

using NamedTensors = std::map<std::string, Tensor>;
using Weights = std::map<std::string, ops::Weight>;

/// By name, a digest of each tensor that a model's file has but that cannot be refitted. One that the engine does not
/// use has none.
using ConstantDigests = std::map<std::string, std::optional<uint64_t>>;

Value weight(Graph& graph, std::string label, Tensor value);

/// The elements of a Constant, or those that a Weight has for now; else null. They may only steer a choice between
/// forms that are right for any elements.
const Tensor* present_elements(Value value);

/// Whether a Weight goes into `value`.
bool depends_on_weights(Value value);

/// Those of live nodes. Throws if two that differ have one name.
Weights weights_in(const Graph& graph);

uint64_t digest_of(const Tensor& tensor);

}  // namespace ingot
