#pragma once

#include "engine/accuracy/histogram.hpp"
#include "engine/accuracy/layer_inputs.hpp"
#include "engine/runtime/context.hpp"

namespace ingot {

/// Finds the range of every named float tensor of an imported graph, and of every layer's input. Its memory does not
/// grow with the number of batches.
class Calibrator {
 public:
  Calibrator(const Graph& imported, const NamesByValue& names, const std::vector<LayerInput>& inputs,
             CalibrationMethod method, int threads);

  void observe(const std::vector<Tensor>& batch);

  /// With `for_int8`, it adds the `float_mark` of each layer's input that one scale would spoil.
  Ranges ranges(bool for_int8) const;

 private:
  struct Observed {
    Histogram histogram;
    /// Of a layer's input: the largest magnitude of each channel.
    std::vector<float> channels;
  };

  /// Three outputs of the context: the largest magnitudes, some elements, and how many there are in all.
  struct Probed {
    std::vector<std::string> names;
    bool by_channel = false;
  };

  CalibrationMethod method_;
  int threads_;
  std::vector<Probed> probed_;
  std::unique_ptr<Context> context_;
  std::map<std::string, Observed> observed_;
};

}  // namespace ingot
