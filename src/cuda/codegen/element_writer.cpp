#include "cuda/codegen/element_writer.hpp"

#include <algorithm>
#include <bit>

#include "cuda/codegen/overflow.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "graph/quantized.hpp"
#include "passes/driver/operands.hpp"
#include "passes/fusion/grouping.hpp"

namespace ingot::cuda {
namespace {

std::string pack_type(DType dtype, int width) { return text("Pack<{}, {}>", stored_name(computed_type(dtype)), width); }

std::string literal(const Tensor& scalar) {
  const DType dtype = computed_type(scalar.dtype());
  if (dtype == DType::f32)
    return text("__uint_as_float({:#x}u)", std::bit_cast<uint32_t>(static_cast<float>(scalar.number(0))));
  if (dtype == DType::f64) return text("__longlong_as_double({:#x}ull)", std::bit_cast<uint64_t>(scalar.number(0)));
  if (dtype == DType::f8e4m3) return text("f8e4m3({:#x})", static_cast<int>(scalar.bytes()[0]));
  return text("{}({:#x}ull)", stored_name(dtype), static_cast<uint64_t>(scalar.integer(0)));
}

/// Each quantised layer has scales of its own. Passed as arguments, they leave layers free to share a kernel.
bool may_be_a_scale(Value constant) {
  const auto is_quantized_node = [](const Node& node) { return is_quantized(node.types[0].dtype); };
  return constant.dtype() == DType::f32 && scalar_of(constant) != 0 &&
         std::ranges::any_of(constant.node->graph->nodes(), is_quantized_node);
}

/// Finds the x of x * sigmoid(x), or gives null.
Value operand_of_silu(Value value) {
  if (!is_a(Function::mul, value)) return {};
  for (const size_t gate : {0, 1}) {
    const Value x = value.input(1 - gate);
    if (is_a(Function::sigmoid, value.input(gate)) && value.input(gate).input(0) == x) return x;
  }
  return {};
}

bool is_relu(Value value) {
  return is_a(Function::max, value) && scalar_of(value.input(1)) == 0 && value.input(0).type() == value.type();
}

/// Finds the x of a 16-bit min(max(x, 0), cap), such as ReLU6, or gives null.
Value operand_of_capped_relu(Value value) {
  const bool caps = is_a(Function::min, value) && is_literal(value.input(1)) && scalar_of(value.input(1)) > 0;
  return caps && computed_type(value.dtype()) != value.dtype() && is_relu(value.input(0)) ? value.input(0).input(0)
                                                                                          : Value();
}

}  // namespace

std::string ElementWriter::key_of(Value value, const Affine& index) {
  std::string key = text("value {}.{} at {} step {}", value.node->id, value.index, index.offset, index.step);
  for (const auto& [local, coefficient] : index.terms) key += text(", {} times {}", local, coefficient);
  return key;
}

std::string ElementWriter::declare(DType dtype, bool is_vector) {
  std::string name = fresh_name("v");
  widths_[name] = is_vector ? width() : 1;
  line(text("{} {};", pack_type(dtype, widths_[name]), name));
  return name;
}

void ElementWriter::assign(const std::string& pack, const std::string& element) {
  line(text("EACH(e, {}) {}[e] = {};", widths_.at(pack), pack, element));
}

std::string ElementWriter::make(DType dtype, bool is_vector, const std::string& element) {
  std::string name = declare(dtype, is_vector);
  assign(name, element);
  return name;
}

std::string ElementWriter::element_index(const Affine& index) {
  return index.is_vector() ? text("{} + e * {}", print(index), source().expression(index.step)) : print(index);
}

std::string ElementWriter::element_by_element(DType dtype, const Affine& index,
                                              const std::function<std::string(const Affine&)>& compute_element) {
  std::string name = declare(dtype, true);
  const std::string counter = fresh_name("e");
  line(text("{}[{}] = {}[0];", name, counter, compute_element(open_element_loop(index, counter))));
  close_block();
  return name;
}

void ElementWriter::provide(std::string_view name, Value value, const Affine& index) {
  add_parameter(text("const {}& {}", pack_type(value.dtype(), width()), name));
  widths_[std::string(name)] = width();
  remember(key_of(value, index), std::string(name));
}

void ElementWriter::provide_row(std::string_view name, Value norm) {
  add_function_parameter(name);
  row_result_ = norm;
  row_function_ = name;
}

void ElementWriter::ignore(Value value, const Affine& index) {
  remember(key_of(value, index), make(value.dtype(), false, "0"));
}

std::string ElementWriter::compute(Value value, const Affine& index) {
  const std::string key = key_of(value, index);
  if (const std::string* known = recall(key)) return *known;
  std::optional<std::string> name = try_compute(value, index);
  if (!name) name = element_by_element(value.dtype(), index, [&](const Affine& one) { return compute(value, one); });
  remember(key, *name);
  return *name;
}

std::optional<std::string> ElementWriter::try_compute(Value value, const Affine& index) {
  const Op& op = value.node->op;
  if (value.type().count() == 0) return make(value.dtype(), false, "0");
  if (std::optional<std::string> lane = try_lane(value, index)) return lane;
  if (op.as<ops::Input>()) return load(value, index);
  if (value == row_result_) return compute_in_row(value, index);
  if (const auto* constant = op.as<ops::Constant>()) {
    return make(value.dtype(), false,
                may_be_a_scale(value) ? source().passed_number(static_cast<float>(constant->value.number(0)))
                                      : literal(constant->value));
  }
  if (op.as<ops::Sizes>()) return compute_sizes(value, index);
  if (op.as<ops::Iota>()) return make(value.dtype(), index.is_vector(), element_index(index));
  if (op.as<ops::Reshape>()) return compute(value.input(0), index);
  if (op.role() == Role::elementwise) return compute_elementwise(value, index);
  if (op.role() == Role::view)
    return try_restrided(value.input(0), View::whole(value.input(0)).then(op).value(), index);
  if (const auto* concat = op.as<ops::Concat>()) return try_concat(value, concat->axis, index);
  if (const auto* gather = op.as<ops::Gather>()) return try_gather(value, gather->axis, index);
  if (op.as<ops::Pad>()) return try_pad(value, index);
  if (prefetches_) return make(value.dtype(), false, "0");
  fail(Fault::internal, "a kernel cannot compute {} element by element", op.name());
}

std::string ElementWriter::load(Value input, const Affine& index) {
  if (prefetches_) {
    if (prefetches_(input))
      line(text("ptx::prefetch_global_l1({} + ({}));", source().input_pointer(input), print(index)));
    return make(input.dtype(), index.is_vector(), "0");
  }
  const std::string pointer = source().input_pointer(input);
  if (index.step != 1 || !is_multiple(index, width())) {
    return make(input.dtype(), index.is_vector(), text("widen({}[{}])", pointer, element_index(index)));
  }
  std::string name = declare(input.dtype(), true);
  line(text("{} = load<{}>({} + ({}));", name, width(), pointer, print(index)));
  return name;
}

std::string ElementWriter::compute_in_row(Value norm, const Affine& index) {
  const std::string x = compute(norm.input(0), index);
  return make(norm.dtype(), widths_.at(x) > 1, text("{}(at({}, e), 0)", row_function_, x));
}

std::string ElementWriter::compute_sizes(Value value, const Affine& index) {
  std::vector<std::string> elements;
  for (const Dim& size : value.as<ops::Sizes>()->values) elements.push_back(source().expression(size, Indices::wide));
  const std::string table = fresh_name("table");
  line(text("const i64 {}[] = {{{}}};", table, join(elements)));
  return make(value.dtype(), index.is_vector(), text("{}[{}]", table, element_index(index)));
}

std::optional<std::string> ElementWriter::try_restrided(Value value, const View& view, const Affine& index) {
  const std::optional<Affine> moved = restride(index, view.shape, view.strides);
  if (!moved) return std::nullopt;
  return compute(value, *moved + view.offset);
}

std::string ElementWriter::compute_elementwise(Value value, const Affine& index) {
  if (const std::optional<Unrounded> unrounded = Unrounded::of(value)) {
    const Value unclamped = value.input(0).input(0).input(0);
    const std::string real = compute(unrounded->zero ? unclamped : unrounded->count, index);
    std::string name = declare(value.dtype(), widths_.at(real) > 1);
    line(text("{} = saturate<{}>({});", name, stored_name(value.dtype()), real));
    return name;
  }
  if (is_rounding_cast(value)) {
    check_overflow(value, index);
  } else if (value.as<ops::Cast>() && computed_type(value.dtype()) != value.dtype()) {
    return compute(value.input(0), index);
  }
  if (const Value x = operand_of_silu(value)) {
    const std::string name = compute(x, index);
    return make(value.dtype(), widths_.at(name) > 1,
                text("Math<{}>::silu(at({}, e))", stored_name(value.dtype()), name));
  }
  if (const Value x = operand_of_capped_relu(value)) {
    // With the ReLU last, it is free as part of the conversion to 16 bits.
    const std::string name = compute(x, index);
    return make(value.dtype(), widths_.at(name) > 1,
                text("Exact::max(Exact::min(at({}, e), {}), 0.0f)", name, literal(*constant_of(value.input(1)))));
  }
  bool is_vector = false;
  std::vector<std::string> arguments;
  for (const Value operand : value.node->inputs) {
    const View spread = View::whole(operand).then(ops::Broadcast{value.shape()}).value();
    std::optional<std::string> name =
        operand.shape() == value.shape() ? compute(operand, index) : try_restrided(operand, spread, index);
    if (!name)
      name = element_by_element(operand.dtype(), index,
                                [&](const Affine& one) { return try_restrided(operand, spread, one).value(); });
    is_vector |= widths_.at(*name) > 1;
    arguments.push_back(text("at({}, e)", *name));
  }
  if (is_a(Function::check_index, value) && !prefetches_) {
    return make(value.dtype(), is_vector, text("checks.check_index({})", join(arguments)));
  }
  if (is_a(Function::check_index, value)) return make(value.dtype(), is_vector, arguments[0]);
  const auto* elementwise = value.as<ops::Elementwise>();
  const std::string function =
      elementwise != nullptr
          ? text("Math<{}>::{}", stored_name(value.node->inputs.back().dtype()), elementwise->function)
          : text("convert<{}>", stored_name(value.dtype()));
  return make(value.dtype(), is_vector, text("{}({})", function, join(arguments)));
}

void ElementWriter::check_overflow(Value value, const Affine& index) {
  if (prefetches_ || !needs_overflow_check(source().job(), value)) return;
  const Value real = is_rounding_cast(value) ? value.input(0) : value;
  // A ReLU is free as part of the conversion to f16, but only if nothing else reads its result.
  const bool is_bounded_below =
      is_relu(real) || is_a(Function::gelu, real) || is_a(Function::gelu_tanh, real) || operand_of_silu(real);
  line(text("checks.check_{}overflow({});", is_bounded_below ? "upward_" : "",
            compute(is_relu(real) ? real.input(0) : real, index)));
}

void ElementWriter::finish_with(std::string_view name, const Values& values, const Affine& index) {
  std::vector<std::string> packs;
  std::string members;
  for (const Value value : values) {
    const std::string pack = compute(value, index);
    if (is_stored(value) && !is_rounding_cast(value)) check_overflow(value, index);
    members += text("{} output{}; ", pack_type(value.dtype(), width()), packs.size());
    packs.push_back(make(value.dtype(), true, text("at({}, e)", pack)));
  }
  if (values.size() > 1) line(text("struct Outputs {{ {}}};", members));
  line(text(values.size() > 1 ? "return Outputs{{{}}};" : "return {};", join(packs)));
  finish(values.size() > 1 ? "auto" : pack_type(values[0].dtype(), width()), name);
}

void ElementWriter::finish_prefetching(std::string_view name, Value value, const Affine& index, bool only_fixed) {
  prefetches_ = [&](Value input) { return !only_fixed || source().job().is_fixed(input); };
  compute(value, index);
  finish("void", name);
}

}  // namespace ingot::cuda
