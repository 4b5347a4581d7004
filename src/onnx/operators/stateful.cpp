#include "graph/ops/matrix.hpp"
#include "onnx/control.hpp"
#include "onnx/operators.hpp"
#include "onnx/scope.hpp"

// The layers of state-space and linear-attention models, which hand a state of fixed size from one run to the next.
namespace ingot::onnx {
namespace {

Values causal_conv_with_state(Call& in) {
  const Value x = in[0];
  require_rank(x, 3, 3, "the input");
  require_rank(in[1], 3, 3, "the weights");
  const int64_t taps = in[1].size(2).constant();
  const int64_t dilation = in.integer("dilation", 1);
  require(taps >= 1 && dilation >= 1, "its kernel and its dilation must be at least 1, but are {} and {}", taps,
          dilation);
  const Shape history = {x.size(0), x.size(1), (Dim(taps) - 1) * dilation};
  const Value whole = concat({in.has(3) ? with_shape(in[3], history) : filled(in.graph(), x.dtype(), history), x}, 2);

  Values inputs = {channels_last(whole), channels_last(in[1])};
  if (in.has(2)) inputs.push_back(in[2]);
  const Window window = {{taps}, {1}, {dilation}, {0}, {x.size(2)}};
  Value y = channels_first(add_op(ops::Conv{window, in[1].size(0).constant()}, inputs));
  if (in.choice("activation", {"none", "silu", "swish"}) != "none") y = y * sigmoid(y);
  return {y, slice(whole, 2, x.size(2), history[2])};
}

/// An input of [batch, tokens, heads * size] as f32[batch, tokens, heads, size].
Value token_heads(Value x, const Dim& heads) {
  require_rank(x, 3, 3, "each input that has tokens");
  return reshape(cast(x, DType::f32), {x.size(0), x.size(1), heads, floor_div(x.size(2), heads)});
}

/// Repeats each head of x[batch, tokens, heads, size], so that there are `heads`.
Value with_heads(Value x, int64_t heads) {
  const Dim copies = floor_div(heads, x.size(2));
  return reshape(broadcast(insert_axis(x, 3), {x.size(0), x.size(1), x.size(2), copies, x.size(3)}),
                 {x.size(0), x.size(1), heads, x.size(3)});
}

Values linear_attention(Call& in) {
  const int64_t query_heads = in.integer("q_num_heads");
  const int64_t key_heads = in.integer("kv_num_heads");
  const int64_t heads = in.integer("v_num_heads", 0) == 0 ? key_heads : in.integer("v_num_heads");
  const int64_t output_heads = std::max(query_heads, heads);
  require(std::min({query_heads, key_heads, heads}) > 0 && heads % key_heads == 0 && output_heads % heads == 0,
          "{} query heads, {} key heads and {} value heads do not fit", query_heads, key_heads, heads);
  const std::string_view rule = in.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});

  const Value keys = with_heads(token_heads(in[1], key_heads), heads);
  const Value values = token_heads(in[2], heads);
  const Dim& batch = keys.size(0);
  const Dim& tokens = keys.size(1);
  Value queries = with_heads(token_heads(in[0], query_heads), output_heads);
  queries =
      queries * (in.number("scale", 0) == 0 ? Operand(1 / sqrt(size_like(keys, keys.size(3)))) : in.number("scale"));
  queries = reshape(queries, {batch, tokens, heads, output_heads / heads, keys.size(3)});
  const Value decays = rule.starts_with("gated") ? exp(token_heads(in[4], heads)) : Value();
  const Value rates = rule.ends_with("delta") ? token_heads(in[5], in[5].size(-1)) : Value();

  const auto step = [&](Scope& scope, Value token, const Values& before) {
    const auto now = [&](Value x) { return gather(scope.capture(x), token, 1); };
    const Value key = insert_axis(now(keys), 3);
    const Value decayed = decays ? before[0] * insert_axis(now(decays), 3) : before[0];
    Value update = insert_axis(now(values), 2);
    if (rates) update = (update - reduce(Reduction::sum, decayed * key, {2})) * insert_axis(now(rates), 3);
    const Value state = with_shape(decayed + key * update, before[0].shape());
    const Value output = matmul(now(queries), state);
    return in.wants_output(2) ? Values{state, output, state} : Values{state, output};
  };
  const Shape state = {batch, heads, keys.size(3), values.size(3)};
  const Value start = in.has(3) ? with_shape(cast(in[3], DType::f32), state) : filled(in.graph(), DType::f32, state);
  const Values made = repeat(in, tokens, {start}, step);
  const DType state_type = in[in.has(3) ? 3 : 0].dtype();
  return {cast(reshape(move_axis(made[1], 0, 1), {batch, tokens, output_heads * values.size(3)}), in[0].dtype()),
          cast(made[0], state_type), in.wants_output(2) ? cast(move_axis(made[2], 0, 1), state_type) : Value()};
}

constexpr Operator stateful_table[] = {
    {"CausalConvWithState", causal_conv_with_state, 4, "activation dilation"},
    {"LinearAttention", linear_attention, 6, "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads",
     "Runs token by token."},
};

}  // namespace

Operators stateful_operators() { return stateful_table; }

}  // namespace ingot::onnx
