// Proves inequalities between Dims, by interval arithmetic, case splits on min and max, and the bounds of a division.
#include <utility>

#include "base/error.hpp"
#include "graph/dim_atoms.hpp"

namespace ingot {
namespace {

/// A proof gives up after this many steps, so its time does not depend on how deep the sizes are.
constexpr int most_proof_steps = 24;

bool is_constant_division(const Atom& atom) { return atom.kind == Atom::Kind::floor_div && atom.right.is_constant(); }

/// The term to take apart next, or null. A minimum comes first, as splitting one loses nothing. Then comes the deepest,
/// whose operands may cancel against the other terms.
const Term* term_to_eliminate(const Dim& dim) {
  const Term* chosen = nullptr;
  std::pair<bool, int> best;
  for (const Term& term : dim.terms()) {
    const Atom* atom = linear_atom(term);
    const bool is_minimum = is_extremum(term, Atom::Kind::min);
    if (!is_minimum && !is_extremum(term, Atom::Kind::max) && !(atom && is_constant_division(*atom))) continue;
    if (const std::pair rank(is_minimum, depth_of(*atom)); rank > best) {
      chosen = &term;
      best = rank;
    }
  }
  return chosen;
}

bool prove_non_negative(const Dim& dim, int& steps_left) {
  const Bounds bounds = dim.bounds();
  if (bounds.low >= 0) return true;
  const Term* term = bounds.high < 0 ? nullptr : term_to_eliminate(dim);
  if (term == nullptr || steps_left-- <= 0) return false;

  const Atom& atom = *linear_atom(*term);
  const Dim rest = without_term(dim, *term);
  if (is_constant_division(atom)) {
    // k * floor_div(u, k) lies between u - (k - 1) and u, and an integer d is not negative if k * d + (k - 1) is not.
    const Dim slack = atom.right - 1;
    const Dim worst = term->coefficient > 0 ? atom.left - slack : atom.left;
    return prove_non_negative(rest * atom.right + worst * term->coefficient + slack, steps_left);
  }
  const auto holds_for = [&](const Dim& operand) {
    return prove_non_negative(rest + operand * term->coefficient, steps_left);
  };
  if (is_extremum(*term, Atom::Kind::min)) return holds_for(atom.right) && holds_for(atom.left);
  return holds_for(atom.right) || holds_for(atom.left);
}

}  // namespace

bool known_at_most(const Dim& a, const Dim& b) {
  const Bounds left = a.bounds();
  const Bounds right = b.bounds();
  if (left.high <= right.low) return true;
  if (left.low > right.high) return false;
  try {
    int steps_left = most_proof_steps;
    return prove_non_negative(b - a, steps_left);
  } catch (const Error&) {
    return false;  // A coefficient overflowed.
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
