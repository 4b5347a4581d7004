#include "passes/optimize.hpp"

#include <algorithm>
#include <array>

#include "passes/byte_products.hpp"
#include "passes/constants.hpp"
#include "passes/precision.hpp"
#include "passes/rules.hpp"
#include "passes/siblings.hpp"

namespace ingot {
namespace {

/// In the order of Precision. Engine files store these.
constexpr std::array<std::string_view, 7> precision_names = {"model", "fp32", "fp16", "tf32", "bf16", "int8", "fp8"};

using Pass = std::function<GraphPtr(const Graph&)>;

struct Stage {
  std::string_view name;
  Pass run;
};

/// Applies these families of rules, and the simplifications that all of them count on.
Pass rewriting(std::initializer_list<Rules> families, Tally& tally) {
  Rules rules;
  for (const auto& list : {{constant_rules(), algebra_rules(), movement_rules()}, families}) {
    for (const Rules& family : list) rules.insert(rules.end(), family.begin(), family.end());
  }
  return [rules = std::move(rules), &tally](const Graph& graph) { return rewrite(graph, rules, tally); };
}

std::vector<Stage> stages(Precision precision, bool is_quantized, Tally& tally) {
  std::vector<Stage> all;
  const Stage multiply_bytes = {"multiply bytes",
                                [&tally](const Graph& graph) { return rewrite(graph, byte_product_rules(), tally); }};
  if (is_quantized) all.push_back(multiply_bytes);
  // Widening comes first, so that weights are scaled at full precision.
  if (precision == Precision::fp32 || precision == Precision::tf32) all.push_back({"widen to f32", widen_to_f32});
  // Patterns are easiest to see as their exporters wrote them.
  all.push_back({"recognise", rewriting({formula_rules(), attention_rules()}, tally)});
  all.push_back({"lay out", rewriting({attention_rules(), causal_rules(), weight_rules(), layout_rules()}, tally)});
  all.push_back({"merge siblings", merge_siblings});
  all.push_back({"slice early", rewriting({slice_rules()}, tally)});
  if (is_quantized) all.push_back({"scale early", rewriting({requantization_rules(), weight_rules()}, tally)});
  // Narrowing comes last, since it goes by the weights' final values.
  if (precision == Precision::fp16 || precision >= Precision::int8) all.push_back({"narrow to f16", narrow_to_f16});
  if (precision == Precision::bf16) all.push_back({"narrow to bf16", narrow_to_bf16});
  all.push_back({"fold constants", fold_constants});
  return all;
}

}  // namespace

std::string_view name_of(Precision precision) { return precision_names.at(static_cast<size_t>(precision)); }

std::optional<Precision> precision_named(std::string_view name) {
  const auto found = std::ranges::find(precision_names, name);
  if (found == precision_names.end()) return std::nullopt;
  return static_cast<Precision>(found - precision_names.begin());
}

GraphPtr optimize(const Graph& imported, Precision precision, const Log& log, Tally& tally) {
  const std::vector<Stage> all = stages(precision, may_be_quantized(imported), tally);
  GraphPtr graph;
  for (int64_t done = 0; done < std::ssize(all); ++done) {
    log.progress("optimising", done, std::ssize(all));
    graph = all[done].run(graph ? *graph : imported);
    log.write(Severity::verbose, "{}: {} nodes, {} rewrites so far", all[done].name,
              std::ranges::count(graph->live_nodes(), true), tally.done);
  }
  log.progress("optimising", std::ssize(all), std::ssize(all));
  return graph;
}

GraphPtr optimize(const Graph& imported, Precision precision, const Log& log) {
  Tally tally;
  return optimize(imported, precision, log, tally);
}

}  // namespace ingot
