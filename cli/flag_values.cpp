#include "flag_values.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

namespace ingot::cli {

bool is_number(std::string_view word) {
  return !word.empty() && word.size() < 10 && word.find_first_not_of("0123456789") == std::string_view::npos;
}

bool is_device(std::string_view word) {
  return word == "auto" || word == "cuda" || word == "cpu" || word == "reference" ||
         (word.starts_with("cuda:") && is_number(word.substr(5)));
}

bool is_target(std::string_view word) {
  return is_device(word) ||
         (word.starts_with("sm_") && is_number(word.substr(3, word.size() - 3 - word.ends_with('a'))));
}

bool is_layer_precision(std::string_view word) {
  return word == "fp32" || word == "fp16" || word == "bf16" || word == "int8" || word == "fp8";
}

bool is_method(std::string_view word) {
  if (word == "entropy" || word == "minmax" || word == "percentile") return true;
  const double share = word.starts_with("percentile:") ? parse_magnitude(word.substr(11)).value_or(0) : 0;
  return share >= 50 && share <= 100;
}

std::optional<std::vector<int64_t>> parse_sizes(std::string_view word) {
  std::vector<int64_t> sizes;
  const char* const end = word.data() + word.size();
  for (const char* next = word.data(); next != end;) {
    if (!sizes.empty() && std::tolower(static_cast<unsigned char>(*next++)) != 'x') return std::nullopt;
    const auto [rest, error] = std::from_chars(next, end, sizes.emplace_back());
    if (error != std::errc() || sizes.back() < 0) return std::nullopt;
    next = rest;
  }
  return sizes;
}

std::optional<GenerationWork> parse_generation(std::string_view word) {
  constexpr int64_t most = 1 << 20;
  const size_t colon = word.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const auto prompt = parse_sizes(word.substr(0, colon));
  const auto rest = parse_sizes(word.substr(colon + 1));
  if (!prompt || !rest || prompt->size() != 1 || rest->empty() || rest->size() > 2) return std::nullopt;
  const GenerationWork work = {prompt->front(), rest->front(), rest->size() > 1 ? rest->back() : 1};
  const bool is_valid = std::min({work.prompt, work.new_tokens - 1, work.batch}) > 0 &&
                        std::max({work.prompt, work.new_tokens, work.batch}) <= most;
  return is_valid ? std::optional(work) : std::nullopt;
}

std::optional<double> parse_real(std::string_view word) {
  double number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  const bool is_valid = error == std::errc() && end == word.data() + word.size() && std::isfinite(number);
  return is_valid ? std::optional(number) : std::nullopt;
}

std::optional<double> parse_magnitude(std::string_view word) {
  const std::optional<double> number = parse_real(word);
  return number >= 0 ? number : std::nullopt;
}

std::pair<std::string, std::string> split_setting(std::string_view word) {
  const size_t split = word.rfind('=');
  if (split == std::string_view::npos || split == 0) return {};
  return {std::string(word.substr(0, split)), std::string(word.substr(split + 1))};
}

}  // namespace ingot::cli
