#pragma once

#include "graph/ops/elementwise.hpp"
#include "passes/driver/copier.hpp"

// Which f32 work may be done in f16. What stays in f32:
//
//   - work on values that may not fit: constants outside f16's range, exponentials, squares, sums, integers and the
//     products of large_values.hpp, until something such as a norm, a softmax, a logarithm or a ratio brings them back;
//   - work towards what needs every bit: indices, rounding, angles, attention masks, biases, and the input of an RMS
//     norm, which models let grow past f16's range;
//   - work on coordinates, such as the fraction of a pixel and the test of a bound: see coordinates.hpp;
//   - work before the first matrix op and after the last, where the data is f32 anyway.
namespace ingot {

/// Whether an elementwise op makes the value, with one of these functions.
bool is_any(Value value, std::initializer_list<Function> functions);

/// Whether the node's result is small, however large its operands are.
bool has_bounded_result(const Node& node);

/// Whether this operand of a matrix op is added to its f32 sums, and so stays f32 beside narrower ones.
bool is_addend(const Node& node, size_t operand);

/// By node id: whether its f32 operands become f16.
std::vector<bool> choose_half_nodes(const Graph& graph, const UseLists& use_lists);

}  // namespace ingot
