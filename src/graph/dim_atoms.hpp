#pragma once

#include "graph/dim.hpp"

// Atoms are interned: equal ones are one object. So a Dim is a directed acyclic graph whose size grows with a network's
// depth, where the same expression written out as a tree could double with each layer.
namespace ingot {

/// The Dim that is just this atom. Its hash is filled in here.
Dim intern(Atom atom);

/// 0 for a symbol, and otherwise one more than the deepest atom of its operands.
int depth_of(const Atom& atom);

/// A shape for a message, with "?" for each size whose expression is too deep to read, and slow to print.
std::string brief_text(std::span<const Dim> shape);

/// A term that is a multiple of one atom: its atom. Otherwise null.
inline const Atom* linear_atom(const Term& term) { return term.factors.size() == 1 ? term.factors[0].get() : nullptr; }

/// `dim` without `term`, which is one of its own.
inline Dim without_term(const Dim& dim, const Term& term) { return dim - Dim(0, {term}); }

/// Whether a linear term is the larger of two values (`kind` is max) or the smaller (min). A negative multiple of a
/// minimum is a maximum.
inline bool is_extremum(const Term& term, Atom::Kind kind) {
  const Atom* atom = linear_atom(term);
  if (atom == nullptr || (atom->kind != Atom::Kind::min && atom->kind != Atom::Kind::max)) return false;
  return (atom->kind == kind) == (term.coefficient > 0);
}

}  // namespace ingot
