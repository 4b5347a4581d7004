#include "onnxruntime/provider.hpp"

#include "onnxruntime/capability.hpp"
#include "onnxruntime/fused_node.hpp"
#include "onnxruntime/gpu_memory.hpp"

namespace ingot::integrations::ort {

Provider::Provider(SessionSettings settings)
    : OrtEp{api_version}, settings_(std::move(settings)), copy_kernels_(make_copy_kernels()) {
  GetName = [](const OrtEp*) { return provider_name; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) {
    return guard([&] { static_cast<Provider*>(self)->claim_nodes(graph, claims); });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** nodes, size_t count, OrtNodeComputeInfo** compiled,
               OrtNode** /*context_nodes*/) {
    return guard([&] {
      for (size_t i = 0; i < count; ++i) compiled[i] = static_cast<Provider*>(self)->compile(graphs[i], nodes[i]);
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** compiled, size_t count) {
    for (size_t i = 0; i < count; ++i) delete static_cast<FusedNode*>(compiled[i]);
  };
  GetKernelRegistry = [](OrtEp* self, const OrtKernelRegistry** kernels) {
    return guard([&] { *kernels = static_cast<Provider*>(self)->copy_kernels_.get(); });
  };
  // onnxruntime does not know the caller's stream, and may itself copy an input that is still being written there.
  OnRunStart = [](OrtEp* self, const OrtRunOptions*) {
    const SessionSettings& session = static_cast<Provider*>(self)->settings_;
    return session.stream ? guard([&] { session.device.wait(*session.stream); }) : nullptr;
  };
}

void Provider::claim_nodes(const OrtGraph* graph, OrtEpGraphSupportInfo* claims) {
  // Subgraphs are offered first, and one that was compiled could no longer be taken with its node.
  if (get(api->Graph_GetParentNode, graph)) return;
  Capability capability = find_capability(graph);
  const OrtNodeFusionOptions fusion = {.ort_version_supported = api_version, .drop_constant_initializers = true};
  for (const Partition& partition : capability.partitions) {
    check(ep_api->EpGraphSupportInfo_AddNodesToFuse(claims, partition.nodes.data(), partition.nodes.size(), &fusion));
  }
  ranks_ = std::move(capability.ranks);
  report_ = capability.report;
  if (capability.partitions.empty() && logged_report_.empty()) log_report();
}

OrtNodeComputeInfo* Provider::compile(const OrtGraph* graph, const OrtNode* node) {
  log_report();
  const ParsedPartition parsed = parse({graph, nodes_of(graph), outputs_of(node)}, ranks_);
  if (!parsed.problems.empty()) fail(parsed.problems.front());
  settings_.log(INGOT_LOG_INFO, text("runs ", nodes_of(graph).size(), " nodes on ", settings_.device.name()));
  return new FusedNode(parsed, node, settings_);
}

void Provider::log_report() {
  if (report_.empty() || report_ == logged_report_) return;
  settings_.log(INGOT_LOG_WARNING, report_);
  logged_report_ = report_;
}

}  // namespace ingot::integrations::ort
