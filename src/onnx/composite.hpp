#pragma once

#include <set>
#include <span>

#include "onnx/call.hpp"

// Sequences and optionals exist only while importing. Each is a node that nothing runs, whose inputs are the tensors
// that it is made of; operators reach through it, so only those tensors are left in the graph.
namespace ingot::onnx {

/// The items of a sequence may have this many axes.
inline constexpr int64_t most_item_axes = 8;
/// In a Form's shape: a size that differs from item to item, or from path to path.
inline constexpr int64_t differs = -1;

/// What is known of a tensor, a sequence or an optional, whichever path led to it.
struct Form {
  /// How many ranks the tensors in it have. An empty sequence has none.
  enum class Ranks : uint8_t { none, one, several };

  /// Its shape is that of the tensors in it, if they have one rank.
  Type type;
  Ranks ranks = Ranks::one;

  friend bool operator==(const Form&, const Form&) = default;
};

struct ValueDef;

Form form_of(Value value);
Form declared_form(const ValueDef& value);
/// The form of a value that may have either.
Form merged(Form a, const Form& b);
/// Forgets the sizes that mention any of `symbols`.
Form without(Form form, const std::set<std::string>& symbols);

/// The tensors that carry a value of this form into or out of a graph: a tensor itself, or a sequence's elements end to
/// end and its i64[items, most_item_axes] sizes, each row ending in -1s; and last, for an optional, whether it is
/// there.
Types part_types(const Form& form);
/// What follows the value's name in each part's name.
std::vector<std::string_view> part_suffixes(const Form& form);
Values parts_of(Value value, const Form& form);
Value from_parts(const Form& form, std::span<const Value> parts);

Value make_optional(Value contents);
Value absent(Graph& graph, const Type& type);
/// A boolean scalar.
Value is_present(Value value);
/// The value itself, unless it is an optional. Whether it is present is not checked.
Value contents_of(Value value);

Value make_sequence(Graph& graph, DType dtype, const Values& items);
/// The items, if it is known before a run how many there are.
std::optional<Values> listed_items(Value sequence);

/// A sequence whose length is known only while running.
struct Packed {
  Form form;
  Value elements;
  Value shapes;

  static Packed of(Value sequence);
  Value sequence() const;

  const Dim& length() const { return shapes.size(0); }
  /// How many elements the items before this position have: an i64 scalar.
  Value elements_before(const Dim& position) const;
};

/// The row of `Packed::shapes` for an item of this shape.
Value shape_row(Graph& graph, Shape shape);

/// A position may count from the end. One that is not inside the sequence fails the run.
Value item_at(Call& in, Value sequence, const Dim& position);
Value with_item(Call& in, Value sequence, const Dim& position, Value item);
Value without_item(Call& in, Value sequence, const Dim& position);
Dim length_of(Value sequence);

}  // namespace ingot::onnx
