// Division, min, max and broadcast of Dims: each simplifies as far as it can before it makes an Atom.
#include <algorithm>
#include <limits>
#include <numeric>

#include "graph/dim_atoms.hpp"
#include "graph/integer.hpp"

namespace ingot {
namespace {

constexpr Bounds unbounded = {std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max()};

Dim make_atom(Atom::Kind kind, const Dim& left, const Dim& right, Bounds bounds) {
  return bounds.low == bounds.high ? bounds.low : intern({kind, {}, left, right, bounds});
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

/// Whether it is the minimum or the maximum of something and a constant.
bool is_limit(const Atom& atom) {
  return (atom.kind == Atom::Kind::min || atom.kind == Atom::Kind::max) && atom.right.is_constant();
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
  const Term& lead = varying.terms().front();
  // Rounding up has one spelling: floor_div(-u, k) is -floor_div(u + k - 1, k).
  if (lead.coefficient < 0) return quotient - floor_div(-varying + (divisor - 1 - leftover), divisor);
  // A limit moves outside, where it merges with the next window's.
  if (const Atom* limited = varying.as_atom(); limited && is_limit(*limited)) {
    return quotient + combine(limited->kind, floor_div(limited->left + leftover, divisor),
                              floor_div(limited->right + leftover, divisor));
  }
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

/// Whether `a` is at least as good a candidate as `b` for the minimum or the maximum.
bool dominates(Atom::Kind kind, const Dim& a, const Dim& b) {
  return kind == Atom::Kind::max ? known_at_most(b, a) : known_at_most(a, b);
}

/// The values of which the extremum of `a` and `b` is one, without those that can never win: max(max(x, 0) - 2, 0) has
/// x - 2 and 0. Returns `a` and `b` if there are too many.
std::vector<Dim> extremum_candidates(Atom::Kind kind, const Dim& a, const Dim& b) {
  constexpr int most_splits = 6;
  std::vector<Dim> candidates;
  int splits = 0;
  for (std::vector<Dim> pending = {a, b}; !pending.empty();) {
    const Dim next = std::move(pending.back());
    pending.pop_back();
    const auto term = std::ranges::find_if(next.terms(), [&](const Term& t) { return is_extremum(t, kind); });
    if (term != next.terms().end()) {
      if (++splits > most_splits) return {a, b};
      const Dim rest = without_term(next, *term);
      pending.push_back(rest + linear_atom(*term)->left * term->coefficient);
      pending.push_back(rest + linear_atom(*term)->right * term->coefficient);
    } else if (std::ranges::none_of(candidates, [&](const Dim& other) { return dominates(kind, other, next); })) {
      std::erase_if(candidates, [&](const Dim& other) { return dominates(kind, next, other); });
      candidates.push_back(next);
    }
  }
  return candidates;
}

Dim extremum(Atom::Kind kind, Dim a, Dim b) {
  if (compare(a, b) > 0) std::swap(a, b);
  if (dominates(kind, a, b)) return a;
  if (dominates(kind, b, a)) return b;
  if (const std::vector<Dim> candidates = extremum_candidates(kind, a, b); candidates.size() <= 2) {
    a = candidates.front();
    b = candidates.back();
    if (a == b) return a;
  }
  const auto choose = [&](int64_t x, int64_t y) { return kind == Atom::Kind::max ? std::max(x, y) : std::min(x, y); };
  const Bounds bounds = {choose(a.bounds().low, b.bounds().low), choose(a.bounds().high, b.bounds().high)};
  return make_symmetric_atom(kind, a, b, bounds);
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
  const bool natural = known_at_most(0, a) && known_at_most(0, b);
  return make_atom(Atom::Kind::floor_div, a, b, natural ? Bounds{0, a.bounds().high} : unbounded);
}

Dim ceil_div(const Dim& a, const Dim& b) {
  if (a.is_constant() || !b.is_constant() || b.constant() <= 0) return -floor_div(-a, b);
  return floor_div(a + (b.constant() - 1), b);
}

Dim floor_mod(const Dim& a, const Dim& b) { return a - floor_div(a, b) * b; }

Dim round_up(const Dim& a, const Dim& multiple) { return ceil_div(a, multiple) * multiple; }

Dim min(const Dim& a, const Dim& b) { return extremum(Atom::Kind::min, a, b); }

Dim max(const Dim& a, const Dim& b) { return extremum(Atom::Kind::max, a, b); }

Dim broadcast_size(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a.is_constant()) return a == 1 ? b : a;
  if (b.is_constant()) return b;
  // A table sliced to a length, as position embeddings are, has the size min(length, rows). The last few of
  // a length have the size length - max(length - few, 0), which is the same.
  const auto absorbs = [](const Dim& x, const Dim& y) {
    if (has_operand(x, Atom::Kind::broadcast, y)) return true;
    const Atom* least = atom_of_kind(y, Atom::Kind::min);
    if (least && least->left == x) return least->right.bounds().low >= 1;
    const Dim difference = x - y;
    const Atom* rest = atom_of_kind(difference, Atom::Kind::max);
    return rest && rest->right == 0 && (x - rest->left).bounds().low >= 1;
  };
  if (absorbs(a, b)) return a;
  if (absorbs(b, a)) return b;
  if (known_at_most(a, b) && known_at_most(b, a)) return compare(a, b) < 0 ? a : b;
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

}  // namespace ingot
