#include "layer_kinds.hpp"

#include <algorithm>

#include "plugins.hpp"
#include "recurrent_layer.hpp"

namespace nvinfer1::library {
namespace {

template <typename Layer>
Layer layer_taken_by(Values (*)(Step&, const Layer&));

template <auto rule>
constexpr LayerKind kind(LayerType type, const char* name, int outputs = 1) {
  using Layer = decltype(layer_taken_by(rule));
  return {type, name, []() -> std::unique_ptr<ILayer> { return std::make_unique<Layer>(); },
          [](Step& step) { return rule(step, static_cast<const Layer&>(*step.node().layer)); }, outputs};
}

constexpr LayerKind kinds[] = {
    kind<activation>(LayerType::kACTIVATION, "Activation"),
    kind<concatenation>(LayerType::kCONCATENATION, "Concatenation"),
    kind<constant>(LayerType::kCONSTANT, "Constant"),
    kind<conversion>(LayerType::kCAST, "Cast"),
    kind<convolution>(LayerType::kCONVOLUTION, "Convolution"),
    kind<deconvolution>(LayerType::kDECONVOLUTION, "Deconvolution"),
    kind<dequantize>(LayerType::kDEQUANTIZE, "Dequantize"),
    kind<elementwise>(LayerType::kELEMENTWISE, "ElementWise"),
    kind<fully_connected>(LayerType::kFULLY_CONNECTED, "Fully Connected"),
    kind<gather>(LayerType::kGATHER, "Gather"),
    kind<grid_sample>(LayerType::kGRID_SAMPLE, "GridSample"),
    kind<identity>(LayerType::kIDENTITY, "Identity"),
    kind<local_response>(LayerType::kLRN, "LRN"),
    kind<matrix_multiply>(LayerType::kMATRIX_MULTIPLY, "Matrix Multiply"),
    kind<normalization>(LayerType::kNORMALIZATION, "Normalization"),
    kind<one_hot>(LayerType::kONE_HOT, "OneHot"),
    kind<padding>(LayerType::kPADDING, "Padding"),
    kind<parametric_relu>(LayerType::kPARAMETRIC_RELU, "Parametric ReLU"),
    kind<pooling>(LayerType::kPOOLING, "Pooling"),
    kind<quantize>(LayerType::kQUANTIZE, "Quantize"),
    kind<recurrent>(LayerType::kRNN_V2, "RNN", 3),
    kind<reduce>(LayerType::kREDUCE, "Reduce"),
    kind<resize>(LayerType::kRESIZE, "Resize"),
    kind<scale>(LayerType::kSCALE, "Scale"),
    kind<selection>(LayerType::kSELECT, "Select"),
    kind<shape>(LayerType::kSHAPE, "Shape"),
    kind<shuffle>(LayerType::kSHUFFLE, "Shuffle"),
    kind<slice>(LayerType::kSLICE, "Slice"),
    kind<softmax>(LayerType::kSOFTMAX, "Softmax"),
    kind<top_k>(LayerType::kTOPK, "TopK", 2),
    kind<unary>(LayerType::kUNARY, "Unary"),
    {LayerType::kPLUGIN_V2, "PluginV2", nullptr, lower_plugin},
    {LayerType::kONNX_NODE, "ONNX", [] { return std::make_unique<ILayer>(); }, nullptr},
};

}  // namespace

const LayerKind& kind_of(LayerType type) {
  const auto* found = std::ranges::find(kinds, type, &LayerKind::type);
  require(found != std::end(kinds), "there is no LayerType ", static_cast<int>(type));
  return *found;
}

}  // namespace nvinfer1::library
