#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "commands.hpp"
#include "console.hpp"
#include "descriptions.hpp"
#include "model.hpp"

namespace ingot::cli {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Sums of squares, from which the relative L2 error follows.
struct Distance {
  double difference = 0;
  double expected = 0;

  double relative() const { return difference == 0 ? 0 : std::sqrt(difference / expected); }
};

struct Comparison {
  Distance whole;
  double largest_difference = 0;
  /// Along axis 1, where a small channel can be lost beside large ones without moving the whole.
  std::vector<Distance> channels;
  /// Why the error is infinite, if it is.
  std::string remark;
};

Comparison compare(const Tensor& found_tensor, const Tensor& expected_tensor) {
  const Shape shape = expected_tensor.shape();
  if (found_tensor.shape() != shape) {
    return {{infinity, 1}, infinity, {}, text("shape {}, not {}", shape_text(found_tensor.shape()), shape_text(shape))};
  }
  const std::vector<double> found = found_tensor.convert(INGOT_FLOAT64).values<double>();
  const std::vector<double> expected = expected_tensor.convert(INGOT_FLOAT64).values<double>();
  Comparison result;
  if (expected.empty()) return result;
  if (shape.size() > 2) result.channels.resize(shape[1]);
  const size_t channel_size = shape.size() > 2 ? expected.size() / (shape[0] * shape[1]) : 1;

  for (size_t index = 0; index < expected.size(); ++index) {
    const bool same = found[index] == expected[index] || (std::isnan(found[index]) && std::isnan(expected[index]));
    double difference = same ? 0 : std::abs(found[index] - expected[index]);
    if (!std::isfinite(difference)) {
      difference = infinity;
      if (result.remark.empty()) result.remark = text("{:g} in place of {:g}", found[index], expected[index]);
    }
    const auto add_to = [&](Distance& distance) {
      distance.difference += difference * difference;
      if (std::isfinite(expected[index])) distance.expected += expected[index] * expected[index];
    };
    add_to(result.whole);
    if (!result.channels.empty()) add_to(result.channels[index / channel_size % result.channels.size()]);
    result.largest_difference = std::max(result.largest_difference, difference);
  }
  return result;
}

std::vector<Comparison> compare_runs(const Engine& engine, const Engine& reference, const std::vector<Tensor>& inputs) {
  const std::vector<Tensor> found = Context(engine).run(inputs);
  const std::vector<Tensor> expected = Context(reference).run(inputs);
  std::vector<Comparison> comparisons;
  comparisons.reserve(found.size());
  for (size_t output = 0; output < found.size(); ++output)
    comparisons.push_back(compare(found[output], expected[output]));
  return comparisons;
}

Row heading(const std::string& first) { return {first, "relative L2", "largest", "worst channel", ""}; }

Row row_of(const Value& value, const Comparison& comparison, double tolerance) {
  const std::vector<Distance>& channels = comparison.channels;
  const auto worst = std::ranges::max_element(channels, {}, &Distance::relative);
  const std::string verdict = comparison.remark.empty() ? "too far" : "too far: " + comparison.remark;
  return {value.name(), text("{:.2e}", comparison.whole.relative()), text("{:.2e}", comparison.largest_difference),
          channels.empty() ? "" : text("{:.2e} (#{})", worst->relative(), worst - channels.begin()),
          comparison.whole.relative() <= tolerance ? "ok" : verdict};
}

Arguments for_reference(Arguments arguments) {
  arguments.device = "reference";
  arguments.precision = "fp32";
  return arguments;
}

/// An engine that has an output for each layer, and is otherwise built as `arguments` say.
Engine with_layers_exposed(const Arguments& arguments) {
  Model model(arguments);
  model.parse();
  Network network = model.network();
  std::set<std::string> outputs;
  for (const Value& output : network.outputs()) outputs.insert(output.name());
  for (const std::string& name : network.result_names()) {
    const Value result = network.find(name);
    if (is_float(result.type()) && outputs.insert(name).second) network.add_output(name, result);
  }
  return model.open();
}

void print_first_bad_layers(const Arguments& arguments, const std::vector<Tensor>& inputs, size_t own_outputs,
                            double tolerance) {
  constexpr size_t most_shown = 5;
  log(INGOT_LOG_INFO, "running again with every layer as an output");
  const Engine engine = with_layers_exposed(arguments);
  const std::vector<Comparison> layers = compare_runs(engine, with_layers_exposed(for_reference(arguments)), inputs);
  const std::vector<Value> values = engine.outputs();

  std::vector<Row> rows = {heading("layer")};
  for (size_t index = own_outputs; index < layers.size() && rows.size() <= most_shown; ++index) {
    if (layers[index].whole.relative() > tolerance) rows.push_back(row_of(values[index], layers[index], tolerance));
  }
  if (rows.size() == 1) {
    print(
        "\nRun one by one, the layers before the outputs are all within the tolerance. So the error starts in a last "
        "layer, or only where layers are fused.");
    return;
  }
  print("\nThe first layers past the tolerance, with the layers run one by one:");
  print_table("<>>><", rows);
}

void require_same_ports(const std::vector<Value>& found, const std::vector<Value>& expected,
                        const Arguments& arguments) {
  if (std::ranges::equal(found, expected, {}, &Value::name, &Value::name)) return;
  fail("{} was not built from {}: their inputs or outputs differ", quote(arguments.model), quote(arguments.source));
}

}  // namespace

ExitStatus verify(const Arguments& arguments) {
  Model model(arguments);
  const Engine engine = model.open();
  std::vector<Tensor> inputs = model.inputs();
  generate_missing_inputs(inputs, engine, arguments.shapes);

  const std::string precision = read_model_description(engine.describe()).precision;
  Arguments source = arguments;
  if (!arguments.source.empty()) source.model = arguments.source;
  if (precision != "model") source.precision = precision;
  Model exact(for_reference(source));
  if (exact.is_engine_file() && precision.ends_with("16")) {
    fail("{} keeps only 16-bit weights; give the model that it was built from with --source", quote(source.model));
  }
  const Engine reference = exact.is_engine_file() ? exact.rebuild() : exact.open();
  const std::vector<Value> outputs = engine.outputs();
  require_same_ports(engine.inputs(), reference.inputs(), arguments);
  require_same_ports(outputs, reference.outputs(), arguments);

  const auto gives = [&](auto type) { return std::ranges::count(outputs, type, &Value::type) > 0; };
  const bool has_8_bits = precision == "bf16" || gives(INGOT_BFLOAT16);
  const bool has_11_bits = precision == "fp16" || precision == "tf32" || gives(INGOT_FLOAT16);
  const double tolerance = arguments.tolerance.value_or(has_8_bits ? 4e-2 : has_11_bits ? 5e-3 : 1e-4);
  const std::vector<Comparison> comparisons = compare_runs(engine, reference, inputs);
  std::vector<Row> rows = {heading("output")};
  bool passed = true;
  for (size_t output = 0; output < outputs.size(); ++output) {
    rows.push_back(row_of(outputs[output], comparisons[output], tolerance));
    passed = passed && comparisons[output].whole.relative() <= tolerance;
  }
  print("{} on {}, against the FP32 reference, with a tolerance of {:g}:", printable(arguments.model), engine.device(),
        tolerance);
  print_table("<>>><", rows);
  if (passed) return ExitStatus::success;

  if (exact.is_engine_file()) {
    print("\nTo find the layer where the error starts, give the ONNX model with --source.");
  } else {
    print_first_bad_layers(source, inputs, outputs.size(), tolerance);
  }
  return ExitStatus::failure;
}

}  // namespace ingot::cli
