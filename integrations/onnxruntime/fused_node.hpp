#pragma once

#include <mutex>

#include "common/runner.hpp"
#include "onnxruntime/engine_cache.hpp"
#include "onnxruntime/partition.hpp"

namespace ingot::integrations::ort {

/// The node that stands for a partition in onnxruntime's graph, and runs its engine. Threads may run it at once.
class FusedNode : public OrtNodeComputeInfo {
 public:
  /// `session` must outlive this.
  FusedNode(const ParsedPartition& partition, const OrtNode* node, const SessionSettings& session);

 private:
  struct Input {
    /// Among the node's inputs.
    size_t place = 0;
    bool is_scalar = false;
  };

  static std::vector<Input> find_inputs(const std::vector<Value>& values, const OrtNode* node);
  Options options() const;
  void build();
  void tune_for_inputs_of(const OrtKernelContext* call);
  TensorView input(const OrtKernelContext* call, size_t index) const;
  void* output_memory(OrtKernelContext* call, size_t index, const Shape& shape) const;
  const OrtValue* require_on_device(const OrtValue* tensor) const;

  void compute(OrtKernelContext* call);
  void run(Runner& runner, OrtKernelContext* call) const;
  Stream stream_of(const OrtKernelContext* call) const;

  const SessionSettings& session_;
  /// With the shapes of this partition's inputs only.
  Settings settings_;
  CachedEngine cached_;
  /// In the engine's order. The outputs are in the same order as the node's.
  std::vector<Input> inputs_;
  size_t output_count_;

  std::mutex mutex_;
  /// It is kept until the engine is built.
  std::optional<Network> network_;
  std::optional<Engine> engine_;
  std::vector<std::unique_ptr<Runner>> idle_runners_;
};

}  // namespace ingot::integrations::ort
