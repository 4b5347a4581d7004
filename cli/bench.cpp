#include <algorithm>

#include "commands.hpp"
#include "console.hpp"
#include "descriptions.hpp"
#include "files.hpp"
#include "model.hpp"
#include "report.hpp"

namespace ingot::cli {
namespace {

/// As many runs as fit in the time, within limits.
size_t runs_within(double budget_ms, double run_ms, size_t least, size_t most) {
  return static_cast<size_t>(
      std::clamp(budget_ms / std::max(run_ms, 1e-6), static_cast<double>(least), static_cast<double>(most)));
}

Benchmark measure(const Arguments& arguments) {
  Model model(arguments);
  const Engine engine = model.open();
  std::vector<Tensor> inputs = model.inputs();
  generate_missing_inputs(inputs, engine, arguments.shapes);

  Context context(engine);
  context.on_log(log);
  const size_t runs =
      arguments.repeats > 0 ? arguments.repeats : runs_within(1000, context.time(inputs, 1)[0], 5, 2000);
  std::vector<double> times = context.time(inputs, runs);
  std::ranges::sort(times);

  const bool profiled = arguments.profile || !arguments.report.empty();
  Benchmark benchmark = read_context_description(context.describe());
  // A GPU is profiled by running ever longer beginnings of the plan.
  const double runs_each = benchmark.plan.target == "cuda" ? static_cast<double>(benchmark.plan.kernels.size()) : 1;
  if (profiled)
    benchmark = read_context_description(context.profile(inputs, runs_within(500, runs_each * times.front(), 3, 21)));
  benchmark.model = arguments.model;
  benchmark.precision = read_model_description(engine.describe()).precision;
  benchmark.profiled = profiled;
  benchmark.times = std::move(times);
  const std::vector<Value> ports = engine.inputs();
  for (size_t input = 0; input < ports.size(); ++input)
    benchmark.plan.shapes[ports[input].name()] = inputs[input].shape();
  return benchmark;
}

void print_profile(const Benchmark& benchmark) {
  std::vector<Row> rows = {{"µs", "share", "TFLOP/s", "GB/s", "operation", "result", "tactic", "layers"}};
  for (const Kernel& kernel : benchmark.plan.kernels) {
    rows.push_back({text("{:.1f}", kernel.milliseconds * 1e3),
                    text("{:.1f}%", 100 * benchmark.share(kernel.milliseconds)),
                    text("{:.{}f}", kernel.teraflops(), kernel.teraflops() < 10 ? 3 : 0),
                    text("{:.1f}", kernel.gigabytes_per_second()), text("{:.48}", kernel.operation), kernel.result,
                    kernel.how(), kernel.layers_text()});
  }
  print_table(">>>><<<<", rows, "");
  print("Timed one by one, the kernels take {:.4g} ms.\n", benchmark.kernel_milliseconds);
}

void print_summary(const Benchmark& benchmark) {
  const double median = benchmark.median();
  print("{} on {}", printable(benchmark.model), benchmark.device_name);
  print("  {}", benchmark.plan.summary());
  print("  median {:.4g} ms, p99 {:.4g} ms, fastest {:.4g} ms over {}; {:.1f} runs a second", median,
        benchmark.percentile(99), benchmark.times.front(), counted(benchmark.times.size(), "run"), 1e3 / median);
}

}  // namespace

ExitStatus bench(const Arguments& arguments) {
  if (arguments.generation) return bench_generation(arguments);
  if (!arguments.report.empty()) prepare_to_write(arguments.report, arguments.model);
  const Benchmark benchmark = measure(arguments);
  if (!arguments.report.empty()) {
    write_file(arguments.report, {html_report(benchmark)});
    log(INGOT_LOG_INFO, text("wrote {}", quote(arguments.report)));
  }
  if (arguments.json) {
    print_line(benchmark_json(benchmark));
    return ExitStatus::success;
  }
  if (arguments.profile) print_profile(benchmark);
  print_summary(benchmark);
  return ExitStatus::success;
}

}  // namespace ingot::cli
