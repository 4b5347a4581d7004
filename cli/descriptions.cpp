#include "descriptions.hpp"

#include <cmath>
#include <ingot/ingot.hpp>
#include <nlohmann/json.hpp>

#include "text.hpp"

namespace ingot::cli {
namespace {

using Json = nlohmann::json;

std::string dump(const Json& json, int indent) { return json.dump(indent, ' ', false, Json::error_handler_t::replace); }

/// Leaves `target` as it is if the key is absent.
template <typename T>
void read(const Json& json, const char* key, T& target) {
  if (json.contains(key)) json[key].get_to(target);
}

template <typename T>
std::vector<T> read_list(const Json& json, const char* key, T (*read_item)(const Json&)) {
  std::vector<T> items;
  for (const Json& item : json.value(key, Json::array())) items.push_back(read_item(item));
  return items;
}

std::string read_size(const Json& size) { return size.is_string() ? size.get<std::string>() : size.dump(); }

std::string read_type(const Json& json) {
  return text("{}[{}]", json.value("type", ""), join(read_list(json, "shape", read_size)));
}

Port read_port(const Json& json) { return {json.value("name", ""), read_type(json)}; }

std::string read_problem(const Json& json) { return json.value("message", ""); }

Operand read_operand(const Json& json) { return {json.value("type", ""), read_list(json, "shape", read_size)}; }

Kernel read_kernel(const Json& json) {
  Kernel kernel;
  read(json, "operation", kernel.operation);
  read(json, "layers", kernel.layers);
  read(json, "tactic", kernel.tactic);
  read(json, "launches", kernel.launches);
  read(json, "on_host", kernel.on_host);
  read(json, "flops", kernel.flops);
  read(json, "bytes", kernel.bytes);
  read(json, "ms", kernel.milliseconds);
  kernel.inputs = read_list(json, "inputs", read_operand);
  kernel.outputs = read_list(json, "outputs", read_operand);
  if (!json["outputs"].empty()) kernel.result = read_type(json["outputs"].front());
  return kernel;
}

Plan read_plan(const Json& json) {
  Plan plan;
  read(json, "target", plan.target);
  read(json, "shapes", plan.shapes);
  read(json, "arena_bytes", plan.arena_bytes);
  plan.kernels = read_list(json, "kernels", read_kernel);
  return plan;
}

Json profile_entry(const Kernel& kernel) {
  return {{"operation", kernel.operation},
          {"layers", kernel.layers},
          {"tactic", kernel.tactic},
          {"result", kernel.result},
          {"launches", kernel.launches},
          {"on_host", kernel.on_host},
          {"flops", kernel.flops},
          {"bytes", kernel.bytes},
          {"ms", kernel.milliseconds},
          {"tflops", kernel.teraflops()},
          {"gb_per_s", kernel.gigabytes_per_second()}};
}

}  // namespace

std::string Kernel::layers_text() const {
  if (layers.size() <= 3) return join(layers);
  return text("{}, ... {} ({} layers)", layers.front(), layers.back(), layers.size());
}

int Plan::launches() const {
  int count = 0;
  for (const Kernel& kernel : kernels) count += kernel.launches;
  return count;
}

int Plan::on_host() const { return static_cast<int>(std::ranges::count(kernels, true, &Kernel::on_host)); }

std::string Plan::summary() const {
  const std::string at = shapes.empty() ? "" : " at " + shapes_text(shapes);
  const std::string fallbacks = on_host() > 0 ? text(" and {} on the host", counted(on_host(), "operation")) : "";
  return text("{}{}: {}{}, {} of working memory", target, at, counted(launches(), "kernel"), fallbacks,
              size_text(arena_bytes));
}

std::string shapes_text(const NamedShapes& shapes) {
  std::vector<std::string> items;
  for (const auto& [name, shape] : shapes) {
    std::string& item = items.emplace_back(printable(name) + ':');
    for (size_t axis = 0; axis < shape.size(); ++axis) item += text("{}{}", axis > 0 ? "x" : "", shape[axis]);
  }
  return join(items, ",");
}

ModelDescription read_model_description(const std::string& json) {
  const Json source = Json::parse(json);
  ModelDescription model;
  read(source, "producer", model.producer);
  read(source, "opsets", model.opsets);
  read(source, "release", model.release);
  read(source, "precision", model.precision);
  read(source, "weights", model.weights);
  read(source, "weight_bytes", model.weight_bytes);
  read(source, "operators", model.operators);
  read(source, "stale_targets", model.stale_targets);
  model.inputs = read_list(source, "inputs", read_port);
  model.outputs = read_list(source, "outputs", read_port);
  model.plans = read_list(source, "plans", read_plan);
  model.problems = read_list(source, "problems", read_problem);
  return model;
}

std::string inspection_json(const std::string& network, const std::string& engine, const std::string& failure) {
  Json result = {
      {"format", network.empty() ? "engine" : "onnx"}, {"plans", Json::array()}, {"problems", Json::array()}};
  // The network's comes last, so that an ONNX file shows its own operators and not Ingot's.
  for (const std::string* description : {&engine, &network}) {
    if (!description->empty()) result.update(Json::parse(*description));
  }
  Json& problems = result["problems"];
  if (problems.empty() && !failure.empty()) problems.push_back({{"kind", "build"}, {"message", failure}});
  return dump(result, 2);
}

double Benchmark::percentile(double percent) const {
  const auto rank = static_cast<size_t>(std::ceil(percent / 100 * static_cast<double>(times.size())));
  return times.at(std::max<size_t>(rank, 1) - 1);
}

double Benchmark::median() const { return (times.at((times.size() - 1) / 2) + times.at(times.size() / 2)) / 2; }

Benchmark read_context_description(const std::string& json) {
  const Json source = Json::parse(json);
  Benchmark benchmark = {.plan = read_plan(source)};
  read(source, "device", benchmark.plan.target);
  read(source, "device_name", benchmark.device_name);
  for (const Kernel& kernel : benchmark.plan.kernels) benchmark.kernel_milliseconds += kernel.milliseconds;
  return benchmark;
}

std::string benchmark_json(const Benchmark& benchmark) {
  const Plan& plan = benchmark.plan;
  Json result = {{"model", benchmark.model},
                 {"device", plan.target},
                 {"device_name", benchmark.device_name},
                 {"precision", benchmark.precision},
                 {"shapes", plan.shapes},
                 {"runs", benchmark.times.size()},
                 {"median_ms", benchmark.median()},
                 {"min_ms", benchmark.times.front()},
                 {"p99_ms", benchmark.percentile(99)},
                 {"kernels", plan.launches()},
                 {"host_operations", plan.on_host()},
                 {"arena_bytes", plan.arena_bytes}};
  if (benchmark.profiled) {
    Json& profile = result["profile"] = Json::array();
    for (const Kernel& kernel : plan.kernels) profile.push_back(profile_entry(kernel));
  }
  return dump(result, -1);
}

std::string json_string(const std::string& value) { return dump(Json(value), -1); }

}  // namespace ingot::cli
