#pragma once

#include <span>

#include "engine/accuracy/options.hpp"

namespace ingot {

/// The magnitudes that a tensor has held. Its bins double in width as larger ones come, so it needs one pass.
class Histogram {
 public:
  /// `values` were drawn from a tensor whose largest magnitude is `largest`, and each stands for `weight` elements.
  /// What is not finite is left out.
  void add(std::span<const float> values, double weight, double largest);

  /// 0 if it has held only zeros.
  double range(CalibrationMethod method) const;
  /// Whether rounding and clipping to this range would change the tensor by more than a network can be expected to
  /// bear.
  bool is_spoiled_by(double range) const;

 private:
  void widen_to(double largest);
  size_t used_bins() const;
  size_t bins_below(double percentile) const;
  size_t level_count() const { return is_signed_ ? 128 : 256; }
  double entropy_range() const;
  size_t bins_of_least_divergence(double most_squared_error) const;
  double divergence(size_t kept) const;
  double squared_error(size_t kept) const;

  std::vector<double> counts_;
  double zeros_ = 0;
  double bin_width_ = 0;
  double largest_ = 0;
  bool is_signed_ = false;
};

}  // namespace ingot
