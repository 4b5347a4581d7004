#pragma once

#include <map>
#include <string>
#include <vector>

#include "arguments.hpp"

// The library describes things in JSON, and so does --json. This is the one place that reads or writes it.
namespace ingot::cli {

struct Operand {
  std::string type;
  /// Each is a number or a formula.
  std::vector<std::string> sizes;
};

struct Kernel {
  std::string operation;
  std::vector<std::string> layers;
  std::string tactic;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  /// Of its first output, as "float16[8, 64, 56, 56]".
  std::string result;
  int launches = 0;
  bool on_host = false;
  double flops = 0;
  double bytes = 0;
  double milliseconds = 0;

  double teraflops() const { return milliseconds > 0 ? flops / milliseconds / 1e9 : 0; }
  double gigabytes_per_second() const { return milliseconds > 0 ? bytes / milliseconds / 1e6 : 0; }
  std::string how() const { return on_host ? "on the host" : tactic; }
  /// On one line, however many there are.
  std::string layers_text() const;
};

struct Plan {
  std::string target;
  NamedShapes shapes;
  int64_t arena_bytes = 0;
  std::vector<Kernel> kernels;

  int launches() const;
  /// The kernels that the device cannot compute.
  int on_host() const;
  /// As "sm_90 at images:1x3x224x224: 57 kernels, 4.0 MB of working memory".
  std::string summary() const;
};

/// As --shapes takes them.
std::string shapes_text(const NamedShapes& shapes);

struct Port {
  std::string name;
  /// As "float32[batch, 3]".
  std::string type;
};

/// What is known of an ONNX file, an engine, or both.
struct ModelDescription {
  std::string producer;
  std::map<std::string, int64_t> opsets;
  std::string release;
  std::string precision;
  /// How the build quantised them, or "model".
  std::string weights;
  int64_t weight_bytes = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<std::string, int64_t> operators;
  std::vector<Plan> plans;
  std::vector<std::string> stale_targets;
  std::vector<std::string> problems;
};

ModelDescription read_model_description(const std::string& json);

/// One object from a network's description and an engine's, either of which may be empty. `failure` says why there is
/// no engine, and joins the problems if they do not explain it.
std::string inspection_json(const std::string& network, const std::string& engine, const std::string& failure);

struct Benchmark {
  std::string model;
  std::string precision;
  std::string device_name;
  /// Its target is the kind of device, and its shapes are those that were timed.
  Plan plan;
  bool profiled = false;
  /// The sum over the kernels, each timed alone.
  double kernel_milliseconds = 0;
  /// In milliseconds, ascending.
  std::vector<double> times;

  double percentile(double percent) const;
  double median() const;
  double share(double milliseconds) const { return kernel_milliseconds > 0 ? milliseconds / kernel_milliseconds : 0; }
};

/// Fills in the device and the plan from a context's description.
Benchmark read_context_description(const std::string& json);

std::string benchmark_json(const Benchmark& benchmark);

/// Quoted and escaped.
std::string json_string(const std::string& value);

}  // namespace ingot::cli
