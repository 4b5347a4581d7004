#include <numbers>

#include "passes/driver/operands.hpp"
#include "passes/driver/pattern.hpp"
#include "passes/rules/rules.hpp"

namespace ingot {
namespace {

using pattern::Match;
using pattern::Pattern;

constexpr double root_of_half = std::numbers::sqrt2 / 2;
constexpr double root_of_two_over_pi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

/// `replace` returns null to decline.
Rule recognise(std::string_view name, std::vector<Pattern> spellings, std::function<Value(const Match&)> replace) {
  return {name, [spellings = std::move(spellings), replace = std::move(replace)](const Node& node, const Uses&) {
            const auto found = node.types.size() == 1 ? pattern::match(node.result(), spellings) : std::nullopt;
            const Value replacement = found ? replace(*found) : Value();
            return replacement && replacement.type() == node.types[0] ? Values{replacement} : Values();
          }};
}

Rule gelu() {
  const Pattern x = pattern::variable(0);
  return recognise("gelu", {0.5 * x * (1 + erf(x * root_of_half)), x * (0.5 + 0.5 * erf(x * root_of_half))},
                   [x](const Match& found) { return apply(Function::gelu, {found[x]}); });
}

Rule gelu_tanh() {
  const Pattern x = pattern::variable(0);
  return recognise("gelu-tanh",
                   {0.5 * x * (1 + tanh(root_of_two_over_pi * (x + 0.044715 * x * x * x))),
                    0.5 * x * (1 + tanh(root_of_two_over_pi * x * (1 + 0.044715 * x * x)))},
                   [x](const Match& found) { return apply(Function::gelu_tanh, {found[x]}); });
}

Rule rms_norm() {
  const Pattern x = pattern::variable(0);
  const Pattern epsilon = pattern::variable(1);
  const Pattern root = sqrt(mean(x * x) + epsilon);
  return recognise("rms-norm", {x / root, x * (1 / root)}, [x, epsilon](const Match& found) {
    const std::optional<double> number = scalar_of(found[epsilon]);
    return number ? add_op(ops::Normalize{*found.axes, *number, false}, {found[x]}) : Value();
  });
}

/// A layer norm is the RMS norm of x - mean(x).
Value center_norm(Value result, const Uses& /*uses*/) {
  const auto* norm = result.as<ops::Normalize>();
  if (!norm) return {};
  const Pattern x = pattern::variable(0);
  const Pattern centered = x - mean(x);
  const auto found = pattern::match(result.input(0), {&centered, 1});
  if (!found || *found->axes != norm->axes) return {};
  return add_op(ops::Normalize{norm->axes, norm->epsilon, true}, {(*found)[x]});
}

Rule softmax() {
  const Pattern x = pattern::variable(0);
  const Pattern power = exp(x - largest(x));
  return recognise("softmax", {power / sum(power), exp(x) / sum(exp(x))}, [x](const Match& found) {
    return found.axes->size() == 1 ? add_op(ops::Softmax{found.axes->front()}, {found[x]}) : Value();
  });
}

}  // namespace

Rules formula_rules() { return {gelu(), gelu_tanh(), rms_norm(), rule("layer-norm", center_norm), softmax()}; }

}  // namespace ingot
