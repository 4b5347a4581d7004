#pragma once

#include "onnxruntime/partition.hpp"
#include "onnxruntime/session_settings.hpp"

namespace ingot::integrations::ort {

/// One session's provider.
class Provider : public OrtEp {
 public:
  explicit Provider(SessionSettings settings);

 private:
  void claim_nodes(const OrtGraph* graph, OrtEpGraphSupportInfo* claims);
  OrtNodeComputeInfo* compile(const OrtGraph* graph, const OrtNode* node);
  void log_report();

  SessionSettings settings_;
  Owned<OrtKernelRegistry> copy_kernels_;
  Ranks ranks_;
  /// It waits until there is something to compile, since onnxruntime also asks before it inlines a model's functions.
  std::string report_;
  std::string logged_report_;
};

}  // namespace ingot::integrations::ort
