#include "graph/dim_atoms.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "base/hash.hpp"
#include "base/text.hpp"

namespace ingot {
namespace {

/// Every Atom in a Dim is one of these.
struct InternedAtom : Atom, std::enable_shared_from_this<InternedAtom> {
  int depth = 0;
};

/// The atoms that are in use, by hash. Each removes itself when its last Dim goes.
struct AtomTable {
  std::mutex mutex;
  std::unordered_multimap<uint64_t, const InternedAtom*> atoms;
};

/// The table is never destroyed, since static Dims may outlive it.
AtomTable& atom_table() {
  static auto* const table = new AtomTable;
  return *table;
}

void release_atom(const InternedAtom* atom) {
  AtomTable& table = atom_table();
  {
    const std::lock_guard lock(table.mutex);
    const auto [first, end] = table.atoms.equal_range(atom->hash);
    const auto entry = std::find_if(first, end, [&](const auto& other) { return other.second == atom; });
    if (entry != end) table.atoms.erase(entry);
  }
  delete atom;  // This releases its operands, so the lock must be free.
}

int deepest_atom(const Dim& dim) {
  int depth = 0;
  for (const Term& term : dim.terms()) {
    for (const auto& factor : term.factors) depth = std::max(depth, depth_of(*factor));
  }
  return depth;
}

/// An atom in use that equals `made`, or else `made` itself, which is then listed.
std::shared_ptr<const Atom> find_or_list(const std::shared_ptr<InternedAtom>& made) {
  AtomTable& table = atom_table();
  const std::lock_guard lock(table.mutex);
  for (auto [entry, end] = table.atoms.equal_range(made->hash); entry != end; ++entry) {
    const InternedAtom& old = *entry->second;
    if (old.kind != made->kind || old.name != made->name || old.left != made->left || old.right != made->right)
      continue;
    // Another thread may be about to remove it.
    if (auto alive = old.weak_from_this().lock()) return alive;
  }
  table.atoms.emplace(made->hash, made.get());
  return made;
}

}  // namespace

Dim intern(Atom atom) {
  const auto kind = static_cast<uint64_t>(atom.kind);
  atom.hash = atom.is_symbol() ? hash_combine(kind, hash_text(atom.name))
                               : hash_combine(hash_combine(kind, atom.left.hash()), atom.right.hash());
  const std::shared_ptr<InternedAtom> made(new InternedAtom, release_atom);
  made->depth = atom.is_symbol() ? 0 : 1 + std::max(deepest_atom(atom.left), deepest_atom(atom.right));
  static_cast<Atom&>(*made) = std::move(atom);
  return {0, {{1, {find_or_list(made)}}}};
}

std::string brief_text(std::span<const Dim> shape) {
  constexpr int deepest_printed = 3;
  std::vector<std::string> sizes;
  for (const Dim& size : shape) sizes.push_back(deepest_atom(size) > deepest_printed ? "?" : to_string(size));
  return text("{}", sizes);
}

int depth_of(const Atom& atom) { return static_cast<const InternedAtom&>(atom).depth; }

}  // namespace ingot
