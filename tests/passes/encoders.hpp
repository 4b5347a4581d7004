#pragma once

#include "base/text.hpp"
#include "graph/text_form.hpp"

// A layer of a text encoder, whose hidden states h[b, s, 16] are pooled into y.
namespace ingot::testing {

inline constexpr std::string_view embedding = R"(
    words = constant(f32[50, 16])  found = gather(words, ids)  places = constant(f32[200, 16])
    some = slice(places, starts=[0, 0], steps=[1, 1], shape=[s, 16])  each = reshape(some, shape=[1, s, 16])
    x = add(found, each))";
inline constexpr std::string_view mean_pooling = R"(
    weights = cast(tokens)  terms = mul(h, weights)  sums = reduce(terms, axes=[1])  counts = reduce(weights, axes=[1])
    y = div(sums, counts))";
inline constexpr std::string_view max_pooling = "t = select(tokens, h, -1e9)  y = reduce(t, reduction=max, axes=[1])";
inline constexpr std::string_view first_token = "y = slice(h, starts=[0, 0, 0], steps=[1, 1, 1], shape=[b, 1, 16])";

/// `hidden` is what the mask adds to the scores of the padding.
inline GraphPtr pooled_encoder(std::string_view pooling, std::string_view hidden, std::string_view source = embedding,
                               std::string_view mask = "mask = reshape(padding, shape=[b, 1, 1, s])") {
  return parse_graph(text(R"(
      ids = input("ids", i64[b, s])  seen = input("seen", bool[b, s]) {}
      tokens = reshape(seen, shape=[b, s, 1])  keys = reshape(seen, shape=[b, 1, 1, s])
      zero = constant(f32[1, 1, 1, 1] {{0}})  padding = select(keys, zero, {})  {}
      u = constant(f32[48, 16])  p = matmul(x, u)  heads = reshape(p, shape=[b, s, 6, 8])
      q = slice(heads, starts=[0, 0, 0, 0], steps=[1, 1, 1, 1], shape=[b, s, 2, 8])
      k = slice(heads, starts=[0, 0, 2, 0], steps=[1, 1, 1, 1], shape=[b, s, 2, 8])
      v = slice(heads, starts=[0, 0, 4, 0], steps=[1, 1, 1, 1], shape=[b, s, 2, 8])
      a = attention(q, k, v, mask, scale=0.3)  flat = reshape(a, shape=[b*s, 16])
      o = constant(f32[16, 16])  m = matmul(flat, o)  r = reshape(m, shape=[b, s, 16])  z = add(r, x)
      n = normalize(z, axes=[2], epsilon=1e-5)  gain = constant(f32[1, 1, 16])  h = mul(n, gain)
      {}  output("y", y))",
                          source, hidden, mask, pooling));
}

/// The sequences are in turn full, of one token, padded on the right, on the left, in places, and throughout.
inline std::vector<Tensor> padded_batch(const Ints& shape) {
  const Tensor ids(DType::i64, shape);
  const Tensor seen(DType::boolean, shape);
  for (int64_t i = 0; i < ids.count(); ++i) {
    const int64_t place = i % shape[1];
    const bool kinds[] = {true, place == 0, 2 * place<shape[1], 2 * place> shape[1], place % 3 == 1, false};
    ids.set_number(i, static_cast<double>(i * 7 % 50));
    seen.set_number(i, kinds[i / shape[1] % 6] ? 1 : 0);
  }
  return {ids, seen};
}

}  // namespace ingot::testing
