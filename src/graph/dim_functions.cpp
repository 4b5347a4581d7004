// Division, min, max and broadcast of Dims: each simplifies as far as it can before it makes an Atom.
#include <algorithm>
#include <limits>
#include <numeric>

#include "base/hash.hpp"
#include "graph/dim.hpp"
#include "graph/integer.hpp"

namespace ingot {
namespace {

constexpr Bounds unbounded = {std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max()};

Dim make_atom(Atom::Kind kind, const Dim& left, const Dim& right, Bounds bounds) {
  if (bounds.low == bounds.high) return bounds.low;
  const uint64_t hash = hash_combine(hash_combine(static_cast<uint64_t>(kind), left.hash()), right.hash());
  return {0, {{1, {std::make_shared<Atom>(Atom{kind, {}, left, right, bounds, hash})}}}};
}

Dim make_symmetric_atom(Atom::Kind kind, const Dim& a, const Dim& b, Bounds bounds) {
  return compare(a, b) > 0 ? make_atom(kind, a, b, bounds) : make_atom(kind, b, a, bounds);
}

const Atom* atom_of_kind(const Dim& dim, Atom::Kind kind) {
  const Atom* atom = dim.as_atom();
  return atom && atom->kind == kind ? atom : nullptr;
}

bool has_operand(const Dim& dim, Atom::Kind kind, const Dim& operand) {
  const Atom* atom = atom_of_kind(dim, kind);
  return atom && (atom->left == operand || atom->right == operand);
}

Dim divide_by_constant(const Dim& a, int64_t divisor) {
  std::vector<Term> whole;
  std::vector<Term> rest;
  int64_t common = divisor;
  for (const Term& term : a.terms()) {
    if (term.coefficient % divisor == 0) {
      whole.push_back({term.coefficient / divisor, term.factors});
    } else {
      rest.push_back(term);
      common = std::gcd(common, term.coefficient % divisor);
    }
  }
  const Dim quotient(divide_down(a.constant_term(), divisor), std::move(whole));
  if (rest.empty()) return quotient;

  const int64_t leftover = (a.constant_term() % divisor + divisor) % divisor / common;
  for (Term& term : rest) term.coefficient /= common;
  divisor /= common;
  const Dim varying(0, std::move(rest));
  // Chains of strided windows stay one division deep.
  if (const Atom* inner = atom_of_kind(varying, Atom::Kind::floor_div); inner && inner->right.is_constant()) {
    return quotient + floor_div(inner->left + inner->right * leftover, inner->right * divisor);
  }
  const Dim dividend = varying + leftover;
  const Bounds range = dividend.bounds();
  const Bounds bounds = {range.low == unbounded.low ? range.low : divide_down(range.low, divisor),
                         range.high == unbounded.high ? range.high : divide_down(range.high, divisor)};
  return quotient + make_atom(Atom::Kind::floor_div, dividend, divisor, bounds);
}

/// Long division of polynomials; nothing if it leaves a remainder.
std::optional<Dim> divide_exactly(Dim dividend, const Dim& divisor) {
  const Term& lead = divisor.terms().front();
  Dim quotient;
  while (!dividend.is_constant()) {
    Term step = dividend.terms().front();
    if (step.coefficient % lead.coefficient != 0) return std::nullopt;
    step.coefficient /= lead.coefficient;
    for (const auto& factor : lead.factors) {
      const Dim wanted(0, {{1, {factor}}});
      const auto found = std::find_if(step.factors.begin(), step.factors.end(),
                                      [&](const auto& mine) { return Dim(0, {{1, {mine}}}) == wanted; });
      if (found == step.factors.end()) return std::nullopt;
      step.factors.erase(found);
    }
    const Dim part(0, {step});
    quotient += part;
    dividend = dividend - part * divisor;
  }
  return dividend == 0 ? std::optional(quotient) : std::nullopt;
}

}  // namespace

Dim floor_div(const Dim& a, const Dim& b) {
  if (b.is_constant()) {
    if (b == 0) return 0;
    return b.constant() < 0 ? floor_div(-a, -b) : divide_by_constant(a, b.constant());
  }
  int64_t content = b.constant_term();
  for (const Term& term : b.terms()) content = std::gcd(content, term.coefficient);
  if (const auto quotient = divide_exactly(a, floor_div(b, content))) return floor_div(*quotient, content);
  const bool natural = a.bounds().low >= 0 && b.bounds().low >= 0;
  return make_atom(Atom::Kind::floor_div, a, b, natural ? Bounds{0, a.bounds().high} : unbounded);
}

Dim ceil_div(const Dim& a, const Dim& b) {
  if (a.is_constant() || !b.is_constant() || b.constant() <= 0) return -floor_div(-a, b);
  return floor_div(a + (b.constant() - 1), b);
}

Dim floor_mod(const Dim& a, const Dim& b) { return a - floor_div(a, b) * b; }

Dim round_up(const Dim& a, const Dim& multiple) { return ceil_div(a, multiple) * multiple; }

bool known_at_most(const Dim& a, const Dim& b) {
  const Bounds left = a.bounds();
  const Bounds right = b.bounds();
  if (left.high <= right.low) return true;
  if (left.low > right.high) return false;
  if (!a.is_constant() && !b.is_constant() && (b - a).bounds().low >= 0) return true;
  if (const Atom* least = atom_of_kind(a, Atom::Kind::min)) {
    if (known_at_most(least->left, b) || known_at_most(least->right, b)) return true;
  }
  const Atom* most = atom_of_kind(b, Atom::Kind::max);
  return most && (known_at_most(a, most->left) || known_at_most(a, most->right));
}

Dim min(const Dim& a, const Dim& b) {
  if (known_at_most(a, b)) return a;
  if (known_at_most(b, a)) return b;
  const Bounds bounds = {std::min(a.bounds().low, b.bounds().low), std::min(a.bounds().high, b.bounds().high)};
  return make_symmetric_atom(Atom::Kind::min, a, b, bounds);
}

Dim max(const Dim& a, const Dim& b) {
  if (known_at_most(a, b)) return b;
  if (known_at_most(b, a)) return a;
  const Bounds bounds = {std::max(a.bounds().low, b.bounds().low), std::max(a.bounds().high, b.bounds().high)};
  return make_symmetric_atom(Atom::Kind::max, a, b, bounds);
}

Dim broadcast_size(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a.is_constant()) return a == 1 ? b : a;
  if (b.is_constant()) return b;
  // A table sliced to a length, as position embeddings are, has the size min(length, rows).
  const auto absorbs = [](const Dim& x, const Dim& y) {
    if (has_operand(x, Atom::Kind::broadcast, y)) return true;
    const Atom* least = atom_of_kind(y, Atom::Kind::min);
    return least && least->left == x && least->right.bounds().low >= 1;
  };
  if (absorbs(a, b)) return a;
  if (absorbs(b, a)) return b;
  return make_symmetric_atom(Atom::Kind::broadcast, a, b, {0, std::max(a.bounds().high, b.bounds().high)});
}

Dim combine(Atom::Kind kind, const Dim& left, const Dim& right) {
  switch (kind) {
    case Atom::Kind::floor_div: return floor_div(left, right);
    case Atom::Kind::min: return min(left, right);
    case Atom::Kind::max: return max(left, right);
    case Atom::Kind::broadcast: return broadcast_size(left, right);
    default: fail(Fault::internal, "a symbol has no operands");
  }
}

bool Condition::holds(const Bindings& bindings) const {
  const int64_t a = left.evaluate(bindings);
  const int64_t b = right.evaluate(bindings);
  return relation == Relation::equal ? a == b : a <= b;
}

std::optional<bool> Condition::decided() const {
  if (relation == Relation::equal ? left == right : known_at_most(left, right)) return true;
  if (left.bounds().low > right.bounds().high) return false;
  if (relation == Relation::equal && left.bounds().high < right.bounds().low) return false;
  return std::nullopt;
}

}  // namespace ingot
