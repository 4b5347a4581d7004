#include "engine/accuracy/histogram.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace ingot {
namespace {

/// Between half of them and all are in use.
constexpr size_t bin_count = 4096;
constexpr size_t level_count = 128;

}  // namespace

void Histogram::add(std::span<const float> values, double weight, double largest) {
  widen_to(largest);
  for (const float value : values) {
    const double magnitude = std::abs(value);
    if (magnitude == 0) zeros_ += weight;
    if (magnitude > 0 && magnitude <= largest_) counts_[static_cast<size_t>(magnitude / bin_width_)] += weight;
  }
}

void Histogram::widen_to(double largest) {
  if (largest <= largest_) return;
  largest_ = largest;
  // A power of two, so that the bins do not depend on the order of the batches.
  const double width = std::ldexp(2.0, std::ilogb(largest)) / bin_count;
  counts_.resize(bin_count);
  for (size_t bin = 1; bin < bin_count && width > bin_width_; ++bin) {
    const double count = std::exchange(counts_[bin], 0);
    counts_[static_cast<size_t>(static_cast<double>(bin) * bin_width_ / width)] += count;
  }
  bin_width_ = width;
}

size_t Histogram::used_bins() const { return static_cast<size_t>(largest_ / bin_width_) + 1; }

double Histogram::range(CalibrationMethod method) const {
  using enum CalibrationMethod::Kind;
  if (largest_ == 0 || method.kind == minmax || (method.kind == percentile && method.percentile == 100))
    return largest_;
  const size_t kept = method.kind == entropy ? bins_of_least_divergence() : bins_below(method.percentile);
  return std::min(static_cast<double>(kept) * bin_width_, largest_);
}

size_t Histogram::bins_below(double percentile) const {
  double left = std::accumulate(counts_.begin(), counts_.end(), zeros_) * percentile / 100 - zeros_;
  if (left <= 0) return used_bins();
  size_t kept = 0;
  while (kept < used_bins() && left > 0) left -= counts_[kept++];
  return kept;
}

size_t Histogram::bins_of_least_divergence() const {
  constexpr size_t step = 16;
  // Divergence counts a few large values for little, but a transformer depends on them.
  const double unclipped_error = squared_error(used_bins());
  size_t best = used_bins();
  double least = divergence(best);
  for (size_t kept = best - step; kept >= level_count && squared_error(kept) <= unclipped_error; kept -= step) {
    if (const double found = divergence(kept); found < least) std::tie(least, best) = std::pair(found, kept);
  }
  return best;
}

/// Kullback-Leibler's, between the magnitudes clipped to `kept` bins, and those within them spread evenly over the
/// occupied bins of each level.
double Histogram::divergence(size_t kept) const {
  const double inside = std::accumulate(counts_.begin(), counts_.begin() + static_cast<ptrdiff_t>(kept), 0.0);
  const double outside = std::accumulate(counts_.begin() + static_cast<ptrdiff_t>(kept), counts_.end(), 0.0);
  const auto clipped = [&](size_t bin) { return counts_[bin] + (bin + 1 == kept ? outside : 0); };
  double sum = 0;
  for (size_t level = 0; level < level_count; ++level) {
    const size_t begin = kept * level / level_count;
    const size_t end = kept * (level + 1) / level_count;
    double count = 0;
    int occupied = 0;
    for (size_t bin = begin; bin < end; ++bin) {
      count += counts_[bin];
      occupied += clipped(bin) > 0 ? 1 : 0;
    }
    if (occupied > 0 && count == 0) return std::numeric_limits<double>::infinity();
    for (size_t bin = begin; bin < end; ++bin) {
      if (clipped(bin) == 0) continue;
      const double share = clipped(bin) / (inside + outside);
      sum += share * std::log(share / (count / occupied / inside));
    }
  }
  return sum;
}

/// Of rounding and clipping together, in squared bin widths.
double Histogram::squared_error(size_t kept) const {
  const double step = static_cast<double>(kept) / level_count;
  double sum = 0;
  for (size_t bin = 0; bin < used_bins(); ++bin) {
    // What rounds to zero errs by no more than itself.
    const double middle = static_cast<double>(bin) + 0.5;
    const double error = bin < kept ? std::min(middle, step / std::sqrt(12)) : middle - static_cast<double>(kept);
    sum += counts_[bin] * error * error;
  }
  return sum;
}

}  // namespace ingot
