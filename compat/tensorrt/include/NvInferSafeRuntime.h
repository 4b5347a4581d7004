// There is no safety runtime. These names let code that mentions it compile.
#ifndef NV_INFER_SAFE_RUNTIME_H
#define NV_INFER_SAFE_RUNTIME_H

#include "NvInferRuntime.h"

namespace nvinfer1 {
namespace safe {

class IExecutionContext : public nvinfer1::IExecutionContext {};

class ICudaEngine : public nvinfer1::ICudaEngine {
 public:
  IExecutionContext* createExecutionContext(ExecutionContextAllocationStrategy = {}) noexcept override = 0;
};

class IRuntime : public detail::Fallible {
 public:
  virtual ICudaEngine* deserializeCudaEngine(void const* data, size_t size) noexcept = 0;
};

}  // namespace safe
}  // namespace nvinfer1

#endif
