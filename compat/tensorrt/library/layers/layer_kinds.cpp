#include "layers/layer_kinds.hpp"

#include <algorithm>

#include "layers/recurrent_layer.hpp"
#include "plugins/plugins.hpp"

namespace nvinfer1::library {
namespace {

template <typename Layer>
Layer layer_taken_by(Values (*)(Step&, const Layer&));

template <typename Layer>
std::unique_ptr<ILayer> make_layer() {
  return std::make_unique<Layer>();
}

template <auto rule>
constexpr LayerKind kind(LayerType type, const char* name, int outputs = 1) {
  using Layer = decltype(layer_taken_by(rule));
  return {type, name, make_layer<Layer>,
          [](Step& step) { return rule(step, static_cast<const Layer&>(*step.node().layer)); }, outputs};
}

constexpr LayerKind kinds[] = {
    kind<activation>(LayerType::kACTIVATION, "Activation"),
    kind<assertion>(LayerType::kASSERTION, "Assertion", 0),
    kind<attention>(LayerType::kATTENTION_OUTPUT, "Attention"),
    kind<cache_update>(LayerType::kKVCACHE_UPDATE, "KVCacheUpdate"),
    kind<concatenation>(LayerType::kCONCATENATION, "Concatenation"),
    kind<conditional_input>(LayerType::kCONDITIONAL_INPUT, "ConditionalInput"),
    kind<conditional_output>(LayerType::kCONDITIONAL_OUTPUT, "ConditionalOutput"),
    kind<constant>(LayerType::kCONSTANT, "Constant"),
    kind<conversion>(LayerType::kCAST, "Cast"),
    kind<convolution>(LayerType::kCONVOLUTION, "Convolution"),
    kind<cumulative>(LayerType::kCUMULATIVE, "Cumulative"),
    kind<deconvolution>(LayerType::kDECONVOLUTION, "Deconvolution"),
    kind<dequantize>(LayerType::kDEQUANTIZE, "Dequantize"),
    kind<einsum>(LayerType::kEINSUM, "Einsum"),
    kind<elementwise>(LayerType::kELEMENTWISE, "ElementWise"),
    kind<fill>(LayerType::kFILL, "Fill"),
    kind<fully_connected>(LayerType::kFULLY_CONNECTED, "Fully Connected"),
    kind<gather>(LayerType::kGATHER, "Gather"),
    kind<grid_sample>(LayerType::kGRID_SAMPLE, "GridSample"),
    kind<identity>(LayerType::kIDENTITY, "Identity"),
    kind<iterator>(LayerType::kITERATOR, "Iterator"),
    kind<local_response>(LayerType::kLRN, "LRN"),
    kind<loop_output>(LayerType::kLOOP_OUTPUT, "LoopOutput"),
    kind<matrix_multiply>(LayerType::kMATRIX_MULTIPLY, "Matrix Multiply"),
    kind<non_zero>(LayerType::kNON_ZERO, "NonZero"),
    kind<normalization>(LayerType::kNORMALIZATION, "Normalization"),
    kind<one_hot>(LayerType::kONE_HOT, "OneHot"),
    kind<padding>(LayerType::kPADDING, "Padding"),
    kind<parametric_relu>(LayerType::kPARAMETRIC_RELU, "Parametric ReLU"),
    kind<pooling>(LayerType::kPOOLING, "Pooling"),
    kind<quantize>(LayerType::kQUANTIZE, "Quantize"),
    kind<ragged_softmax>(LayerType::kRAGGED_SOFTMAX, "RaggedSoftMax"),
    kind<recurrence>(LayerType::kRECURRENCE, "Recurrence"),
    kind<recurrent>(LayerType::kRNN_V2, "RNN", 3),
    kind<reduce>(LayerType::kREDUCE, "Reduce"),
    kind<resize>(LayerType::kRESIZE, "Resize"),
    kind<reverse_sequence>(LayerType::kREVERSE_SEQUENCE, "ReverseSequence"),
    kind<rotary_embedding>(LayerType::kROTARY_EMBEDDING, "RotaryEmbedding"),
    kind<scale>(LayerType::kSCALE, "Scale"),
    kind<scatter>(LayerType::kSCATTER, "Scatter"),
    kind<selection>(LayerType::kSELECT, "Select"),
    kind<shape>(LayerType::kSHAPE, "Shape"),
    kind<shuffle>(LayerType::kSHUFFLE, "Shuffle"),
    kind<slice>(LayerType::kSLICE, "Slice"),
    kind<softmax>(LayerType::kSOFTMAX, "Softmax"),
    kind<squeeze>(LayerType::kSQUEEZE, "Squeeze"),
    kind<suppression>(LayerType::kNMS, "NMS", 2),
    kind<top_k>(LayerType::kTOPK, "TopK", 2),
    kind<unary>(LayerType::kUNARY, "Unary"),
    kind<unsqueeze>(LayerType::kUNSQUEEZE, "Unsqueeze"),
    {LayerType::kPLUGIN_V2, "PluginV2", nullptr, lower_plugin},
    {LayerType::kPLUGIN_V3, "PluginV3", nullptr, lower_plugin},
    // These are lowered with what they are a part of.
    {LayerType::kCONDITION, "Condition", make_layer<IConditionLayer>, nullptr, 0},
    {LayerType::kTRIP_LIMIT, "TripLimit", make_layer<ITripLimitLayer>, nullptr, 0},
    {LayerType::kONNX_NODE, "ONNX", make_layer<ILayer>, nullptr},
};

}  // namespace

const LayerKind& kind_of(LayerType type) {
  const auto* found = std::ranges::find(kinds, type, &LayerKind::type);
  require(found != std::end(kinds), "there is no LayerType ", static_cast<int>(type));
  return *found;
}

}  // namespace nvinfer1::library
