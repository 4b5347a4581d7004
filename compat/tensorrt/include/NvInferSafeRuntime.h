// There is no safety runtime. These names let code that mentions it compile.
#ifndef NV_INFER_SAFE_RUNTIME_H
#define NV_INFER_SAFE_RUNTIME_H

#include "NvInferRuntime.h"

namespace nvinfer1 {
namespace safe {

class IRuntime : public detail::Fallible {};
class ICudaEngine : public detail::Fallible {};
class IExecutionContext : public detail::Fallible {};

}  // namespace safe
}  // namespace nvinfer1

#endif
