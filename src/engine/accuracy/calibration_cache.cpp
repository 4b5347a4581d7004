#include "engine/accuracy/calibration_cache.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/hash.hpp"
#include "graph/weights.hpp"

namespace ingot {
namespace {

constexpr double steps_in_cached_range = 127;
constexpr size_t largest_cache = size_t{256} << 20;

std::string_view without_trailing_space(std::string_view line) {
  return line.substr(0, line.find_last_not_of(" \t\r") + 1);
}

std::string excerpt(std::string_view line) {
  constexpr size_t longest = 80;
  return quote(line.substr(0, longest)) + (line.size() > longest ? "..." : "");
}

/// A name may itself hold colons and spaces.
std::pair<std::string, double> read_cache_entry(std::string_view line) {
  const size_t colon = line.rfind(':');
  std::string_view digits = line.substr(colon + 1);
  digits.remove_prefix(std::min(digits.find_first_not_of(" \t"), digits.size()));
  uint32_t bits = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), bits, 16);
  // Writers drop leading zeros only from scales too small to matter, so fewer digits mean that the file was cut short.
  const bool is_whole =
      error == std::errc() && end == digits.data() + digits.size() && (digits.size() == 8 || bits == 0);
  require(colon != std::string_view::npos && colon > 0 && is_whole,
          "expected a tensor's name, a colon and 8 hexadecimal digits, but found {}", excerpt(line));
  const auto scale = std::bit_cast<float>(bits);
  require(std::isfinite(scale) && scale >= 0, "the scale of {} is {}, but must be finite and not negative",
          excerpt(line.substr(0, colon)), scale);
  return {std::string(line.substr(0, colon)), scale * steps_in_cached_range};
}

float cached_scale(double range) { return static_cast<float>(range / steps_in_cached_range); }

}  // namespace

Ranges read_calibration_cache(std::string_view cache) {
  require(cache.size() <= largest_cache, "the calibration cache has {} bytes, but may have at most {}", cache.size(),
          largest_cache);
  if (constexpr std::string_view byte_order_mark = "\xef\xbb\xbf"; cache.starts_with(byte_order_mark)) {
    cache.remove_prefix(byte_order_mark.size());
  }
  // Callers in C often count a string's terminator.
  cache = cache.substr(0, cache.find_last_not_of('\0') + 1);
  require(cache.starts_with("TRT-"),
          "a calibration cache starts with a line such as \"TRT-8601-EntropyCalibration2\", but this starts with {}",
          excerpt(cache.substr(0, cache.find('\n'))));

  Ranges ranges;
  for (int64_t number = 2; cache.find('\n') != std::string_view::npos; ++number) {
    cache.remove_prefix(cache.find('\n') + 1);
    const std::string_view line = without_trailing_space(cache.substr(0, cache.find('\n')));
    if (line.empty()) continue;
    try {
      const auto [name, range] = read_cache_entry(line);
      ranges[name] = range;
    } catch (const Error& error) {
      throw error.within(text("line {} of the calibration cache", number));
    }
  }
  return ranges;
}

std::string write_calibration_cache(const Ranges& ranges, CalibrationMethod method) {
  const bool is_entropy = method.kind == CalibrationMethod::Kind::entropy;
  std::string cache = text("TRT-8601-{}\n", is_entropy ? "EntropyCalibration2" : "MinMaxCalibration");
  for (const auto& [name, range] : ranges) {
    if (name.find('\n') != std::string::npos) continue;
    cache += text("{}: {:08x}\n", name, std::bit_cast<uint32_t>(cached_scale(range)));
  }
  return cache;
}

std::string weights_mark(const Graph& imported) {
  uint64_t hash = 0;
  for (const Node& node : imported.nodes()) {
    const Tensor* tensor = node.types.size() == 1 ? present_elements(node.result()) : nullptr;
    if (tensor == nullptr || tensor->dtype() == DType::i64) continue;  // Those are sizes.
    hash = hash_combine(hash, digest_of(*tensor));
  }
  return text("(weights {:016x})", hash);
}

bool is_weights_mark(const std::string& name) { return name.starts_with("(weights ") && name.ends_with(')'); }

double as_cached(double range) { return cached_scale(range) * steps_in_cached_range; }

CalibrationMethod parse_calibration_method(std::string_view name) {
  using enum CalibrationMethod::Kind;
  if (name == "entropy") return {entropy};
  if (name == "minmax") return {minmax};
  if (name == "percentile") return {percentile};
  constexpr std::string_view prefix = "percentile:";
  require(name.starts_with(prefix), "there is no calibration method {}: choose entropy, minmax or percentile[:P]",
          quote(name));
  double share = 0;
  const auto [end, error] = std::from_chars(name.data() + prefix.size(), name.data() + name.size(), share);
  require(error == std::errc() && end == name.data() + name.size() && share >= 50 && share <= 100,
          "expected a percentile from 50 to 100, but found {}", quote(name.substr(prefix.size())));
  return {percentile, share};
}

}  // namespace ingot
