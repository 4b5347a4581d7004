#pragma once

#include <span>

#include "network/lowering.hpp"

namespace nvinfer1::library {

struct Arity {
  /// With its optional inputs. It is 0 if the layer has none of those.
  int most_inputs = 0;
  int outputs = 1;
};

struct LayerKind {
  LayerType type;
  /// As in the names that TensorRT gives to layers.
  const char* name;
  std::unique_ptr<ILayer> (*make)();
  Values (*lower)(Step&);
  Arity arity = {};
};

const LayerKind& kind_of(LayerType type);

template <typename Layer>
std::unique_ptr<ILayer> make_layer() {
  return std::make_unique<Layer>();
}

template <typename Layer>
Layer layer_taken_by(Values (*)(Step&, const Layer&));

/// The kind of the layers that `rule` lowers.
template <auto rule>
constexpr LayerKind kind(LayerType type, const char* name, Arity arity = {}) {
  using Layer = decltype(layer_taken_by(rule));
  return {type, name, make_layer<Layer>,
          [](Step& step) { return rule(step, static_cast<const Layer&>(*step.node().layer)); }, arity};
}

// Each is in the file of its name.
using LayerKinds = std::span<const LayerKind>;
LayerKinds arithmetic_layers();
LayerKinds control_layers();
LayerKinds movement_layers();
LayerKinds tensor_layers();
LayerKinds window_layers();

// These lower the nodes of loops and conditionals that are no layers.
Values trip_number(Step& step);
Values whole_loop(Step& step);
Values whole_conditional(Step& step);

}  // namespace nvinfer1::library
