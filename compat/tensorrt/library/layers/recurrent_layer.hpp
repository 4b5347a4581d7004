#pragma once

#include <tuple>

#include "network/lowering.hpp"

namespace nvinfer1::library {

class RecurrentLayer final : public IRNNv2Layer {
 public:
  void setWeightsForGate(int32_t layer, RNNGateType gate, bool is_w, Weights given) noexcept override {
    change(weights[{layer, gate, is_w}], given);
  }
  void setBiasForGate(int32_t layer, RNNGateType gate, bool is_w, Weights given) noexcept override {
    change(biases[{layer, gate, is_w}], given);
  }
  Weights getWeightsForGate(int32_t layer, RNNGateType gate, bool is_w) const noexcept override {
    return find(weights, {layer, gate, is_w});
  }
  Weights getBiasForGate(int32_t layer, RNNGateType gate, bool is_w) const noexcept override {
    return find(biases, {layer, gate, is_w});
  }

  using Key = std::tuple<int32_t, RNNGateType, bool>;
  std::map<Key, Weights> weights;
  std::map<Key, Weights> biases;

 private:
  static Weights find(const std::map<Key, Weights>& all, const Key& key) {
    return all.contains(key) ? all.at(key) : Weights{};
  }
};

Values recurrent(Step& step, const RecurrentLayer& layer);

}  // namespace nvinfer1::library
