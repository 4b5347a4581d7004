#pragma once

#include <array>
#include <optional>

#include "graph/build.hpp"

// Formulas to look for in a graph. A sum matches in either order. A product matches however its factors are ordered and
// bracketed, and whether its numbers multiply or divide. Numbers match to the precision of their type.
namespace ingot::pattern {

struct Pattern {
  enum class Kind : uint8_t { variable, product, function, reduction };

  /// A number is a product of no factors.
  Pattern(double number) : coefficient(number) {}  // NOLINT(google-explicit-constructor)

  Kind kind = Kind::product;
  /// The number of the variable, the Function or the Reduction.
  int which = 0;
  double coefficient = 1;
  std::vector<Pattern> operands;
};

/// Matches any value, and the same one wherever it appears. `number` is 0 or 1.
Pattern variable(int number);
Pattern call(Function function, std::vector<Pattern> operands);
/// All the reductions of a pattern run over the same axes.
Pattern over_axes(Reduction reduction, const Pattern& x);

Pattern operator*(const Pattern& a, const Pattern& b);
inline Pattern operator+(const Pattern& a, const Pattern& b) { return call(Function::add, {a, b}); }
inline Pattern operator-(const Pattern& a, const Pattern& b) { return call(Function::sub, {a, b}); }
inline Pattern operator/(const Pattern& a, const Pattern& b) { return call(Function::div, {a, b}); }
inline Pattern erf(const Pattern& x) { return call(Function::erf, {x}); }
inline Pattern exp(const Pattern& x) { return call(Function::exp, {x}); }
inline Pattern sqrt(const Pattern& x) { return call(Function::sqrt, {x}); }
inline Pattern tanh(const Pattern& x) { return call(Function::tanh, {x}); }
inline Pattern sum(const Pattern& x) { return over_axes(Reduction::sum, x); }
inline Pattern mean(const Pattern& x) { return over_axes(Reduction::mean, x); }
inline Pattern largest(const Pattern& x) { return over_axes(Reduction::max, x); }

struct Match {
  std::array<Value, 2> variables;
  /// Of the reductions.
  const Ints* axes = nullptr;

  Value operator[](const Pattern& variable) const { return variables.at(variable.which); }
};

/// The first of the formulas that `value` fits.
std::optional<Match> match(Value value, std::span<const Pattern> formulas);

}  // namespace ingot::pattern
