#include "engine/accuracy/error_limit.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "engine/accuracy/probes.hpp"
#include "graph/ops/movement.hpp"
#include "passes/driver/copier.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/constants.hpp"

namespace ingot {
namespace {

constexpr size_t most_kept_batches = 8;
constexpr size_t most_kept_bytes = size_t{256} << 20;
/// Other devices sum in another order and fuse other work, so their error differs a little from the CPU's.
constexpr double share_of_limit = 0.9;

using Batches = std::span<const std::vector<Tensor>>;

double relative_error(const Tensor& found, const Tensor& expected) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (found.shape() != expected.shape()) return infinity;
  double difference = 0;
  double size = 0;
  for (int64_t index = 0; index < expected.count(); ++index) {
    const double a = found.number(index);
    const double b = expected.number(index);
    if (std::isfinite(b)) size += b * b;
    if (a != b && !(std::isnan(a) && std::isnan(b))) difference += (a - b) * (a - b);
  }
  return difference == 0 ? 0 : std::isfinite(difference) ? std::sqrt(difference / size) : infinity;
}

/// A matrix op and the injective work that follows it, which are raised together.
struct LayerGroup {
  const Node* first = nullptr;
  Origins layers;
};

std::vector<LayerGroup> find_layer_groups(const Graph& graph) {
  const UseLists use_lists(graph);
  std::vector<LayerGroup> groups;
  // By node id: the latest group that it follows from.
  Ints group_of(graph.nodes().size(), -1);
  const std::function<void(const Node&, Origins&)> collect = [&](const Node& node, Origins& layers) {
    layers.insert(layers.end(), node.origins.begin(), node.origins.end());
    with_nested_graphs(node.op, [&](const Graph& nested) {
      for (const Node& inner : nested.nodes()) collect(inner, layers);
      return nullptr;
    });
  };
  for (const Node* node : use_lists.nodes()) {
    if (use_lists.is_fixed(*node) || node->inputs.empty()) continue;
    int64_t& group = group_of[node->id];
    for (const Value input : node->inputs) group = std::max(group, group_of[input.node->id]);
    const bool looks_up = node->op.as<ops::Gather>() && is_float(node->types[0].dtype) && group < 0;
    if (is_matrix_op(node->op) || node->op.role() == Role::control || looks_up) {
      group = std::ssize(groups);
      groups.push_back({node});
    }
    if (group >= 0 && node->op.role() != Role::view) collect(*node, groups[group].layers);
  }
  std::erase_if(groups, [](const LayerGroup& group) { return group.first->origins.empty(); });
  return groups;
}

LayerPrecisions with_raised(LayerPrecisions precisions, std::span<const LayerGroup> groups, Precision to) {
  for (const LayerGroup& group : groups) {
    for (const std::string& layer : group.layers) {
      Precision& raised = precisions.raised.try_emplace(layer, to).first->second;
      if (to == Precision::fp32) raised = to;
    }
  }
  return precisions;
}

class Search {
 public:
  Search(const Graph& simplified, Batches batches, int threads, const Log& log)
      : graph_(fold_constants(simplified)), batches_(batches), threads_(threads), log_(log) {
    const std::unique_ptr<Context> exact = open_on_cpu(optimize(*graph_, Precision::fp32, {}), threads);
    for (const std::vector<Tensor>& batch : batches) expected_.push_back(exact->run(batch));
  }

  const Graph& graph() const { return *graph_; }

  /// The worst of any output in the first `batch_count` batches.
  double error(const LayerPrecisions& precisions, size_t batch_count = most_kept_batches) const {
    Tally tally;
    const std::unique_ptr<Context> context = open_on_cpu(lower_precision(*graph_, precisions, {}, tally), threads_);
    double worst = 0;
    for (size_t batch = 0; batch < std::min(batch_count, batches_.size()); ++batch) {
      const std::vector<Tensor> found = context->run(batches_[batch]);
      for (size_t output = 0; output < found.size(); ++output) {
        worst = std::max(worst, relative_error(found[output], expected_[batch][output]));
      }
    }
    return worst;
  }

  /// The fewest of `candidates`, the most harmful first, that bring the error within `target`; or all, if none do.
  std::vector<LayerGroup> choose(const LayerPrecisions& precisions, std::vector<LayerGroup> candidates, Precision to,
                                 double target) const {
    if (error(precisions) <= target) return {};
    const std::string stage = text("choosing layers for {}", name_of(to));
    const int64_t count = std::ssize(candidates);
    const int64_t trials = count + std::bit_width(candidates.size());
    // The harm of each is the error when it alone stays low.
    std::unordered_map<const Node*, double> harm;
    for (int64_t alone = 0; alone < count; ++alone) {
      log_.progress(stage, alone, trials);
      std::vector<LayerGroup> others = candidates;
      others.erase(others.begin() + alone);
      harm[candidates[alone].first] = error(with_raised(precisions, others, to), 1);
    }
    std::ranges::stable_sort(candidates, std::greater(), [&](const LayerGroup& each) { return harm.at(each.first); });

    int64_t enough = count;
    for (int64_t too_few = 0, done = count; too_few + 1 < enough; ++done) {
      log_.progress(stage, done, trials);
      const int64_t tried = std::midpoint(too_few, enough);
      (error(with_raised(precisions, std::span(candidates).first(tried), to)) <= target ? enough : too_few) = tried;
    }
    log_.progress(stage, trials, trials);
    candidates.resize(enough);
    return candidates;
  }

 private:
  GraphPtr graph_;
  Batches batches_;
  int threads_;
  const Log& log_;
  std::vector<std::vector<Tensor>> expected_;
};

}  // namespace

void ErrorLimiter::observe(const std::vector<Tensor>& batch) {
  if (batches_.size() == most_kept_batches || kept_bytes_ >= most_kept_bytes) return;
  std::vector<Tensor>& kept = batches_.emplace_back();
  for (const Tensor& tensor : batch) {
    std::ranges::copy(tensor.bytes(), kept.emplace_back(tensor.dtype(), tensor.shape()).bytes().begin());
    kept_bytes_ += tensor.bytes().size();
  }
}

void ErrorLimiter::raise_layers(const Graph& simplified, LayerPrecisions& precisions, const Log& log) const {
  const Search search(simplified, batches_, threads_, log);
  const double target = limit_ * share_of_limit;
  const double at_first = search.error(precisions);
  if (at_first <= target) {
    return log.write(Severity::info, "the error on the samples is {:.2e}, so no layer needs raising", at_first);
  }
  const std::vector<LayerGroup> all = find_layer_groups(search.graph());
  const auto those_in = [&](bool (*is_low)(Precision)) {
    std::vector<LayerGroup> found = all;
    std::erase_if(found, [&](const LayerGroup& group) { return !is_low(precisions.of(*group.first)); });
    return found;
  };
  const auto raise = [&](const std::vector<LayerGroup>& groups, Precision to) {
    precisions = with_raised(precisions, groups, to);
    for (const LayerGroup& group : groups) {
      log.write(Severity::info, "raising {} to {}", quote(group.first->origins[0]), name_of(to));
    }
    return groups.size();
  };
  const auto is_narrow = [](Precision precision) { return uses_f16(precision) || precision == Precision::bf16; };
  const LayerPrecisions without_bytes = with_raised(precisions, those_in(is_quantized), Precision::fp16);
  size_t count = raise(search.choose(without_bytes, those_in(is_narrow), Precision::fp32, target), Precision::fp32);
  count += raise(search.choose(precisions, those_in(is_quantized), Precision::fp16, target), Precision::fp16);

  const double at_last = search.error(precisions);
  require(at_last <= limit_,
          "the error on the samples is {:.2e} with every layer raised that can be, so {:g} cannot "
          "be met: allow more, or build at fp32",
          at_last, limit_);
  log.write(Severity::info, "raised {} of {} layers, which takes the error on the samples from {:.2e} to {:.2e}", count,
            all.size(), at_first, at_last);
}

}  // namespace ingot
