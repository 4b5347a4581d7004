#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <span>

#include "commands.hpp"
#include "console.hpp"
#include "descriptions.hpp"
#include "model.hpp"

namespace ingot::cli {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// A cosine of 0.99.
constexpr double tolerance_of_bytes = 0.14;
/// A channel this far off tells little of what it should.
constexpr double lost_channel_error = 0.5;

/// Sums of products, from which the relative L2 error and the cosine follow.
struct Distance {
  double difference = 0;
  double expected = 0;
  double found = 0;

  double relative() const { return difference == 0 ? 0 : std::sqrt(difference / expected); }
  double cosine() const {
    if (difference == 0) return 1;
    return std::isfinite(difference) && found * expected > 0
               ? (found + expected - difference) / (2 * std::sqrt(found * expected))
               : 0;
  }
};

/// The distance at each place along one axis, where a small channel can be lost beside large ones without moving the
/// whole.
struct Channels {
  size_t axis = 0;
  size_t stride = 1;
  std::vector<Distance> distances;
};

/// Models keep channels in the second axis or the last.
std::vector<Channels> channels_of(const Shape& shape, size_t count) {
  constexpr size_t least_elements = 8;
  std::vector<Channels> axes;
  if (shape.size() > 2) axes.push_back({1, count / (shape[0] * shape[1]), std::vector<Distance>(shape[1])});
  if (shape.size() > 1 && count / shape.back() >= least_elements) {
    axes.push_back({shape.size() - 1, 1, std::vector<Distance>(shape.back())});
  }
  return axes;
}

struct Comparison {
  Distance whole;
  double largest_difference = 0;
  /// Why the error is infinite, if it is.
  std::string remark;
  double worst_channel_error = 0;
  /// Empty if there are no channels.
  std::string worst_channel;

  void consider(const Channels& channels) {
    const auto worst = std::ranges::max_element(channels.distances, {}, &Distance::relative);
    if (!worst_channel.empty() && worst->relative() <= worst_channel_error) return;
    worst_channel_error = worst->relative();
    worst_channel = text("#{}", worst - channels.distances.begin());
    if (channels.axis != 1) worst_channel += text(" of axis {}", channels.axis);
  }
};

Comparison compare(const Tensor& found_tensor, const Tensor& expected_tensor) {
  const Shape shape = expected_tensor.shape();
  if (found_tensor.shape() != shape) {
    return {{infinity, 1}, infinity, text("shape {}, not {}", shape_text(found_tensor.shape()), shape_text(shape))};
  }
  const std::vector<double> found = found_tensor.convert(INGOT_FLOAT64).values<double>();
  const std::vector<double> expected = expected_tensor.convert(INGOT_FLOAT64).values<double>();
  Comparison result;
  if (expected.empty()) return result;
  std::vector<Channels> axes = channels_of(shape, expected.size());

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
      if (std::isfinite(found[index])) distance.found += found[index] * found[index];
    };
    add_to(result.whole);
    for (Channels& channels : axes) add_to(channels.distances[index / channels.stride % channels.distances.size()]);
    result.largest_difference = std::max(result.largest_difference, difference);
  }
  for (const Channels& channels : axes) result.consider(channels);
  return result;
}

std::vector<Comparison> compare_runs(const Engine& engine, const Engine& reference, const std::vector<Tensor>& inputs) {
  const std::vector<Tensor> found = Context(engine).on_log(log).run(inputs);
  const std::vector<Tensor> expected = Context(reference).run(inputs);
  std::vector<Comparison> comparisons;
  comparisons.reserve(found.size());
  for (size_t output = 0; output < found.size(); ++output)
    comparisons.push_back(compare(found[output], expected[output]));
  return comparisons;
}

constexpr std::string_view comparison_columns = "<>>>><";

Row heading(const std::string& first) { return {first, "relative L2", "largest", "worst channel", "cosine", ""}; }

Row row_of(const Value& value, const Comparison& comparison, double tolerance) {
  std::string verdict = comparison.remark.empty() ? "too far" : "too far: " + comparison.remark;
  if (comparison.whole.relative() <= tolerance) {
    verdict = comparison.worst_channel_error < lost_channel_error ? "ok" : "ok, but that channel is lost";
  }
  const std::string& channel = comparison.worst_channel;
  return {value.name(),
          text("{:.2e}", comparison.whole.relative()),
          text("{:.2e}", comparison.largest_difference),
          channel.empty() ? "" : text("{:.2e} ({})", comparison.worst_channel_error, channel),
          text("{:.6f}", comparison.whole.cosine()),
          verdict};
}

Arguments for_reference(Arguments arguments) {
  arguments.device = "reference";
  arguments.precision = "fp32";
  arguments.accuracy = {};
  return arguments;
}

/// Rounding adds up slowly, and the layers that add the most are those worth pinning.
void print_largest_growth(std::span<const Value> values, std::span<const Comparison> layers) {
  constexpr size_t most_shown = 3;
  std::multimap<double, std::string, std::greater<>> steps;
  double so_far = 0;
  for (size_t index = 0; index < layers.size() && std::isfinite(layers[index].whole.relative()); ++index) {
    const double error = layers[index].whole.relative();
    if (error <= so_far) continue;
    steps.emplace(error - so_far, text("{} ({:.1e} to {:.1e})", quote(values[index].name()), so_far, error));
    so_far = error;
  }
  std::vector<std::string> shown;
  for (auto step = steps.begin(); step != steps.end() && shown.size() < most_shown; ++step)
    shown.push_back(step->second);
  if (!shown.empty()) print("\nThe error grows most at {}.", join(shown));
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
  print_largest_growth(std::span(values).subspan(own_outputs), std::span(layers).subspan(own_outputs));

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
  print_table(comparison_columns, rows);
}

struct ComparedRun {
  std::string name;
  std::vector<Tensor> inputs;
  std::vector<Comparison> comparisons;
};

ComparedRun worst_run(Model& model, const Engine& engine, const Engine& reference, const Arguments& arguments) {
  ComparedRun worst;
  double worst_error = -1;
  for (size_t run = 0; run < model.run_count(); ++run) {
    model.select_run(run);
    std::vector<Tensor> inputs = model.inputs();
    generate_missing_inputs(inputs, engine, arguments.shapes);
    const std::vector<Comparison> comparisons = compare_runs(engine, reference, inputs);
    for (const Comparison& comparison : comparisons) {
      const double error = comparison.whole.relative();
      if (error <= worst_error) continue;
      worst_error = std::isnan(error) ? INFINITY : error;
      worst = {model.run_name(run), inputs, comparisons};
    }
  }
  return worst;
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

  const ModelDescription built = read_model_description(engine.describe());
  const std::string& precision = built.precision;
  Arguments source = arguments;
  if (!arguments.source.empty()) source.model = arguments.source;
  if (precision != "model") source.precision = precision;
  const bool has_rounded_weights = built.weights != "model";
  if (has_rounded_weights) source.accuracy.weights = built.weights;
  Model exact(for_reference(source));
  if (exact.is_engine_file() && (has_rounded_weights || (precision != "model" && precision != "fp32"))) {
    fail("{} is built for {}; give the model that it was built from with --source", quote(source.model),
         has_rounded_weights ? built.weights + " weights" : precision);
  }
  const Engine reference = exact.is_engine_file() ? exact.rebuild() : exact.open();
  const std::vector<Value> outputs = engine.outputs();
  require_same_ports(engine.inputs(), reference.inputs(), arguments);
  require_same_ports(outputs, reference.outputs(), arguments);

  const auto gives = [&](auto type) { return std::ranges::count(outputs, type, &Value::type) > 0; };
  const AccuracyArguments& accuracy = arguments.accuracy;
  const auto uses = [&](const char* name) {
    return precision == name || std::ranges::any_of(accuracy.pins, [&](const auto& pin) { return pin.second == name; });
  };
  const bool has_ranges = uses("int8") || uses("fp8");
  const bool has_bytes = has_ranges || has_rounded_weights;
  const bool has_8_bits = uses("bf16") || gives(INGOT_BFLOAT16);
  const bool has_11_bits = uses("fp16") || uses("tf32") || gives(INGOT_FLOAT16);
  const double of_floats = has_8_bits ? 4e-2 : has_11_bits ? 5e-3 : 1e-4;
  const double tolerance = arguments.tolerance.value_or(accuracy.max_error > 0 ? accuracy.max_error
                                                        : has_bytes            ? tolerance_of_bytes
                                                                               : of_floats);
  const auto [name, inputs, comparisons] = worst_run(model, engine, reference, arguments);
  std::vector<Row> rows = {heading("output")};
  bool passed = true;
  for (size_t output = 0; output < outputs.size(); ++output) {
    rows.push_back(row_of(outputs[output], comparisons[output], tolerance));
    passed = passed && comparisons[output].whole.relative() <= tolerance;
  }
  print("{} on {}, against the FP32 reference, with a tolerance of {:g}:", printable(arguments.model), engine.device(),
        tolerance);
  if (!name.empty()) print("The worst of {} is {}:", counted(model.run_count(), "picture"), printable(name));
  print_table(comparison_columns, rows);
  if (passed) return ExitStatus::success;

  if (exact.is_engine_file()) {
    print("\nTo find the layer where the error starts, give the ONNX model with --source.");
  } else if (has_ranges && model.is_engine_file() && accuracy.calibration.empty() && accuracy.cache.empty() &&
             accuracy.ranges.empty()) {
    print("\nTo find the layer where the error starts, give the engine's --calibration or --calibration-cache too.");
  } else {
    // With every layer as an output, a limit on the outputs' error would mean something else.
    source.accuracy.max_error = 0;
    print_first_bad_layers(source, inputs, outputs.size(), tolerance);
  }
  return ExitStatus::failure;
}

}  // namespace ingot::cli
