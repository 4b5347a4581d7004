#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "arrays/npy.hpp"
#include "arrays/strings.hpp"
#include "commands.hpp"
#include "console.hpp"
#include "files.hpp"
#include "model.hpp"

namespace ingot::cli {
namespace {

std::string number_text(double value) {
  return value == std::trunc(value) && std::abs(value) < 1e15 ? text("{:.0f}", value) : text("{:.6g}", value);
}

std::string statistics(std::span<const double> values) {
  double least = std::numeric_limits<double>::infinity();
  double most = -least;
  double sum = 0;
  size_t finite = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    least = std::min(least, value);
    most = std::max(most, value);
    sum += value;
    ++finite;
  }
  if (finite == 0) return "every element is NaN or infinite";
  const std::string others = finite < values.size() ? text("; {} NaN or infinite", values.size() - finite) : "";
  return text("min {}, max {}, mean {}{}", number_text(least), number_text(most),
              number_text(sum / static_cast<double>(finite)), others);
}

constexpr size_t most_shown = 10;

void print_strings(const std::vector<std::string>& strings) {
  std::vector<std::string> shown(std::min(strings.size(), most_shown));
  for (size_t index = 0; index < shown.size(); ++index) shown[index] = quote(strings[index]);
  print("  [{}{}]", join(shown), strings.size() > most_shown ? ", ..." : "");
}

void print_values(const Tensor& tensor) {
  if (tensor.type() == INGOT_STRING) return print_strings(strings_in(tensor));
  const Tensor wide = tensor.convert(INGOT_FLOAT64);
  const std::span<const double> values(wide.data<double>(), wide.count());
  std::vector<std::string> shown;
  for (const double value : values.first(std::min(values.size(), most_shown))) shown.push_back(number_text(value));
  print("  [{}{}]", join(shown), values.size() > most_shown ? ", ..." : "");
  if (values.size() > most_shown) print("  {}", statistics(values));
}

void save_npy(const std::string& path, Tensor tensor) {
  if (!numpy_has(tensor.type())) {
    const DataType wider = is_float(tensor.type()) ? INGOT_FLOAT32 : INGOT_INT8;
    log(INGOT_LOG_INFO,
        text("note: NumPy has no {}, so {} holds {}", type_name(tensor.type()), quote(path), type_name(wider)));
    tensor = tensor.convert(wider);
  }
  write_npy(path, tensor);
}

std::string inside(const std::string& folder, const std::string& name) {
  return text("{}{}{}", folder, folder.ends_with('/') ? "" : "/", name);
}

/// Writes them too, unless `folder` is empty.
void report_outputs(const std::vector<Value>& ports, const std::vector<Tensor>& outputs, const std::string& folder,
                    const std::string& format) {
  if (!folder.empty()) make_folder(folder);
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Tensor& output = outputs[index];
    const std::string name = ports[index].name();
    std::string line = text("{}: {}{}", printable(name), type_name(output.type()), shape_text(output.shape()));
    if (!folder.empty()) {
      const std::string path = inside(folder, text("output_{}.{}", index, format));
      format == "pb" ? write_file(path, {output.to_onnx(name)}) : save_npy(path, output);
      line += " -> " + printable(path);
    }
    print_line(line);
    print_values(output);
  }
}

}  // namespace

ExitStatus run(const Arguments& arguments) {
  Model model(arguments);
  const size_t count = model.run_count();
  Context context(model.open(true));
  context.on_log(log);
  for (size_t run = 0; run < count; ++run) {
    model.select_run(run);
    const std::vector<Tensor> outputs = context.run(model.inputs());
    const std::string name = model.run_name(run);
    if (!name.empty()) print("{}{}", run == 0 ? "" : "\n", printable(name));
    const std::string folder =
        name.empty() || arguments.output.empty() ? arguments.output : inside(arguments.output, name);
    report_outputs(context.engine().outputs(), outputs, folder, arguments.format);
  }
  return ExitStatus::success;
}

}  // namespace ingot::cli
