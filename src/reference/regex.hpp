#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::reference {

/// A regular expression in RE2's syntax, apart from the Unicode classes (\p). It follows every path at once, so unlike
/// std::regex it takes time in proportion to the text and no stack, whatever pattern a model holds.
class Regex {
 public:
  /// Throws if the pattern is wrong, or too large.
  explicit Regex(std::string_view pattern);

  bool matches_all_of(std::string_view bytes) const;

 private:
  class Parser;

  struct Letters {
    /// The first and the last of each range.
    std::u32string ranges;
    bool negated = false;
    bool ignores_case = false;

    bool holds(char32_t letter) const;
  };

  struct Step {
    enum class Kind : uint8_t { letter, fork, jump, start, end, line_start, line_end, boundary, no_boundary };
    Kind kind;
    /// Which `Letters`, or how far a fork or a jump goes. All but a jump may go on to the next step.
    int operand = 0;
  };

  /// The steps that wait for a letter, and the end, as far as `pending` reach them at this place in the text.
  std::vector<int> follow(std::vector<int> pending, std::u32string_view text, size_t place) const;

  std::vector<Letters> letters_;
  std::vector<Step> steps_;
};

}  // namespace ingot::reference
