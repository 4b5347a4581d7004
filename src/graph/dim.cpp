// The polynomial form of a Dim: sums, products, order and bounds.
#include "graph/dim.hpp"

#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "graph/dim_atoms.hpp"
#include "graph/free_size_error.hpp"
#include "graph/integer.hpp"

namespace ingot {
namespace {

std::strong_ordering compare(const Atom& a, const Atom& b) {
  if (&a == &b) return std::strong_ordering::equal;
  if (const auto order = a.kind <=> b.kind; order != 0) return order;
  if (a.is_symbol()) return a.name <=> b.name;
  // Atoms are interned, so these two differ, and only a collision of their hashes leads to the operands.
  if (const auto order = a.hash <=> b.hash; order != 0) return order;
  if (const auto order = compare(a.left, b.left); order != 0) return order;
  return compare(a.right, b.right);
}

/// Higher degrees first. Multiplying both sides by one factor keeps this order, which long division relies on.
std::strong_ordering compare_factors(const Term& a, const Term& b) {
  if (const auto order = b.factors.size() <=> a.factors.size(); order != 0) return order;
  for (size_t i = 0; i < a.factors.size(); ++i) {
    if (const auto order = compare(*a.factors[i], *b.factors[i]); order != 0) return order;
  }
  return std::strong_ordering::equal;
}

Bounds multiply(Bounds a, Bounds b) {
  const auto [low, high] = std::minmax({saturating_multiply(a.low, b.low), saturating_multiply(a.low, b.high),
                                        saturating_multiply(a.high, b.low), saturating_multiply(a.high, b.high)});
  return {low, high};
}

}  // namespace

Dim::Dim(int64_t constant, std::vector<Term> terms) : constant_(constant) {
  for (Term& term : terms) {
    std::sort(term.factors.begin(), term.factors.end(), [](auto& a, auto& b) { return compare(*a, *b) < 0; });
  }
  std::sort(terms.begin(), terms.end(), [](const Term& a, const Term& b) { return compare_factors(a, b) < 0; });

  std::vector<Term> merged;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant_ = checked_add(constant_, term.coefficient);
    } else if (!merged.empty() && compare_factors(merged.back(), term) == 0) {
      merged.back().coefficient = checked_add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  if (!merged.empty()) terms_ = std::make_shared<std::vector<Term>>(std::move(merged));
}

Dim Dim::symbol(std::string name) { return intern({Atom::Kind::symbol, std::move(name), {}, {}, {0, largest_symbol}}); }

Dim Dim::signed_symbol(std::string name) {
  return intern({Atom::Kind::signed_symbol, std::move(name), {}, {}, {-largest_symbol, largest_symbol}});
}

int64_t Dim::constant() const {
  if (!is_constant()) throw FreeSizeError(*this);
  return constant_;
}

const Atom* Dim::as_atom() const {
  const bool alone = constant_ == 0 && terms().size() == 1;
  return alone && terms()[0].coefficient == 1 && terms()[0].factors.size() == 1 ? terms()[0].factors[0].get() : nullptr;
}

const std::string* Dim::symbol_name() const {
  const Atom* atom = as_atom();
  return atom && atom->is_symbol() ? &atom->name : nullptr;
}

Bounds Dim::bounds() const {
  constexpr int64_t lowest = std::numeric_limits<int64_t>::min();
  constexpr int64_t highest = std::numeric_limits<int64_t>::max();
  Bounds sum = {constant_, constant_};
  for (const Term& term : terms()) {
    Bounds part = {term.coefficient, term.coefficient};
    for (const auto& factor : term.factors) part = multiply(part, factor->bounds);
    sum.low = sum.low == lowest || part.low == lowest ? lowest : saturating_add(sum.low, part.low);
    sum.high = sum.high == highest || part.high == highest ? highest : saturating_add(sum.high, part.high);
  }
  return sum;
}

bool Dim::is_multiple_of(int64_t factor) const {
  const auto divides = [&](const Term& term) { return term.coefficient % factor == 0; };
  return constant_ % factor == 0 && std::all_of(terms().begin(), terms().end(), divides);
}

uint64_t Dim::hash() const {
  uint64_t hash = hash_combine(0, constant_);
  for (const Term& term : terms()) {
    hash = hash_combine(hash, term.coefficient);
    for (const auto& factor : term.factors) hash = hash_combine(hash, factor->hash);
  }
  return hash;
}

std::strong_ordering compare(const Dim& a, const Dim& b) {
  if (a.terms_ != b.terms_) {
    if (const auto order = a.terms().size() <=> b.terms().size(); order != 0) return order;
    for (size_t i = 0; i < a.terms().size(); ++i) {
      if (const auto order = compare_factors(a.terms()[i], b.terms()[i]); order != 0) return order;
      if (const auto order = a.terms()[i].coefficient <=> b.terms()[i].coefficient; order != 0) return order;
    }
  }
  return a.constant_ <=> b.constant_;
}

Dim operator+(const Dim& a, const Dim& b) {
  const int64_t constant = checked_add(a.constant_term(), b.constant_term());
  if (a.is_constant() && b.is_constant()) return constant;
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  terms.insert(terms.end(), b.terms().begin(), b.terms().end());
  return {constant, std::move(terms)};
}

Dim operator-(const Dim& a) { return a * -1; }

Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

Dim operator*(const Dim& a, const Dim& b) {
  const int64_t constant = checked_multiply(a.constant_term(), b.constant_term());
  if (a.is_constant() && b.is_constant()) return constant;
  constexpr size_t most_terms = 4096;
  require(a.terms().size() * b.terms().size() <= most_terms, "a size has more than {} terms", most_terms);

  std::vector<Term> terms;
  for (const Term& y : b.terms()) terms.push_back({checked_multiply(a.constant_term(), y.coefficient), y.factors});
  for (const Term& x : a.terms()) {
    terms.push_back({checked_multiply(x.coefficient, b.constant_term()), x.factors});
    for (const Term& y : b.terms()) {
      Term& both = terms.emplace_back(Term{checked_multiply(x.coefficient, y.coefficient), x.factors});
      both.factors.insert(both.factors.end(), y.factors.begin(), y.factors.end());
    }
  }
  return {constant, std::move(terms)};
}

}  // namespace ingot
