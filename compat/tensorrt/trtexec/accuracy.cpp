#include "accuracy.hpp"

#include <cmath>

#include "bindings.hpp"
#include "log.hpp"

namespace ingot::cli::trtexec {
namespace {

double loss_of(const Tensor& output, const Tensor& reference, const AccuracyCheck& check) {
  const std::vector<double> found = output.convert(INGOT_FLOAT64).values<double>();
  const std::vector<double> wanted = reference.convert(INGOT_FLOAT64).values<double>();
  const auto mean = [&](const auto& term) {
    double sum = 0;
    for (size_t place = 0; place < found.size(); ++place) sum += term(found[place], wanted[place]);
    return sum / static_cast<double>(std::max<size_t>(found.size(), 1));
  };
  if (check.algorithm == "L0")
    return mean(
        [&](double a, double b) { return !(a == b || std::abs(a - b) <= check.atol + check.rtol * std::abs(b)); });
  if (check.algorithm == "L1") return mean([](double a, double b) { return std::abs(a - b); });
  if (check.algorithm == "L2") return mean([](double a, double b) { return (a - b) * (a - b); });
  if (check.algorithm == "Cosine") {
    const double norms = mean([](double a, double) { return a * a; }) * mean([](double, double b) { return b * b; });
    return found == wanted ? 0 : norms == 0 ? 1 : 1 - mean(std::multiplies()) / std::sqrt(norms);
  }
  double largest = 0;
  for (size_t place = 0; place < found.size() && !std::isnan(largest); ++place)
    largest = std::max(std::abs(found[place] - wanted[place]), largest);
  return largest;
}

}  // namespace

void check_accuracy(const Settings& settings, const Engine& engine, const NamedShapes& tuned) {
  const AccuracyCheck& check = settings.accuracy;
  bool passes = true;
  for (const auto& [number, pair] : settings.pairs) {
    if (pair.references.empty()) continue;
    const std::vector<Tensor> outputs = Context(engine).run(make_inputs(settings, engine, tuned, pair.inputs));
    for (const auto& [name, file] : pair.references) {
      const Tensor& output = outputs[engine.output_index(name)];
      const Tensor reference(output.type(), output.shape());
      load_raw(file.value, "Output " + quote(name), reference);
      const double loss = loss_of(output, reference, check);
      const bool fails = check.threshold > 0 && !(loss < check.threshold);
      inform("Accuracy loss for tensor {} ({}): {:.6f}{}", printable(name), check.algorithm, loss,
             fails ? text(" [FAIL: >= threshold {:g}]", check.threshold) : "");
      passes &= !fails;
    }
  }
  if (!passes) fail("The outputs are not within --accuracyThreshold of their references");
}

}  // namespace ingot::cli::trtexec
