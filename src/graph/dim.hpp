#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace ingot {

/// The values of symbols, by name.
using Bindings = std::map<std::string, int64_t>;

/// No symbol exceeds this, which lets `min(size, INT64_MAX)` and the like fold away.
inline constexpr int64_t largest_symbol = int64_t{1} << 47;

/// Inclusive. The limits of int64_t stand for "unbounded".
struct Bounds {
  int64_t low = 0;
  int64_t high = 0;
};

struct Atom;

struct Term {
  int64_t coefficient = 1;
  std::vector<std::shared_ptr<const Atom>> factors;
};

/// An integer expression over named symbols, a constant being the simplest. It is kept as a sorted polynomial, so `==`
/// means "equal whatever the symbols are"; `!=` only means "not known to be equal". Overflow throws.
class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor): integers are Dims
  /// Sorts and merges the terms.
  Dim(int64_t constant, std::vector<Term> terms);

  /// A size: never negative.
  static Dim symbol(std::string name);
  /// An integer of either sign, such as the start of a slice that is read from an input.
  static Dim signed_symbol(std::string name);

  bool is_constant() const { return terms_ == nullptr; }
  /// Throws Fault::unsupported unless this is a constant.
  int64_t constant() const;
  /// The atom, if this is nothing more.
  const Atom* as_atom() const;
  /// The name, if this is a bare symbol.
  const std::string* symbol_name() const;

  int64_t constant_term() const { return constant_; }
  std::span<const Term> terms() const { return terms_ ? std::span<const Term>(*terms_) : std::span<const Term>(); }

  Bounds bounds() const;
  /// Whether this is a multiple of `factor` whatever the symbols are.
  bool is_multiple_of(int64_t factor) const;
  void collect_symbols(std::set<std::string>& names) const;

  /// Throws if a symbol has no value.
  int64_t evaluate(const Bindings& bindings) const;
  /// Replaces each symbol for which `replacement` returns a value.
  Dim substitute(const std::function<std::optional<Dim>(const std::string&)>& replacement) const;

  uint64_t hash() const;
  friend bool operator==(const Dim& a, const Dim& b) { return compare(a, b) == 0; }
  /// An arbitrary but fixed order, for sorting. To compare values, see `known_at_most`.
  friend std::strong_ordering compare(const Dim& a, const Dim& b);

 private:
  int64_t constant_ = 0;
  std::shared_ptr<const std::vector<Term>> terms_;
};

/// A factor that is not itself a polynomial.
struct Atom {
  enum class Kind : uint8_t { symbol, signed_symbol, floor_div, min, max, broadcast };

  Kind kind = Kind::symbol;
  std::string name;
  Dim left;
  Dim right;
  Bounds bounds;
  uint64_t hash = 0;

  bool is_symbol() const { return kind == Kind::symbol || kind == Kind::signed_symbol; }
};

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);
inline Dim& operator+=(Dim& a, const Dim& b) { return a = a + b; }
inline Dim& operator*=(Dim& a, const Dim& b) { return a = a * b; }

/// Dividing by a symbol that turns out to be zero gives zero, so that empty tensors keep valid shapes.
Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
/// Has the sign of `b`.
Dim floor_mod(const Dim& a, const Dim& b);
Dim round_up(const Dim& a, const Dim& multiple);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
/// The size that two sizes broadcast to: `b` where `a` is 1, else `a`.
Dim broadcast_size(const Dim& a, const Dim& b);
/// The operation that an Atom of this kind stands for.
Dim combine(Atom::Kind kind, const Dim& left, const Dim& right);

/// Whether a <= b whatever the symbols are.
bool known_at_most(const Dim& a, const Dim& b);

/// As "2*batch + floor_div(width, 2) - 1". A name that is not an identifier is quoted; a signed symbol starts with ~.
std::string to_string(const Dim& dim);

/// A fact about sizes that can be checked only once the symbols have values.
struct Condition {
  enum class Relation : uint8_t { equal, at_most };

  Dim left;
  Relation relation = Relation::equal;
  Dim right;
  /// What it means for the model, for the error when it does not hold.
  std::string meaning;

  bool holds(const Bindings& bindings) const;
  /// The answer, if it is the same whatever the symbols are.
  std::optional<bool> decided() const;
};

}  // namespace ingot
