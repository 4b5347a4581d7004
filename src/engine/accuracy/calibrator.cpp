#include "engine/accuracy/calibrator.hpp"

#include <algorithm>
#include <numeric>

#include "base/threads.hpp"
#include "engine/accuracy/calibration_cache.hpp"
#include "engine/accuracy/probes.hpp"
#include "graph/build.hpp"

namespace ingot {
namespace {

/// How many elements of each batch go into a histogram. Ranges that no layer uses serve only other readers of a cache.
constexpr int64_t draws_from_layer_input = int64_t{1} << 18;
constexpr int64_t draws_from_other = int64_t{1} << 12;

/// One element from each of at most `most` equal stretches of x. Their places within those vary, or they could all fall
/// in the same few channels.
Value draw_elements(Value x, int64_t most) {
  constexpr double period = 65536;
  constexpr double golden_step = 40503;
  Graph& graph = *x.node->graph;
  const Dim count = x.type().count();
  const Value elements = reshape(cast(x, DType::f32), {count});
  if (known_at_most(count, most)) return elements;
  const Dim draws = min(count, most);
  const Value stretch = iota(graph, draws);
  const Value total = sizes(graph, {count}, {});
  const Value shift = apply(Function::rem, stretch * golden_step, period) * total / period;
  return gather(elements, (stretch * total + shift) / sizes(graph, {draws}, {}), 0);
}

/// A channel is erased if all of it lies within one step. Channels that are always zero lose nothing.
bool erases_channels(const std::vector<float>& channels, double range) {
  constexpr int64_t one_in = 6;
  const double step = range / INT8_MAX;
  const auto live = std::ranges::count_if(channels, [](float largest) { return largest > 0; });
  return std::ranges::count_if(channels, [&](float largest) { return largest > 0 && largest < step; }) * one_in > live;
}

}  // namespace

Calibrator::Calibrator(const Graph& imported, const NamesByValue& names, const std::vector<LayerInput>& inputs,
                       CalibrationMethod method, int threads)
    : method_(method), threads_(threads) {
  // A product's operand has its channels last, which the named tensor behind it may not.
  NamesByValue others = names;
  std::unordered_map<Value, const LayerInput*> operands;
  for (const LayerInput& input : inputs) {
    operands.emplace(input.reader->inputs[0], &input);
    others.erase(input.named);
  }
  const auto probe = [&](const Node& node, const Values& results) {
    Values seen;
    for (const Value value : node.results()) {
      const auto operand = operands.find(value);
      const bool is_operand = operand != operands.end();
      if (!is_operand && !(others.contains(value) && is_float(value.dtype()) && value.type().is_tensor())) continue;
      const Value x = results[value.index];
      const bool by_channel = is_operand && operand->second->reader->inputs.size() > 1;
      probed_.push_back({is_operand ? operand->second->names : others.at(value), by_channel});

      Ints leading(by_channel ? x.rank() - 1 : 0);
      std::iota(leading.begin(), leading.end(), 0);
      const int64_t draws = is_operand ? draws_from_layer_input : draws_from_other;
      seen.push_back(by_channel ? largest_magnitude(x, leading) : largest_magnitude(x));
      seen.push_back(draw_elements(x, draws));
      seen.push_back(sizes(*x.node->graph, {x.type().count()}, {}));
    }
    return seen;
  };
  context_ = open_probed(imported, probe, threads);
}

void Calibrator::observe(const std::vector<Tensor>& batch) {
  const std::vector<Tensor> seen = context_->run(batch);
  for (size_t probe = 0; probe < probed_.size(); ++probe) {
    const std::span<const float> largest = seen[3 * probe].elements<float>();
    const std::span<const float> drawn = seen[3 * probe + 1].elements<float>();
    if (drawn.empty()) continue;
    const double weight = seen[3 * probe + 2].number(0) / static_cast<double>(drawn.size());
    for (const std::string& name : probed_[probe].names) {
      Observed& observed = observed_[name];
      observed.histogram.add(drawn, weight, std::ranges::max(largest));
      if (!probed_[probe].by_channel) continue;
      observed.channels.resize(std::max(observed.channels.size(), largest.size()));
      std::transform(largest.begin(), largest.end(), observed.channels.begin(), observed.channels.begin(),
                     [](float a, float b) { return std::max(a, b); });
    }
  }
}

Ranges Calibrator::ranges(bool for_int8) const {
  std::vector<const Observed*> all;
  for (const auto& [name, observed] : observed_) all.push_back(&observed);
  std::vector<double> found(all.size());
  ThreadPool(threads_).for_each(std::ssize(all),
                                [&](int64_t i, int /*thread*/) { found[i] = all[i]->histogram.range(method_); });

  Ranges ranges;
  auto next = found.begin();
  for (const auto& [name, observed] : observed_) {
    const double range = *next++;
    ranges[name] = as_cached(range);
    if (!for_int8 || observed.channels.empty()) continue;
    // Rare outliers are left to the method. Of those, only the default is free to give up on a tensor.
    const double usual_range = observed.histogram.range({CalibrationMethod::Kind::percentile, 99.9});
    const bool is_spoiled = method_.kind == CalibrationMethod::Kind::entropy && observed.histogram.is_spoiled_by(range);
    if (is_spoiled || erases_channels(observed.channels, usual_range)) ranges[float_mark(name)] = as_cached(range);
  }
  return ranges;
}

}  // namespace ingot
