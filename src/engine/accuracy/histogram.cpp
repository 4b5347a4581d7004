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
/// Relative L2: 30 dB. The errors of a deep network's layers add up.
constexpr double most_bearable_error = 0.032;

}  // namespace

void Histogram::add(std::span<const float> values, double weight, double largest) {
  widen_to(largest);
  for (const float value : values) {
    const double magnitude = std::abs(value);
    is_signed_ |= value < 0;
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
  if (method.kind == entropy) return entropy_range();
  return std::min(static_cast<double>(bins_below(method.percentile)) * bin_width_, largest_);
}

bool Histogram::is_spoiled_by(double range) const {
  if (range == 0) return false;
  // Clipping everything leaves the whole as the error.
  const auto kept = static_cast<size_t>(std::ceil(range / bin_width_));
  return squared_error(kept) > squared_error(0) * most_bearable_error * most_bearable_error;
}

double Histogram::entropy_range() const {
  const auto within = [&](double most_squared_error) {
    return std::min(static_cast<double>(bins_of_least_divergence(most_squared_error)) * bin_width_, largest_);
  };
  // Divergence counts a few large values for little, but networks depend on them. So they are clipped no further than
  // pays in squared error, unless they leave too few levels for the rest.
  const double careful = within(squared_error(used_bins()));
  return is_spoiled_by(careful) ? within(std::numeric_limits<double>::infinity()) : careful;
}

size_t Histogram::bins_below(double percentile) const {
  double left = std::accumulate(counts_.begin(), counts_.end(), zeros_) * percentile / 100 - zeros_;
  if (left <= 0) return used_bins();
  size_t kept = 0;
  while (kept < used_bins() && left > 0) left -= counts_[kept++];
  return kept;
}

size_t Histogram::bins_of_least_divergence(double most_squared_error) const {
  constexpr size_t step = 32;
  size_t best = used_bins();
  double least = divergence(best);
  for (size_t kept = best - step; kept >= level_count() && squared_error(kept) <= most_squared_error; kept -= step) {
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
  for (size_t level = 0; level < level_count(); ++level) {
    const size_t begin = kept * level / level_count();
    const size_t end = kept * (level + 1) / level_count();
    // Not zero, or clipping to a level that holds nothing else would count as infinitely bad.
    double count = 0.01;
    int occupied = 0;
    for (size_t bin = begin; bin < end; ++bin) {
      count += counts_[bin];
      occupied += clipped(bin) > 0 ? 1 : 0;
    }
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
  const double step = static_cast<double>(kept) / static_cast<double>(level_count());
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
