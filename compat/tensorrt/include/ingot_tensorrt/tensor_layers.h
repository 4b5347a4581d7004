// Layers that make, search and rearrange tensors, and those of transformers. They need an explicit batch.
#ifndef INGOT_TENSORRT_TENSOR_LAYERS_H
#define INGOT_TENSORRT_TENSOR_LAYERS_H

#include "layer.h"

namespace nvinfer1 {

INGOT_ENUM(FillOperation, kLINSPACE, kRANDOM_UNIFORM, kRANDOM_NORMAL)
INGOT_ENUM(ScatterMode, kELEMENT, kND)
INGOT_ENUM(BoundingBoxFormat, kCORNER_PAIRS, kCENTER_SIZES)
INGOT_ENUM(CumulativeOperation, kSUM)
INGOT_ENUM(AttentionNormalizationOp, kNONE, kSOFTMAX)
INGOT_ENUM(CausalMaskKind, kNONE, kUPPER_LEFT, kLOWER_RIGHT)
INGOT_ENUM(AttentionIOForm, kPADDED_BHND, kPACKED_NHD)
INGOT_ENUM(KVCacheMode, kLINEAR)

class IFillLayer : public ILayer {
  INGOT_DIMS_OR_INPUT(Dimensions, 0)
  INGOT_PROPERTY(FillOperation, Operation, {})
  INGOT_PROPERTY(DataType, ToType, DataType::kFLOAT)

  void setAlpha(double alpha) noexcept { change(mAlpha, Number{alpha, 0, false}, 1); }
  void setBeta(double beta) noexcept { change(mBeta, Number{beta, 0, false}, 2); }
  void setAlphaInt64(int64_t alpha) noexcept { change(mAlpha, Number{static_cast<double>(alpha), alpha, true}, 1); }
  void setBetaInt64(int64_t beta) noexcept { change(mBeta, Number{static_cast<double>(beta), beta, true}, 2); }
  double getAlpha() const noexcept { return getInput(1) ? -1 : mAlpha.real; }
  double getBeta() const noexcept { return getInput(2) ? -1 : mBeta.real; }
  int64_t getAlphaInt64() const noexcept { return getInput(1) ? -1 : mAlpha.whole(); }
  int64_t getBetaInt64() const noexcept { return getInput(2) ? -1 : mBeta.whole(); }
  bool isAlphaBetaInt64() const noexcept { return mAlpha.isInteger || mBeta.isInteger; }

 private:
  struct Number {
    double real;
    int64_t integer;
    bool isInteger;

    int64_t whole() const { return isInteger ? integer : static_cast<int64_t>(real); }
  };

  Number mAlpha{0, 0, false};
  Number mBeta{1, 0, false};
};

class IScatterLayer : public ILayer {
  INGOT_PROPERTY(ScatterMode, Mode, {})
  INGOT_PROPERTY(int32_t, Axis, 0)
};

class INonZeroLayer : public ILayer {
  INGOT_PROPERTY(DataType, IndicesType, DataType::kINT32)
};

/// Inputs 3 and 4 are the thresholds of overlap and of score, which are 0 until they are set.
class INMSLayer : public ILayer {
  INGOT_PROPERTY(BoundingBoxFormat, BoundingBoxFormat, {})
  INGOT_PROPERTY(int32_t, TopKBoxLimit, 5000)
  INGOT_PROPERTY(DataType, IndicesType, DataType::kINT32)
};

class IReverseSequenceLayer : public ILayer {
  INGOT_PROPERTY(int32_t, BatchAxis, 1)
  INGOT_PROPERTY(int32_t, SequenceAxis, 0)
};

class ISqueezeLayer : public ILayer {};
class IUnsqueezeLayer : public ILayer {};
/// This one also works with an implicit batch.
class IRaggedSoftMaxLayer : public ILayer {};

class ICumulativeLayer : public ILayer {
  INGOT_PROPERTY(CumulativeOperation, Operation, {})
  INGOT_PROPERTY(bool, Exclusive, false)
  INGOT_PROPERTY(bool, Reverse, false)
};

class IEinsumLayer : public ILayer {
  INGOT_TEXT_PROPERTY(Equation)
};

/// Input 3, if it is set, holds the positions.
class IRotaryEmbeddingLayer : public ILayer {
  INGOT_PROPERTY(bool, Interleaved, false)
  INGOT_PROPERTY(int32_t, RotaryEmbeddingDim, 0)
};

/// It is one layer here. The products of queries and keys are not scaled.
class IAttention : public ILayer {
  INGOT_PROPERTY(AttentionNormalizationOp, NormalizationOperation, AttentionNormalizationOp::kSOFTMAX)
  INGOT_PROPERTY(CausalMaskKind, CausalKind, {})
  /// Both must be kPADDED_BHND, for which the queries' lengths do not count.
  INGOT_PROPERTY(AttentionIOForm, QueryForm, {})
  INGOT_PROPERTY(AttentionIOForm, KeyValueForm, {})
  INGOT_SETTING(ITensor*, QueryLengths, nullptr)
  INGOT_SETTING(bool, Decomposable, false)

  bool setName(char const* name) noexcept {
    ILayer::setName(name);
    return true;
  }
  bool setMask(ITensor& mask) noexcept {
    setInput(3, mask);
    return true;
  }
  ITensor* getMask() const noexcept { return getInput(3); }
  bool setCausal(bool on) noexcept { return setCausalKind(on ? CausalMaskKind::kUPPER_LEFT : CausalMaskKind::kNONE); }
  bool getCausal() const noexcept { return mCausalKind != CausalMaskKind::kNONE; }
  bool setKeyValueLengths(ITensor* lengths) noexcept {
    mPlace->connect(4, lengths);
    return true;
  }
  ITensor* getKeyValueLengths() const noexcept { return getInput(4); }
};

/// Its output may have the address of the cache, which is then copied whole.
class IKVCacheUpdateLayer : public ILayer {
  INGOT_PROPERTY(KVCacheMode, CacheMode, {})
  /// It must be kPADDED_BHND, for which the lengths do not count.
  INGOT_PROPERTY(AttentionIOForm, UpdateForm, {})
  INGOT_SETTING(ITensor*, UpdateLengths, nullptr)
};

}  // namespace nvinfer1

#endif
