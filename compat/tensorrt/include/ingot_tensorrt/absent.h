// Features that Ingot lacks. Programs name these types in code that they may never run, so they are declared, but the
// library makes none of them and calls none of them.
#ifndef INGOT_TENSORRT_ABSENT_H
#define INGOT_TENSORRT_ABSENT_H

#include "../NvInferRuntime.h"

namespace nvinfer1 {

class IDebugListener {
 public:
  virtual ~IDebugListener() = default;
  virtual bool processDebugTensor(void const* address, TensorLocation location, DataType type, Dims const& dims,
                                  char const* name, cudaStream_t stream) = 0;
};

class IAlgorithmIOInfo : public INoCopy {
 public:
  virtual DataType getDataType() const noexcept = 0;
  virtual TensorFormat getTensorFormat() const noexcept = 0;
  virtual Dims getStrides() const noexcept = 0;
  virtual int64_t getVectorizedDim() const noexcept = 0;
  virtual int64_t getComponentsPerElement() const noexcept = 0;
};

class IAlgorithmVariant : public INoCopy {
 public:
  virtual int64_t getImplementation() const noexcept = 0;
  virtual int64_t getTactic() const noexcept = 0;
};

class IAlgorithmContext : public INoCopy {
 public:
  virtual char const* getName() const noexcept = 0;
  virtual int32_t getNbInputs() const noexcept = 0;
  virtual int32_t getNbOutputs() const noexcept = 0;
  virtual Dims getDimensions(int32_t index, OptProfileSelector which) const noexcept = 0;
};

class IAlgorithm : public INoCopy {
 public:
  virtual IAlgorithmVariant const& getAlgorithmVariant() const noexcept = 0;
  virtual IAlgorithmIOInfo const& getAlgorithmIOInfo(int32_t index) const noexcept = 0;
  virtual IAlgorithmIOInfo const* getAlgorithmIOInfoByIndex(int32_t index) const noexcept = 0;
  virtual size_t getWorkspaceSize() const noexcept = 0;
  virtual float getTimingMSec() const noexcept = 0;
};

class IAlgorithmSelector {
 public:
  virtual ~IAlgorithmSelector() = default;
  virtual int32_t selectAlgorithms(IAlgorithmContext const& layer, IAlgorithm const* const* choices, int32_t count,
                                   int32_t* selected) = 0;
  virtual void reportAlgorithms(IAlgorithmContext const* const* layers, IAlgorithm const* const* choices,
                                int32_t count) = 0;
};

// The first family of plugins, which release 8 dropped. No layer takes one.
#if NV_TENSORRT_MAJOR < 8
class IPlugin {
 public:
  virtual ~IPlugin() = default;
  virtual int32_t getNbOutputs() const = 0;
  virtual Dims getOutputDimensions(int32_t index, Dims const* inputs, int32_t inputCount) = 0;
  virtual void configure(Dims const* inputs, int32_t inputCount, Dims const* outputs, int32_t outputCount,
                         int32_t maxBatch) = 0;
  virtual size_t getSerializationSize() = 0;
  virtual void serialize(void* buffer) = 0;
  virtual int32_t initialize() = 0;
  virtual void terminate() = 0;
  virtual size_t getWorkspaceSize(int32_t maxBatch) const = 0;
  virtual int32_t enqueue(int32_t batch, void const* const* inputs, void** outputs, void* workspace,
                          cudaStream_t stream) = 0;
};

class IPluginExt : public IPlugin {
 public:
  virtual bool supportsFormat(DataType type, PluginFormat format) const = 0;
  virtual void configureWithFormat(Dims const* inputs, int32_t inputCount, Dims const* outputs, int32_t outputCount,
                                   DataType type, PluginFormat format, int32_t maxBatch) = 0;
  void configure(Dims const*, int32_t, Dims const*, int32_t, int32_t) final {}
};

class IPluginFactory {
 public:
  virtual ~IPluginFactory() = default;
  virtual IPlugin* createPlugin(char const* layer, void const* data, size_t size) = 0;
};
#endif

}  // namespace nvinfer1

#endif
