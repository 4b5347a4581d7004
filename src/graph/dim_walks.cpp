// Evaluating, rewriting and printing Dims. Each visits a shared atom once, and so takes time in proportion to the
// graph.
#include <algorithm>
#include <array>
#include <memory_resource>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/error.hpp"
#include "graph/dim_atoms.hpp"
#include "graph/integer.hpp"

namespace ingot {
namespace {

/// A shallow atom is quicker to visit again than to remember, and clearer to print again.
bool is_deep(const Atom& atom) { return depth_of(atom) > 2; }

/// What a walk has found for each deep atom.
template <typename Result>
class AtomResults {
 public:
  template <typename Compute>
  Result get(const Atom& atom, const Compute& compute) {
    if (!is_deep(atom)) return compute();
    if (const auto known = results_.find(&atom); known != results_.end()) return known->second;
    Result result = compute();
    return results_.emplace(&atom, std::move(result)).first->second;
  }

 private:
  // Sizes are evaluated while an engine runs, when nothing should be allocated.
  std::array<std::byte, 2048> room_;
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  std::pmr::unordered_map<const Atom*, Result> results_{&memory_};
};

int64_t value_of_symbol(const std::string& name, const Bindings& bindings) {
  const auto found = bindings.find(name);
  if (found == bindings.end()) fail(Fault::invalid, "the size {} has no value yet", quote(name));
  return found->second;
}

int64_t value_of_dim(const Dim& dim, const Bindings& bindings, AtomResults<int64_t>& known) {
  const auto value_of_atom = [&](const Atom& atom) {
    if (atom.is_symbol()) return value_of_symbol(atom.name, bindings);
    const int64_t left = value_of_dim(atom.left, bindings, known);
    return combine(atom.kind, left, value_of_dim(atom.right, bindings, known)).constant();
  };
  int64_t sum = dim.constant_term();
  for (const Term& term : dim.terms()) {
    int64_t part = term.coefficient;
    for (const auto& factor : term.factors) {
      part = checked_multiply(part, known.get(*factor, [&] { return value_of_atom(*factor); }));
    }
    sum = checked_add(sum, part);
  }
  return sum;
}

using Replacement = std::function<std::optional<Dim>(const std::string&)>;

Dim substituted(const Dim& dim, const Replacement& replacement, AtomResults<Dim>& known) {
  Dim sum = dim.constant_term();
  for (const Term& term : dim.terms()) {
    Dim part = term.coefficient;
    for (const auto& factor : term.factors) {
      part *= known.get(*factor, [&] {
        if (factor->is_symbol()) return replacement(factor->name).value_or(Dim(0, {{1, {factor}}}));
        const Dim left = substituted(factor->left, replacement, known);
        return combine(factor->kind, left, substituted(factor->right, replacement, known));
      });
    }
    sum += part;
  }
  return sum;
}

/// Calls `visit` for each atom, and goes into its operands if that returns true.
template <typename Visit>
void for_each_atom(const Dim& dim, const Visit& visit) {
  for (const Term& term : dim.terms()) {
    for (const auto& factor : term.factors) {
      if (!visit(*factor)) continue;
      for_each_atom(factor->left, visit);
      for_each_atom(factor->right, visit);
    }
  }
}

std::string symbol_text(const Atom& atom) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; };
  const auto is_plain = [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); };
  const bool identifier = !atom.name.empty() && is_letter(atom.name[0]) && std::ranges::all_of(atom.name, is_plain);
  return (atom.kind == Atom::Kind::signed_symbol ? "~" : "") + (identifier ? atom.name : quote(atom.name));
}

/// A deep atom that is used more than once is printed as `$1=min(a, b)`, and from then on as `$1`.
class DimPrinter {
 public:
  explicit DimPrinter(const Dim& dim) {
    for_each_atom(dim, [&](const Atom& atom) { return !is_deep(atom) || ++uses_[&atom] == 1; });
    print(dim);
  }

  std::string take() && { return std::move(text_); }

 private:
  void print(const Dim& dim) {
    bool is_first = true;
    const auto print_term = [&](const Term& term) {
      const bool is_negative = term.coefficient < 0;
      if (!std::exchange(is_first, false)) {
        text_ += is_negative ? " - " : " + ";
      } else if (is_negative) {
        text_ += '-';
      }
      const uint64_t magnitude = is_negative ? -static_cast<uint64_t>(term.coefficient) : term.coefficient;
      const bool shows_number = magnitude != 1 || term.factors.empty();
      if (shows_number) text_ += std::to_string(magnitude);
      for (size_t i = 0; i < term.factors.size(); ++i) {
        if (shows_number || i > 0) text_ += '*';
        print(*term.factors[i]);
      }
    };
    std::ranges::for_each(dim.terms(), print_term);
    if (dim.constant_term() != 0 || dim.is_constant()) print_term({dim.constant_term()});
  }

  void print(const Atom& atom) {
    if (atom.is_symbol()) {
      text_ += symbol_text(atom);
      return;
    }
    if (is_deep(atom) && uses_.at(&atom) > 1) {
      const auto [label, is_new] = labels_.emplace(&atom, labels_.size() + 1);
      text_ += '$' + std::to_string(label->second);
      if (!is_new) return;
      text_ += '=';
    }
    constexpr std::string_view openings[] = {"", "", "floor_div(", "min(", "max(", "broadcast("};
    text_ += openings[static_cast<int>(atom.kind)];
    print(atom.left);
    text_ += ", ";
    print(atom.right);
    text_ += ')';
  }

  std::unordered_map<const Atom*, int> uses_;
  std::unordered_map<const Atom*, size_t> labels_;
  std::string text_;
};

}  // namespace

void Dim::collect_symbols(std::set<std::string>& names) const {
  std::unordered_set<const Atom*> seen;
  for_each_atom(*this, [&](const Atom& atom) {
    if (atom.is_symbol()) names.insert(atom.name);
    return !is_deep(atom) || seen.insert(&atom).second;
  });
}

int64_t Dim::evaluate(const Bindings& bindings) const {
  if (is_constant()) return constant_;
  AtomResults<int64_t> known;
  return value_of_dim(*this, bindings, known);
}

Dim Dim::substitute(const Replacement& replacement) const {
  AtomResults<Dim> known;
  return substituted(*this, replacement, known);
}

std::string to_string(const Dim& dim) { return DimPrinter(dim).take(); }

}  // namespace ingot
