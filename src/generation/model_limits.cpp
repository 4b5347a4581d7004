#include "generation/model_limits.hpp"

#include <algorithm>
#include <numeric>

#include "generation/probe.hpp"
#include "graph/build.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/decoding.hpp"
#include "graph/ops/packed.hpp"
#include "passes/driver/copier.hpp"
#include "passes/driver/operands.hpp"
#include "plan/shapes.hpp"

namespace ingot::generation {
namespace {

/// The context of a model that has nothing to limit it.
constexpr int64_t usual_context = int64_t{1} << 17;
/// Any model takes a sequence of this length, and has left behind what it does for its first tokens.
constexpr int64_t short_length = 4;

/// The greatest length below `high` that passes the test. Nothing unless a short one passes and `high` does not, or if
/// the test cannot be evaluated.
template <typename Test>
std::optional<int64_t> last_length(int64_t high, const Test& passes) {
  try {
    int64_t low = short_length;
    if (high <= low || passes(high) || !passes(low)) return std::nullopt;
    while (high - low > 1) {
      const int64_t middle = std::midpoint(low, high);
      (passes(middle) ? low : high) = middle;
    }
    return low;
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool is_index_check(const Node& node) { return node.types.size() == 1 && is_a(Function::check_index, node.result()); }

/// The live nodes that do not depend on data.
std::vector<const Node*> nodes_of_length(const UseLists& use_lists, const Ports& ports) {
  std::set<const Node*> of_data;
  for (const Ports::Input& input : ports.inputs) {
    if (!input.follows_from_length()) of_data.insert(input.value.node);
  }
  std::vector<const Node*> nodes;
  for (const Node* node : use_lists.nodes()) {
    if (std::ranges::any_of(node->inputs, [&](Value input) { return of_data.contains(input.node); }))
      of_data.insert(node);
    if (!of_data.contains(node)) nodes.push_back(node);
  }
  return nodes;
}

/// The rows of the smallest table whose index follows from the tokens alone.
int64_t tokens_in_tables(const UseLists& use_lists, const Ports& ports) {
  std::set<const Node*> of_tokens = {ports.find(Ports::Kind::tokens).node};
  int64_t count = INT64_MAX;
  for (const Node* node : use_lists.nodes()) {
    const auto is_known = [&](Value input) {
      return of_tokens.contains(input.node) || use_lists.is_fixed(*input.node);
    };
    if (node->inputs.empty() || use_lists.is_fixed(*node) || !std::ranges::all_of(node->inputs, is_known)) continue;
    of_tokens.insert(node);
    const std::optional<double> size = is_index_check(*node) ? scalar_of(node->inputs[1]) : std::nullopt;
    if (size) count = std::min(count, static_cast<int64_t>(*size));
  }
  return count;
}

/// Finds the longest sequence for which a model's conditions hold and its positions are in their tables.
class ContextSearch {
 public:
  explicit ContextSearch(const Ports& ports) : ports_(ports) {
    const Value mask = ports.find(Ports::Kind::mask);
    if (mask && mask.size(1).is_constant()) limit_ = mask.size(1).constant();
  }

  void add(const Condition& condition) {
    narrow(usual_context, [&](int64_t length) {
      const auto holds = [&](int64_t fresh) { return condition.holds(Probe{&ports_, length - fresh, fresh}.sizes()); };
      // A table that is sliced past its end may leave one row, which broadcasts. It cannot do so for both of these.
      return ports_.takes_one_token() ? holds(1) : holds(2) && holds(3);
    });
  }

  /// The node must not depend on data.
  void add(const Node& node) {
    if (const auto* op = node.op.as<ops::If>(); op != nullptr && !op->fresh.empty()) {
      branches_.push_back(node.result(0));
      for (const Graph* branch : {op->then_branch.get(), op->else_branch.get()}) note_rows(branch->outputs()[0].value);
    }
    if (!is_index_check(node)) return;
    const auto rows = static_cast<int64_t>(scalar_of(node.inputs[1]).value_or(0));
    narrow(std::max(rows, most_rows_), [&](int64_t length) {
      // A branch binds the size of a table that it gives.
      Values wanted = node.inputs;
      wanted.insert(wanted.end(), branches_.begin(), branches_.end());
      const std::vector<Tensor> found = Probe{&ports_, length - 1}.evaluate(wanted);
      for (int64_t i = 0; i < found[0].count(); ++i) {
        if (found[0].integer(i) >= found[1].integer(0)) return false;
      }
      return true;
    });
  }

  int64_t context() const { return limit_.value_or(usual_context); }

 private:
  void note_rows(Value table) {
    if (table.rank() > 0 && table.size(0).is_constant()) most_rows_ = std::max(most_rows_, table.size(0).constant());
  }

  template <typename Test>
  void narrow(int64_t longest, const Test& passes) {
    if (const auto last = last_length(limit_.value_or(longest + 1), passes)) limit_ = last;
  }

  const Ports& ports_;
  std::optional<int64_t> limit_;
  Values branches_;
  int64_t most_rows_ = usual_context;
};

int64_t weight_bytes_of(const Node& node, const UseLists& use_lists) {
  int64_t bytes = 0;
  for (const Value input : node.inputs) {
    if (is_matrix_op(node.op) && use_lists.is_fixed(*input.node)) bytes += input.type().bytes().constant();
  }
  if (!node.op.as<ops::GroupedMatMul>() || bytes == 0 || !node.inputs[1].size(1).is_constant()) return bytes;
  return bytes / node.inputs[2].size(0).constant() * node.inputs[1].size(1).constant();
}

}  // namespace

ModelLimits::ModelLimits(const Graph& graph) {
  const Ports ports(graph);
  const Type& logits = graph.outputs()[ports.logits].value.type();
  require(is_float(logits.dtype) && logits.rank() >= 2 && logits.shape.back().is_constant(),
          "the logits should be floats whose last size is the vocabulary's, but are {}", logits);
  const UseLists use_lists(graph);
  vocabulary = std::min(logits.shape.back().constant(), tokens_in_tables(use_lists, ports));
  for (const Node* node : use_lists.nodes()) weight_bytes += weight_bytes_of(*node, use_lists);

  const std::vector<const Node*> nodes = nodes_of_length(use_lists, ports);
  ContextSearch search(ports);
  for (const Condition& condition : graph.conditions()) search.add(condition);
  for (const Node* node : nodes) search.add(*node);
  context = search.context();

  for (const Node* node : nodes) {
    if (node->types.size() != 1 || node->types[0].dtype != DType::boolean || node->types[0].count() != 1) continue;
    if (const std::optional<Switch> found = switch_of(node->result(), ports, context))
      switch_lengths.insert(found->length);
  }
}

std::optional<Switch> switch_of(Value condition, const Ports& ports, int64_t context) {
  const auto value_at = [&](int64_t length) { return Probe{&ports, length - 1}.evaluate(condition).integer(0) != 0; };
  const auto last = last_length(context, [&](int64_t length) { return value_at(length) == value_at(short_length); });
  return last ? std::optional(Switch{*last + 1, value_at(context)}) : std::nullopt;
}

}  // namespace ingot::generation
