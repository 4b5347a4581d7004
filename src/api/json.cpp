#include "api/json.hpp"

#include <nlohmann/json.hpp>

#include "graph/batch.hpp"

namespace ingot::api {
namespace {

using Json = nlohmann::json;

/// A model's names need not be UTF-8, but JSON must be.
std::string dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

template <typename Range, typename Describe>
Json list(const Range& items, const Describe& describe) {
  Json result = Json::array();
  for (const auto& item : items) result.push_back(describe(item));
  return result;
}

Json describe_size(const Dim& size) { return size.is_constant() ? Json(size.constant()) : Json(to_string(size)); }

Json describe_type(const Type& type) {
  return {{"type", ingot_dtype_name(static_cast<ingot_dtype>(type.dtype))}, {"shape", list(type.shape, describe_size)}};
}

Json describe_value(const ingot_value& value) {
  Json result = describe_type(value.type);
  result["name"] = value.name;
  return result;
}

Json describe_weight(const Weights::value_type& entry) {
  Json result = describe_type(entry.second.type);
  result["name"] = entry.first;
  result["missing"] = !entry.second.has_value();
  return result;
}

Json describe_problem(const Problem& problem) {
  return {{"kind", problem.fault == Fault::unsupported ? "unsupported" : "invalid"}, {"message", problem.message}};
}

Json describe_node(const NodeSummary& node) {
  return {{"name", node.name}, {"type", node.type}, {"inputs", node.inputs}, {"outputs", node.outputs}};
}

Json describe_kernel(const KernelDescription& kernel) {
  return {{"operation", kernel.operation},
          {"layers", kernel.origins},
          {"tactic", kernel.tactic},
          {"launches", kernel.launches},
          {"on_host", kernel.on_host},
          {"inputs", list(kernel.inputs, describe_type)},
          {"outputs", list(kernel.results, describe_type)},
          {"flops", kernel.flops},
          {"bytes", kernel.bytes}};
}

Json describe_timed_kernel(const KernelDescription& kernel) {
  Json result = describe_kernel(kernel);
  result["ms"] = kernel.milliseconds;
  return result;
}

Json describe_plan(const PlanDescription& plan) {
  return {{"target", plan.target},
          {"shapes", plan.shapes},
          {"arena_bytes", plan.arena_bytes},
          {"kernels", list(plan.kernels, describe_kernel)}};
}

Json describe_gpu(const cuda::GpuSurvey& gpu) {
  return {{"name", gpu.name}, {"target", gpu.target}, {"multiprocessors", gpu.multiprocessors}};
}

}  // namespace

std::string network_json(const ingot_network& network) {
  const ModelSummary& summary = network.summary;
  return dump({{"inputs", list(network.inputs, describe_value)},
               {"outputs", list(network.outputs, describe_value)},
               {"producer", summary.producer},
               {"opsets", summary.opsets},
               {"operators", summary.operators},
               {"problems", list(summary.problems, describe_problem)}});
}

std::string nodes_json(const ModelSummary& summary) { return dump({{"nodes", list(summary.nodes, describe_node)}}); }

std::string engine_json(const ingot_engine& engine) {
  const EngineDescription description = engine.engine.describe();
  const std::optional<std::string> batch = find_batch_symbol(*engine.engine.portable_graph());
  return dump({{"inputs", list(engine.inputs, describe_value)},
               {"outputs", list(engine.outputs, describe_value)},
               {"refittable_weights", list(engine.engine.weights(), describe_weight)},
               {"release", description.release},
               {"precision", name_of(description.precision)},
               {"weights", description.weights},
               {"weight_bytes", description.weight_bytes},
               {"device_weight_bytes", description.device_weight_bytes},
               {"operators", description.operators},
               {"batch", batch ? Json(*batch) : Json()},
               {"squeezed_axes", description.squeezed_axes},
               {"can_fail", description.can_fail},
               {"plans", list(description.plans, describe_plan)},
               {"stale_targets", description.stale_targets}});
}

std::string context_json(Context& context, const std::vector<KernelDescription>& kernels, bool timed) {
  const Device& device = *context.engine().device();
  return dump({{"device", kind_of_device(&device)},
               {"device_name", device.description()},
               {"arena_bytes", context.arena_bytes()},
               {"kernels", list(kernels, timed ? describe_timed_kernel : describe_kernel)}});
}

std::string driver_json(const cuda::DriverSurvey& driver) {
  return dump({{"path", driver.path},
               {"version", driver.version},
               {"passed_over", driver.passed_over},
               {"gpus", list(driver.gpus, describe_gpu)}});
}

std::string nvrtc_json(const cuda::NvrtcSurvey& nvrtc) {
  return dump({{"path", nvrtc.path},
               {"version", nvrtc.version},
               {"target", nvrtc.target},
               {"problem", nvrtc.problem},
               {"cure", nvrtc.cure}});
}

std::string names_json(const std::vector<std::string>& names) { return dump({{"names", names}}); }

}  // namespace ingot::api
