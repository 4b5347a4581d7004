#pragma once

#include <optional>
#include <span>

#include "plan/plan.hpp"

// From the shapes of a graph's inputs to the values of its symbols. Every error names the input.
namespace ingot {

const std::string& label_of(Value input);

/// Checks the rank and the constant sizes.
void check_input_shape(Value input, std::span<const int64_t> shape);

/// `shapes` has an entry for each input. Those that are missing bind nothing.
Bindings bind_inputs(const Graph& graph, std::span<const std::optional<Ints>> shapes);

/// Throws for the first that does not hold, and says which inputs of `graph` its symbols come from.
void check_conditions(std::span<const Condition> conditions, const Bindings& bindings, const Graph& graph);

/// Gives each input symbol that has no value a likely one, at which the graph's conditions hold if that can be found.
void complete_hint(const Graph& graph, Bindings& hint);

/// Gives `symbol` the value `likely`, or else another at which those of the conditions that it completes hold.
void guess(const std::string& symbol, int64_t likely, std::span<const Condition> conditions, Bindings& hint);

/// The plan whose hint is nearest, by ratio.
size_t nearest_plan(std::span<const Plan> plans, const Bindings& bindings);

std::set<std::string> symbols_in(const Shape& dims);
std::set<std::string> symbols_in(const Condition& condition);
/// Whether all the symbols have values.
bool is_bound(const std::set<std::string>& symbols, const Bindings& bindings);

}  // namespace ingot
