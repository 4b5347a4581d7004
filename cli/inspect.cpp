#include "commands.hpp"
#include "console.hpp"
#include "descriptions.hpp"
#include "model.hpp"

namespace ingot::cli {
namespace {

/// An engine file is only read, unless a device is named; it need not be one for this machine.
std::string inspect_engine(Arguments arguments) {
  const bool replan = !arguments.targets.empty() || !arguments.shapes.empty();
  if (arguments.device.empty() && !replan) arguments.device = "none";
  Model model(arguments);
  return inspection_json("", (replan ? model.rebuild() : model.open()).describe(), "");
}

/// Builds an engine too, which shows the plans and any problem that only building finds.
std::string inspect_onnx(const Arguments& arguments) {
  Model model(arguments);
  try {
    model.parse();
  } catch (const Error&) {
    const std::string network = model.network().describe();
    if (read_model_description(network).problems.empty()) throw;
    return inspection_json(network, "", "");
  }
  try {
    return inspection_json(model.network().describe(), model.open().describe(), "");
  } catch (const Error& error) {
    return inspection_json(model.network().describe(), "", error.what());
  }
}

void print_heading(const std::string& path, const ModelDescription& model, bool is_engine) {
  if (is_engine) {
    print("{}: an engine made by Ingot {}", printable(path), printable(model.release));
    return;
  }
  std::vector<std::string> facts = {"an ONNX model"};
  if (!model.producer.empty()) facts.front() += " from " + model.producer;
  for (const auto& [domain, version] : model.opsets) {
    facts.push_back(domain.empty() ? text("opset {}", version) : text("{} opset {}", domain, version));
  }
  print("{}: {}", printable(path), printable(join(facts)));
}

void print_ports(std::string_view title, const std::vector<Port>& ports) {
  std::vector<Row> rows;
  rows.reserve(ports.size());
  for (const Port& port : ports) rows.push_back({port.name, port.type});
  print("\n{}", title);
  print_table("<<", rows);
}

void print_operators(const std::map<std::string, int64_t>& operators) {
  constexpr size_t per_line = 4;
  std::vector<Row> rows;
  for (const auto& [name, count] : operators) {
    if (rows.empty() || rows.back().size() == 2 * per_line) rows.emplace_back();
    rows.back().insert(rows.back().end(), {std::to_string(count), name});
  }
  print("\nOperators");
  print_table("><><><><", rows);
}

void print_plans(const ModelDescription& model, bool every_kernel) {
  print("\nPlans ({}, {} of weights)", model.precision == "model" ? "the model's own types" : model.precision,
        size_text(model.weight_bytes));
  if (model.plans.empty() && model.stale_targets.empty()) print("  They are made when it runs, for the inputs given.");
  for (const Plan& plan : model.plans) {
    print("  {}", plan.summary());
    std::vector<Row> rows;
    for (const Kernel& kernel : plan.kernels) {
      if (!every_kernel && !kernel.on_host) continue;
      rows.push_back({text("{:.48}", kernel.operation), kernel.result, kernel.how(), kernel.layers_text()});
    }
    print_table("<<<<", rows, "    ");
  }
  for (const std::string& target : model.stale_targets) {
    print("  {}: made by another release, and planned again when it is loaded", printable(target));
  }
}

}  // namespace

ExitStatus inspect(const Arguments& arguments) {
  const bool is_engine = holds_engine(arguments.model);
  const std::string json = is_engine ? inspect_engine(arguments) : inspect_onnx(arguments);
  const ModelDescription model = read_model_description(json);
  if (arguments.json) {
    print_line(json);
  } else {
    print_heading(arguments.model, model, is_engine);
    print_ports("Inputs", model.inputs);
    print_ports("Outputs", model.outputs);
    print_operators(model.operators);
    if (!model.precision.empty()) print_plans(model, arguments.verbose);
    print("\n{}", model.problems.empty() ? "No problems found" : counted(model.problems.size(), "problem"));
    for (const std::string& problem : model.problems) print("  {}", problem);
  }
  return model.problems.empty() ? ExitStatus::success : ExitStatus::failure;
}

}  // namespace ingot::cli
