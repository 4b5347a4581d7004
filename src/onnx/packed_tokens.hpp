#pragma once

#include "onnx/heads.hpp"

namespace ingot::onnx {

/// Sequences whose tokens lie end to end along a tensor's first axis, with no padding.
class PackedTokens {
 public:
  /// `offsets` has the place of each sequence's first token, and then the number of tokens.
  PackedTokens(Call& in, Value offsets, const Dim& count);

  /// Each token's place in its own sequence.
  Value places() const;
  /// The most tokens that a sequence has. A GPU run waits for it.
  Dim longest(Call& in) const;

  /// Pads operands[tokens, heads, size] to `length` tokens for each sequence, and masks the padding.
  Heads padded(const Heads& packed, const Dim& length) const;
  /// From x[sequences, length, ...] to [tokens, ...].
  Value packed(Value x) const;

 private:
  Value starts_;
  Value ends_;
  /// By token.
  Value sequences_;
};

}  // namespace ingot::onnx
