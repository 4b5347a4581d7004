#include <map>

#include "binding.hpp"

namespace nvinfer1::python {
namespace {

std::map<LayerType, nb::handle> layer_classes;

template <typename Layer>
Class<Layer> layer(nb::module_& module, const char* name, LayerType kind, const char* base = "ILayer") {
  Class<Layer> bound(module, name, base);
  layer_classes[kind] = python_class<Layer>;
  return bound;
}

/// For the two whose own `type` hides ILayer's. A layer that the network lists has a subclass, which shows it again.
void list_as_subclass(nb::module_& module, const char* name, const char* base, LayerType kind) {
  layer_classes[kind] = make_class(module, name, base);
  layer_classes[kind].attr("type") = python_class<ILayer>.attr("type");
}

void set_type(ILayer& layer, LayerType type) {
  if (type != layer.getType()) layer.refuse("its type cannot be changed: add another layer in its place");
}

std::vector<float> scales_of(IResizeLayer& layer) {
  std::vector<float> scales(std::max(layer.getScales(0, nullptr), 0));
  layer.getScales(static_cast<int32_t>(scales.size()), scales.data());
  return scales;
}

void set_scales(IResizeLayer& layer, const std::vector<float>& scales) {
  layer.setScales(scales.data(), static_cast<int32_t>(scales.size()));
}

template <int32_t side>
MatrixOperation operation_of(IMatrixMultiplyLayer& layer) {
  return layer.getOperation(side);
}

template <int32_t side>
void set_operation(IMatrixMultiplyLayer& layer, MatrixOperation operation) {
  layer.setOperation(side, operation);
}

void set_alpha(IFillLayer& layer, nb::handle value) {
  nb::isinstance<nb::int_>(value) ? layer.setAlphaInt64(integer_from(value)) : layer.setAlpha(nb::cast<double>(value));
}

void set_beta(IFillLayer& layer, nb::handle value) {
  nb::isinstance<nb::int_>(value) ? layer.setBetaInt64(integer_from(value)) : layer.setBeta(nb::cast<double>(value));
}

void bind_window_layers(nb::module_& module) {
  using detail::WeightedLayer;
  using detail::WindowLayer;
  bind_enumeration<PaddingMode>(module, "PaddingMode");
  bind_enumeration<PoolingType>(module, "PoolingType");
  bind_enumeration<InterpolationMode>(module, "InterpolationMode");
  bind_enumeration<ResizeCoordinateTransformation>(module, "ResizeCoordinateTransformation");
  bind_enumeration<ResizeSelector>(module, "ResizeSelector");
  bind_enumeration<ResizeRoundMode>(module, "ResizeRoundMode");
  bind_enumeration<SampleMode>(module, "SampleMode", "kSTRICT_BOUNDS, kWRAP, kCLAMP, kFILL, kREFLECT, kDEFAULT = 0");
  Class<WindowLayer>(module, "_WindowLayer", "ILayer")
      .property("stride", INGOT_ACCESSORS(WindowLayer, Stride))
      .property("stride_nd", INGOT_ACCESSORS(WindowLayer, StrideNd))
      .property("padding", INGOT_ACCESSORS(WindowLayer, Padding))
      .property("padding_nd", INGOT_ACCESSORS(WindowLayer, PaddingNd))
      .property("pre_padding", INGOT_ACCESSORS(WindowLayer, PrePadding))
      .property("post_padding", INGOT_ACCESSORS(WindowLayer, PostPadding))
      .property("padding_mode", INGOT_ACCESSORS(WindowLayer, PaddingMode));
  Class<WeightedLayer>(module, "_WeightedLayer", "_WindowLayer")
      .property("kernel", INGOT_ACCESSORS(WeightedLayer, KernelWeights))
      .property("bias", INGOT_ACCESSORS(WeightedLayer, BiasWeights))
      .property("kernel_size", INGOT_ACCESSORS(WeightedLayer, KernelSize))
      .property("kernel_size_nd", INGOT_ACCESSORS(WeightedLayer, KernelSizeNd))
      .property("dilation", INGOT_ACCESSORS(WeightedLayer, Dilation))
      .property("dilation_nd", INGOT_ACCESSORS(WeightedLayer, DilationNd))
      .property("num_output_maps", INGOT_ACCESSORS(WeightedLayer, NbOutputMaps))
      .property("num_groups", INGOT_ACCESSORS(WeightedLayer, NbGroups));
  layer<IConvolutionLayer>(module, "IConvolutionLayer", LayerType::kCONVOLUTION, "_WeightedLayer");
  layer<IDeconvolutionLayer>(module, "IDeconvolutionLayer", LayerType::kDECONVOLUTION, "_WeightedLayer");
  Class<IPoolingLayer>(module, "IPoolingLayer", "_WindowLayer")
      .property("type", INGOT_ACCESSORS(IPoolingLayer, PoolingType))
      .property("window_size", INGOT_ACCESSORS(IPoolingLayer, WindowSize))
      .property("window_size_nd", INGOT_ACCESSORS(IPoolingLayer, WindowSizeNd))
      .property("blend_factor", INGOT_ACCESSORS(IPoolingLayer, BlendFactor))
      .property("average_count_excludes_padding", INGOT_ACCESSORS(IPoolingLayer, AverageCountExcludesPadding));
  list_as_subclass(module, "_ListedPoolingLayer", "IPoolingLayer", LayerType::kPOOLING);
  layer<ILRNLayer>(module, "ILRNLayer", LayerType::kLRN)
      .property("window_size", INGOT_ACCESSORS(ILRNLayer, WindowSize))
      .property("alpha", INGOT_ACCESSORS(ILRNLayer, Alpha))
      .property("beta", INGOT_ACCESSORS(ILRNLayer, Beta))
      .property("k", INGOT_ACCESSORS(ILRNLayer, K));
  layer<IResizeLayer>(module, "IResizeLayer", LayerType::kRESIZE)
      .property("shape", INGOT_ACCESSORS(IResizeLayer, OutputDimensions))
      .property("scales", scales_of, set_scales)
      .property("resize_mode", INGOT_ACCESSORS(IResizeLayer, ResizeMode))
      .property("align_corners", INGOT_ACCESSORS(IResizeLayer, AlignCorners))
      .property("coordinate_transformation", INGOT_ACCESSORS(IResizeLayer, CoordinateTransformation))
      .property("selector_for_single_pixel", INGOT_ACCESSORS(IResizeLayer, SelectorForSinglePixel))
      .property("nearest_rounding", INGOT_ACCESSORS(IResizeLayer, NearestRounding))
      .property("exclude_outside", INGOT_ACCESSORS(IResizeLayer, ExcludeOutside))
      .property("cubic_coeff", INGOT_ACCESSORS(IResizeLayer, CubicCoeff));
  layer<IGridSampleLayer>(module, "IGridSampleLayer", LayerType::kGRID_SAMPLE)
      .property("interpolation_mode", INGOT_ACCESSORS(IGridSampleLayer, InterpolationMode))
      .property("align_corners", INGOT_ACCESSORS(IGridSampleLayer, AlignCorners))
      .property("sample_mode", INGOT_ACCESSORS(IGridSampleLayer, SampleMode));
}

void bind_arithmetic_layers(nb::module_& module) {
  using detail::QuantizationLayer;
  bind_enumeration<ActivationType>(module, "ActivationType");
  bind_enumeration<ElementWiseOperation>(module, "ElementWiseOperation");
  bind_enumeration<UnaryOperation>(module, "UnaryOperation");
  bind_enumeration<ReduceOperation>(module, "ReduceOperation");
  bind_enumeration<MatrixOperation>(module, "MatrixOperation");
  bind_enumeration<ScaleMode>(module, "ScaleMode");
  bind_enumeration<FillOperation>(module, "FillOperation");
  bind_enumeration<CumulativeOperation>(module, "CumulativeOperation");
  Class<IActivationLayer>(module, "IActivationLayer", "ILayer")
      .property("type", INGOT_ACCESSORS(IActivationLayer, ActivationType))
      .property("alpha", INGOT_ACCESSORS(IActivationLayer, Alpha))
      .property("beta", INGOT_ACCESSORS(IActivationLayer, Beta));
  list_as_subclass(module, "_ListedActivationLayer", "IActivationLayer", LayerType::kACTIVATION);
  Class<QuantizationLayer>(module, "_QuantizationLayer", "ILayer")
      .property("axis", INGOT_ACCESSORS(QuantizationLayer, Axis))
      .property("to_type", INGOT_ACCESSORS(QuantizationLayer, ToType))
      .property("block_shape", INGOT_ACCESSORS(QuantizationLayer, BlockShape));
  layer<IQuantizeLayer>(module, "IQuantizeLayer", LayerType::kQUANTIZE, "_QuantizationLayer");
  layer<IDequantizeLayer>(module, "IDequantizeLayer", LayerType::kDEQUANTIZE, "_QuantizationLayer");
  layer<ICastLayer>(module, "ICastLayer", LayerType::kCAST).property("to_type", INGOT_ACCESSORS(ICastLayer, ToType));
  layer<IConstantLayer>(module, "IConstantLayer", LayerType::kCONSTANT)
      .property("weights", INGOT_ACCESSORS(IConstantLayer, Weights))
      .property("shape", INGOT_ACCESSORS(IConstantLayer, Dimensions));
  layer<ICumulativeLayer>(module, "ICumulativeLayer", LayerType::kCUMULATIVE)
      .property("op", INGOT_ACCESSORS(ICumulativeLayer, Operation))
      .property("exclusive", INGOT_ACCESSORS(ICumulativeLayer, Exclusive))
      .property("reverse", INGOT_ACCESSORS(ICumulativeLayer, Reverse));
  layer<IEinsumLayer>(module, "IEinsumLayer", LayerType::kEINSUM)
      .property("equation", INGOT_ACCESSORS(IEinsumLayer, Equation));
  layer<IElementWiseLayer>(module, "IElementWiseLayer", LayerType::kELEMENTWISE)
      .property("op", INGOT_ACCESSORS(IElementWiseLayer, Operation));
  layer<IFillLayer>(module, "IFillLayer", LayerType::kFILL)
      .property("shape", INGOT_ACCESSORS(IFillLayer, Dimensions))
      .property("operation", INGOT_ACCESSORS(IFillLayer, Operation))
      .property("to_type", INGOT_ACCESSORS(IFillLayer, ToType))
      .property("alpha", &IFillLayer::getAlpha, set_alpha)
      .property("beta", &IFillLayer::getBeta, set_beta)
      .method("is_alpha_beta_int64", &IFillLayer::isAlphaBetaInt64);
  layer<IFullyConnectedLayer>(module, "IFullyConnectedLayer", LayerType::kFULLY_CONNECTED)
      .property("num_output_channels", INGOT_ACCESSORS(IFullyConnectedLayer, NbOutputChannels))
      .property("kernel", INGOT_ACCESSORS(IFullyConnectedLayer, KernelWeights))
      .property("bias", INGOT_ACCESSORS(IFullyConnectedLayer, BiasWeights));
  layer<IIdentityLayer>(module, "IIdentityLayer", LayerType::kIDENTITY);
  layer<IMatrixMultiplyLayer>(module, "IMatrixMultiplyLayer", LayerType::kMATRIX_MULTIPLY)
      .property("op0", operation_of<0>, set_operation<0>)
      .property("op1", operation_of<1>, set_operation<1>);
  layer<IParametricReLULayer>(module, "IParametricReLULayer", LayerType::kPARAMETRIC_RELU);
  layer<IReduceLayer>(module, "IReduceLayer", LayerType::kREDUCE)
      .property("op", INGOT_ACCESSORS(IReduceLayer, Operation))
      .property("axes", INGOT_ACCESSORS(IReduceLayer, ReduceAxes))
      .property("keep_dims", INGOT_ACCESSORS(IReduceLayer, KeepDimensions));
  layer<IScaleLayer>(module, "IScaleLayer", LayerType::kSCALE)
      .property("mode", INGOT_ACCESSORS(IScaleLayer, Mode))
      .property("shift", INGOT_ACCESSORS(IScaleLayer, Shift))
      .property("scale", INGOT_ACCESSORS(IScaleLayer, Scale))
      .property("power", INGOT_ACCESSORS(IScaleLayer, Power))
      .property("channel_axis", INGOT_ACCESSORS(IScaleLayer, ChannelAxis));
  layer<ISelectLayer>(module, "ISelectLayer", LayerType::kSELECT);
  layer<IUnaryLayer>(module, "IUnaryLayer", LayerType::kUNARY).property("op", INGOT_ACCESSORS(IUnaryLayer, Operation));
}

void bind_sequence_layers(nb::module_& module) {
  bind_enumeration<AttentionNormalizationOp>(module, "AttentionNormalizationOp");
  bind_enumeration<AttentionIOForm>(module, "AttentionIOForm");
  bind_enumeration<CausalMaskKind>(module, "CausalMaskKind");
  bind_enumeration<KVCacheMode>(module, "KVCacheMode");
  bind_enumeration<RNNOperation>(module, "RNNOperation");
  bind_enumeration<RNNDirection>(module, "RNNDirection");
  bind_enumeration<RNNInputMode>(module, "RNNInputMode");
  bind_enumeration<RNNGateType>(module, "RNNGateType");
  layer<IAttention>(module, "IAttention", LayerType::kATTENTION_OUTPUT)
      .property("mask", INGOT_ACCESSORS(IAttention, Mask))
      .property("norm_op", INGOT_ACCESSORS(IAttention, NormalizationOperation))
      .property("decomposable", INGOT_ACCESSORS(IAttention, Decomposable))
      .property("causal", INGOT_ACCESSORS(IAttention, Causal))
      .property("causal_kind", INGOT_ACCESSORS(IAttention, CausalKind))
      .property("query_form", INGOT_ACCESSORS(IAttention, QueryForm))
      .property("key_value_form", INGOT_ACCESSORS(IAttention, KeyValueForm))
      .property("query_lengths", INGOT_ACCESSORS(IAttention, QueryLengths))
      .property("key_value_lengths", INGOT_ACCESSORS(IAttention, KeyValueLengths));
  layer<IKVCacheUpdateLayer>(module, "IKVCacheUpdateLayer", LayerType::kKVCACHE_UPDATE)
      .property("cache_mode", INGOT_ACCESSORS(IKVCacheUpdateLayer, CacheMode))
      .property("update_form", INGOT_ACCESSORS(IKVCacheUpdateLayer, UpdateForm))
      .property("update_lengths", INGOT_ACCESSORS(IKVCacheUpdateLayer, UpdateLengths));
  layer<INormalizationLayer>(module, "INormalizationLayer", LayerType::kNORMALIZATION)
      .property("epsilon", INGOT_ACCESSORS(INormalizationLayer, Epsilon))
      .property("axes", INGOT_ACCESSORS(INormalizationLayer, Axes))
      .property("num_groups", INGOT_ACCESSORS(INormalizationLayer, NbGroups))
      .property("compute_precision", INGOT_ACCESSORS(INormalizationLayer, ComputePrecision))
      .property("is_v2", &INormalizationLayer::isV2);
  layer<IRaggedSoftMaxLayer>(module, "IRaggedSoftMaxLayer", LayerType::kRAGGED_SOFTMAX);
  layer<IReverseSequenceLayer>(module, "IReverseSequenceLayer", LayerType::kREVERSE_SEQUENCE)
      .property("batch_axis", INGOT_ACCESSORS(IReverseSequenceLayer, BatchAxis))
      .property("sequence_axis", INGOT_ACCESSORS(IReverseSequenceLayer, SequenceAxis));
  layer<IRNNv2Layer>(module, "IRNNv2Layer", LayerType::kRNN_V2)
      .property("num_layers", &IRNNv2Layer::getLayerCount)
      .property("hidden_size", &IRNNv2Layer::getHiddenSize)
      .property("max_seq_length", &IRNNv2Layer::getMaxSeqLength)
      .property("data_length", &IRNNv2Layer::getDataLength)
      .property("op", INGOT_ACCESSORS(IRNNv2Layer, Operation))
      .property("input_mode", INGOT_ACCESSORS(IRNNv2Layer, InputMode))
      .property("direction", INGOT_ACCESSORS(IRNNv2Layer, Direction))
      .property("seq_lengths", INGOT_ACCESSORS(IRNNv2Layer, SequenceLengths))
      .property("hidden_state", INGOT_ACCESSORS(IRNNv2Layer, HiddenState))
      .property("cell_state", INGOT_ACCESSORS(IRNNv2Layer, CellState))
      .method("set_weights_for_gate", &IRNNv2Layer::setWeightsForGate, "layer_index gate is_w weights")
      .method("get_weights_for_gate", &IRNNv2Layer::getWeightsForGate, "layer_index gate is_w")
      .method("set_bias_for_gate", &IRNNv2Layer::setBiasForGate, "layer_index gate is_w bias")
      .method("get_bias_for_gate", &IRNNv2Layer::getBiasForGate, "layer_index gate is_w");
  layer<IRotaryEmbeddingLayer>(module, "IRotaryEmbeddingLayer", LayerType::kROTARY_EMBEDDING)
      .property("interleaved", INGOT_ACCESSORS(IRotaryEmbeddingLayer, Interleaved))
      .property("rotary_embedding_dim", INGOT_ACCESSORS(IRotaryEmbeddingLayer, RotaryEmbeddingDim));
  layer<ISoftMaxLayer>(module, "ISoftMaxLayer", LayerType::kSOFTMAX)
      .property("axes", INGOT_ACCESSORS(ISoftMaxLayer, Axes));
}

void bind_movement_layers(nb::module_& module) {
  bind_enumeration<GatherMode>(module, "GatherMode");
  bind_enumeration<ScatterMode>(module, "ScatterMode");
  bind_enumeration<TopKOperation>(module, "TopKOperation");
  bind_enumeration<BoundingBoxFormat>(module, "BoundingBoxFormat");
  layer<IConcatenationLayer>(module, "IConcatenationLayer", LayerType::kCONCATENATION)
      .property("axis", INGOT_ACCESSORS(IConcatenationLayer, Axis));
  layer<IGatherLayer>(module, "IGatherLayer", LayerType::kGATHER)
      .property("axis", INGOT_ACCESSORS(IGatherLayer, GatherAxis))
      .property("num_elementwise_dims", INGOT_ACCESSORS(IGatherLayer, NbElementWiseDims))
      .property("mode", INGOT_ACCESSORS(IGatherLayer, Mode));
  layer<INMSLayer>(module, "INMSLayer", LayerType::kNMS)
      .property("bounding_box_format", INGOT_ACCESSORS(INMSLayer, BoundingBoxFormat))
      .property("topk_box_limit", INGOT_ACCESSORS(INMSLayer, TopKBoxLimit))
      .property("indices_type", INGOT_ACCESSORS(INMSLayer, IndicesType));
  layer<INonZeroLayer>(module, "INonZeroLayer", LayerType::kNON_ZERO)
      .property("indices_type", INGOT_ACCESSORS(INonZeroLayer, IndicesType));
  layer<IOneHotLayer>(module, "IOneHotLayer", LayerType::kONE_HOT)
      .property("axis", INGOT_ACCESSORS(IOneHotLayer, Axis));
  layer<IPaddingLayer>(module, "IPaddingLayer", LayerType::kPADDING)
      .property("pre_padding", INGOT_ACCESSORS(IPaddingLayer, PrePadding))
      .property("post_padding", INGOT_ACCESSORS(IPaddingLayer, PostPadding))
      .property("pre_padding_nd", INGOT_ACCESSORS(IPaddingLayer, PrePaddingNd))
      .property("post_padding_nd", INGOT_ACCESSORS(IPaddingLayer, PostPaddingNd));
  layer<IScatterLayer>(module, "IScatterLayer", LayerType::kSCATTER)
      .property("axis", INGOT_ACCESSORS(IScatterLayer, Axis))
      .property("mode", INGOT_ACCESSORS(IScatterLayer, Mode));
  layer<IShapeLayer>(module, "IShapeLayer", LayerType::kSHAPE);
  layer<IShuffleLayer>(module, "IShuffleLayer", LayerType::kSHUFFLE)
      .property("first_transpose", INGOT_ACCESSORS(IShuffleLayer, FirstTranspose))
      .property("reshape_dims", INGOT_ACCESSORS(IShuffleLayer, ReshapeDimensions))
      .property("second_transpose", INGOT_ACCESSORS(IShuffleLayer, SecondTranspose))
      .property("zero_is_placeholder", INGOT_ACCESSORS(IShuffleLayer, ZeroIsPlaceholder));
  layer<ISliceLayer>(module, "ISliceLayer", LayerType::kSLICE)
      .property("start", INGOT_ACCESSORS(ISliceLayer, Start))
      .property("shape", INGOT_ACCESSORS(ISliceLayer, Size))
      .property("stride", INGOT_ACCESSORS(ISliceLayer, Stride))
      .property("mode", INGOT_ACCESSORS(ISliceLayer, Mode))
      .property("axes", INGOT_ACCESSORS(ISliceLayer, Axes));
  layer<ISqueezeLayer>(module, "ISqueezeLayer", LayerType::kSQUEEZE);
  layer<IUnsqueezeLayer>(module, "IUnsqueezeLayer", LayerType::kUNSQUEEZE);
  layer<ITopKLayer>(module, "ITopKLayer", LayerType::kTOPK)
      .property("op", INGOT_ACCESSORS(ITopKLayer, Operation))
      .property("k", INGOT_ACCESSORS(ITopKLayer, K))
      .property("axes", INGOT_ACCESSORS(ITopKLayer, ReduceAxes))
      .property("indices_type", INGOT_ACCESSORS(ITopKLayer, IndicesType));
}

void bind_control_layers(nb::module_& module) {
  bind_enumeration<LoopOutput>(module, "LoopOutput");
  bind_enumeration<TripLimit>(module, "TripLimit");
  Class<ILoopBoundaryLayer>(module, "ILoopBoundaryLayer", "ILayer").property("loop", &ILoopBoundaryLayer::getLoop);
  layer<IRecurrenceLayer>(module, "IRecurrenceLayer", LayerType::kRECURRENCE, "ILoopBoundaryLayer");
  layer<ITripLimitLayer>(module, "ITripLimitLayer", LayerType::kTRIP_LIMIT, "ILoopBoundaryLayer")
      .property("kind", &ITripLimitLayer::getTripLimit);
  layer<IIteratorLayer>(module, "IIteratorLayer", LayerType::kITERATOR, "ILoopBoundaryLayer")
      .property("axis", INGOT_ACCESSORS(IIteratorLayer, Axis))
      .property("reverse", INGOT_ACCESSORS(IIteratorLayer, Reverse));
  layer<ILoopOutputLayer>(module, "ILoopOutputLayer", LayerType::kLOOP_OUTPUT, "ILoopBoundaryLayer")
      .property("axis", INGOT_ACCESSORS(ILoopOutputLayer, Axis))
      .property("kind", &ILoopOutputLayer::getLoopOutput);
  Class<IIfConditionalBoundaryLayer>(module, "IIfConditionalBoundaryLayer", "ILayer")
      .property("conditional", &IIfConditionalBoundaryLayer::getConditional);
  layer<IConditionLayer>(module, "IConditionLayer", LayerType::kCONDITION, "IIfConditionalBoundaryLayer");
  layer<IIfConditionalInputLayer>(module, "IIfConditionalInputLayer", LayerType::kCONDITIONAL_INPUT,
                                  "IIfConditionalBoundaryLayer");
  layer<IIfConditionalOutputLayer>(module, "IIfConditionalOutputLayer", LayerType::kCONDITIONAL_OUTPUT,
                                   "IIfConditionalBoundaryLayer");
  layer<IAssertionLayer>(module, "IAssertionLayer", LayerType::kASSERTION)
      .property("message", INGOT_ACCESSORS(IAssertionLayer, Message));
  layer<IPluginV2Layer>(module, "IPluginV2Layer", LayerType::kPLUGIN_V2)
      .property("plugin", +[](IPluginV2Layer& self) -> const IPluginV2* { return &self.getPlugin(); });
  layer<IPluginV3Layer>(module, "IPluginV3Layer", LayerType::kPLUGIN_V3)
      .property("plugin", +[](IPluginV3Layer& self) -> const IPluginV3* { return &self.getPlugin(); });
}

}  // namespace

nb::object layer_to_python(ILayer* layer, nb::handle owner) {
  const auto found = layer ? layer_classes.find(layer->getType()) : layer_classes.end();
  return object_to_python(layer, found == layer_classes.end() ? python_class<ILayer> : found->second, owner, nullptr);
}

void bind_layers(nb::module_& module) {
  bind_enumeration<LayerType>(module, "LayerType");
  Class<ILayer>(module, "ILayer")
      .property("name", INGOT_ACCESSORS(ILayer, Name))
      .property("metadata", INGOT_ACCESSORS(ILayer, Metadata))
      .property("type", &ILayer::getType, set_type)
      .property("num_inputs", &ILayer::getNbInputs)
      .property("num_outputs", &ILayer::getNbOutputs)
      .property("num_ranks", INGOT_ACCESSORS(ILayer, NbRanks))
      .property("precision", INGOT_ACCESSORS(ILayer, Precision))
      .property("precision_is_set", &ILayer::precisionIsSet)
      .method("reset_precision", &ILayer::resetPrecision)
      .method("get_input", &ILayer::getInput, "index")
      .method("set_input", &ILayer::setInput, "index tensor")
      .method("get_output", &ILayer::getOutput, "index")
      .method("get_output_type", &ILayer::getOutputType, "index")
      .method("set_output_type", &ILayer::setOutputType, "index dtype")
      .method("output_type_is_set", &ILayer::outputTypeIsSet, "index")
      .method("reset_output_type", &ILayer::resetOutputType, "index");
  bind_window_layers(module);
  bind_arithmetic_layers(module);
  bind_sequence_layers(module);
  bind_movement_layers(module);
  bind_control_layers(module);
}

}  // namespace nvinfer1::python
