#pragma once

#include <span>

#include "engine/accuracy/options.hpp"

namespace ingot {

/// The magnitudes that a tensor has held. Its bins double in width as larger ones come, so it needs one pass.
class Histogram {
 public:
  /// `values` were drawn from a tensor whose largest magnitude is `largest`, and each stands for `weight` elements.
  /// Zeros, which any scale keeps, and what is not finite are left out.
  void add(std::span<const float> values, double weight, double largest);

  /// 0 if it has held only zeros.
  double range(CalibrationMethod method) const;

 private:
  void widen_to(double largest);
  size_t used_bins() const;
  size_t bins_below(double percentile) const;
  size_t bins_of_least_divergence() const;
  double divergence(size_t kept) const;
  double squared_error(size_t kept) const;

  std::vector<double> counts_;
  double zeros_ = 0;
  double bin_width_ = 0;
  double largest_ = 0;
};

}  // namespace ingot
