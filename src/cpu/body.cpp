#include "cpu/body.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/error.hpp"
#include "cpu/indexing.hpp"
#include "cpu/quantized_gemms.hpp"
#include "graph/ops/decoding.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "graph/quantized.hpp"
#include "graph/view.hpp"
#include "passes/fusion/fusion.hpp"
#include "reference/reference.hpp"

namespace ingot::cpu {
namespace {

bool can_move(const Type& type) { return type.is_tensor() && type.dtype != DType::string && bits_of(type.dtype) >= 8; }

Array operand(int64_t number, Value value, const Bindings& bindings) {
  return {Layout::dense(evaluate(value.shape(), bindings)), {Buffer::Kind::operand, number}, value.dtype()};
}

/// Turns a body's nodes into lazy tensors, in order. The anchor's results stand for memory that its kernel fills, so
/// the epilogue is known before the kernel is planned.
class Planner {
 public:
  Planner(Program& program, const Graph& body, const Bindings& bindings, bool checks_overflow)
      : builder_(program, checks_overflow), checks_overflow_(checks_overflow), body_(body), bindings_(bindings) {
    for (const Value input : body.inputs()) inputs_.push_back(operand(std::ssize(inputs_), input, bindings));
    for (const Graph::Output& output : body.outputs()) {
      outputs_.push_back(operand(std::ssize(inputs_) + std::ssize(outputs_), output.value, bindings));
    }
  }

  void plan(const std::optional<Array>& weights) {
    const Node* anchor = anchor_of(body_);
    const auto is_empty = [&](Value input) { return input.type().count().evaluate(bindings_) == 0; };
    if (anchor != nullptr && std::ranges::any_of(anchor->inputs, is_empty)) return use_reference();

    for (size_t i = 0; i < inputs_.size(); ++i) values_[body_.inputs()[i]] = Lazy::of(inputs_[i]);
    for (const Node& node : body_.nodes()) {
      if (&node == anchor) {
        place_results(node);
      } else if (!node.op.as<ops::Input>()) {
        values_[node.result()] = injective(node);
      }
    }
    if (anchor != nullptr) plan_anchor(*anchor, weights);
    for (size_t i = 0; i < outputs_.size(); ++i) builder_.store(values_.at(body_.outputs()[i].value), outputs_[i]);
  }

 private:
  std::vector<Lazy> inputs_of(const Node& node) const {
    std::vector<Lazy> inputs;
    inputs.reserve(node.inputs.size());
    for (const Value input : node.inputs) inputs.push_back(values_.at(input));
    return inputs;
  }

  Lazy injective(const Node& node) {
    const Op& op = node.op;
    const std::vector<Lazy> in = inputs_of(node);
    const Ints shape = evaluate(node.types[0].shape, bindings_);
    if (const auto* constant = op.as<ops::Constant>()) return builder_.constant(constant->value);
    if (const auto* elementwise = op.as<ops::Elementwise>()) return builder_.apply(elementwise->function, in, shape);
    if (is_rounding_cast(node.result())) return builder_.rounded(builder_.cast(in[0], node.types[0].dtype));
    if (const auto* cast = op.as<ops::Cast>()) return builder_.cast(in[0], cast->to);
    if (const auto* transpose = op.as<ops::Transpose>()) return builder_.transpose(in[0], transpose->order);
    if (const auto* slice = op.as<ops::Slice>()) return sliced(in[0], *slice, shape);
    if (op.as<ops::Reshape>()) return in[0].reshaped(shape);
    if (op.as<ops::Broadcast>()) return builder_.broadcast(in[0], shape);
    if (!in.empty()) return Lazy::of(indexed(node, in), node.types[0].dtype);
    // What follows from sizes alone is a constant of this program.
    Bindings bindings = bindings_;
    return builder_.constant(reference::evaluate(op, {}, bindings)[0]);
  }

  Lazy sliced(Lazy x, const ops::Slice& slice, const Ints& shape) {
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      x = builder_.slice(x, axis, slice.starts[axis].evaluate(bindings_), shape[axis], slice.steps[axis]);
    }
    return x;
  }

  Array indexed(const Node& node, const std::vector<Lazy>& in) {
    const DType dtype = node.types[0].dtype;
    const bool is_output = node.result() == body_.outputs()[0].value;
    const auto place = [&](DType held) {
      return is_output && held == dtype ? outputs_[0] : scratch_for(node.result(), held);
    };
    if (const auto* op = node.op.as<ops::Gather>()) {
      const Array data = builder_.in_memory(in[0]);
      Array to = place(data.dtype);
      gather(builder_, data, in[1], op->axis, to);
      return to;
    }
    // An integer's carrier is up to eight times as wide, and loses nothing by waiting.
    Array to = place(is_output || is_integer(dtype) ? dtype : carrier_of(dtype));
    if (const auto* op = node.op.as<ops::Concat>()) concat(builder_, in, op->axis, to);
    if (const auto* op = node.op.as<ops::Pad>()) pad(builder_, in[0], in[1], evaluate(op->before, bindings_), to);
    return to;
  }

  Array scratch_for(Value value, DType held) {
    return builder_.program().scratch(held, evaluate(value.shape(), bindings_));
  }

  /// The epilogue works in place where the output's type allows it.
  void place_results(const Node& anchor) {
    for (const Value result : anchor.results()) {
      const bool only_moves = pools_whole_words(anchor) || anchor.op.as<ops::Write>();
      const DType carrier = only_moves ? result.dtype() : carrier_of(result.dtype());
      const Array& output = outputs_[result.index];
      results_.push_back(output.dtype == carrier ? output.shaped(evaluate(result.shape(), bindings_))
                                                 : scratch_for(result, carrier));
      // Integers have yet to wrap round, which a cast does.
      const Array& held = results_.back();
      values_[result] =
          carrier == DType::i64 ? builder_.cast(Lazy::of(held), result.dtype()) : Lazy::of(held, result.dtype());
    }
  }

  void plan_anchor(const Node& node, const std::optional<Array>& weights) {
    const Kernel& kernel = *find_kernel(node.op);
    Lazy& output = values_.at(body_.outputs()[0].value);
    Anchor anchor{node,     bindings_, builder_,   inputs_of(node), weights.value_or(Array()), weights.has_value(),
                  results_, output,    outputs_[0]};
    if (kernel.pack != nullptr && !weights) {
      anchor.weights = kernel.pack(node, builder_, anchor.inputs[1], false, in_scratch(builder_.program()));
    }
    kernel.plan(anchor);
    output = anchor.output;
  }

  /// A sum of nothing is rare and cheap, and leaving it to the reference spares every kernel the case.
  void use_reference() {
    auto work = [&body = body_, bindings = bindings_, inputs = inputs_, outputs = outputs_, checks = checks_overflow_](
                    const Frame& frame, int64_t) {
      std::vector<Tensor> tensors;
      tensors.reserve(inputs.size());
      for (const Array& input : inputs) tensors.emplace_back(input.dtype, input.sizes, frame.base(input), nullptr);
      const std::vector<Tensor> results = reference::evaluate_body(body, tensors, bindings, checks);
      for (size_t i = 0; i < results.size(); ++i)
        std::ranges::copy(results[i].bytes(), frame.base<std::byte>(outputs[i]));
    };
    builder_.program().add_pass(1, 1, std::move(work));
  }

  Builder builder_;
  bool checks_overflow_;
  const Graph& body_;
  const Bindings& bindings_;
  std::vector<Array> inputs_;
  std::vector<Array> outputs_;
  std::vector<Array> results_;
  std::unordered_map<Value, Lazy> values_;
};

/// The weights that the body's anchor packs, if they are one view of an input whatever the symbols are.
std::optional<View> view_to_pack(const Graph& body) {
  const Node* anchor = anchor_of(body);
  if (anchor == nullptr || find_kernel(anchor->op)->pack == nullptr) return std::nullopt;
  const std::optional<View> view = view_of(anchor->inputs[1]);
  const auto is_constant = [](const Shape& shape) { return std::ranges::all_of(shape, &Dim::is_constant); };
  const bool serves = view && view->base.as<ops::Input>() && view->offset.is_constant() && is_constant(view->shape) &&
                      is_constant(view->strides) && product(view->shape) != 0;
  return serves ? view : std::nullopt;
}

}  // namespace

bool accepts(const Simd& simd, const Node& node) {
  if (!std::ranges::all_of(node.types, can_move) || !std::ranges::all_of(node.inputs, can_move, &Value::type)) {
    return false;
  }
  const Op& op = node.op;
  if (const auto* elementwise = op.as<ops::Elementwise>()) {
    return find_function(simd, elementwise->function, node.inputs.back().dtype()) != nullptr;
  }
  if (const auto* cast = op.as<ops::Cast>()) {
    const DType from = node.inputs[0].dtype();
    if (from == DType::f8e4m3) return has_arithmetic(cast->to) && is_float(cast->to);
    return has_arithmetic(from) && (has_arithmetic(cast->to) || cast->to == DType::f8e4m3);
  }
  if (is_quantized_gemm(node)) return has_integer_kernel(node);
  if (pools_whole_words(node)) return true;
  if (op.as<ops::Gather>()) return has_arithmetic(node.inputs[1].dtype());
  if (op.role() == Role::view || op.as<ops::Concat>() || op.as<ops::Pad>() || node.inputs.empty()) return true;

  const Kernel* kernel = find_kernel(op);
  return kernel != nullptr && (kernel->takes_integers || is_float(node.inputs[0].dtype())) &&
         std::ranges::all_of(node.inputs, has_arithmetic, &Value::dtype);
}

std::optional<Array> pack_fixed_weights(Program& program, const Graph& body, std::span<const void* const> fixed_inputs,
                                        const Allocate& allocate) {
  const std::optional<View> view = view_to_pack(body);
  if (!view) return std::nullopt;
  const void* data = fixed_inputs[std::ranges::find(body.inputs(), view->base) - body.inputs().begin()];
  if (data == nullptr) return std::nullopt;
  const Layout layout{view->offset.constant(), evaluate(view->shape, {}), evaluate(view->strides, {})};
  const Array weights{layout, {.constant = const_cast<void*>(data)}, view->base.dtype()};
  const Node& anchor = *anchor_of(body);
  Builder builder(program);
  return find_kernel(anchor.op)->pack(anchor, builder, Lazy::of(weights), true, allocate);
}

bool is_only_packed(const Graph& body, Value input) {
  if (!view_to_pack(body) || anchor_of(body)->inputs[1] != input) return false;
  int64_t readers = std::ranges::count(body.outputs(), input, &Graph::Output::value);
  for (const Node& node : body.nodes()) readers += std::ranges::count(node.inputs, input);
  return readers == 1;
}

void plan_body(Program& program, const Graph& body, const Bindings& bindings, const std::optional<Array>& weights,
               bool checks_overflow) {
  Planner(program, body, bindings, checks_overflow).plan(weights);
}

}  // namespace ingot::cpu
