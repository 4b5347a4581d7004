#ifndef INGOT_TENSORRT_NETWORK_H
#define INGOT_TENSORRT_NETWORK_H

#include <initializer_list>

#include "control.h"
#include "layers.h"
#include "tensor_layers.h"

#undef INGOT_PROPERTY
#undef INGOT_DERIVED_PROPERTY
#undef INGOT_DIMS_OR_INPUT
#undef INGOT_DIMS_PROPERTY
#undef INGOT_WEIGHTS_OR_INPUT
#undef INGOT_TEXT_PROPERTY
#undef INGOT_PLANAR

namespace nvinfer1 {

class IBuilder;

/// Bit numbers, which differ from release to release.
enum class NetworkDefinitionCreationFlag : int32_t {
  kEXPLICIT_BATCH = 0,
  kEXPLICIT_PRECISION = NV_TENSORRT_MAJOR >= 10 ? 2 : 1,
  kSTRONGLY_TYPED = NV_TENSORRT_MAJOR >= 11   ? 0
                    : NV_TENSORRT_MAJOR >= 10 ? 1
                                              : 2,
  kPREFER_JIT_PYTHON_PLUGINS = NV_TENSORRT_MAJOR >= 11 ? 1 : 2,
  kPREFER_AOT_PYTHON_PLUGINS
};
using NetworkDefinitionCreationFlags = uint32_t;

/// It owns its tensors and layers. Adding a layer never fails: a mistake is reported when a shape or an engine is
/// asked for. With an implicit batch, sizes and axes leave the batch out.
class INetworkDefinition : public detail::Fallible {
 public:
  virtual void setName(char const* name) noexcept = 0;
  virtual char const* getName() const noexcept = 0;
  virtual bool hasImplicitBatchDimension() const noexcept = 0;
  bool hasExplicitPrecision() const noexcept { return getFlag(NetworkDefinitionCreationFlag::kEXPLICIT_PRECISION); }
  virtual NetworkDefinitionCreationFlags getFlags() const noexcept = 0;
  bool getFlag(NetworkDefinitionCreationFlag flag) const noexcept { return (getFlags() & detail::bit(flag)) != 0; }

  virtual ITensor* addInput(char const* name, DataType type, Dims64 const& dims) noexcept = 0;
  /// Only an input that no layer reads can be removed.
  virtual void removeTensor(ITensor& tensor) noexcept = 0;
  virtual void markOutput(ITensor& tensor) noexcept = 0;
  virtual void unmarkOutput(ITensor& tensor) noexcept = 0;
  /// Such an output is written to the host's memory, and must follow from shapes and shape tensors alone.
  virtual bool markOutputForShapes(ITensor& tensor) noexcept = 0;
  virtual bool unmarkOutputForShapes(ITensor& tensor) noexcept = 0;
  virtual int32_t getNbInputs() const noexcept = 0;
  virtual int32_t getNbOutputs() const noexcept = 0;
  virtual int32_t getNbLayers() const noexcept = 0;
  virtual ITensor* getInput(int32_t index) const noexcept = 0;
  virtual ITensor* getOutput(int32_t index) const noexcept = 0;
  virtual ILayer* getLayer(int32_t index) const noexcept = 0;
  virtual IBuilder& getBuilder() const noexcept = 0;

  bool markDebug(ITensor&) noexcept { return refuse("Ingot has no debug tensors: mark the tensor as an output"); }
  bool unmarkDebug(ITensor&) noexcept { return true; }
  bool isDebugTensor(ITensor const&) const noexcept { return false; }
  bool markUnfusedTensorsAsDebugTensors() noexcept { return refuse("Ingot has no debug tensors: use `ingot verify`"); }
  bool unmarkUnfusedTensorsAsDebugTensors() noexcept { return true; }

  /// Weights with no name are refitted by their layer's and their role's, as "conv1 KERNEL".
  virtual bool setWeightsName(Weights weights, char const* name) noexcept = 0;
  /// These count under BuilderFlag::kREFIT_INDIVIDUAL.
  virtual bool markWeightsRefittable(char const* name) noexcept = 0;
  virtual bool unmarkWeightsRefittable(char const* name) noexcept = 0;
  virtual bool areWeightsMarkedRefittable(char const* name) const noexcept = 0;

  /// The layer keeps a clone of the plugin.
  virtual IPluginV2Layer* addPluginV2(ITensor* const* inputs, int32_t count, IPluginV2& plugin) noexcept = 0;
  virtual IPluginV3Layer* addPluginV3(ITensor* const* inputs, int32_t count, ITensor* const* shapeInputs,
                                      int32_t shapeCount, IPluginV3& plugin) noexcept = 0;
  virtual ILoop* addLoop() noexcept = 0;
  virtual IIfConditional* addIfConditional() noexcept = 0;
  IConvolutionLayer* addConvolutionNd(ITensor& input, int64_t maps, Dims64 const& kernel, Weights weights,
                                      Weights bias) noexcept {
    return weighted(add<IConvolutionLayer>(LayerType::kCONVOLUTION, {&input}), maps, kernel, weights, bias);
  }
  IDeconvolutionLayer* addDeconvolutionNd(ITensor& input, int64_t maps, Dims64 const& kernel, Weights weights,
                                          Weights bias) noexcept {
    return weighted(add<IDeconvolutionLayer>(LayerType::kDECONVOLUTION, {&input}), maps, kernel, weights, bias);
  }
  IPoolingLayer* addPoolingNd(ITensor& input, PoolingType type, Dims64 const& window) noexcept {
    auto* layer = add<IPoolingLayer>(LayerType::kPOOLING, {&input});
    layer->setPoolingType(type);
    layer->setWindowSizeNd(window);
    // TensorRT's headers say 1, but its pools move by their window.
    layer->setStrideNd(window);
    layer->setPaddingNd(filled(window, 0));
    return layer;
  }
  IPaddingLayer* addPaddingNd(ITensor& input, Dims64 const& before, Dims64 const& after) noexcept {
    auto* layer = add<IPaddingLayer>(LayerType::kPADDING, {&input});
    layer->setPrePaddingNd(before);
    layer->setPostPaddingNd(after);
    return layer;
  }
  IConvolutionLayer* addConvolution(ITensor& input, int32_t maps, DimsHW kernel, Weights weights,
                                    Weights bias) noexcept {
    return addConvolutionNd(input, maps, kernel, weights, bias);
  }
  IDeconvolutionLayer* addDeconvolution(ITensor& input, int32_t maps, DimsHW kernel, Weights weights,
                                        Weights bias) noexcept {
    return addDeconvolutionNd(input, maps, kernel, weights, bias);
  }
  IPoolingLayer* addPooling(ITensor& input, PoolingType type, DimsHW window) noexcept {
    return addPoolingNd(input, type, window);
  }
  IPaddingLayer* addPadding(ITensor& input, DimsHW before, DimsHW after) noexcept {
    return addPaddingNd(input, before, after);
  }
  IFullyConnectedLayer* addFullyConnected(ITensor& input, int32_t channels, Weights weights, Weights bias) noexcept {
    auto* layer = add<IFullyConnectedLayer>(LayerType::kFULLY_CONNECTED, {&input});
    layer->setNbOutputChannels(channels);
    layer->setKernelWeights(weights);
    layer->setBiasWeights(bias);
    return layer;
  }
  IMatrixMultiplyLayer* addMatrixMultiply(ITensor& left, MatrixOperation onLeft, ITensor& right,
                                          MatrixOperation onRight) noexcept {
    auto* layer = add<IMatrixMultiplyLayer>(LayerType::kMATRIX_MULTIPLY, {&left, &right});
    layer->setOperation(0, onLeft);
    layer->setOperation(1, onRight);
    return layer;
  }
  IMatrixMultiplyLayer* addMatrixMultiply(ITensor& left, bool transposeLeft, ITensor& right,
                                          bool transposeRight) noexcept {
    return addMatrixMultiply(left, transposeLeft ? MatrixOperation::kTRANSPOSE : MatrixOperation::kNONE, right,
                             transposeRight ? MatrixOperation::kTRANSPOSE : MatrixOperation::kNONE);
  }
  IRNNv2Layer* addRNNv2(ITensor& input, int32_t layers, int32_t hiddenSize, int32_t steps,
                        RNNOperation operation) noexcept {
    auto* layer = add<IRNNv2Layer>(LayerType::kRNN_V2, {&input});
    layer->setLayerCount(layers);
    layer->setHiddenSize(hiddenSize);
    layer->setMaxSeqLength(steps);
    layer->setOperation(operation);
    return layer;
  }
  IActivationLayer* addActivation(ITensor& input, ActivationType type) noexcept {
    auto* layer = add<IActivationLayer>(LayerType::kACTIVATION, {&input});
    layer->setActivationType(type);
    return layer;
  }
  IParametricReLULayer* addParametricReLU(ITensor& input, ITensor& slope) noexcept {
    return add<IParametricReLULayer>(LayerType::kPARAMETRIC_RELU, {&input, &slope});
  }
  IUnaryLayer* addUnary(ITensor& input, UnaryOperation operation) noexcept {
    auto* layer = add<IUnaryLayer>(LayerType::kUNARY, {&input});
    layer->setOperation(operation);
    return layer;
  }
  IElementWiseLayer* addElementWise(ITensor& left, ITensor& right, ElementWiseOperation operation) noexcept {
    auto* layer = add<IElementWiseLayer>(LayerType::kELEMENTWISE, {&left, &right});
    layer->setOperation(operation);
    return layer;
  }
  ISelectLayer* addSelect(ITensor& condition, ITensor& ifTrue, ITensor& ifFalse) noexcept {
    return add<ISelectLayer>(LayerType::kSELECT, {&condition, &ifTrue, &ifFalse});
  }
  IScaleLayer* addScale(ITensor& input, ScaleMode mode, Weights shift, Weights scale, Weights power) noexcept {
    auto* layer = add<IScaleLayer>(LayerType::kSCALE, {&input});
    layer->setMode(mode);
    layer->setShift(shift);
    layer->setScale(scale);
    layer->setPower(power);
    return layer;
  }
  IScaleLayer* addScaleNd(ITensor& input, ScaleMode mode, Weights shift, Weights scale, Weights power,
                          int32_t axis) noexcept {
    IScaleLayer* layer = addScale(input, mode, shift, scale, power);
    layer->setChannelAxis(axis);
    return layer;
  }
  IIdentityLayer* addIdentity(ITensor& input) noexcept { return add<IIdentityLayer>(LayerType::kIDENTITY, {&input}); }
  ICastLayer* addCast(ITensor& input, DataType type) noexcept {
    auto* layer = add<ICastLayer>(LayerType::kCAST, {&input});
    layer->setToType(type);
    return layer;
  }
  IQuantizeLayer* addQuantize(ITensor& input, ITensor& scale, DataType type = DataType::kINT8) noexcept {
    auto* layer = add<IQuantizeLayer>(LayerType::kQUANTIZE, {&input, &scale});
    layer->setToType(type);
    return layer;
  }
  IDequantizeLayer* addDequantize(ITensor& input, ITensor& scale, DataType type = DataType::kFLOAT) noexcept {
    auto* layer = add<IDequantizeLayer>(LayerType::kDEQUANTIZE, {&input, &scale});
    layer->setToType(type);
    return layer;
  }
  ISoftMaxLayer* addSoftMax(ITensor& input) noexcept { return add<ISoftMaxLayer>(LayerType::kSOFTMAX, {&input}); }
  ILRNLayer* addLRN(ITensor& input, int32_t window, float alpha, float beta, float k) noexcept {
    auto* layer = add<ILRNLayer>(LayerType::kLRN, {&input});
    layer->setWindowSize(window);
    layer->setAlpha(alpha);
    layer->setBeta(beta);
    layer->setK(k);
    return layer;
  }
  INormalizationLayer* addNormalization(ITensor& input, ITensor& scale, ITensor& bias, uint32_t axes) noexcept {
    auto* layer = add<INormalizationLayer>(LayerType::kNORMALIZATION, {&input, &scale, &bias});
    layer->setAxes(axes);
    return layer;
  }
  INormalizationLayer* addNormalizationV2(ITensor& input, ITensor& scale, ITensor& bias, uint32_t axes) noexcept {
    INormalizationLayer* layer = addNormalization(input, scale, bias, axes);
    layer->setV2(true);
    return layer;
  }
  IReduceLayer* addReduce(ITensor& input, ReduceOperation operation, uint32_t axes, bool keepDimensions) noexcept {
    auto* layer = add<IReduceLayer>(LayerType::kREDUCE, {&input});
    layer->setOperation(operation);
    layer->setReduceAxes(axes);
    layer->setKeepDimensions(keepDimensions);
    return layer;
  }
  ITopKLayer* addTopK(ITensor& input, TopKOperation operation, int32_t k, uint32_t axes,
                      DataType indices = DataType::kINT32) noexcept {
    auto* layer = add<ITopKLayer>(LayerType::kTOPK, {&input});
    layer->setOperation(operation);
    layer->setK(k);
    layer->setReduceAxes(axes);
    layer->setIndicesType(indices);
    return layer;
  }
  IConstantLayer* addConstant(Dims64 const& dims, Weights weights) noexcept {
    auto* layer = add<IConstantLayer>(LayerType::kCONSTANT, {});
    layer->setDimensions(dims);
    layer->setWeights(weights);
    return layer;
  }
  IShapeLayer* addShape(ITensor& input) noexcept { return add<IShapeLayer>(LayerType::kSHAPE, {&input}); }
  IShuffleLayer* addShuffle(ITensor& input) noexcept { return add<IShuffleLayer>(LayerType::kSHUFFLE, {&input}); }
  IConcatenationLayer* addConcatenation(ITensor* const* inputs, int32_t count) noexcept {
    return static_cast<IConcatenationLayer*>(addLayer(LayerType::kCONCATENATION, inputs, count));
  }
  ISliceLayer* addSlice(ITensor& input, Dims64 const& start, Dims64 const& size, Dims64 const& stride) noexcept {
    auto* layer = add<ISliceLayer>(LayerType::kSLICE, {&input});
    layer->setStart(start);
    layer->setSize(size);
    layer->setStride(stride);
    return layer;
  }
  IGatherLayer* addGather(ITensor& data, ITensor& indices, int32_t axis) noexcept {
    auto* layer = add<IGatherLayer>(LayerType::kGATHER, {&data, &indices});
    layer->setGatherAxis(axis);
    return layer;
  }
  IGatherLayer* addGatherV2(ITensor& data, ITensor& indices, GatherMode mode) noexcept {
    auto* layer = add<IGatherLayer>(LayerType::kGATHER, {&data, &indices});
    layer->setMode(mode);
    return layer;
  }
  IOneHotLayer* addOneHot(ITensor& indices, ITensor& values, ITensor& depth, int32_t axis) noexcept {
    auto* layer = add<IOneHotLayer>(LayerType::kONE_HOT, {&indices, &values, &depth});
    layer->setAxis(axis);
    return layer;
  }
  IResizeLayer* addResize(ITensor& input) noexcept { return add<IResizeLayer>(LayerType::kRESIZE, {&input}); }
  IGridSampleLayer* addGridSample(ITensor& input, ITensor& grid) noexcept {
    return add<IGridSampleLayer>(LayerType::kGRID_SAMPLE, {&input, &grid});
  }
  IFillLayer* addFill(Dims64 const& dims, FillOperation operation, DataType type = DataType::kFLOAT) noexcept {
    auto* layer = add<IFillLayer>(LayerType::kFILL, {});
    layer->setDimensions(dims);
    layer->setOperation(operation);
    layer->setToType(type);
    return layer;
  }
  IScatterLayer* addScatter(ITensor& data, ITensor& indices, ITensor& updates, ScatterMode mode) noexcept {
    auto* layer = add<IScatterLayer>(LayerType::kSCATTER, {&data, &indices, &updates});
    layer->setMode(mode);
    return layer;
  }
  INonZeroLayer* addNonZero(ITensor& input, DataType indices = DataType::kINT32) noexcept {
    auto* layer = add<INonZeroLayer>(LayerType::kNON_ZERO, {&input});
    layer->setIndicesType(indices);
    return layer;
  }
  INMSLayer* addNMS(ITensor& boxes, ITensor& scores, ITensor& mostPerClass,
                    DataType indices = DataType::kINT32) noexcept {
    auto* layer = add<INMSLayer>(LayerType::kNMS, {&boxes, &scores, &mostPerClass});
    layer->setIndicesType(indices);
    return layer;
  }
  IReverseSequenceLayer* addReverseSequence(ITensor& input, ITensor& lengths) noexcept {
    return add<IReverseSequenceLayer>(LayerType::kREVERSE_SEQUENCE, {&input, &lengths});
  }
  ISqueezeLayer* addSqueeze(ITensor& input, ITensor& axes) noexcept {
    return add<ISqueezeLayer>(LayerType::kSQUEEZE, {&input, &axes});
  }
  IUnsqueezeLayer* addUnsqueeze(ITensor& input, ITensor& axes) noexcept {
    return add<IUnsqueezeLayer>(LayerType::kUNSQUEEZE, {&input, &axes});
  }
  IRaggedSoftMaxLayer* addRaggedSoftMax(ITensor& input, ITensor& lengths) noexcept {
    return add<IRaggedSoftMaxLayer>(LayerType::kRAGGED_SOFTMAX, {&input, &lengths});
  }
  ICumulativeLayer* addCumulative(ITensor& input, ITensor& axis, CumulativeOperation operation, bool exclusive,
                                  bool reverse) noexcept {
    auto* layer = add<ICumulativeLayer>(LayerType::kCUMULATIVE, {&input, &axis});
    layer->setOperation(operation);
    layer->setExclusive(exclusive);
    layer->setReverse(reverse);
    return layer;
  }
  IEinsumLayer* addEinsum(ITensor* const* inputs, int32_t count, char const* equation) noexcept {
    auto* layer = static_cast<IEinsumLayer*>(addLayer(LayerType::kEINSUM, inputs, count));
    layer->setEquation(equation);
    return layer;
  }
  IRotaryEmbeddingLayer* addRotaryEmbedding(ITensor& input, ITensor& cosines, ITensor& sines, bool interleaved,
                                            int32_t rotated) noexcept {
    auto* layer = add<IRotaryEmbeddingLayer>(LayerType::kROTARY_EMBEDDING, {&input, &cosines, &sines});
    layer->setInterleaved(interleaved);
    layer->setRotaryEmbeddingDim(rotated);
    return layer;
  }
  IAttention* addAttentionV2(ITensor& query, ITensor& key, ITensor& value, AttentionNormalizationOp operation,
                             CausalMaskKind causal) noexcept {
    auto* layer = add<IAttention>(LayerType::kATTENTION_OUTPUT, {&query, &key, &value});
    layer->setNormalizationOperation(operation);
    layer->setCausalKind(causal);
    return layer;
  }
  IAttention* addAttention(ITensor& query, ITensor& key, ITensor& value, AttentionNormalizationOp operation,
                           bool causal) noexcept {
    return addAttentionV2(query, key, value, operation, causal ? CausalMaskKind::kUPPER_LEFT : CausalMaskKind::kNONE);
  }
  IKVCacheUpdateLayer* addKVCacheUpdate(ITensor& cache, ITensor& update, ITensor& starts, KVCacheMode mode) noexcept {
    auto* layer = add<IKVCacheUpdateLayer>(LayerType::kKVCACHE_UPDATE, {&cache, &update, &starts});
    layer->setCacheMode(mode);
    return layer;
  }
  IAssertionLayer* addAssertion(ITensor& condition, char const* message) noexcept {
    auto* layer = add<IAssertionLayer>(LayerType::kASSERTION, {&condition});
    layer->setMessage(message);
    return layer;
  }

 private:
  virtual ILayer* addLayer(LayerType type, ITensor* const* inputs, int32_t count) noexcept = 0;

  template <typename Layer>
  Layer* add(LayerType type, std::initializer_list<ITensor*> inputs) noexcept {
    return static_cast<Layer*>(addLayer(type, inputs.begin(), static_cast<int32_t>(inputs.size())));
  }

  static Dims64 filled(Dims64 dims, int64_t value) noexcept {
    for (int64_t& size : dims.d) size = value;
    return dims;
  }

  template <typename Layer>
  static Layer* weighted(Layer* layer, int64_t maps, Dims64 const& kernel, Weights weights, Weights bias) noexcept {
    layer->setNbOutputMaps(static_cast<int32_t>(maps));
    layer->setKernelSizeNd(kernel);
    layer->setKernelWeights(weights);
    layer->setBiasWeights(bias);
    layer->setStrideNd(filled(kernel, 1));
    layer->setDilationNd(filled(kernel, 1));
    layer->setPaddingNd(filled(kernel, 0));
    return layer;
  }
};

}  // namespace nvinfer1

#endif
