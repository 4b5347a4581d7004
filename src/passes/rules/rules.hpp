#pragma once

#include "passes/driver/rewrite.hpp"

// The families of rewrites, one to a file. `optimize` decides which run together.
namespace ingot {

using Rules = std::vector<Rule>;

/// Evaluates ops on constants of moderate size. Weights wait for `fold_constants`.
Rules constant_rules();
/// Identities of arithmetic, logic and casts.
Rules algebra_rules();
/// Merges and drops reshapes, transposes, slices, broadcasts and the like.
Rules movement_rules();
/// Recognises GELU, normalisation and softmax where they are spelled out.
Rules formula_rules();
/// Recognises attention, and moves scales, repeated heads and broadcasts into it.
Rules attention_rules();
/// Turns masks that hide just the future into Attention's flag. It evaluates masks, so it runs once, late.
Rules causal_rules();
/// Moves biases, per-channel scales and zero padding into matrix products and convolutions.
Rules weight_rules();
/// Sinks transposes towards the outputs, until they meet their inverses.
Rules layout_rules();
/// Moves a slice before the work on the rows that it drops.
Rules slice_rules();
/// Does the same for a gather of a few rows.
Rules gather_rules();

}  // namespace ingot
