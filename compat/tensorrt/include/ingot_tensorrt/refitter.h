// New weights for an engine.
#ifndef INGOT_TENSORRT_REFITTER_H
#define INGOT_TENSORRT_REFITTER_H

#include "../NvInferRuntime.h"

namespace nvinfer1 {

/// Any subset can be refitted, so weights are missing only in an engine that was saved without them.
class IRefitter : public detail::Fallible {
 public:
  // These four fill in at most `room` entries, and return how many there are.
  virtual int32_t getAll(int32_t room, char const** layers, WeightsRole* roles) noexcept = 0;
  virtual int32_t getMissing(int32_t room, char const** layers, WeightsRole* roles) noexcept = 0;
  virtual int32_t getAllWeights(int32_t room, char const** names) noexcept = 0;
  virtual int32_t getMissingWeights(int32_t room, char const** names) noexcept = 0;

  /// Weights are borrowed until they are unset, and are read at each refit. Before release 10, a refit unsets them.
  virtual bool setWeights(char const* layer, WeightsRole role, Weights weights) noexcept = 0;
  virtual bool setNamedWeights(char const* name, Weights weights,
                               TensorLocation location = TensorLocation::kHOST) noexcept = 0;
  virtual bool unsetNamedWeights(char const* name) noexcept = 0;
  virtual Weights getNamedWeights(char const* name) const noexcept = 0;
  virtual TensorLocation getWeightsLocation(char const* name) const noexcept = 0;
  /// The count is -1 if the engine has no such weights.
  virtual Weights getWeightsPrototype(char const* name) const noexcept = 0;

  bool refitCudaEngine() noexcept { return refitCudaEngineAsync(nullptr); }
  /// It waits for the stream, and is done when it returns.
  virtual bool refitCudaEngineAsync(cudaStream_t stream) noexcept = 0;

  int32_t getTensorsWithDynamicRange(int32_t, char const**) const noexcept { return 0; }
  bool setDynamicRange(char const*, float, float) noexcept { return refuseRanges(); }
  float getDynamicRangeMin(char const* name) const noexcept { return getDynamicRangeMax(name); }
  float getDynamicRangeMax(char const*) const noexcept {
    refuseRanges();
    return 0;
  }

  // These have no effect.
  INGOT_SETTING(bool, WeightsValidation, true)
  INGOT_SETTING(int32_t, MaxThreads, 1)

 private:
  bool refuseRanges() const noexcept { return refuse("a tensor's range cannot be refitted: build the engine again"); }
};

}  // namespace nvinfer1

extern "C" TENSORRTAPI void* createInferRefitter_INTERNAL(void* engine, void* logger, int32_t version) noexcept;

namespace nvinfer1 {

/// Null unless the engine is refittable.
static inline IRefitter* createInferRefitter(ICudaEngine& engine, ILogger& logger) noexcept {
  return static_cast<IRefitter*>(createInferRefitter_INTERNAL(&engine, &logger, NV_TENSORRT_VERSION));
}

}  // namespace nvinfer1

#endif
