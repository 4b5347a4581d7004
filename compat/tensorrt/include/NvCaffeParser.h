// Programs that name the Caffe parser compile, but parsing fails with the way to convert the model.
#ifndef NV_CAFFE_PARSER_H
#define NV_CAFFE_PARSER_H

#include "ingot_tensorrt/refusal.h"

namespace nvcaffeparser1 {

class IBlobNameToTensor {
 public:
  virtual ~IBlobNameToTensor() = default;
  virtual nvinfer1::ITensor* find(char const* name) const = 0;
};

class IBinaryProtoBlob : public nvinfer1::detail::Owned {
 public:
  virtual void const* getData() = 0;
  virtual nvinfer1::DataType getDataType() = 0;
#if NV_TENSORRT_MAJOR < 8
  virtual nvinfer1::DimsNCHW getDimensions() = 0;
#else
  virtual nvinfer1::Dims4 getDimensions() = 0;
#endif
};

class IPluginFactoryV2 {
 public:
  virtual ~IPluginFactoryV2() = default;
  virtual bool isPluginV2(char const* layer) = 0;
  virtual nvinfer1::IPluginV2* createPlugin(char const* layer, nvinfer1::Weights const* weights, int32_t count,
                                            char const* space = "") = 0;
};

class ICaffeParser : public nvinfer1::detail::Fallible {
 public:
  void setProtobufBufferSize(size_t) noexcept {}
  void setPluginFactoryV2(IPluginFactoryV2*) noexcept {}
  void setPluginNamespace(char const*) noexcept {}

  IBlobNameToTensor const* parse(char const*, char const*, nvinfer1::INetworkDefinition& network,
                                 nvinfer1::DataType) noexcept {
    return refuse(&network);
  }
  IBlobNameToTensor const* parseBuffers(void const*, size_t, void const*, size_t, nvinfer1::INetworkDefinition& network,
                                        nvinfer1::DataType) noexcept {
    return refuse(&network);
  }
  IBinaryProtoBlob* parseBinaryProto(char const*) noexcept { return refuse(nullptr); }

 private:
  static std::nullptr_t refuse(nvinfer1::INetworkDefinition const* network) noexcept {
    nvinfer1::detail::refuse(network,
                             "Ingot does not read Caffe's files. Convert the model to ONNX, with caffe2onnx for "
                             "instance, and use nvonnxparser");
    return nullptr;
  }
};

inline ICaffeParser* createCaffeParser() { return new ICaffeParser; }
inline void shutdownProtobufLibrary() noexcept {}

}  // namespace nvcaffeparser1

#endif
