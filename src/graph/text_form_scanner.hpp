#pragma once

#include <string>
#include <string_view>

#include "graph/type.hpp"

namespace ingot {

/// Reads the words, numbers, sizes and types of the text form. It skips white space and comments.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  /// The next character, or 0 at the end.
  char peek();
  bool accept(char symbol);
  void expect(char symbol);

  /// Empty if no identifier comes next.
  std::string_view peek_word();
  std::string_view word();
  /// Whether an identifier and then `symbol` come next.
  bool at_word_before(char symbol);
  /// The position in `names` of the next word.
  size_t choice(std::span<const std::string_view> names);

  std::string quoted();
  /// The characters of a number, which may be inf or nan.
  std::string_view numeral();
  int64_t integer();
  double real();
  Dim dim();
  Type type();

  /// Calls `item` for each of the items between the brackets, which commas separate.
  void list(char open, char close, const std::function<void()>& item);

  int line() const;
  [[noreturn]] void unexpected(std::string_view expected);

  static int64_t to_integer(std::string_view numeral);
  static double to_real(std::string_view numeral);

 private:
  Dim term();
  Dim factor();
  /// After the `$` of `$1=min(a, b)`, which names a size that is used again, or of a later `$1`.
  Dim labelled_size();

  std::string_view text_;
  size_t position_ = 0;
  int depth_ = 0;
  std::map<int64_t, Dim> labelled_sizes_;
};

}  // namespace ingot
