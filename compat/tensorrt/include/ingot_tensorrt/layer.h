// Tensors, and what all layers share. A layer only records its settings: the library reads them when a shape or an
// engine is asked for.
#ifndef INGOT_TENSORRT_LAYER_H
#define INGOT_TENSORRT_LAYER_H

#include <string>

#include "../NvInferRuntime.h"

namespace nvinfer1 {

/// kONNX_NODE is Ingot's own, for a node of a parsed model that is like none of the others.
INGOT_ENUM(LayerType, kCONVOLUTION, kFULLY_CONNECTED, kACTIVATION, kPOOLING, kLRN, kSCALE, kSOFTMAX, kDECONVOLUTION,
           kCONCATENATION, kELEMENTWISE, kPLUGIN, kUNARY, kPADDING, kSHUFFLE, kREDUCE, kTOPK, kGATHER, kMATRIX_MULTIPLY,
           kRAGGED_SOFTMAX, kCONSTANT, kRNN_V2, kIDENTITY, kPLUGIN_V2, kSLICE, kSHAPE, kPARAMETRIC_RELU, kRESIZE,
           kTRIP_LIMIT, kRECURRENCE, kITERATOR, kLOOP_OUTPUT, kSELECT, kFILL, kQUANTIZE, kDEQUANTIZE, kCONDITION,
           kCONDITIONAL_INPUT, kCONDITIONAL_OUTPUT, kSCATTER, kEINSUM, kASSERTION, kONE_HOT, kNON_ZERO, kGRID_SAMPLE,
           kNMS, kREVERSE_SEQUENCE, kNORMALIZATION, kCAST, kONNX_NODE, kPLUGIN_V3, kSQUEEZE, kUNSQUEEZE, kCUMULATIVE,
           kATTENTION_INPUT, kATTENTION_OUTPUT, kROTARY_EMBEDDING, kRNN, kDYNAMIC_QUANTIZE, kKVCACHE_UPDATE, kMOE,
           kDIST_COLLECTIVE)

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
  virtual bool isShapeTensor() const noexcept = 0;
  virtual bool isExecutionTensor() const noexcept = 0;

  virtual bool setDynamicRange(float min, float max) noexcept = 0;
  virtual void resetDynamicRange() noexcept = 0;
  bool dynamicRangeIsSet() const noexcept { return mRange >= 0; }
  float getDynamicRange() const noexcept { return mRange; }
  float getDynamicRangeMin() const noexcept { return -mRange; }
  float getDynamicRangeMax() const noexcept { return mRange; }

  INGOT_SETTING(TensorFormats, AllowedFormats, detail::bit(TensorFormat::kDHWC) * 2 - 1)
  /// It counts for inputs.
  virtual void setLocation(TensorLocation location) noexcept = 0;
  virtual TensorLocation getLocation() const noexcept = 0;
  /// Such an input has one copy for the whole of an implicit batch.
  INGOT_SETTING(bool, BroadcastAcrossBatch, false)

 protected:
  float mRange = -1;

 private:
  virtual Dims64 dimensions() const noexcept = 0;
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
  /// Null leaves an optional input out.
  virtual void connect(int32_t index, ITensor* tensor) noexcept = 0;
  /// A null type is none.
  virtual void askForType(int32_t output, DataType const* type) noexcept = 0;
  virtual DataType const* typeAskedFor(int32_t output) const noexcept = 0;
  /// What was worked out from the layer's settings no longer holds.
  virtual void changed() noexcept = 0;
  /// Reports a call that Ingot cannot honour, which then fails the build.
  virtual void refuse(char const* reason) noexcept = 0;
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
  void setInput(int32_t index, ITensor& tensor) noexcept { mPlace->connect(index, &tensor); }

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
  void setMetadata(char const* metadata) noexcept { mMetadata = metadata ? metadata : ""; }
  char const* getMetadata() const noexcept { return mMetadata.c_str(); }
  bool setNbRanks(int32_t ranks) noexcept {
    if (ranks != 1) refuse("Ingot runs a layer on one device");
    return ranks == 1;
  }
  int32_t getNbRanks() const noexcept { return 1; }

  /// These two are for the library.
  void settleIn(detail::Place& place) noexcept { mPlace = &place; }
  void refuse(char const* reason) noexcept { mPlace->refuse(reason); }

 protected:
  /// Of a setting and the input that can stand for it, the later counts.
  template <typename T>
  void change(T& member, T const& value, int32_t input = -1) noexcept {
    member = value;
    mPlace->changed();
    if (getInput(input)) mPlace->connect(input, nullptr);
  }

  /// Where the channels of an image would be: the third axis from the end of the first input, or else its first.
  int32_t channelAxis() const noexcept {
    int32_t const rank = getInput(0) ? getInput(0)->getDimensions().nbDims : 0;
    return rank > 3 ? rank - 3 : 0;
  }

  detail::Place* mPlace = nullptr;

 private:
  DataType mPrecision = DataType::kFLOAT;
  bool mPrecisionIsSet = false;
  std::string mMetadata;
};

#define INGOT_PROPERTY(Type, Name, ...) \
 private:                               \
  Type m##Name = __VA_ARGS__;           \
                                        \
 public:                                \
  bool set##Name(Type value) noexcept { \
    change(m##Name, value);             \
    return true;                        \
  }                                     \
  Type get##Name() const noexcept { return m##Name; }

/// Until it is set, it is worked out each time.
#define INGOT_DERIVED_PROPERTY(Type, Name, ...)          \
 private:                                                \
  Type m##Name{};                                        \
  bool mHas##Name = false;                               \
                                                         \
 public:                                                 \
  void set##Name(Type value) noexcept {                  \
    mHas##Name = true;                                   \
    change(m##Name, value);                              \
  }                                                      \
  bool has##Name() const noexcept { return mHas##Name; } \
  Type get##Name() const noexcept { return mHas##Name ? m##Name : __VA_ARGS__; }

/// Until it is set, and while that input stands for it, nbDims is -1.
#define INGOT_DIMS_OR_INPUT(Name, input)                                          \
 private:                                                                         \
  Dims64 m##Name{-1, {}};                                                         \
                                                                                  \
 public:                                                                          \
  void set##Name(Dims64 const& value) noexcept { change(m##Name, value, input); } \
  Dims get##Name() const noexcept { return detail::claimed(getInput(input) ? Dims64{-1, {}} : m##Name); }
#define INGOT_DIMS_PROPERTY(Name) INGOT_DIMS_OR_INPUT(Name, -1)

/// Empty weights leave that input as it is.
#define INGOT_WEIGHTS_OR_INPUT(Name, input)                                                        \
 private:                                                                                          \
  Weights m##Name{};                                                                               \
                                                                                                   \
 public:                                                                                           \
  void set##Name(Weights value) noexcept { change(m##Name, value, value.count > 0 ? input : -1); } \
  Weights get##Name() const noexcept { return m##Name; }

/// The older form of NameNd, for two axes.
#define INGOT_PLANAR(Name)                                        \
  void set##Name(DimsHW value) noexcept { set##Name##Nd(value); } \
  DimsHW get##Name() const noexcept { return {get##Name##Nd().d[0], get##Name##Nd().d[1]}; }

/// Kept as a copy.
#define INGOT_TEXT_PROPERTY(Name)                   \
 private:                                           \
  std::string m##Name;                              \
                                                    \
 public:                                            \
  bool set##Name(char const* text) noexcept {       \
    change(m##Name, std::string(text ? text : "")); \
    return true;                                    \
  }                                                 \
  char const* get##Name() const noexcept { return m##Name.c_str(); }

}  // namespace nvinfer1

#endif
