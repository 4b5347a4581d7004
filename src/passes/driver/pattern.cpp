#include "passes/driver/pattern.hpp"

#include <algorithm>
#include <cmath>

#include "passes/driver/operands.hpp"

namespace ingot::pattern {
namespace {

constexpr int deepest_product = 3;

using Matches = std::vector<Match>;

Pattern make(Pattern::Kind kind, int which, std::vector<Pattern> operands) {
  Pattern result = 1;
  result.kind = kind;
  result.which = which;
  result.operands = std::move(operands);
  return result;
}

bool is_close(double found, double wanted, DType dtype) {
  const double tolerance = bits_of(dtype) >= 32 ? 2e-5 : 4e-3;
  return std::abs(found - wanted) <= tolerance * std::abs(wanted);
}

struct Product {
  double coefficient = 1;
  Values factors;
};

/// The ways to read `value` as a number times at most `most` factors.
std::vector<Product> readings(Value value, size_t most, int depth) {
  if (const auto number = value.rank() == 0 ? scalar_of(value) : std::nullopt) return {{*number, {}}};
  std::vector<Product> products = {{1, {value}}};
  if (depth == deepest_product) return products;
  if (const auto scaled = as_scaled(value)) {
    for (Product& product : readings(scaled->value, most, depth + 1)) {
      products.push_back({product.coefficient * scaled->factor, std::move(product.factors)});
    }
  } else if (is_a(Function::mul, value) && most > 1) {
    const std::vector<Product> rights = readings(value.input(1), most - 1, depth + 1);
    for (const Product& left : readings(value.input(0), most - 1, depth + 1)) {
      for (const Product& right : rights) {
        Product& both = products.emplace_back(Product{left.coefficient * right.coefficient, left.factors});
        both.factors.insert(both.factors.end(), right.factors.begin(), right.factors.end());
      }
    }
  }
  return products;
}

void extend(const Match& so_far, const Pattern& pattern, Value value, Matches& found);

void extend_in_order(const Match& so_far, std::span<const Pattern> patterns, std::span<const Value> values,
                     Matches& found) {
  if (patterns.empty()) return found.push_back(so_far);
  Matches firsts;
  extend(so_far, patterns.front(), values.front(), firsts);
  for (const Match& first : firsts) extend_in_order(first, patterns.subspan(1), values.subspan(1), found);
}

void extend_in_any_order(const Match& so_far, std::span<const Pattern> patterns, Values values, Matches& found) {
  const auto before = [](Value a, Value b) { return std::pair(a.node->id, a.index) < std::pair(b.node->id, b.index); };
  std::ranges::sort(values, before);
  for (bool more = true; more; more = std::ranges::next_permutation(values, before).found) {
    extend_in_order(so_far, patterns, values, found);
  }
}

void extend_variable(Match match, int number, Value value, Matches& found) {
  Value& bound = match.variables.at(number);
  if (bound && bound != value) return;
  bound = value;
  found.push_back(match);
}

void extend_product(const Match& so_far, const Pattern& pattern, Value value, Matches& found) {
  const size_t count = pattern.operands.size();
  for (Product& product : readings(value, count, 0)) {
    if (product.factors.size() != count || !is_close(product.coefficient, pattern.coefficient, value.dtype())) continue;
    extend_in_any_order(so_far, pattern.operands, std::move(product.factors), found);
  }
}

void extend_function(const Match& so_far, const Pattern& pattern, Value value, Matches& found) {
  const auto function = static_cast<Function>(pattern.which);
  if (!is_a(function, value)) return;
  if (function == Function::add) return extend_in_any_order(so_far, pattern.operands, value.node->inputs, found);
  extend_in_order(so_far, pattern.operands, value.node->inputs, found);
}

void extend_reduction(Match match, const Pattern& pattern, Value value, Matches& found) {
  const auto* reduce = value.as<ops::Reduce>();
  if (!reduce || reduce->reduction != static_cast<Reduction>(pattern.which)) return;
  if (match.axes && *match.axes != reduce->axes) return;
  match.axes = &reduce->axes;
  extend(match, pattern.operands.front(), value.input(0), found);
}

/// Adds to `found` each way in which `value` fits `pattern` and agrees with `so_far`.
void extend(const Match& so_far, const Pattern& pattern, Value value, Matches& found) {
  switch (pattern.kind) {
    case Pattern::Kind::variable: return extend_variable(so_far, pattern.which, value, found);
    case Pattern::Kind::product: return extend_product(so_far, pattern, value, found);
    case Pattern::Kind::function: return extend_function(so_far, pattern, value, found);
    case Pattern::Kind::reduction: return extend_reduction(so_far, pattern, value, found);
  }
}

}  // namespace

Pattern variable(int number) { return make(Pattern::Kind::variable, number, {}); }

Pattern call(Function function, std::vector<Pattern> operands) {
  return make(Pattern::Kind::function, static_cast<int>(function), std::move(operands));
}

Pattern over_axes(Reduction reduction, const Pattern& x) {
  return make(Pattern::Kind::reduction, static_cast<int>(reduction), {x});
}

Pattern operator*(const Pattern& a, const Pattern& b) {
  Pattern product = 1;
  for (const Pattern* side : {&a, &b}) {
    if (side->kind == Pattern::Kind::product) {
      product.coefficient *= side->coefficient;
      product.operands.insert(product.operands.end(), side->operands.begin(), side->operands.end());
    } else {
      product.operands.push_back(*side);
    }
  }
  return product;
}

std::optional<Match> match(Value value, std::span<const Pattern> formulas) {
  if (!is_float(value.dtype()) || !value.as<ops::Elementwise>()) return std::nullopt;
  Matches found;
  for (const Pattern& formula : formulas) {
    extend({}, formula, value, found);
    if (!found.empty()) return found.front();
  }
  return std::nullopt;
}

}  // namespace ingot::pattern
