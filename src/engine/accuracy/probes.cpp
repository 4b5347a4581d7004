#include "engine/accuracy/probes.hpp"

#include <limits>

#include "graph/build.hpp"
#include "passes/driver/copier.hpp"

namespace ingot {

std::unique_ptr<Context> open_probed(const Graph& graph, const Probe& probe, int threads) {
  const UseLists use_lists(graph);
  Copier copier(graph);
  Values seen;
  for (const Node* node : use_lists.nodes()) {
    const Values results = copier.copy(*node).results();
    if (!use_lists.is_fixed(*node)) std::ranges::copy(probe(*node, results), std::back_inserter(seen));
  }
  for (const Value value : seen) copier.target().add_output(text("probe {}", copier.target().outputs().size()), value);
  return open_on_cpu(optimize(*copier.finish(), Precision::fp32, {}), threads);
}

std::unique_ptr<Context> open_on_cpu(const GraphPtr& portable, int threads) {
  return std::make_unique<Context>(Engine::plan(portable, {.device = {"cpu", threads}}));
}

Value largest_magnitude(Value x, const Ints& axes) {
  const Value magnitude = abs(cast(x, DType::f32));
  return reduce(Reduction::max, select(less(magnitude, std::numeric_limits<double>::infinity()), magnitude, 0), axes);
}

Value largest_magnitude(Value x) { return largest_magnitude(reshape(x, {x.type().count()}), {0}); }

}  // namespace ingot
