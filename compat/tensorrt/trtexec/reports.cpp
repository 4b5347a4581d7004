#include "reports.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>
#include <span>

#include "bindings.hpp"
#include "descriptions.hpp"
#include "files.hpp"
#include "inputs.hpp"
#include "log.hpp"

namespace ingot::cli::trtexec {
namespace {

using Stage = double (Query::*)() const;

class Samples {
 public:
  explicit Samples(std::vector<double> values) : values_(std::move(values)) { std::ranges::sort(values_); }

  double total() const { return std::accumulate(values_.begin(), values_.end(), 0.0); }
  double mean() const { return total() / count(); }
  double median() const { return (values_[(values_.size() - 1) / 2] + values_[values_.size() / 2]) / 2; }
  double percentile(double percent) const {
    const auto above = static_cast<size_t>((100 - percent) * count() / 100);
    return values_[values_.size() - 1 - std::min(above, values_.size() - 1)];
  }

  std::string summary(const std::vector<double>& percents) const {
    std::string line = text("min = {:g} ms, max = {:g} ms, mean = {:g} ms, median = {:g} ms", values_.front(),
                            values_.back(), mean(), median());
    for (const double percent : percents) line += text(", percentile({:g}%) = {:g} ms", percent, percentile(percent));
    return line;
  }

 private:
  double count() const { return static_cast<double>(values_.size()); }

  std::vector<double> values_;
};

Samples samples_of(std::span<const Query> queries, Stage stage) {
  std::vector<double> values;
  for (const Query& query : queries) values.push_back((query.*stage)());
  return Samples(std::move(values));
}

std::string json_array(const std::vector<std::string>& items) { return "[\n  " + join(items, ",\n  ") + "\n]"; }

void export_array(const std::string& path, const std::vector<std::string>& items) {
  if (!path.empty()) write_file(path, {json_array(items), "\n"});
}

std::string query_json(const Query& query) {
  const Moments& at = query.moments;
  return text(R"({{"startEnqMs": {}, "endEnqMs": {}, "startH2dMs": {}, "endH2dMs": {}, "startComputeMs": {}, )"
              R"("endComputeMs": {}, "startD2hMs": {}, "endD2hMs": {}, "h2dMs": {}, "computeMs": {}, "d2hMs": {}, )"
              R"("latencyMs": {}}})",
              query.enqueue_start, query.enqueue_end, at[started], at[uploaded], at[uploaded], at[computed],
              at[computed], at[downloaded], query.upload(), query.compute(), query.download(), query.latency());
}

/// With as many digits as it takes to read each back exactly.
template <typename Number>
std::vector<std::string> elements_as(const Tensor& tensor) {
  const Tensor converted = tensor.convert(type_of<Number>());
  std::vector<std::string> items;
  for (const Number value : std::span(converted.data<Number>(), converted.count())) items.push_back(text("{}", value));
  return items;
}

std::vector<std::string> elements_text(const Tensor& tensor) {
  if (tensor.type() == INGOT_FLOAT64) return elements_as<double>(tensor);
  if (tensor.type() == INGOT_UINT64) return elements_as<uint64_t>(tensor);
  return is_float(tensor.type()) ? elements_as<float>(tensor) : elements_as<int64_t>(tensor);
}

std::string layer_name(const Kernel& kernel) {
  return kernel.layers.empty() ? kernel.operation : join(kernel.layers, " + ");
}

std::string operands_json(const std::vector<Operand>& operands) {
  std::vector<std::string> items;
  for (const Operand& operand : operands) {
    std::vector<std::string> sizes = operand.sizes;
    std::ranges::replace_if(
        sizes, [](const std::string& size) { return size.find_first_not_of("0123456789") != std::string::npos; }, "-1");
    std::string type = short_type_name(operand.type);
    for (char& letter : type) letter = static_cast<char>(std::toupper(letter));
    items.push_back(text(R"({{"Dimensions": [{}], "Format/Datatype": "Row major linear {}"}})", join(sizes), type));
  }
  return '[' + join(items) + ']';
}

std::string layer_json(const Kernel& kernel) {
  return text(R"({{"Name": {}, "LayerType": {}, "Inputs": {}, "Outputs": {}, "TacticName": {}}})",
              json_string(layer_name(kernel)), json_string(kernel.operation), operands_json(kernel.inputs),
              operands_json(kernel.outputs), json_string(kernel.how()));
}

}  // namespace

std::string dimensions_text(const Shape& shape, std::string_view separator) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(std::to_string(size));
  return join(sizes, separator);
}

void report_times(const Trace& trace, const Settings& settings) {
  const std::span<const Query> queries = trace.queries;
  double end = 0;
  for (const Query& query : queries) end = std::max(end, query.moments[downloaded]);
  const double seconds = (end - queries.front().moments[started]) / 1000;
  inform("Warmup completed {} queries over {:g} ms", trace.warm_up_queries, settings.schedule.warm_up_ms);
  inform("Timing trace has {} queries over {:g} s", queries.size(), seconds);

  inform("=== Trace details ===");
  const size_t runs = settings.average_runs;
  for (size_t first = 0; first + runs <= queries.size(); first += runs) {
    const auto mean = [&](Stage stage) { return samples_of(queries.subspan(first, runs), stage).mean(); };
    inform("Average on {} runs - GPU latency: {:g} ms - Host latency: {:g} ms (enqueue {:g} ms)", runs,
           mean(&Query::compute), mean(&Query::latency), mean(&Query::enqueue));
  }

  const auto summary = [&](Stage stage) { return samples_of(queries, stage).summary(settings.percentiles); };
  inform("=== Performance summary ===");
  inform("Throughput: {:g} qps", static_cast<double>(queries.size()) / seconds);
  inform("Latency: {}", summary(&Query::latency));
  inform("Enqueue Time: {}", summary(&Query::enqueue));
  inform("H2D Latency: {}", summary(&Query::upload));
  inform("GPU Compute Time: {}", summary(&Query::compute));
  inform("D2H Latency: {}", summary(&Query::download));
  inform("Total Host Walltime: {:g} s", seconds);
  inform("Total GPU Compute Time: {:g} s", samples_of(queries, &Query::compute).total() / 1000);

  if (settings.times_file.empty()) return;
  std::vector<std::string> items;
  std::ranges::transform(queries, std::back_inserter(items), query_json);
  export_array(settings.times_file, items);
}

void report_outputs(const std::vector<Value>& ports, const std::vector<Tensor>& outputs, const Report& report) {
  if (report.dump) inform("Output Tensors:");
  std::vector<std::string> items;
  for (size_t index = 0; index < ports.size(); ++index) {
    const std::string name = ports[index].name();
    const std::string dimensions = dimensions_text(outputs[index].shape());
    std::vector<std::string> values = elements_text(outputs[index]);
    if (report.dump) inform("{}: ({})\n{}", printable(name), dimensions, join(values, " "));
    // JSON has no such numbers.
    std::ranges::replace_if(values, [](const auto& v) { return v.ends_with("nan") || v.ends_with("inf"); }, "null");
    items.push_back(
        text(R"({{"name": {}, "dimensions": "{}", "values": [{}]}})", json_string(name), dimensions, join(values)));
  }
  export_array(report.file, items);
}

void write_raw_bindings(const std::vector<Value>& ports, const std::vector<Tensor>& tensors, std::string_view role) {
  const auto is_unsafe = [](unsigned char letter) {
    return std::isalnum(letter) == 0 && std::string_view("._-,").find(static_cast<char>(letter)) == std::string::npos;
  };
  std::vector<std::string> paths;
  for (size_t index = 0; index < ports.size(); ++index) {
    const Tensor& tensor = tensors[index];
    std::string path = text("{}.{}.{}.{}.raw", ports[index].name(), role, dimensions_text(tensor.shape(), "."),
                            short_type_name(type_name(tensor.type())));
    std::ranges::replace_if(path, is_unsafe, '_');
    if (std::ranges::count(paths, path) > 0) fail("two {}s would both be written to {}", role, quote(path));
    write_file(paths.emplace_back(path), {{static_cast<const char*>(tensor.data()), tensor.bytes()}});
    inform("Wrote {}", path);
  }
}

void report_profile(const Engine& engine, const std::vector<Tensor>& inputs, int runs, const Report& report) {
  // Kernels may share a name, and a branch may take others in each run, so a row is the nth kernel of its name.
  std::map<std::pair<std::string, int>, size_t> positions;
  std::vector<std::pair<std::string, std::vector<double>>> rows;
  std::vector<double> totals(runs);
  Context context(engine);
  for (int run = 0; run < runs; ++run) {
    const Benchmark benchmark = read_context_description(context.profile(inputs, 1));
    std::map<std::string, int> seen;
    for (const Kernel& kernel : benchmark.plan.kernels) {
      const std::string name = layer_name(kernel);
      const auto [entry, is_new] = positions.try_emplace({name, seen[name]++}, rows.size());
      if (is_new) rows.emplace_back(name, runs);
      rows[entry->second].second[run] = kernel.milliseconds;
    }
    totals[run] = benchmark.kernel_milliseconds;
  }

  const Samples whole(totals);
  const auto percent = [&](const Samples& times) {
    return whole.total() > 0 ? 100 * times.total() / whole.total() : 0;
  };
  const auto table_row = [&](const std::string& name, const Samples& times) {
    return text("{:11.2f} {:12.4f} {:12.4f} {:9.1f}   {}\n", times.total(), times.mean(), times.median(),
                percent(times), printable(name));
  };
  std::string table;
  std::vector<std::string> items = {text(R"({{"count": {}}})", runs)};
  for (const auto& [name, values] : rows) {
    const Samples times(values);
    table += table_row(name, times);
    items.push_back(text(R"({{"name": {}, "timeMs": {}, "averageMs": {}, "medianMs": {}, "percentage": {}}})",
                         json_string(name), times.total(), times.mean(), times.median(), percent(times)));
  }
  if (report.dump) {
    inform("=== Profile ({} iterations ) ===", runs);
    inform("   Time(ms)     Avg.(ms)   Median(ms)   Time(%)   Layer\n{}{}", table, table_row("Total", whole));
  }
  export_array(report.file, items);
}

void report_layers(const Engine& engine, const std::vector<Tensor>& inputs, LayerDetail detail, const Report& report) {
  Context context(engine);
  for (size_t index = 0; index < inputs.size(); ++index) context.set_input_shape(index, inputs[index].shape());
  const Plan plan = detail == LayerDetail::none ? Plan() : read_context_description(context.describe()).plan;

  std::string listing = "Layers:\n";
  std::vector<std::string> layers;
  for (const Kernel& kernel : plan.kernels) {
    const bool full = detail == LayerDetail::full;
    layers.push_back(full ? layer_json(kernel) : json_string(layer_name(kernel)));
    listing += printable(full ? layers.back() : layer_name(kernel)) + '\n';
  }
  listing += "Bindings:\n";
  std::vector<std::string> bindings;
  const bool describes = followed_release().major >= 11;
  for (const auto& [mode, ports] : {std::pair("Input", engine.inputs()), std::pair("Output", engine.outputs())}) {
    for (const Value& port : ports) {
      bindings.push_back(!describes ? json_string(port.name())
                                    : text(R"({{"Name": {}, "IOMode": "{}", "DataType": "{}", "Dimensions": [{}]}})",
                                           json_string(port.name()), mode, type_name(port.type()),
                                           dimensions_text(port.shape(), ", ")));
      listing += printable(port.name()) + '\n';
    }
  }
  if (report.dump) inform("Layer Information:\n{}", listing);
  if (report.file.empty()) return;
  write_file(report.file, {R"({"Layers": )", json_array(layers),
                           describes ? R"(, "I/O Tensors": )" : R"(, "Bindings": )", json_array(bindings), "}\n"});
}

}  // namespace ingot::cli::trtexec
