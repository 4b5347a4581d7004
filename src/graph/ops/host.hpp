#pragma once

#include "graph/op.hpp"

// Ops that no kernel computes. Their role keeps every pass from folding or fusing them.
namespace ingot {

/// What a Text op does. Its tensors of strings are as graph/strings.hpp says, with the bytes along the last axis.
enum class TextWork : uint8_t {
  rank,     ///< Of a vector: for each string, how many are smaller (i64); and the strings in order.
  join,     ///< Each string of the first input, and then that of the second.
  split,    ///< At `pattern` or else at white space: the pieces along a new axis, and how many there are (i64).
  lower,    ///< Each letter in lower case.
  upper,    ///< Each letter in upper case.
  matches,  ///< Whether all of the string matches the regular expression `pattern`.
  print,    ///< Numbers as strings.
  parse,    ///< Strings as numbers of the type `to`.
};
std::span<const std::string_view> names_of(TextWork);

namespace ops {

struct Text {
  static constexpr std::string_view name = "text";
  static constexpr Role role = Role::control;
  /// Enough for any number.
  static constexpr int64_t printed_width = 24;

  TextWork work = TextWork::rank;
  /// The size that depends on data: the most pieces of a split, or the width after a change of case.
  Shape fresh;
  std::string pattern;
  /// Negative for no limit.
  int64_t most_splits = -1;
  DType to = DType::f32;

  Fields fields() {
    return {{1, "work", EnumField(work)},
            {2, "fresh", &fresh},
            {3, "pattern", &pattern},
            {4, "most_splits", &most_splits},
            {5, "to", EnumField(to)}};
  }
  Types infer(const Operands& in) const;
  Shape binds() const { return fresh; }
};

/// A scalar that counts a context's Draws. Random numbers are hashes of it.
struct Draw {
  static constexpr std::string_view name = "draw";
  static constexpr Role role = Role::control;
  /// The count is an i64 that starts anywhere. Otherwise it is a u32 that starts at 0, so that numbers can be repeated.
  bool unseeded = false;

  Fields fields() { return {{1, "unseeded", &unseeded}}; }
  Types infer(const Operands& in) const;
};

}  // namespace ops
}  // namespace ingot
