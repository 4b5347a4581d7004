#include "onnx/packed_tokens.hpp"

#include "onnx/indices.hpp"

namespace ingot::onnx {

PackedTokens::PackedTokens(Call& in, Value offsets, const Dim& count) {
  require_rank(offsets, 1, 1, "the cumulative sequence lengths");
  offsets = checked_lengths(in, offsets, count);
  const Dim batch = max(offsets.size(0) - 1, 0);
  starts_ = slice(offsets, 0, 0, batch);
  ends_ = slice(offsets, 0, 1, batch);
  sequences_ = segment_numbers(ends_, count);
}

Value PackedTokens::places() const { return positions(sequences_, 0) - gather(starts_, sequences_, 0); }

Dim PackedTokens::longest(Call& in) const { return in.size(maximum(reduce(Reduction::max, ends_ - starts_, {0}), 0)); }

Heads PackedTokens::padded(const Heads& packed, const Dim& length) const {
  const Value tokens = insert_axis(starts_, 1) + iota(graph_of(starts_), length);
  // Padding repeats a sequence's last token, so that a NaN in the next one cannot reach it.
  const Value own = minimum(tokens, insert_axis(ends_, 1) - 1);
  Heads heads = {gather(packed.q, own, 0), gather(packed.k, own, 0), gather(packed.v, own, 0)};
  heads.show_only(less(heads.key_places(), along(ends_ - starts_, 0, 4)));
  return heads;
}

Value PackedTokens::packed(Value x) const {
  const Value rows = reshape(x, joined({x.size(0) * x.size(1)}, sizes_from(x, 2)));
  return gather(rows, sequences_ * size_like(sequences_, x.size(1)) + places(), 0);
}

}  // namespace ingot::onnx
