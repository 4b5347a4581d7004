#include "formula.hpp"

#include <bit>
#include <ingot/ingot.hpp>
#include <numeric>

#include "names.hpp"

namespace ingot::cudnn {
namespace {

DataType element_type(const Layout& layout) {
  return layout.type == CUDNN_DATA_FLOAT  ? INGOT_FLOAT32
         : layout.type == CUDNN_DATA_HALF ? INGOT_FLOAT16
                                          : INGOT_BFLOAT16;
}

Term transposed(Term term, const Ints& order) {
  return std::ranges::is_sorted(order) ? term : apply("Transpose", {term}, {{"perm", order}});
}

Value add_operator(Network& network, const Recipe::Step& step, const std::vector<Value>& earlier) {
  std::vector<Value> inputs;
  for (const int64_t input : step.inputs) inputs.push_back(earlier[input]);
  std::vector<Attribute> attributes;
  for (const auto& [name, values, is_list] : step.settings) {
    attributes.push_back(is_list ? Attribute(std::string(name), values) : Attribute(std::string(name), values[0]));
  }
  return network.add(std::string(step.op), inputs, attributes);
}

}  // namespace

void Recipe::add_to(Network& network) const {
  std::vector<Value> values;
  for (const Step& step : steps) {
    const std::string name = joined(step.op, '_', values.size());
    Value value;
    if (step.op == "input") {
      value = network.add_input(name, step.type, {step.numbers.begin(), step.numbers.end()});
    } else if (step.op == "output") {
      network.add_output(name, values[step.inputs[0]]);
    } else if (step.op == "number") {
      value = network.add_constant(Tensor(INGOT_FLOAT64, {}, step.numbers.data()).convert(step.type));
    } else if (step.op == "integers") {
      value = network.add_constant(Tensor::of({std::ssize(step.numbers)}, step.numbers));
    } else {
      value = add_operator(network, step, values);
    }
    values.push_back(value);
  }
}

Operand::Operand(const Layout* described, const void* data, const char* label)
    : layout(described), address(static_cast<std::byte*>(const_cast<void*>(data))), name(label) {
  require(layout != nullptr, "the descriptor of ", name, " is null");
  require(address != nullptr, name, " is null");
  require_computable(*layout, name);
}

void require_computable(const Layout& layout, const char* name) {
  require(layout.rank() > 0, "the descriptor of ", name, " has not been set");
  require_support(
      layout.type == CUDNN_DATA_FLOAT || layout.type == CUDNN_DATA_HALF || layout.type == CUDNN_DATA_BFLOAT16, name,
      " is ", name_of(layout.type), ", but only FLOAT, HALF and BFLOAT16 are supported");
  require_support(std::ranges::min(layout.strides) > 0, name, " has a negative stride among ", layout.strides);
}

Blend blend_of(const void* alpha, const void* beta) {
  return {given(static_cast<const float*>(alpha), "alpha"), given(static_cast<const float*>(beta), "beta")};
}

void require_same_sizes(const Operand& first, const Operand& second) {
  require(first.layout->sizes == second.layout->sizes, first.name, " is ", first.layout->sizes, ", but ", second.name,
          " is ", second.layout->sizes);
}

void require_broadcast(const Operand& part, const Operand& whole) {
  const auto fits = [](int64_t size, int64_t full) { return size == 1 || size == full; };
  require(std::ranges::equal(part.layout->sizes, whole.layout->sizes, fits), part.name, " is ", part.layout->sizes,
          ", which cannot be repeated to fill ", whole.name, ", which is ", whole.layout->sizes);
}

Term Formula::add(Recipe::Step step) {
  if (recipe_.steps.empty()) recipe_.steps.reserve(16);
  recipe_.steps.push_back(std::move(step));
  return {this, std::ssize(recipe_.steps) - 1};
}

Term Formula::read_stored(const Operand& operand) {
  const Layout& layout = *operand.layout;
  const Ints order = layout.memory_order();
  Ints shape(order.size());
  Ints back(order.size());
  for (int place = 0; place < layout.rank(); ++place) {
    shape[place] = layout.sizes[order[place]];
    back[order[place]] = place;
  }
  inputs_.push_back({&layout, operand.address});
  return transposed(add({.op = "input", .type = element_type(layout), .numbers = std::move(shape)}), back);
}

Term Formula::read(const Operand& operand) { return widened(read_stored(operand)); }

void Formula::write(Term result, const Operand& operand, Blend blend) {
  result = scale(result, blend.alpha);
  if (blend.beta != 0) result = result + scale(read(operand), blend.beta);
  const Term stored = transposed(cast(result, element_type(*operand.layout)), operand.layout->memory_order());
  outputs_.push_back({operand.layout, operand.address});
  add({"output", {stored.step}});
}

Term Formula::apply(std::string_view op, std::initializer_list<Term> inputs, std::vector<Setting> settings) {
  Ints steps;
  for (const Term input : inputs) steps.push_back(input.step);
  const int32_t type = recipe_.steps[op == "Where" ? steps.back() : steps.front()].type;
  return add({op, std::move(steps), std::move(settings), type});
}

Term Formula::cast(Term term, int32_t type) {
  const Recipe::Step& step = recipe_.steps[term.step];
  if (step.type == type) return term;
  const bool was_widened = step.op == "Cast" && step.type == INGOT_FLOAT32;
  if (was_widened && recipe_.steps[step.inputs[0]].type == type) return {this, step.inputs[0]};
  return add({"Cast", {term.step}, {{"to", type}}, type});
}

Term Formula::number(double value) {
  return add({.op = "number", .type = INGOT_FLOAT32, .numbers = {std::bit_cast<int64_t>(value)}});
}

Term Formula::integers(Ints values) {
  return add({.op = "integers", .type = INGOT_INT64, .numbers = std::move(values)});
}

Term Formula::scale(Term term, float factor) {
  if (factor == 1) return term;
  inputs_.push_back({.factor = factor});
  return term * add({.op = "input", .type = INGOT_FLOAT32});
}

Term widened(Term term) { return term.formula->cast(term, INGOT_FLOAT32); }

Term slice(Term term, const Ints& starts, const Ints& ends, int64_t step) {
  Formula& formula = *term.formula;
  Ints axes(starts.size());
  std::iota(axes.begin(), axes.end(), 2);
  return apply("Slice", {term, formula.integers(starts), formula.integers(ends), formula.integers(axes),
                         formula.integers(Ints(axes.size(), step))});
}

}  // namespace ingot::cudnn
