// Tensors and layers. A layer only records its settings: the library reads them when a shape or an engine is asked for.
#ifndef INGOT_TENSORRT_LAYERS_H
#define INGOT_TENSORRT_LAYERS_H

#include "../NvInferRuntime.h"

namespace nvinfer1 {

/// kONNX_NODE is Ingot's own, for a node of a parsed model that is like none of the others.
INGOT_ENUM(LayerType, kCONVOLUTION, kFULLY_CONNECTED, kACTIVATION, kPOOLING, kLRN, kSCALE, kSOFTMAX, kDECONVOLUTION,
           kCONCATENATION, kELEMENTWISE, kPLUGIN, kUNARY, kPADDING, kSHUFFLE, kREDUCE, kTOPK, kGATHER, kMATRIX_MULTIPLY,
           kRAGGED_SOFTMAX, kCONSTANT, kRNN_V2, kIDENTITY, kPLUGIN_V2, kSLICE, kSHAPE, kPARAMETRIC_RELU, kRESIZE,
           kTRIP_LIMIT, kRECURRENCE, kITERATOR, kLOOP_OUTPUT, kSELECT, kFILL, kQUANTIZE, kDEQUANTIZE, kCONDITION,
           kCONDITIONAL_INPUT, kCONDITIONAL_OUTPUT, kSCATTER, kEINSUM, kASSERTION, kONE_HOT, kNON_ZERO, kGRID_SAMPLE,
           kNMS, kREVERSE_SEQUENCE, kNORMALIZATION, kCAST, kONNX_NODE)
INGOT_ENUM(ActivationType, kRELU, kSIGMOID, kTANH, kLEAKY_RELU, kELU, kSELU, kSOFTSIGN, kSOFTPLUS, kCLIP, kHARD_SIGMOID,
           kSCALED_TANH, kTHRESHOLDED_RELU, kGELU_ERF, kGELU_TANH)
INGOT_ENUM(ElementWiseOperation, kSUM, kPROD, kMAX, kMIN, kSUB, kDIV, kPOW, kFLOOR_DIV, kAND, kOR, kXOR, kEQUAL,
           kGREATER, kLESS)
INGOT_ENUM(UnaryOperation, kEXP, kLOG, kSQRT, kRECIP, kABS, kNEG, kSIN, kCOS, kTAN, kSINH, kCOSH, kASIN, kACOS, kATAN,
           kASINH, kACOSH, kATANH, kCEIL, kFLOOR, kERF, kNOT, kSIGN, kROUND, kISINF, kISNAN)
INGOT_ENUM(ReduceOperation, kSUM, kPROD, kMAX, kMIN, kAVG)
INGOT_ENUM(TopKOperation, kMAX, kMIN)
INGOT_ENUM(MatrixOperation, kNONE, kTRANSPOSE, kVECTOR)
INGOT_ENUM(PoolingType, kMAX, kAVERAGE, kMAX_AVERAGE_BLEND)
INGOT_ENUM(ScaleMode, kUNIFORM, kCHANNEL, kELEMENTWISE)
INGOT_ENUM(PaddingMode, kEXPLICIT_ROUND_DOWN, kEXPLICIT_ROUND_UP, kSAME_UPPER, kSAME_LOWER, kCAFFE_ROUND_DOWN,
           kCAFFE_ROUND_UP)
INGOT_ENUM(InterpolationMode, kNEAREST, kLINEAR, kCUBIC)
INGOT_ENUM(ResizeCoordinateTransformation, kALIGN_CORNERS, kASYMMETRIC, kHALF_PIXEL)
INGOT_ENUM(ResizeSelector, kFORMULA, kUPPER)
INGOT_ENUM(ResizeRoundMode, kHALF_UP, kHALF_DOWN, kFLOOR, kCEIL)
INGOT_ENUM(GatherMode, kDEFAULT, kELEMENT, kND)
INGOT_ENUM(RNNOperation, kRELU, kTANH, kLSTM, kGRU)
INGOT_ENUM(RNNDirection, kUNIDIRECTION, kBIDIRECTION)
INGOT_ENUM(RNNInputMode, kLINEAR, kSKIP)
INGOT_ENUM(RNNGateType, kINPUT, kOUTPUT, kFORGET, kUPDATE, kRESET, kCELL, kHIDDEN)
enum class SampleMode : int32_t { kSTRICT_BOUNDS, kWRAP, kCLAMP, kFILL, kREFLECT, kDEFAULT = kSTRICT_BOUNDS };
using SliceMode = SampleMode;
using ResizeMode = InterpolationMode;

struct Permutation {
  int32_t order[Dims::MAX_DIMS];
};

class ITensor : public INoCopy {
 public:
  virtual void setName(char const* name) noexcept = 0;
  virtual char const* getName() const noexcept = 0;
  /// Only an input's can be set. If they cannot be worked out, the reason is logged and nbDims is -1.
  virtual void setDimensions(Dims64 const& dims) noexcept = 0;
  Dims getDimensions() const noexcept { return detail::claimed(dimensions()); }
  virtual void setDimensionName(int32_t axis, char const* name) noexcept = 0;
  virtual char const* getDimensionName(int32_t axis) const noexcept = 0;
  /// It counts for inputs and outputs.
  virtual void setType(DataType type) noexcept = 0;
  virtual DataType getType() const noexcept = 0;
  virtual bool isNetworkInput() const noexcept = 0;
  virtual bool isNetworkOutput() const noexcept = 0;
  bool isShapeTensor() const noexcept { return false; }
  bool isExecutionTensor() const noexcept { return true; }

  bool setDynamicRange(float min, float max) noexcept {
    if (min <= max) mRange = -min > max ? -min : max;
    return min <= max;
  }
  void resetDynamicRange() noexcept { mRange = -1; }
  bool dynamicRangeIsSet() const noexcept { return mRange >= 0; }
  float getDynamicRange() const noexcept { return mRange; }
  float getDynamicRangeMin() const noexcept { return -mRange; }
  float getDynamicRangeMax() const noexcept { return mRange; }

  INGOT_SETTING(TensorFormats, AllowedFormats, detail::bit(TensorFormat::kLINEAR))
  INGOT_SETTING(TensorLocation, Location, TensorLocation::kDEVICE)
  /// Such an input has one copy for the whole of an implicit batch.
  INGOT_SETTING(bool, BroadcastAcrossBatch, false)

 private:
  virtual Dims64 dimensions() const noexcept = 0;

  float mRange = -1;
};

namespace detail {

/// A layer's place in its network, which the library keeps.
class Place : public INoCopy {
 public:
  virtual LayerType type() const noexcept = 0;
  virtual void rename(char const* name) noexcept = 0;
  virtual char const* name() const noexcept = 0;
  virtual int32_t inputCount() const noexcept = 0;
  virtual int32_t outputCount() const noexcept = 0;
  virtual ITensor* input(int32_t index) const noexcept = 0;
  virtual ITensor* output(int32_t index) const noexcept = 0;
  virtual void connect(int32_t index, ITensor& tensor) noexcept = 0;
  /// A null type is none.
  virtual void askForType(int32_t output, DataType const* type) noexcept = 0;
  virtual DataType const* typeAskedFor(int32_t output) const noexcept = 0;
  /// What was worked out from the layer's settings no longer holds.
  virtual void changed() noexcept = 0;
};

}  // namespace detail

class ILayer : public INoCopy {
 public:
  ~ILayer() override = default;

  LayerType getType() const noexcept { return mPlace->type(); }
  void setName(char const* name) noexcept { mPlace->rename(name); }
  char const* getName() const noexcept { return mPlace->name(); }
  int32_t getNbInputs() const noexcept { return mPlace->inputCount(); }
  int32_t getNbOutputs() const noexcept { return mPlace->outputCount(); }
  ITensor* getInput(int32_t index) const noexcept { return mPlace->input(index); }
  ITensor* getOutput(int32_t index) const noexcept { return mPlace->output(index); }
  void setInput(int32_t index, ITensor& tensor) noexcept { mPlace->connect(index, tensor); }

  void setPrecision(DataType type) noexcept {
    mPrecision = type;
    mPrecisionIsSet = true;
  }
  DataType getPrecision() const noexcept { return mPrecision; }
  bool precisionIsSet() const noexcept { return mPrecisionIsSet; }
  void resetPrecision() noexcept { mPrecisionIsSet = false; }

  void setOutputType(int32_t index, DataType type) noexcept { mPlace->askForType(index, &type); }
  void resetOutputType(int32_t index) noexcept { mPlace->askForType(index, nullptr); }
  bool outputTypeIsSet(int32_t index) const noexcept { return mPlace->typeAskedFor(index) != nullptr; }
  DataType getOutputType(int32_t index) const noexcept {
    if (outputTypeIsSet(index)) return *mPlace->typeAskedFor(index);
    return getOutput(index) ? getOutput(index)->getType() : DataType::kFLOAT;
  }
  void setMetadata(char const*) noexcept {}

  /// For the library.
  void settleIn(detail::Place& place) noexcept { mPlace = &place; }

 protected:
  template <typename T>
  void change(T& member, T const& value) noexcept {
    member = value;
    mPlace->changed();
  }

  detail::Place* mPlace = nullptr;

 private:
  DataType mPrecision = DataType::kFLOAT;
  bool mPrecisionIsSet = false;
};

#define INGOT_PROPERTY(Type, Name, ...)                           \
 private:                                                         \
  Type m##Name = __VA_ARGS__;                                     \
                                                                  \
 public:                                                          \
  void set##Name(Type value) noexcept { change(m##Name, value); } \
  Type get##Name() const noexcept { return m##Name; }

/// Until it is set, nbDims is -1.
#define INGOT_DIMS_PROPERTY(Name)                                          \
 private:                                                                  \
  Dims64 m##Name{-1, {}};                                                  \
                                                                           \
 public:                                                                   \
  void set##Name(Dims64 const& value) noexcept { change(m##Name, value); } \
  Dims get##Name() const noexcept { return detail::claimed(m##Name); }

/// The older form of NameNd, for two axes.
#define INGOT_PLANAR(Name)                                        \
  void set##Name(DimsHW value) noexcept { set##Name##Nd(value); } \
  DimsHW get##Name() const noexcept { return {get##Name##Nd().d[0], get##Name##Nd().d[1]}; }

namespace detail {

class WindowLayer : public ILayer {
  INGOT_DIMS_PROPERTY(StrideNd)
  INGOT_DIMS_PROPERTY(PrePadding)
  INGOT_DIMS_PROPERTY(PostPadding)
  INGOT_PROPERTY(PaddingMode, PaddingMode, {})
  void setPaddingNd(Dims64 const& padding) noexcept {
    setPrePadding(padding);
    setPostPadding(padding);
  }
  Dims getPaddingNd() const noexcept { return getPrePadding(); }
  INGOT_PLANAR(Stride)
  INGOT_PLANAR(Padding)
};

class WeightedLayer : public WindowLayer {
  INGOT_PROPERTY(int32_t, NbOutputMaps, 0)
  INGOT_PROPERTY(int32_t, NbGroups, 1)
  INGOT_PROPERTY(Weights, KernelWeights, {})
  INGOT_PROPERTY(Weights, BiasWeights, {})
  INGOT_DIMS_PROPERTY(KernelSizeNd)
  INGOT_DIMS_PROPERTY(DilationNd)
  INGOT_PLANAR(KernelSize)
  INGOT_PLANAR(Dilation)
};

}  // namespace detail

class IConvolutionLayer : public detail::WeightedLayer {};
class IDeconvolutionLayer : public detail::WeightedLayer {};

class IPoolingLayer : public detail::WindowLayer {
  INGOT_PROPERTY(PoolingType, PoolingType, {})
  INGOT_PROPERTY(float, BlendFactor, 0)
  INGOT_PROPERTY(bool, AverageCountExcludesPadding, true)
  INGOT_DIMS_PROPERTY(WindowSizeNd)
  INGOT_PLANAR(WindowSize)
};

class IFullyConnectedLayer : public ILayer {
  INGOT_PROPERTY(int32_t, NbOutputChannels, 0)
  INGOT_PROPERTY(Weights, KernelWeights, {})
  INGOT_PROPERTY(Weights, BiasWeights, {})
};

class IActivationLayer : public ILayer {
  INGOT_PROPERTY(ActivationType, ActivationType, {})
  INGOT_PROPERTY(float, Alpha, 0)
  INGOT_PROPERTY(float, Beta, 0)
};

class ILRNLayer : public ILayer {
  INGOT_PROPERTY(int32_t, WindowSize, 0)
  INGOT_PROPERTY(float, Alpha, 0)
  INGOT_PROPERTY(float, Beta, 0)
  INGOT_PROPERTY(float, K, 0)
};

// In the next three, until an axis is set it is the third from the end, or else the first.

class IScaleLayer : public ILayer {
  INGOT_PROPERTY(ScaleMode, Mode, {})
  INGOT_PROPERTY(Weights, Shift, {})
  INGOT_PROPERTY(Weights, Scale, {})
  INGOT_PROPERTY(Weights, Power, {})
  INGOT_PROPERTY(int32_t, ChannelAxis, -1)
};

class ISoftMaxLayer : public ILayer {
  INGOT_PROPERTY(uint32_t, Axes, 0)
};

class IConcatenationLayer : public ILayer {
  INGOT_PROPERTY(int32_t, Axis, -1)
};

class IElementWiseLayer : public ILayer {
  INGOT_PROPERTY(ElementWiseOperation, Operation, {})
};

class IUnaryLayer : public ILayer {
  INGOT_PROPERTY(UnaryOperation, Operation, {})
};

class IReduceLayer : public ILayer {
  INGOT_PROPERTY(ReduceOperation, Operation, {})
  INGOT_PROPERTY(uint32_t, ReduceAxes, 0)
  INGOT_PROPERTY(bool, KeepDimensions, false)
};

class ITopKLayer : public ILayer {
  INGOT_PROPERTY(TopKOperation, Operation, {})
  INGOT_PROPERTY(uint32_t, ReduceAxes, 0)
  INGOT_PROPERTY(int32_t, K, 0)
};

class IMatrixMultiplyLayer : public ILayer {
 public:
  void setOperation(int32_t input, MatrixOperation operation) noexcept { change(mOperations[input != 0], operation); }
  MatrixOperation getOperation(int32_t input) const noexcept { return mOperations[input != 0]; }

 private:
  MatrixOperation mOperations[2] = {};
};

class IPaddingLayer : public ILayer {
  INGOT_DIMS_PROPERTY(PrePaddingNd)
  INGOT_DIMS_PROPERTY(PostPaddingNd)
  INGOT_PLANAR(PrePadding)
  INGOT_PLANAR(PostPadding)
};

class IShuffleLayer : public ILayer {
  INGOT_PROPERTY(Permutation, FirstTranspose, {{0, 1, 2, 3, 4, 5, 6, 7}})
  INGOT_DIMS_PROPERTY(ReshapeDimensions)
  INGOT_PROPERTY(Permutation, SecondTranspose, {{0, 1, 2, 3, 4, 5, 6, 7}})
  INGOT_PROPERTY(bool, ZeroIsPlaceholder, true)
};

class ISliceLayer : public ILayer {
  INGOT_DIMS_PROPERTY(Start)
  INGOT_DIMS_PROPERTY(Size)
  INGOT_DIMS_PROPERTY(Stride)
  INGOT_PROPERTY(SampleMode, Mode, {})
};

class IGatherLayer : public ILayer {
  INGOT_PROPERTY(int32_t, GatherAxis, 0)
  INGOT_PROPERTY(int32_t, NbElementWiseDims, 0)
  INGOT_PROPERTY(GatherMode, Mode, {})
};

class IConstantLayer : public ILayer {
  INGOT_PROPERTY(Weights, Weights, {})
  INGOT_DIMS_PROPERTY(Dimensions)
};

class ICastLayer : public ILayer {
  INGOT_PROPERTY(DataType, ToType, {})
};

class IResizeLayer : public ILayer {
  INGOT_PROPERTY(InterpolationMode, ResizeMode, {})
  INGOT_PROPERTY(ResizeCoordinateTransformation, CoordinateTransformation, ResizeCoordinateTransformation::kASYMMETRIC)
  INGOT_PROPERTY(ResizeSelector, SelectorForSinglePixel, {})
  INGOT_PROPERTY(ResizeRoundMode, NearestRounding, ResizeRoundMode::kFLOOR)
  INGOT_PROPERTY(float, CubicCoeff, -0.75F)
  INGOT_PROPERTY(bool, ExcludeOutside, false)

  void setAlignCorners(bool align) noexcept {
    using Transformation = ResizeCoordinateTransformation;
    setCoordinateTransformation(align ? Transformation::kALIGN_CORNERS : Transformation::kASYMMETRIC);
  }
  bool getAlignCorners() const noexcept {
    return getCoordinateTransformation() == ResizeCoordinateTransformation::kALIGN_CORNERS;
  }

  // Of sizes and scales, the later counts.
  void setOutputDimensions(Dims64 const& dims) noexcept {
    mScaleCount = -1;
    change(mOutputDimensions, dims);
  }
  Dims getOutputDimensions() const noexcept { return detail::claimed(mOutputDimensions); }
  void setScales(float const* scales, int32_t count) noexcept {
    for (int32_t axis = 0; axis < count && axis < Dims::MAX_DIMS; ++axis) mScales[axis] = scales[axis];
    change(mScaleCount, count);
  }
  int32_t getScales(int32_t room, float* scales) const noexcept {
    for (int32_t axis = 0; axis < room && axis < mScaleCount && axis < Dims::MAX_DIMS; ++axis) {
      scales[axis] = mScales[axis];
    }
    return mScaleCount;
  }

 private:
  Dims64 mOutputDimensions{-1, {}};
  float mScales[Dims::MAX_DIMS] = {};
  int32_t mScaleCount = -1;
};

class IGridSampleLayer : public ILayer {
  INGOT_PROPERTY(InterpolationMode, InterpolationMode, InterpolationMode::kLINEAR)
  INGOT_PROPERTY(bool, AlignCorners, false)
  INGOT_PROPERTY(SampleMode, SampleMode, SampleMode::kFILL)
};

class INormalizationLayer : public ILayer {
  INGOT_PROPERTY(float, Epsilon, 1e-5F)
  INGOT_PROPERTY(uint32_t, Axes, 0)
  INGOT_PROPERTY(int32_t, NbGroups, 1)
  INGOT_PROPERTY(DataType, ComputePrecision, {})
};

class IOneHotLayer : public ILayer {
  INGOT_PROPERTY(int32_t, Axis, 0)
};

class IQuantizeLayer : public ILayer {
  INGOT_PROPERTY(int32_t, Axis, 0)
};

class IDequantizeLayer : public ILayer {
  INGOT_PROPERTY(int32_t, Axis, 0)
};

class IIdentityLayer : public ILayer {};
class IShapeLayer : public ILayer {};
class IParametricReLULayer : public ILayer {};
class ISelectLayer : public ILayer {};

class IPluginV2Layer : public ILayer {
 public:
  virtual IPluginV2& getPlugin() noexcept = 0;
};

/// A state that is not set starts as zeros, and steps past a sequence's length give zeros.
class IRNNv2Layer : public ILayer {
  INGOT_PROPERTY(RNNOperation, Operation, {})
  INGOT_PROPERTY(RNNDirection, Direction, {})
  INGOT_PROPERTY(RNNInputMode, InputMode, {})
  INGOT_PROPERTY(int32_t, LayerCount, 0)
  INGOT_PROPERTY(int32_t, HiddenSize, 0)
  INGOT_PROPERTY(int32_t, MaxSeqLength, 0)
  int32_t getDataLength() const noexcept {
    Dims const dims = getInput(0)->getDimensions();
    return dims.nbDims > 0 ? static_cast<int32_t>(dims.d[dims.nbDims - 1]) : -1;
  }

  void setHiddenState(ITensor& state) noexcept { setInput(1, state); }
  void setCellState(ITensor& state) noexcept { setInput(2, state); }
  void setSequenceLengths(ITensor& lengths) noexcept { setInput(3, lengths); }
  ITensor* getHiddenState() const noexcept { return getInput(1); }
  ITensor* getCellState() const noexcept { return getInput(2); }
  ITensor* getSequenceLengths() const noexcept { return getInput(3); }

  /// With two directions, layer l is 2l forward and 2l + 1 backward. `isW` picks the input's side, not the state's.
  virtual void setWeightsForGate(int32_t layer, RNNGateType gate, bool isW, Weights weights) noexcept = 0;
  virtual void setBiasForGate(int32_t layer, RNNGateType gate, bool isW, Weights bias) noexcept = 0;
  virtual Weights getWeightsForGate(int32_t layer, RNNGateType gate, bool isW) const noexcept = 0;
  virtual Weights getBiasForGate(int32_t layer, RNNGateType gate, bool isW) const noexcept = 0;
};

#undef INGOT_PROPERTY
#undef INGOT_DIMS_PROPERTY
#undef INGOT_PLANAR

}  // namespace nvinfer1

#endif
