#include "reference/regex.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "reference/unicode.hpp"

namespace ingot::reference {
namespace {

using namespace std::string_view_literals;

constexpr int most_regex_steps = 100'000;
constexpr int most_regex_repeats = 1000;
constexpr int deepest_regex_group = 64;
constexpr char32_t last_letter = 0x10FFFF;

constexpr std::u32string_view word_ranges = U"09AZ__az";
constexpr std::pair<std::u32string_view, std::u32string_view> posix_classes[] = {{U"alnum", U"09AZaz"},
                                                                                 {U"alpha", U"AZaz"},
                                                                                 {U"ascii", U"\0\x7F"sv},
                                                                                 {U"blank", U"\t\t  "},
                                                                                 {U"cntrl", U"\0\x1F\x7F\x7F"sv},
                                                                                 {U"digit", U"09"},
                                                                                 {U"graph", U"!~"},
                                                                                 {U"lower", U"az"},
                                                                                 {U"print", U" ~"},
                                                                                 {U"punct", U"!/:@[`{~"},
                                                                                 {U"space", U"\t\r  "},
                                                                                 {U"upper", U"AZ"},
                                                                                 {U"word", word_ranges},
                                                                                 {U"xdigit", U"09AFaf"}};

bool is_in(std::u32string_view ranges, char32_t letter) {
  for (size_t i = 0; i < ranges.size(); i += 2) {
    if (letter >= ranges[i] && letter <= ranges[i + 1]) return true;
  }
  return false;
}

/// The ranges are in order.
std::u32string ranges_or_gaps(std::u32string_view ranges, bool gaps) {
  if (!gaps) return std::u32string(ranges);
  std::u32string others;
  char32_t next = 0;
  for (size_t i = 0; i < ranges.size(); i += 2) {
    if (ranges[i] > next) others += {next, ranges[i] - 1};
    next = ranges[i + 1] + 1;
  }
  return others += {next, last_letter};
}

}  // namespace

/// Jumps are relative, so pieces of a program may be copied and joined as they are.
class Regex::Parser {
 public:
  using Steps = std::vector<Step>;
  using Kind = Step::Kind;

  Parser(std::u32string_view pattern, std::vector<Letters>& letters) : rest_(pattern), letters_(&letters) {}

  Steps parse() {
    Steps steps = alternatives();
    require(rest_.empty(), "a parenthesis closes no group");
    return steps;
  }

 private:
  struct Flags {
    bool ignores_case = false;
    bool dot_takes_newline = false;
    bool has_lines = false;
  };

  bool take(std::u32string_view word) {
    const bool found = rest_.starts_with(word);
    if (found) rest_.remove_prefix(word.size());
    return found;
  }

  char32_t next() {
    require(!rest_.empty(), "it ends inside a group, a class or an escape");
    const char32_t letter = rest_[0];
    rest_.remove_prefix(1);
    return letter;
  }

  std::optional<int> number(int base, size_t most_digits) {
    std::optional<int> value;
    for (size_t count = 0; count < most_digits && !rest_.empty(); ++count) {
      const size_t digit = U"0123456789abcdef"sv.substr(0, base).find(lower_case(rest_[0]));
      if (digit == std::u32string_view::npos) break;
      value = value.value_or(0) * base + static_cast<int>(digit);
      next();
    }
    return value;
  }

  static int length(const Steps& steps) { return static_cast<int>(steps.size()); }

  /// Counts the steps each time that they are copied, which bounds the time as well as the result.
  void append(Steps& to, const Steps& more) {
    copied_ += length(more) + 1;
    if (length(to) + length(more) > most_regex_steps || copied_ > 100 * most_regex_steps) {
      fail(Fault::unsupported, "it takes more than {} steps", most_regex_steps);
    }
    to.insert(to.end(), more.begin(), more.end());
  }

  Steps alternatives() {
    Steps steps;
    std::vector<int> exits;
    Steps choice = sequence();
    for (; take(U"|"); choice = sequence()) {
      steps.push_back({Kind::fork, length(choice) + 2});
      append(steps, choice);
      exits.push_back(length(steps));
      steps.push_back({Kind::jump});
    }
    append(steps, choice);
    for (const int exit : exits) steps[exit].operand = length(steps) - exit;
    return steps;
  }

  Steps sequence() {
    Steps steps;
    while (!rest_.empty() && (quoting_ || (rest_[0] != '|' && rest_[0] != ')'))) {
      if (!quoting_ && take(U"\\Q")) {
        quoting_ = !take(U"\\E");
        continue;
      }
      const Steps item = quoting_ ? one_of(std::u32string(2, next())) : atom();
      quoting_ = quoting_ && !take(U"\\E");
      append(steps, quoting_ ? item : repeated(item));
    }
    return steps;
  }

  /// The least and the most, which is -1 for no limit. A brace that starts no count is a letter.
  std::optional<std::pair<int, int>> counts() {
    if (take(U"*")) return {{0, -1}};
    if (take(U"+")) return {{1, -1}};
    if (take(U"?")) return {{0, 1}};
    const std::u32string_view before = rest_;
    if (const std::optional<int> least = take(U"{") ? number(10, 8) : std::nullopt) {
      const int most = take(U",") ? number(10, 8).value_or(-1) : *least;
      if (take(U"}")) return {{*least, most}};
    }
    rest_ = before;
    return std::nullopt;
  }

  Steps repeated(const Steps& item) {
    const auto found = counts();
    if (!found) return item;
    const auto [least, most] = *found;
    require((most < 0 || least <= most) && std::max(least, most) <= most_regex_repeats,
            "a repeat's counts must be in order, and at most {}", most_regex_repeats);
    take(U"?");  // Whether a repeat is greedy makes no difference to a whole match.
    Steps steps;
    for (int i = 0; i < (most < 0 ? std::max(least, 1) : most); ++i) {
      if (i >= least) steps.push_back({Kind::fork, length(item) + (most < 0 ? 2 : 1)});
      append(steps, item);
    }
    if (most < 0) steps.push_back({Kind::fork, -length(item)});
    return steps;
  }

  Steps one_of(std::u32string ranges, bool negated = false) {
    letters_->push_back({std::move(ranges), negated, flags_.ignores_case});
    return {{Kind::letter, static_cast<int>(letters_->size()) - 1}};
  }

  Steps atom() {
    require(!counts(), "a repeat has nothing to repeat");
    if (take(U"(")) return group();
    if (take(U"[")) return bracketed();
    if (take(U".")) return one_of(flags_.dot_takes_newline ? U"" : U"\n\n", true);
    if (take(U"^")) return {{flags_.has_lines ? Kind::line_start : Kind::start}};
    if (take(U"$")) return {{flags_.has_lines ? Kind::line_end : Kind::end}};
    if (take(U"\\A")) return {{Kind::start}};
    if (take(U"\\z")) return {{Kind::end}};
    if (take(U"\\b")) return {{Kind::boundary}};
    if (take(U"\\B")) return {{Kind::no_boundary}};
    if (std::optional<std::u32string> ranges = perl_class()) return one_of(*std::move(ranges));
    return one_of(std::u32string(2, literal()));
  }

  Steps group() {
    const Flags outside = flags_;
    if (take(U"?P<") || (!rest_.starts_with(U"?<=") && !rest_.starts_with(U"?<!") && take(U"?<"))) {
      while (!take(U">")) next();
    } else if (take(U"?") && !read_flags()) {
      return {};
    }
    require(++depth_ <= deepest_regex_group, "its groups are nested more than {} deep", deepest_regex_group);
    Steps steps = alternatives();
    next();
    --depth_;
    flags_ = outside;
    return steps;
  }

  /// Returns whether a group of their own follows them.
  bool read_flags() {
    for (bool on = true;;) {
      switch (const char32_t flag = next()) {
        case ':':
        case ')': return flag == ':';
        case '-': on = false; break;
        case 'i': flags_.ignores_case = on; break;
        case 's': flags_.dot_takes_newline = on; break;
        case 'm': flags_.has_lines = on; break;
        default: require(flag == 'U', "RE2's syntax has no look-around, and its flags are i, m, s and U");
      }
    }
  }

  Steps bracketed() {
    const bool negated = take(U"^");
    std::u32string ranges;
    do {
      std::optional<std::u32string> named = perl_class();
      if (!named) named = posix_class();
      if (named) {
        ranges += *named;
        continue;
      }
      const char32_t first = literal();
      const char32_t last = !rest_.starts_with(U"-]") && take(U"-") ? literal() : first;
      require(first <= last, "a range of letters is not in order");
      ranges += {first, last};
    } while (!take(U"]"));
    return one_of(ranges, negated);
  }

  std::optional<std::u32string> perl_class() {
    for (const auto& [name, ranges] : {std::pair(U'd', U"09"sv), {U's', U"\t\n\f\r  "}, {U'w', word_ranges}}) {
      const bool gaps = take(std::u32string{'\\', upper_case(name)});
      if (gaps || take(std::u32string{'\\', name})) return ranges_or_gaps(ranges, gaps);
    }
    return std::nullopt;
  }

  std::optional<std::u32string> posix_class() {
    if (!rest_.starts_with(U"[:")) return std::nullopt;
    for (const auto& [name, ranges] : posix_classes) {
      const bool gaps = take(U"[:^" + std::u32string(name) + U":]");
      if (gaps || take(U"[:" + std::u32string(name) + U":]")) return ranges_or_gaps(ranges, gaps);
    }
    return std::nullopt;
  }

  char32_t literal() {
    if (!take(U"\\")) return next();
    if (take(U"0")) return number(8, 2).value_or(0);
    if (take(U"x")) {
      const bool braced = take(U"{");
      const std::optional<int> code = number(16, braced ? 6 : 2);
      require(code && (!braced || take(U"}")), "\\x must be followed by a hexadecimal number");
      return code.value_or(0);
    }
    const char32_t letter = next();
    if (letter == 'p' || letter == 'P') fail(Fault::unsupported, "Unicode classes (\\p) are not supported");
    if (const size_t place = U"aftnrv"sv.find(letter); place != std::u32string_view::npos)
      return U"\a\f\t\n\r\v"[place];
    require(!is_in(U"09AZaz", letter), "RE2's syntax has no escape \\{}", to_utf8({&letter, 1}));
    return letter;
  }

  std::u32string_view rest_;
  std::vector<Letters>* letters_;
  Flags flags_;
  bool quoting_ = false;
  int depth_ = 0;
  int copied_ = 0;
};

bool Regex::Letters::holds(char32_t letter) const {
  const bool in_other_case = ignores_case && (is_in(ranges, lower_case(letter)) || is_in(ranges, upper_case(letter)));
  return (in_other_case || is_in(ranges, letter)) != negated;
}

Regex::Regex(std::string_view pattern) try {
  steps_ = Parser(from_utf8(pattern), letters_).parse();
} catch (const Error& error) {
  throw error.within(text("the pattern {}", quote(pattern.substr(0, 200))));
}

std::vector<int> Regex::follow(std::vector<int> pending, std::u32string_view text, size_t place) const {
  const bool is_start = place == 0;
  const bool is_end = place == text.size();
  const bool is_boundary =
      (!is_start && is_in(word_ranges, text[place - 1])) != (!is_end && is_in(word_ranges, text[place]));
  const auto goes_on = [&](Step::Kind kind) {
    using enum Step::Kind;
    switch (kind) {
      case start: return is_start;
      case end: return is_end;
      case line_start: return is_start || text[place - 1] == '\n';
      case line_end: return is_end || text[place] == '\n';
      case boundary: return is_boundary;
      case no_boundary: return !is_boundary;
      default: return kind == fork;
    }
  };

  std::vector<int> waiting;
  std::vector<bool> seen(steps_.size() + 1);
  while (!pending.empty()) {
    const int number = pending.back();
    pending.pop_back();
    if (seen[number]) continue;
    seen[number] = true;
    if (number == std::ssize(steps_) || steps_[number].kind == Step::Kind::letter) {
      waiting.push_back(number);
      continue;
    }
    const auto [kind, distance] = steps_[number];
    if (goes_on(kind)) pending.push_back(number + 1);
    if (kind == Step::Kind::fork || kind == Step::Kind::jump) pending.push_back(number + distance);
  }
  return waiting;
}

bool Regex::matches_all_of(std::string_view bytes) const {
  const std::u32string text = from_utf8(bytes);
  std::vector<int> waiting = follow({0}, text, 0);
  for (size_t place = 0; place < text.size() && !waiting.empty(); ++place) {
    std::vector<int> moved;
    for (const int number : waiting) {
      if (number < std::ssize(steps_) && letters_[steps_[number].operand].holds(text[place]))
        moved.push_back(number + 1);
    }
    waiting = follow(std::move(moved), text, place + 1);
  }
  return std::ranges::count(waiting, std::ssize(steps_)) > 0;
}

}  // namespace ingot::reference
