#pragma once

#include "passes/precision/layer_precisions.hpp"

namespace ingot {

/// Keeps the first few batches, and tries precisions on them.
class ErrorLimiter {
 public:
  ErrorLimiter(double limit, int threads) : limit_(limit), threads_(threads) {}

  void observe(const std::vector<Tensor>& batch);

  /// Raises the layers that cost the most accuracy until each output's relative L2 error is within the limit: bytes to
  /// FP16, and to FP32 only where 16 bits are not enough. Logs them.
  void raise_layers(const Graph& simplified, LayerPrecisions& precisions, const Log& log) const;

 private:
  double limit_;
  int threads_;
  std::vector<std::vector<Tensor>> batches_;
  size_t kept_bytes_ = 0;
};

}  // namespace ingot
