#include "flags.hpp"

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstdlib>

#include "text.hpp"

namespace ingot::cli::trtexec {
namespace {

template <typename Number>
std::optional<Number> parse_between(std::string_view digits, Number least, Number most) {
  Number number = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, number);
  const bool valid = error == std::errc() && stop == end && number >= least && number <= most;
  return valid ? std::optional(number) : std::nullopt;
}

}  // namespace

std::vector<std::string> split(std::string_view list, char separator) {
  std::vector<std::string> parts;
  for (size_t start = 0; start < list.size();) {
    const size_t end = std::min(list.find(separator, start), list.size());
    parts.emplace_back(list.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

bool matches(std::string_view pattern, std::string_view name) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name;
  return name.size() + 1 >= pattern.size() && name.starts_with(pattern.substr(0, star)) &&
         name.ends_with(pattern.substr(star + 1));
}

void Flag::reject(std::string_view expected) const {
  throw UsageError(text("{} expects {}, but found {}", name, expected, quote(value)));
}

double Flag::number(double least, double most) const {
  if (const auto number = parse_between(value, least, most)) return *number;
  reject(text("a number from {} to {}", least, most));
}

int Flag::integer(int least, int most) const {
  if (const auto number = parse_between(value, least, most)) return *number;
  reject(text("a whole number from {} to {}", least, most));
}

const std::string& Flag::one_of(std::string_view choices) const {
  if (std::ranges::count(split(choices, '|'), value) == 0) reject(choices);
  return value;
}

std::vector<std::pair<std::string, Flag>> Flag::entries() const {
  std::vector<std::pair<std::string, Flag>> result;
  for (const std::string& item : split(value, ',')) {
    const bool quoted = item.starts_with('\'');
    const size_t end = quoted ? item.find("':", 1) : item.rfind(':');
    if (end == std::string::npos || end == 0) reject("NAME:VALUE[,NAME:VALUE...]");
    const size_t margin = quoted ? 1 : 0;
    result.emplace_back(item.substr(margin, end - margin), Flag{name, item.substr(end + margin + 1)});
  }
  if (result.empty()) reject("NAME:VALUE[,NAME:VALUE...]");
  return result;
}

NamedShapes Flag::shapes() const {
  NamedShapes result;
  for (const auto& [input, sizes] : entries()) {
    std::vector<int64_t>& shape = result[input] = {};
    if (sizes.value == "scalar") continue;
    for (const std::string& size : split(sizes.value, 'x')) {
      const auto number = parse_between<int64_t>(size, 0, INT_MAX);
      if (!number) reject("NAME:1x3x224x224[,NAME:...]");
      shape.push_back(*number);
    }
  }
  return result;
}

Flags::Flags(const std::vector<std::string>& words) {
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    flags_.push_back({word.substr(0, equals), equals == std::string::npos ? "" : word.substr(equals + 1)});
  }
}

std::vector<Flag> Flags::take_all(std::string_view names) {
  const std::vector<std::string> patterns = split(names, ' ');
  std::vector<Flag> taken;
  std::vector<Flag> left;
  for (Flag& flag : flags_) {
    const bool wanted = std::ranges::any_of(patterns, [&](const auto& pattern) { return matches(pattern, flag.name); });
    (wanted ? taken : left).push_back(std::move(flag));
  }
  flags_ = std::move(left);
  return taken;
}

std::optional<Flag> Flags::take(std::string_view names) {
  const std::vector<Flag> taken = take_all(names);
  return taken.empty() ? std::nullopt : std::optional(taken.back());
}

std::string Flags::take_path(std::string_view name) {
  const std::optional<Flag> flag = take(name);
  if (!flag) return "";
  if (flag->value.empty()) flag->reject("a file's name after '='");
  // A shell leaves a tilde alone in the middle of a word.
  const char* home = std::getenv("HOME");
  return home && flag->value.starts_with("~/") ? home + flag->value.substr(1) : flag->value;
}

void Flags::require_all_taken() const {
  std::vector<std::string> lines;
  for (const Flag& flag : flags_) {
    lines.push_back(text("Unknown option: {} {}", printable(flag.name), printable(flag.value)));
  }
  if (!lines.empty()) throw UsageError(join(lines, "\n"));
}

}  // namespace ingot::cli::trtexec
