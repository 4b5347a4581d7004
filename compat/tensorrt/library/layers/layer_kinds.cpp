#include "layers/layer_kinds.hpp"

#include <algorithm>

#include "layers/recurrent_layer.hpp"
#include "plugins/plugins.hpp"

namespace nvinfer1::library {
namespace {

constexpr LayerKind other_kinds[] = {
    kind<recurrent>(LayerType::kRNN_V2, "RNN", {.most_inputs = 4, .outputs = 3}),
    {LayerType::kPLUGIN_V2, "PluginV2", nullptr, lower_plugin},
    {LayerType::kPLUGIN_V3, "PluginV3", nullptr, lower_plugin},
    {LayerType::kONNX_NODE, "ONNX", make_layer<ILayer>, nullptr},
};

}  // namespace

const LayerKind& kind_of(LayerType type) {
  for (const LayerKinds kinds : {arithmetic_layers(), control_layers(), movement_layers(), tensor_layers(),
                                 window_layers(), LayerKinds(other_kinds)}) {
    if (const auto found = std::ranges::find(kinds, type, &LayerKind::type); found != kinds.end()) return *found;
  }
  fail("there is no LayerType ", static_cast<int>(type));
}

}  // namespace nvinfer1::library
