// The layers of convolutional and recurrent networks.
#ifndef INGOT_TENSORRT_LAYERS_H
#define INGOT_TENSORRT_LAYERS_H

#include <cfloat>

#include "layer.h"

namespace nvinfer1 {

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
  INGOT_WEIGHTS_OR_INPUT(KernelWeights, 1)
  INGOT_WEIGHTS_OR_INPUT(BiasWeights, 2)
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
  INGOT_WEIGHTS_OR_INPUT(KernelWeights, 1)
  INGOT_PROPERTY(Weights, BiasWeights, {})
};

class IActivationLayer : public ILayer {
  INGOT_PROPERTY(ActivationType, ActivationType, {})
  INGOT_DERIVED_PROPERTY(float, Alpha, usual().alpha)
  INGOT_DERIVED_PROPERTY(float, Beta, usual().beta)

 private:
  struct Parameters {
    float alpha;
    float beta;
  };

  /// Those of ONNX's operator of the same name.
  Parameters usual() const noexcept {
    switch (mActivationType) {
      case ActivationType::kLEAKY_RELU: return {0.01F, 0};
      case ActivationType::kELU:
      case ActivationType::kTHRESHOLDED_RELU: return {1, 0};
      case ActivationType::kSELU: return {1.67326319F, 1.05070102F};
      case ActivationType::kSOFTPLUS:
      case ActivationType::kSCALED_TANH: return {1, 1};
      case ActivationType::kCLIP: return {-FLT_MAX, FLT_MAX};
      case ActivationType::kHARD_SIGMOID: return {0.2F, 0.5F};
      default: return {0, 0};
    }
  }
};

class ILRNLayer : public ILayer {
  INGOT_PROPERTY(int32_t, WindowSize, 0)
  INGOT_PROPERTY(float, Alpha, 0)
  INGOT_PROPERTY(float, Beta, 0)
  INGOT_PROPERTY(float, K, 0)
};

class IScaleLayer : public ILayer {
  INGOT_PROPERTY(ScaleMode, Mode, {})
  INGOT_PROPERTY(Weights, Shift, {})
  INGOT_PROPERTY(Weights, Scale, {})
  INGOT_PROPERTY(Weights, Power, {})
  INGOT_DERIVED_PROPERTY(int32_t, ChannelAxis, channelAxis())
};

class ISoftMaxLayer : public ILayer {
  INGOT_DERIVED_PROPERTY(uint32_t, Axes, 1U << channelAxis())
};

class IConcatenationLayer : public ILayer {
  INGOT_DERIVED_PROPERTY(int32_t, Axis, channelAxis())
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
  INGOT_PROPERTY(DataType, IndicesType, DataType::kINT32)
  void setK(int32_t k) noexcept { change(mK, k, 1); }
  int32_t getK() const noexcept { return getInput(1) ? -1 : mK; }

 private:
  int32_t mK = 0;
};

class IMatrixMultiplyLayer : public ILayer {
 public:
  void setOperation(int32_t input, MatrixOperation operation) noexcept { change(mOperations[input != 0], operation); }
  MatrixOperation getOperation(int32_t input) const noexcept { return mOperations[input != 0]; }
  void setTranspose(int32_t input, bool on) noexcept {
    setOperation(input, on ? MatrixOperation::kTRANSPOSE : MatrixOperation::kNONE);
  }
  bool getTranspose(int32_t input) const noexcept { return getOperation(input) == MatrixOperation::kTRANSPOSE; }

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
  INGOT_DIMS_OR_INPUT(ReshapeDimensions, 1)
  INGOT_PROPERTY(Permutation, SecondTranspose, {{0, 1, 2, 3, 4, 5, 6, 7}})
  INGOT_PROPERTY(bool, ZeroIsPlaceholder, true)
};

class ISliceLayer : public ILayer {
  INGOT_DIMS_OR_INPUT(Start, 1)
  INGOT_DIMS_OR_INPUT(Size, 2)
  INGOT_DIMS_OR_INPUT(Stride, 3)
  /// Those that the three above are for. Until it is set, all.
  INGOT_DIMS_OR_INPUT(Axes, 5)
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
  /// In release 7, a linear layer that does not align corners works as kHALF_PIXEL.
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
  /// It copies them only if `room` is their count.
  int32_t getScales(int32_t room, float* scales) const noexcept {
    int32_t const count = getInput(1) ? -1 : mScaleCount;
    for (int32_t axis = 0; scales && room == count && axis < count && axis < Dims::MAX_DIMS; ++axis)
      scales[axis] = mScales[axis];
    return count;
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
  /// The sums are FP32 whatever it says.
  INGOT_SETTING(DataType, ComputePrecision, )
  INGOT_SETTING(bool, V2, false)
  bool isV2() const noexcept { return mV2; }
};

class IOneHotLayer : public ILayer {
  INGOT_PROPERTY(int32_t, Axis, 0)
};

namespace detail {

class QuantizationLayer : public ILayer {
  /// Until it is set, a vector of scales is for the first axis.
  INGOT_DERIVED_PROPERTY(int32_t, Axis, -1)
  INGOT_PROPERTY(DataType, ToType, {})
  /// -1 is a whole axis. Until it is set, the blocks follow from the shape of the scales.
  bool setBlockShape(Dims64 const& dims) noexcept {
    change(mBlockShape, dims);
    return true;
  }
  Dims getBlockShape() const noexcept { return claimed(mBlockShape); }

 private:
  Dims64 mBlockShape{0, {}};
};

}  // namespace detail

class IQuantizeLayer : public detail::QuantizationLayer {};
class IDequantizeLayer : public detail::QuantizationLayer {};

class IIdentityLayer : public ILayer {};
class IShapeLayer : public ILayer {};
class IParametricReLULayer : public ILayer {};
class ISelectLayer : public ILayer {};

class IPluginV2Layer : public ILayer {
 public:
  virtual IPluginV2& getPlugin() noexcept = 0;
};

class IPluginV3Layer : public ILayer {
 public:
  virtual IPluginV3& getPlugin() noexcept = 0;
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

}  // namespace nvinfer1

#endif
