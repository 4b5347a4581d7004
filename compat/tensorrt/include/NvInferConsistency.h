// There is no safety runtime, and so no checker. This name lets code that mentions it compile.
#ifndef NV_INFER_CONSISTENCY_H
#define NV_INFER_CONSISTENCY_H

#include "NvInferSafeRuntime.h"

namespace nvinfer1 {
namespace consistency {

class IConsistencyChecker : public detail::Fallible {
 public:
  virtual bool validate() const noexcept = 0;
};

}  // namespace consistency
}  // namespace nvinfer1

#endif
