#include "handle.hpp"

#include "call.hpp"
#include "program.hpp"

using namespace ingot::cudnn;

namespace {

constexpr size_t most_gpu_engines = 1024;
/// Each has threads of its own, and is quick to build again.
constexpr size_t most_cpu_engines = 64;

/// A CUDA graph refers to the engine's kernels, and may outlive both its place in the cache and the handle.
void keep_for_ever(std::shared_ptr<Program> program) {
  static std::mutex mutex;
  static auto* const kept = new std::vector<std::shared_ptr<Program>>;
  const std::lock_guard lock(mutex);
  kept->push_back(std::move(program));
}

}  // namespace

cudnnContext::cudnnContext() : device_(open_current_gpu()) {
  if (device_) return;
  device_ = open_host();
  write_log({CUDNN_SEV_WARNING, current_function(), {"Warning: no GPU is usable, so pointers are host pointers"}});
}

cudnnContext::Entry& cudnnContext::entry_for(const Recipe& recipe, bool is_capturing) {
  if (const auto known = entries_.find(recipe); known != entries_.end()) return known->second;
  require_support(!is_capturing, "a call cannot be tuned while its stream is captured: make it once beforehand");
  if (entries_.size() >= (device_->ordinal() < 0 ? most_cpu_engines : most_gpu_engines)) {
    entries_.erase(std::ranges::min_element(entries_, {}, [](const auto& entry) { return entry.second.last_use; }));
  }
  return entries_.emplace(recipe, Entry{std::make_shared<Program>(recipe, *device_)}).first->second;
}

void cudnnContext::run(const Formula& formula) {
  const std::lock_guard lock(mutex_);
  const bool is_capturing = device_->is_capturing(stream);
  Entry& entry = entry_for(formula.recipe(), is_capturing);
  entry.last_use = ++uses_;
  if (is_capturing && !std::exchange(entry.is_captured, true)) keep_for_ever(entry.program);
  entry.program->run(formula, *device_, stream);
}

size_t cudnnGetVersion() { return CUDNN_VERSION; }

size_t cudnnGetCudartVersion() { return 0; }

cudnnStatus_t cudnnGetProperty(libraryPropertyType type, int* value) {
  return INGOT_CALL(type) {
    constexpr int parts[] = {CUDNN_MAJOR, CUDNN_MINOR, CUDNN_PATCHLEVEL};
    INGOT_GIVEN(value) = parts[valid(type)];
  };
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return INGOT_CALL(handle) {
    cudnnHandle_t& made = INGOT_GIVEN(handle);
    made = new cudnnContext;
  };
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  return INGOT_CALL(handle) { delete handle; };
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
  return INGOT_CALL(handle, streamId) { INGOT_GIVEN(handle).stream = streamId; };
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t* streamId) {
  return INGOT_CALL(handle) { INGOT_GIVEN(streamId) = INGOT_GIVEN(handle).stream; };
}
