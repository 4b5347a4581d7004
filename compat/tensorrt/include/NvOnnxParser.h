#ifndef NV_ONNX_PARSER_H
#define NV_ONNX_PARSER_H

#include <cstddef>
#include <utility>
#include <vector>

#include "NvInfer.h"

#define NV_ONNX_PARSER_MAJOR 0
#define NV_ONNX_PARSER_MINOR 1
#define NV_ONNX_PARSER_PATCH 0
static constexpr int32_t NV_ONNX_PARSER_VERSION = 100;

using SubGraph_t = std::pair<std::vector<size_t>, bool>;
using SubGraphCollection_t = std::vector<SubGraph_t>;

namespace nvonnxparser {

enum class ErrorCode : int32_t {
  kSUCCESS,
  kINTERNAL_ERROR,
  kMEM_ALLOC_FAILED,
  kMODEL_DESERIALIZE_FAILED,
  kINVALID_VALUE,
  kINVALID_GRAPH,
  kINVALID_NODE,
  kUNSUPPORTED_GRAPH,
  kUNSUPPORTED_NODE,
  kUNSUPPORTED_NODE_ATTR,
  kUNSUPPORTED_NODE_INPUT,
  kUNSUPPORTED_NODE_DATATYPE,
  kUNSUPPORTED_NODE_DYNAMIC,
  kUNSUPPORTED_NODE_SHAPE,
  kREFIT_FAILED
};

/// A plugin cannot override an operator, and the other flags have no effect.
enum class OnnxParserFlag : int32_t {
  kNATIVE_INSTANCENORM,
  kENABLE_UINT8_AND_ASYMMETRIC_QUANTIZATION_DLA,
  kREPORT_CAPABILITY_DLA,
  kENABLE_PLUGIN_OVERRIDE,
  kADJUST_FOR_DLA
};
using OnnxParserFlags = uint32_t;

/// The description names the node; the other functions have nothing to add.
class IParserError : public nvinfer1::INoCopy {
 public:
  virtual ErrorCode code() const noexcept = 0;
  virtual char const* desc() const noexcept = 0;
  char const* file() const noexcept { return ""; }
  char const* func() const noexcept { return ""; }
  char const* nodeName() const noexcept { return ""; }
  char const* nodeOperator() const noexcept { return ""; }
  int32_t line() const noexcept { return 0; }
  int32_t node() const noexcept { return -1; }
  char const* const* localFunctionStack() const noexcept { return nullptr; }
  int32_t localFunctionStackSize() const noexcept { return 0; }
};

/// What the two classes below share.
class IModelReader : public nvinfer1::detail::Fallible {
 public:
  virtual bool loadModelProto(void const* model, size_t size, char const* path = nullptr) noexcept = 0;
  virtual bool loadInitializer(char const* name, void const* data, size_t size) noexcept = 0;
  virtual int32_t getNbErrors() const noexcept = 0;
  virtual IParserError const* getError(int32_t index) const noexcept = 0;
  virtual void clearErrors() noexcept = 0;
};

/// Adds one layer for each node.
class IParser : public IModelReader {
 public:
  /// External data is looked for beside `path`.
  virtual bool parse(void const* model, size_t size, char const* path = nullptr) noexcept = 0;
  virtual bool parseFromFile(char const* path, int32_t verbosity) noexcept = 0;
  bool parseWithWeightDescriptors(void const* model, size_t size) noexcept { return parse(model, size); }
  virtual bool parseModelProto() noexcept = 0;
  bool setBuilderConfig(nvinfer1::IBuilderConfig const* config) noexcept { return config != nullptr; }

  /// These two parse the model. It is one subgraph, which is supported as a whole or not at all.
  virtual bool supportsModelV2(void const* model, size_t size, char const* path = nullptr) noexcept = 0;
  bool supportsModel(void const* model, size_t size, SubGraphCollection_t& subgraphs,
                     char const* path = nullptr) noexcept {
    bool const supported = supportsModelV2(model, size, path);
    int64_t count = 0;
    int64_t const* nodes = getSubgraphNodes(0, count);
    if (supported) subgraphs.emplace_back(std::vector<size_t>(nodes, nodes + count), true);
    return supported;
  }
  virtual int64_t getNbSubgraphs() noexcept = 0;
  bool isSubgraphSupported(int64_t index) noexcept { return index >= 0 && index < getNbSubgraphs(); }
  virtual int64_t* getSubgraphNodes(int64_t index, int64_t& count) noexcept = 0;
  virtual bool supportsOperator(char const* type) const noexcept = 0;

  /// Null if the model has no such node or output.
  virtual nvinfer1::ITensor const* getLayerOutputTensor(char const* node, int64_t index) noexcept = 0;
  char const* const* getUsedVCPluginLibraries(int64_t& count) const noexcept {
    count = 0;
    return nullptr;
  }

  INGOT_SETTING(OnnxParserFlags, Flags, 0)
  void setFlag(OnnxParserFlag flag) noexcept { mFlags |= nvinfer1::detail::bit(flag); }
  void clearFlag(OnnxParserFlag flag) noexcept { mFlags &= ~nvinfer1::detail::bit(flag); }
  bool getFlag(OnnxParserFlag flag) const noexcept { return (mFlags & nvinfer1::detail::bit(flag)) != 0; }
};

/// Sets a refitter's weights to a model's initializers, ready for refitCudaEngine.
class IParserRefitter : public IModelReader {
 public:
  virtual bool refitFromFile(char const* path) noexcept = 0;
  virtual bool refitFromBytes(void const* model, size_t size, char const* path = nullptr) noexcept = 0;
  virtual bool refitModelProto() noexcept = 0;
};

}  // namespace nvonnxparser

extern "C" TENSORRTAPI void* createNvOnnxParser_INTERNAL(void* network, void* logger, int32_t version) noexcept;
extern "C" TENSORRTAPI void* createNvOnnxParserRefitter_INTERNAL(void* refitter, void* logger,
                                                                 int32_t version) noexcept;
static inline int32_t getNvOnnxParserVersion() noexcept { return NV_ONNX_PARSER_VERSION; }

namespace nvonnxparser {

static inline IParser* createParser(nvinfer1::INetworkDefinition& network, nvinfer1::ILogger& logger) noexcept {
  return static_cast<IParser*>(createNvOnnxParser_INTERNAL(&network, &logger, NV_ONNX_PARSER_VERSION));
}

static inline IParserRefitter* createParserRefitter(nvinfer1::IRefitter& refitter, nvinfer1::ILogger& logger) noexcept {
  return static_cast<IParserRefitter*>(createNvOnnxParserRefitter_INTERNAL(&refitter, &logger, NV_ONNX_PARSER_VERSION));
}

}  // namespace nvonnxparser

#endif
