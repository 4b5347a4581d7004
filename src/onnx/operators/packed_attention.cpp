#include "graph/ops/ordering.hpp"
#include "onnx/indices.hpp"
#include "onnx/operators.hpp"
#include "onnx/packed_tokens.hpp"

// What onnxruntime's convert_to_packing_mode writes: an encoder that works only on the tokens that are not padding.
namespace ingot::onnx {
namespace {

Values remove_padding(Call& in) {
  require_rank(in[0], 3, 3, "the input");
  const Shape padded = sizes_between(in[0], 0, 2);
  const Value lengths = checked_lengths(in, with_shape(in[1], {padded[0]}), padded[1]);
  const Value is_padding = less_equal(insert_axis(lengths, 1), iota(in.graph(), padded[1]));
  const Value order = sorted_places(cast(flatten(is_padding), DType::i32), product(padded));
  const Value tokens =
      gather(reshape(in[0], {product(padded), in[0].size(2)}), slice(order, 0, 0, in.size(total(lengths))), 0);
  return {tokens, cast(reshape(order, padded), DType::i32), cast(pad(running_sum(lengths), {1}, {0}), DType::i32),
          cast(reduce(Reduction::max, lengths, {0}), DType::i32)};
}

Value restore_padding(Call& in) {
  require_rank(in[0], 2, 2, "the input");
  require_rank(in[1], 2, 2, "token_offset");
  const Dim room = in[1].type().count();
  const Value places = checked_indices(in, slice(flatten(in[1]), 0, 0, in[0].size(0)), room);
  const Value zeros = filled(in.graph(), in[0].dtype(), {room, in[0].size(1)});
  const Value rows = add_op(ops::Scatter{}, {zeros, wrapped(places, room), in[0]});
  return reshape(rows, joined(in[1].shape(), {in[0].size(1)}));
}

/// The inputs from `first` on are token_offset, the cumulative lengths and the bias of the scores.
Value attend_to_packed(Call& in, const Values& operands, size_t first) {
  require_rank(in[first], 2, 2, "token_offset");
  const PackedTokens tokens(in, in[first + 1], operands[0].size(0));
  Heads heads = tokens.padded({operands[0], operands[1], operands[2]}, in[first].size(1));
  if (in.has(first + 2)) heads.add_to_scores(in[first + 2]);
  const double scale = heads.take_scale(in);
  return tokens.packed(merge_heads(heads.attend(scale, false)));
}

Value heads_of_tokens(Call& in, Value x) { return pick(split_heads(insert_axis(x, 0), in.integer("num_heads")), 0, 0); }

Value packed_attention(Call& in) {
  const Value all = matmul(in[0], in[1]) + in[2];
  Values operands;
  for (const Value x : split_projections(in, all)) operands.push_back(heads_of_tokens(in, x));
  return attend_to_packed(in, operands, 3);
}

Value packed_multi_head_attention(Call& in) {
  Values operands;
  Dim start = 0;
  for (int number = 0; number < 3; ++number) {
    const Value x = in[0].rank() == 4 ? pick(in[0], 2, number) : heads_of_tokens(in, in[number]);
    const Shape shape = sizes_from(x, 1);
    operands.push_back(in.has(3) ? x + reshape(slice(in[3], 0, start, product(shape)), shape) : x);
    start += product(shape);
  }
  return attend_to_packed(in, operands, 4);
}

constexpr Operator packed_attention_table[] = {
    {"com.microsoft.PackedAttention", packed_attention, 6, "num_heads qkv_hidden_sizes scale"},
    {"com.microsoft.PackedMultiHeadAttention", packed_multi_head_attention, 7, "mask_filter_value num_heads scale"},
    {"com.microsoft.RemovePadding", remove_padding, 2},
    {"com.microsoft.RestorePadding", restore_padding, 2},
};

}  // namespace

Operators packed_attention_operators() { return packed_attention_table; }

}  // namespace ingot::onnx
