#include <algorithm>

#include "graph/ops/matrix.hpp"
#include "onnx/activations.hpp"
#include "onnx/control.hpp"
#include "onnx/indices.hpp"
#include "onnx/operators.hpp"
#include "onnx/scales.hpp"
#include "onnx/scope.hpp"

namespace ingot::onnx {
namespace {

using Activation = std::function<Value(Value)>;

/// Hands out an attribute's numbers to the activations that take one, in order.
class Parameters {
 public:
  explicit Parameters(std::vector<double> numbers) : numbers_(std::move(numbers)) {}
  double next(double otherwise) { return used_ < numbers_.size() ? numbers_[used_++] : otherwise; }

 private:
  std::vector<double> numbers_;
  size_t used_ = 0;
};

Activation make_activation(const std::string& name, Parameters& alphas, Parameters& betas) {
  if (name == "sigmoid") return sigmoid;
  if (name == "tanh") return [](Value x) { return tanh(x); };
  if (name == "relu") return relu;
  if (name == "softsign") return softsign;
  if (name == "softplus") return softplus;
  if (name == "leakyrelu") return [a = alphas.next(0.01)](Value x) { return leaky_relu(x, a); };
  if (name == "thresholdedrelu") return [a = alphas.next(1)](Value x) { return thresholded_relu(x, a); };
  if (name == "elu") return [a = alphas.next(1)](Value x) { return elu(x, a); };
  if (name == "affine") return [a = alphas.next(1), b = betas.next(0)](Value x) { return x * a + b; };
  if (name == "scaledtanh") return [a = alphas.next(1), b = betas.next(1)](Value x) { return tanh(x * b) * a; };
  require(name == "hardsigmoid", "there is no activation {}", quote(name));
  return [a = alphas.next(0.2), b = betas.next(0.5)](Value x) { return hard_sigmoid(x, a, b); };
}

/// The activations of every direction, in lower case.
std::vector<std::string> usual_activations(const ops::Recurrent& op) {
  std::vector<std::string> names;
  for (int direction = 0; direction < op.directions(); ++direction) {
    if (op.cell != Cell::plain) names.emplace_back("sigmoid");
    names.insert(names.end(), op.states(), "tanh");
  }
  return names;
}

std::vector<std::string> activation_names(Call& in, const ops::Recurrent& op) {
  std::vector<std::string> names = in.words("activations");
  const size_t wanted = usual_activations(op).size();
  if (names.empty()) return usual_activations(op);
  require(names.size() >= wanted, "expected {} activations, but found {}", wanted, names.size());
  names.resize(wanted);
  for (std::string& name : names) {
    std::ranges::transform(name, name.begin(), [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
  }
  return names;
}

/// The operands of ops::Recurrent.
struct Layer {
  ops::Recurrent op;
  Value projected;
  Value weights;
  Value bias;
  Values states;
  Value lengths;
  /// If these are given, the weights are integers, and each step quantises the state that it multiplies by them.
  Value scales;
  Value zeros;
};

/// One step of one direction, spelled out, for the attributes that ops::Recurrent does not have.
struct SpelledCell {
  Call* in;
  std::span<const Activation> activations;
  Value weights;
  Value bias;
  Value peepholes;
  bool quantizes_state = false;

  Dim units() const { return weights.size(1); }
  Value gate(Value all, int number) const { return slice(all, -1, units() * number, units()); }
  Value recurrent(Value h) const {
    return add_op(ops::MatMul{}, {quantizes_state ? rounded_by_range(h) : h, weights, bias});
  }

  Value activate(int number, Value x) const {
    return activations[number](in->has("clip") ? clamp(x, -in->number("clip"), in->number("clip")) : x);
  }

  Values plain(Value x, Value h) const { return {activate(0, x + recurrent(h))}; }

  Values gru(Value x, Value h) const {
    const Value r = recurrent(h);
    const Value kept = activate(0, gate(x + r, 0));
    const Value reset = activate(0, gate(x + r, 1));
    const Value remembered =
        in->flag("linear_before_reset")
            ? reset * gate(r, 2)
            : add_op(ops::MatMul{}, {reset * h, slice(weights, 0, units() * 2, units()), gate(bias, 2)});
    return {(1 - kept) * activate(1, gate(x, 2) + remembered) + kept * h};
  }

  Values lstm(Value x, Value h, Value c) const {
    const Value all = x + recurrent(h);
    const auto opening = [&](int number, Value cell) {
      return activate(0, peepholes ? gate(all, number) + gate(peepholes, number) * cell : gate(all, number));
    };
    const Value input = opening(0, c);
    const Value next = (in->flag("input_forget") ? 1 - input : opening(2, c)) * c + input * activate(1, gate(all, 3));
    return {opening(1, next) * activations[2](next), next};
  }

  Values step(Cell cell, Value x, const Values& state) const {
    if (cell == Cell::lstm) return lstm(x, state[0], state[1]);
    return cell == Cell::gru ? gru(x, state[0]) : plain(x, state[0]);
  }
};

/// Returns the last states, then y[batch, steps, H].
Values spell_direction(Call& in, const Layer& layer, int direction, std::span<const Activation> activations) {
  const bool backward = layer.op.direction == Direction::backward || direction == 1;
  const auto own = [&](Value all) { return all ? pick(all, 0, direction) : all; };
  const Value x = pick(layer.projected, 2, direction);
  Values first;
  for (const Value state : layer.states) first.push_back(own(state));

  const auto step = [&](Scope& scope, Value trip, const Values& state) {
    const auto capture = [&](Value outer) { return scope.capture(outer); };
    const Value time = backward ? size_like(trip, x.size(1) - 1) - trip : trip;
    const auto captured = [&](Value all) { return capture(own(all)); };
    // Constants that are captured whole are constants in the body too, so its product can stay in integers.
    const auto whole = [&](Value all) { return own(capture(all)); };
    const Value weights = layer.scales ? transpose(whole(in[2]), {1, 0}) : captured(layer.weights);
    SpelledCell cell = {&in, activations, weights, captured(layer.bias), captured(in.optional(7))};
    if (layer.scales) {
      cell.weights = dequantize_along(cell.weights, whole(layer.scales), whole(layer.zeros), 0);
      cell.quantizes_state = true;
    }
    Values next = cell.step(layer.op.cell, gather(capture(x), time, 1), state);
    for (size_t i = 0; i < state.size(); ++i) next[i] = with_shape(next[i], state[i].shape());
    next.push_back(next[0]);
    if (!layer.lengths) return next;
    const Value active = insert_axis(less(time, cast(capture(layer.lengths), DType::i64)), 1);
    for (size_t i = 0; i < state.size(); ++i) next[i] = select(active, next[i], state[i]);
    next.back() = select(active, next.back(), 0);
    return next;
  };
  Values results = repeat(in, x.size(1), first, step);
  results.back() = move_axis(backward ? reversed(results.back(), 0) : results.back(), 0, 1);
  return results;
}

/// The results of ops::Recurrent, from loops.
Values spell_layer(Call& in, const Layer& layer) {
  Parameters alphas(in.numbers("activation_alpha"));
  Parameters betas(in.numbers("activation_beta"));
  std::vector<Activation> activations;
  for (const std::string& name : activation_names(in, layer.op)) {
    activations.push_back(make_activation(name, alphas, betas));
  }
  const size_t each = activations.size() / layer.op.directions();
  std::vector<Values> parts(layer.states.size() + 1);
  for (int direction = 0; direction < layer.op.directions(); ++direction) {
    const Values made = spell_direction(in, layer, direction, std::span(activations).subspan(direction * each, each));
    for (size_t i = 0; i < made.size(); ++i) parts[i].push_back(made[i]);
  }
  Values results = {stack(parts.back(), 2)};
  for (size_t i = 0; i < layer.states.size(); ++i) results.push_back(stack(parts[i], 0));
  return results;
}

Values run_layer(Call& in, const Layer& layer) {
  const bool usual = activation_names(in, layer.op) == usual_activations(layer.op) && !in.has("clip") && !in.has(7) &&
                     !in.flag("input_forget") && (layer.op.cell != Cell::gru || in.flag("linear_before_reset"));
  if (!usual || layer.scales) return spell_layer(in, layer);
  Values inputs = {layer.projected, layer.weights, layer.bias};
  inputs.insert(inputs.end(), layer.states.begin(), layer.states.end());
  if (layer.lengths) inputs.push_back(layer.lengths);
  return in.graph().add(layer.op, inputs).results();
}

Direction direction_of(Call& in) {
  const std::string_view name = in.choice("direction", {"forward", "reverse", "bidirectional"});
  return name == "forward" ? Direction::forward : name == "reverse" ? Direction::backward : Direction::both;
}

/// `layer` has its op and its weights so far. The input's weights are [directions * gates * H, inputs].
Values import_layer(Call& in, Layer layer, Value input, Value input_weights) {
  const bool batch_first = in.flag("layout");
  const auto swap_first_axes = [](Value x, bool swaps) { return swaps ? transpose(x, {1, 0, 2}) : x; };
  const Value x = swap_first_axes(input, !batch_first);
  if (in.has(4)) layer.lengths = cast(checked_lengths(in, in[4], x.size(1)), in[4].dtype());
  const Dim directions = layer.op.directions();
  const Dim& units = layer.weights.size(2);
  const Dim width = units * layer.op.gates();
  if (in.has("hidden_size")) in.require_equal(units, in.integer("hidden_size"), "R must match hidden_size");

  const Value biases =
      in.has(3) ? with_shape(in[3], {directions, width * 2}) : filled(in.graph(), x.dtype(), {directions, width * 2});
  const Value projected = add_op(ops::MatMul{}, {x, input_weights, flatten(slice(biases, 1, 0, width))});
  layer.projected = reshape(projected, {x.size(0), x.size(1), directions, width});
  layer.bias = slice(biases, 1, width, width);
  for (int position = 5; position < 5 + layer.op.states(); ++position) {
    layer.states.push_back(in.has(position) ? swap_first_axes(in[position], batch_first)
                                            : filled(in.graph(), x.dtype(), {directions, x.size(0), units}));
  }

  Values results = run_layer(in, layer);
  if (!batch_first) results[0] = transpose(results[0], {1, 2, 0, 3});
  for (size_t i = 1; i < results.size(); ++i) {
    // As in onnxruntime, a sequence of no steps ends in zeros, and not in its first state.
    if (layer.lengths && in.has(4 + i)) results[i] = select(along(less(0, layer.lengths), 1, 3), results[i], 0);
    results[i] = swap_first_axes(results[i], batch_first);
  }
  return results;
}

void require_layer_ranks(Call& in) {
  for (size_t position = 0; position < 3; ++position) require_rank(in[position], 3, 3, "each of X, W and R");
}

Value merge_directions(Value weights) { return reshape(weights, {weights.size(0) * weights.size(1), weights.size(2)}); }

template <Cell cell>
Values recurrent(Call& in) {
  require_layer_ranks(in);
  return import_layer(in, {.op = {cell, direction_of(in)}, .weights = in[2]}, in[0], merge_directions(in[1]));
}

/// Its weights are transposed, and have a scale and a zero point for each direction or for each of its gates' units.
Values dynamic_quantize_lstm(Call& in) {
  require_layer_ranks(in);
  const Value weights = transpose(in[1], {0, 2, 1});
  const auto per_row = [&](Value x) {
    return flatten(broadcast(x.rank() == 2 ? x : along(x, 0, 2), sizes_between(weights, 0, 2)));
  };
  const Layer layer = {
      .op = {Cell::lstm, direction_of(in)}, .weights = transpose(in[2], {0, 2, 1}), .scales = in[10], .zeros = in[11]};
  return import_layer(in, layer, rounded_by_range(in[0]),
                      dequantize_along(merge_directions(weights), per_row(in[8]), per_row(in[9]), 0));
}

constexpr Operator recurrent_table[] = {
    {"GRU", recurrent<Cell::gru>, 6,
     "activation_alpha activation_beta activations clip direction hidden_size layout "
     "linear_before_reset",
     "Runs step by step with clip, other activations or linear_before_reset=0."},
    {"LSTM", recurrent<Cell::lstm>, 8,
     "activation_alpha activation_beta activations clip direction hidden_size input_forget layout",
     "Runs step by step with clip, other activations, peepholes or input_forget."},
    {"RNN", recurrent<Cell::plain>, 6, "activation_alpha activation_beta activations clip direction hidden_size layout",
     "Runs step by step with clip or other activations."},
    {"com.microsoft.DynamicQuantizeLSTM", dynamic_quantize_lstm, 12,
     "activation_alpha activation_beta activations clip direction hidden_size input_forget",
     "Runs step by step, since each step quantises its state."},
};

}  // namespace

Operators recurrent_operators() { return recurrent_table; }

}  // namespace ingot::onnx
