#pragma once

#include "cpu/anchor.hpp"

namespace ingot::cpu {

/// Whether the node may go into a Fused body.
bool accepts(const Simd& simd, const Node& node);

/// The weights of the body's anchor, packed by `program`, if they follow from fixed inputs alone. The program has no
/// operands.
std::optional<Array> pack_fixed_weights(Program& program, const Graph& body, std::span<const void* const> fixed_inputs,
                                        const Allocate& allocate);

/// Whether, if it is fixed, this input is read by `pack_fixed_weights` and by nothing else.
bool is_only_packed(const Graph& body, Value input);

/// Adds the passes that compute the body. The program's operands are the body's inputs and then its outputs.
void plan_body(Program& program, const Graph& body, const Bindings& bindings, const std::optional<Array>& weights,
               bool checks_overflow);

}  // namespace ingot::cpu
