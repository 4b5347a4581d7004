#include "passes/optimize.hpp"

#include <algorithm>
#include <array>

#include "graph/ops/elementwise.hpp"
#include "graph/text_form.hpp"
#include "passes/precision/layer_precisions.hpp"
#include "passes/precision/precision.hpp"
#include "passes/quantization/packed_weights.hpp"
#include "passes/quantization/qdq_placement.hpp"
#include "passes/quantization/quantized_gemms.hpp"
#include "passes/rules/constants.hpp"
#include "passes/rules/rules.hpp"
#include "passes/rules/siblings.hpp"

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

Stage multiply_quantized(Tally& tally) {
  return {"quantise GEMMs", [&tally](const Graph& graph) { return rewrite(graph, quantized_gemm_rules(), tally); }};
}

Stage applying(std::string_view name, Rule rule, Tally& tally) {
  return {name, [rule = std::move(rule), &tally](const Graph& graph) { return rewrite(graph, {&rule, 1}, tally); }};
}

bool may_have_four_bits(const Graph& graph) {
  return std::ranges::any_of(
      graph.nodes(), [](const Node& node) { return node.op.as<ops::Cast>() && bits_of(node.inputs[0].dtype()) == 4; });
}

Stage scale_early(Tally& tally) { return {"scale early", rewriting({requantization_rules(), weight_rules()}, tally)}; }

/// Applies `retype` to the nodes of the precisions that `wants` it, if there may be any.
void add_retyping(std::vector<Stage>& stages, std::string_view name,
                  GraphPtr (*retype)(const Graph&, const NodeFilter&), const LayerPrecisions& precisions,
                  bool (*wants)(Precision)) {
  if (!wants(precisions.overall) && std::ranges::none_of(precisions.pins, wants, &Pin::precision)) return;
  const NodeFilter filter = [&precisions, wants](const Node& node) { return wants(precisions.of(node)); };
  stages.push_back({name, [=](const Graph& graph) { return retype(graph, filter); }});
}

GraphPtr run_stages(const std::string& title, const std::vector<Stage>& stages, const Graph& first, const Log& log,
                    const Tally& tally) {
  GraphPtr graph;
  for (int64_t done = 0; done < std::ssize(stages); ++done) {
    log.progress(title, done, std::ssize(stages));
    graph = stages[done].run(graph ? *graph : first);
    log.write(Severity::verbose, "{}: {} nodes, {} rewrites so far", stages[done].name,
              std::ranges::count(graph->live_nodes(), true), tally.done);
    if (log.on_dump) log.on_dump(Dump::graph, std::string(stages[done].name), to_string(*graph));
  }
  log.progress(title, std::ssize(stages), std::ssize(stages));
  return graph;
}

}  // namespace

std::string_view name_of(Precision precision) { return precision_names.at(static_cast<size_t>(precision)); }

std::optional<Precision> precision_named(std::string_view name) {
  const auto found = std::ranges::find(precision_names, name);
  if (found == precision_names.end()) return std::nullopt;
  return static_cast<Precision>(found - precision_names.begin());
}

GraphPtr simplify(const Graph& imported, const LayerPrecisions& precisions, const Log& log, Tally& tally) {
  const bool has_quantization = may_be_quantized(imported);
  std::vector<Stage> stages;
  if (has_quantization) stages.push_back(multiply_quantized(tally));
  if (has_quantization || may_have_four_bits(imported)) {
    const bool will_quantize = precisions.includes(Precision::int8) || precisions.includes(Precision::fp8);
    stages.push_back(applying("pack weights", pack_dequantized_weights(!will_quantize), tally));
  }
  // Widening comes first, so that weights are scaled at full precision.
  add_retyping(stages, "widen to f32", widen_to_f32, precisions, [](Precision precision) {
    return precision == Precision::fp32 || precision == Precision::tf32 || is_quantized(precision);
  });
  // Patterns are easiest to see as their exporters wrote them.
  stages.push_back({"recognise", rewriting({formula_rules(), attention_rules()}, tally)});
  stages.push_back({"lay out", rewriting({attention_rules(), causal_rules(), weight_rules(), layout_rules()}, tally)});
  stages.push_back({"merge siblings", merge_siblings});
  stages.push_back({"slice early", rewriting({slice_rules(), gather_rules()}, tally)});
  if (has_quantization) stages.push_back(scale_early(tally));
  return run_stages("optimising", stages, imported, log, tally);
}

GraphPtr lower_precision(const Graph& simplified, const LayerPrecisions& precisions, const Log& log, Tally& tally,
                         Folding folding) {
  std::vector<Stage> stages;
  if (!precisions.input_ranges.empty()) {
    const Stage quantize = {"quantise", [&](const Graph& graph) { return place_quantization(graph, precisions); }};
    stages = {quantize, multiply_quantized(tally), scale_early(tally)};
  }
  if (precisions.weights) {
    const auto is_free = [&](const Node& node) { return !precisions.is_pinned(node); };
    stages.push_back(applying("quantise weights", quantize_weights(*precisions.weights, is_free), tally));
  }
  // Narrowing comes last, since it goes by the weights' final values.
  add_retyping(stages, "narrow to f16", narrow_to_f16, precisions, uses_f16);
  add_retyping(stages, "narrow to bf16", narrow_to_bf16, precisions,
               [](Precision precision) { return precision == Precision::bf16; });
  stages.push_back({"fold constants", [=](const Graph& graph) { return fold_constants(graph, folding); }});
  return run_stages("preparing weights", stages, simplified, log, tally);
}

GraphPtr optimize(const Graph& imported, Precision precision, const Log& log, Tally& tally) {
  return lower_precision(*simplify(imported, {precision}, log, tally), {precision}, log, tally);
}

GraphPtr optimize(const Graph& imported, Precision precision, const Log& log) {
  Tally tally;
  return optimize(imported, precision, log, tally);
}

}  // namespace ingot
