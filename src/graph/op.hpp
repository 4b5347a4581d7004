#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/tensor.hpp"

namespace ingot {

class Graph;
using GraphPtr = std::shared_ptr<const Graph>;

/// A field of any one-byte enumeration that has a `names_of`.
struct EnumField {
  uint8_t* value;
  std::span<const std::string_view> names;

  template <typename Enum>
  explicit EnumField(Enum& field) : value(reinterpret_cast<uint8_t*>(&field)), names(names_of(field)) {
    static_assert(sizeof(Enum) == 1);
  }
};

/// Printing, parsing, hashing, comparing and storing an op all follow from its list of fields.
struct Field {
  /// Engine files store this number, so it is never changed or reused.
  int number;
  std::string_view name;
  std::variant<bool*, int64_t*, double*, std::string*, Ints*, std::vector<double>*, Dim*, Shape*, Type*, Types*,
               Tensor*, GraphPtr*, EnumField>
      value;
};

using Fields = std::vector<Field>;

/// An op's role and its traits tell passes what they need to know, so that none keeps a list of ops.
enum class Role : uint8_t {
  source,       ///< A graph input or a constant.
  elementwise,  ///< Each element follows from the inputs' elements at the same place.
  view,         ///< Picks elements of its one input at evenly spaced places.
  indexing,     ///< Each element is a copy of one input element, or follows from its own place.
  kernel,       ///< Needs a kernel of its own.
  control,      ///< Runs graphs.
};

/// An op with the role of a kernel may declare these as `traits`.
struct Traits {
  /// Tensor cores can multiply this many of its first inputs.
  int multiplied_inputs = 0;
  /// Its kernels can compute elementwise work on its result before they store it.
  bool takes_epilogue = false;
  /// It means the same in every float type, so a pass may change its precision.
  bool takes_any_float = false;
  /// The first axis of its first input and of its result is a batch, whose items do not affect one another.
  bool is_batched = false;
};

/// What a type rule sees. Its checks throw at once where they can, and otherwise leave a condition for run time.
class Operands {
 public:
  Operands(std::vector<const Type*> types, std::vector<Condition>& conditions)
      : types_(std::move(types)), conditions_(&conditions) {}

  size_t size() const { return types_.size(); }
  /// Throws if there is no such input.
  const Type& operator[](size_t index) const;

  void require_count(size_t least, size_t most) const;
  void require_equal(const Dim& a, const Dim& b, std::string_view meaning) const;
  void require_at_most(const Dim& a, const Dim& b, std::string_view meaning) const;

 private:
  std::vector<const Type*> types_;
  std::vector<Condition>* conditions_;
};

/// An op is a struct with a name, a role, a field list and a type rule. Engine files store the name.
template <typename T>
concept OpStruct = requires(T op, const Operands& operands) {
  { T::role } -> std::convertible_to<Role>;
  { op.fields() } -> std::same_as<Fields>;
  { op.infer(operands) } -> std::same_as<Types>;
};

/// Everything about one kind of op that does not depend on its fields' values.
struct OpKind {
  std::string_view name;
  Role role;
  Traits traits;
  std::shared_ptr<void> (*copy)(const void* op);  ///< Of null: an op with default fields.
  Fields (*fields)(void* op);
  Types (*infer)(const void* op, const Operands& operands);
  Shape (*binds)(const void* op);
  std::optional<Ints> (*reduced_axes)(const void* op);
  Dim (*flops)(const void* op, const Types& inputs, const Types& results);
};

template <OpStruct T>
inline constexpr OpKind kind_of = {
    T::name,
    T::role,
    [] {
      if constexpr (requires { T::traits; }) return T::traits;
      return Traits{.takes_any_float =
                        T::role == Role::elementwise || T::role == Role::view || T::role == Role::indexing};
    }(),
    [](const void* op) -> std::shared_ptr<void> {
      return op ? std::make_shared<T>(*static_cast<const T*>(op)) : std::make_shared<T>();
    },
    [](void* op) { return static_cast<T*>(op)->fields(); },
    [](const void* op, const Operands& operands) { return static_cast<const T*>(op)->infer(operands); },
    []([[maybe_unused]] const void* op) -> Shape {
      if constexpr (requires(const T& typed) { typed.binds(); }) {
        return static_cast<const T*>(op)->binds();
      } else {
        return {};
      }
    },
    []([[maybe_unused]] const void* op) -> std::optional<Ints> {
      if constexpr (requires { &T::reduced_axes; }) return static_cast<const T*>(op)->reduced_axes();
      return std::nullopt;
    },
    []([[maybe_unused]] const void* op, const Types& inputs, [[maybe_unused]] const Types& results) -> Dim {
      if constexpr (requires { &T::flops; }) return static_cast<const T*>(op)->flops(inputs, results);
      return T::role == Role::kernel && !inputs.empty() ? inputs[0].count() : 0;
    },
};

/// Any op, held by value and cheap to copy.
class Op {
 public:
  template <OpStruct T>
  Op(const T& op) : kind_(&kind_of<T>), op_(kind_->copy(&op)) {}  // NOLINT(google-explicit-constructor)
  /// An op with default fields, to be filled through `edit_fields`.
  explicit Op(const OpKind& kind) : kind_(&kind), op_(kind.copy(nullptr)) {}

  const OpKind& kind() const { return *kind_; }
  std::string_view name() const { return kind_->name; }
  Role role() const { return kind_->role; }
  const Traits& traits() const { return kind_->traits; }

  /// Null if this is another kind of op.
  template <OpStruct T>
  const T* as() const {
    return kind_ == &kind_of<T> ? static_cast<const T*>(op_.get()) : nullptr;
  }

  /// For reading only: copies of this Op share the fields.
  Fields fields() const { return kind_->fields(op_.get()); }
  /// For writing: this Op first takes fields of its own.
  Fields edit_fields();

  Types infer(const Operands& operands) const { return kind_->infer(op_.get(), operands); }
  /// The symbols that get their values when this op runs, because they depend on data.
  Shape binds() const { return kind_->binds(op_.get()); }
  /// If it combines the elements along whole axes of its one input, and no others, this gives those axes.
  std::optional<Ints> reduced_axes() const { return kind_->reduced_axes(op_.get()); }
  Dim flops(const Types& inputs, const Types& results) const { return kind_->flops(op_.get(), inputs, results); }
  /// The symbols that its fields mention, those of nested graphs too.
  void collect_symbols(std::set<std::string>& names) const;

  /// Small tensors count by their contents; large ones and graphs by identity.
  uint64_t hash() const;
  friend bool operator==(const Op& a, const Op& b);

 private:
  const OpKind* kind_;
  std::shared_ptr<void> op_;
};

/// Every core op.
std::span<const OpKind* const> op_kinds();
/// Null if there is none.
const OpKind* find_op_kind(std::string_view name);

}  // namespace ingot
