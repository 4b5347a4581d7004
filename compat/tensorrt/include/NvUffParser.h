// Programs that name the UFF parser compile, but parsing fails with the way to convert the model.
#ifndef NV_UFF_PARSER_H
#define NV_UFF_PARSER_H

#include "ingot_tensorrt/refusal.h"

namespace nvuffparser {

enum class UffInputOrder : int32_t { kNCHW, kNHWC, kNC };

class IUffParser : public nvinfer1::detail::Fallible {
 public:
  bool registerInput(char const*, nvinfer1::Dims64 const&, UffInputOrder) noexcept { return true; }
  bool registerOutput(char const*) noexcept { return true; }
  void setPluginNamespace(char const*) noexcept {}

  bool parse(char const*, nvinfer1::INetworkDefinition& network, nvinfer1::DataType = {}) noexcept {
    nvinfer1::detail::refuse(&network,
                             "Ingot does not read UFF. Convert the TensorFlow model to ONNX with `python -m "
                             "tf2onnx.convert`, and use nvonnxparser");
    return false;
  }
  bool parseBuffer(char const*, size_t, nvinfer1::INetworkDefinition& network, nvinfer1::DataType = {}) noexcept {
    return parse("", network);
  }
};

inline IUffParser* createUffParser() { return new IUffParser; }
inline void shutdownProtobufLibrary() noexcept {}

}  // namespace nvuffparser

#endif
