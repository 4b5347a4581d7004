#include "passes/precision/layer_precisions.hpp"

#include <algorithm>

namespace ingot {
namespace {

/// Orders the precisions that a layer may be given.
int significant_bits(Precision precision) {
  switch (precision) {
    case Precision::fp8: return 4;
    case Precision::int8: return 7;
    case Precision::bf16: return 8;
    case Precision::fp16: return 11;
    default: return 24;
  }
}

void widen(std::optional<Precision>& precision, Precision least) {
  if (!precision || significant_bits(*precision) < significant_bits(least)) precision = least;
}

}  // namespace

bool is_quantized(Precision precision) { return precision == Precision::int8 || precision == Precision::fp8; }

bool uses_f16(Precision precision) { return precision == Precision::fp16 || is_quantized(precision); }

Precision LayerPrecisions::of(const Node& node) const {
  std::optional<Precision> precision;
  for (const std::string& layer : node.origins) {
    const auto pin =
        std::find_if(pins.rbegin(), pins.rend(), [&](const Pin& each) { return matches_pattern(layer, each.pattern); });
    if (pin != pins.rend()) widen(precision, pin->precision);
  }
  if (!precision) precision = overall;
  for (const std::string& layer : node.origins) {
    if (const auto least = raised.find(layer); least != raised.end()) widen(precision, least->second);
  }
  return *precision;
}

bool LayerPrecisions::is_pinned(const Node& node) const {
  return std::ranges::any_of(node.origins, [&](const std::string& layer) {
    return std::ranges::any_of(pins, [&](const Pin& pin) { return matches_pattern(layer, pin.pattern); });
  });
}

double LayerPrecisions::input_range(const Node& node) const {
  double range = 0;
  for (const std::string& layer : node.origins) {
    const auto found = input_ranges.find(layer);
    if (found == input_ranges.end()) continue;
    if (found->second == 0) return 0;
    range = std::max(range, found->second);
  }
  return range;
}

bool LayerPrecisions::includes(Precision precision) const {
  return overall == precision || std::ranges::count(pins, precision, &Pin::precision) > 0;
}

}  // namespace ingot
