#include "onnx/reused_names.hpp"

#include <algorithm>
#include <utility>

#include "graph/build.hpp"
#include "graph/ops/decoding.hpp"
#include "graph/ops/matrix.hpp"

namespace ingot::onnx {
namespace {

/// With more independent uses of one name than this, all of which attention reads, they are taken for the layers of a
/// cache.
constexpr size_t most_independent_uses = 3;

/// An axis of an input whose size has a name.
struct NameUse {
  ValueDef* input;
  size_t axis;
  std::string name;
  std::optional<int64_t> offered;
  /// The first use that this one must equal, which may be itself.
  size_t group;
};

class NameTrial {
 public:
  NameTrial(GraphDef& model, const Opsets& opsets, const std::map<std::string, FunctionDef>& functions)
      : model_(&model), scope_(session_, *session_.make_graph(), opsets) {
    session_.functions = functions;
  }

  /// Returns whether the model could be imported as far as was needed.
  bool run(std::span<const std::optional<Tensor>> offers) {
    try {
      scope_.add_initializers(*model_);
      for (size_t i = 0; i < offers.size(); ++i) add_input(model_->inputs[i], offers[i]);
      for (const NodeDef& node : model_->nodes) {
        if (groups_ == names_.size()) break;
        scope_.add_node(node, model_);
        read_new_conditions();
      }
      return true;
    } catch (const Error&) {
      return false;
    } catch (const AlreadyReported&) {
      return false;
    }
  }

  /// The layers of a cache never meet, and so nothing holds them equal. With one name they share their kernels.
  void join_parallel_inputs() {
    if (groups_ < names_.size() + most_independent_uses) return;
    std::map<std::string, std::vector<size_t>> groups_by_name;
    for (size_t use = 0; use < uses_.size(); ++use) {
      if (uses_[use].group == use) groups_by_name[uses_[use].name].push_back(use);
    }
    const std::set<std::pair<size_t, size_t>> meetings = groups_that_meet();
    const std::set<std::string> attended = attended_symbols();
    for (auto& [name, groups] : groups_by_name) {
      const std::set<size_t> of_caches = groups_among(attended)[name];
      std::erase_if(groups, [&](size_t group) { return !of_caches.contains(group); });
      if (groups.size() <= most_independent_uses) continue;
      for (const size_t later : groups) {
        const auto can_take_it = [&](size_t first) {
          const auto keeps_apart = [&](size_t member) {
            return uses_[member].group == first && meetings.contains({member, later});
          };
          return first < later && uses_[first].group == first && are_alike(uses_[first], uses_[later]) &&
                 std::ranges::none_of(groups, keeps_apart);
        };
        if (const auto first = std::ranges::find_if(groups, can_take_it); first != groups.end()) join(*first, later);
      }
    }
  }

  /// The first group of each name keeps it, and the others add a number.
  void rename() {
    std::set<std::string> kept;
    std::vector<std::string> new_names;
    for (const NameUse& use : uses_) {
      std::string name = use.group < new_names.size() ? new_names[use.group] : use.name;
      if (use.group == new_names.size() && !kept.insert(name).second) {
        for (int number = 2; !names_.insert(name).second; ++number) name = text("{}_{}", use.name, number);
      }
      use.input->shape->at(use.axis) = Dim::symbol(new_names.emplace_back(std::move(name)));
    }
  }

 private:
  void add_input(ValueDef& input, const std::optional<Tensor>& offer) {
    if (scope_.find(input.name)) return;
    const DType dtype = dtype_from_onnx(input.element);
    const bool is_plain = input.kind == Type::Kind::tensor && !input.optional && dtype != DType::string;
    require(is_plain && (input.shape || offer), "only tensors of numbers of a known rank are tried");
    Shape shape = input.shape ? *input.shape : Shape(offer->shape().size(), -1);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis].is_constant() && shape[axis] != -1) continue;
      const Dim declared = std::exchange(shape[axis], session_.knowledge.fresh_size());
      if (declared.is_constant()) continue;
      const bool is_offered = offer && offer->shape().size() == shape.size();
      use_of_symbol_[*shape[axis].symbol_name()] = uses_.size();
      uses_.push_back({&input, axis, *declared.symbol_name(),
                       is_offered ? std::optional(offer->shape()[axis]) : std::nullopt, uses_.size()});
      names_.insert(uses_.back().name);
      ++groups_;
    }
    const Value value = scope_.graph().add_input(input.name, {dtype, shape});
    if (offer) session_.knowledge.offer(value, *offer);
    scope_.define(input.name, value);
  }

  void read_new_conditions() {
    conditions_read_.resize(session_.graphs.size());
    const auto read = [&](size_t graph) {
      const std::vector<Condition>& conditions = session_.graphs[graph]->conditions();
      for (size_t& next = conditions_read_[graph]; next < conditions.size(); ++next) join_tied(conditions[next]);
    };
    read(0);
    for (; graphs_read_ < session_.graphs.size(); ++graphs_read_) read(graphs_read_);
  }

  /// If a condition holds while all sizes are equal, the uses of one name that cannot change alone are tied.
  void join_tied(const Condition& condition) {
    if (condition.relation != Condition::Relation::equal) return;
    std::set<std::string> symbols;
    condition.left.collect_symbols(symbols);
    condition.right.collect_symbols(symbols);
    // A short length fits a table of positions, and a long one outlasts a chain of strides.
    for (const int64_t size : {8, 256}) {
      const auto holds_when_doubling = [&](std::optional<size_t> group) {
        Bindings bindings;
        for (const std::string& symbol : symbols)
          bindings[symbol] = group && group_of(symbol) == group ? 2 * size : size;
        return condition.holds(bindings);
      };
      for (auto [name, groups] : groups_among(symbols)) {
        if (groups.size() < 2 || !holds_when_doubling(std::nullopt)) continue;
        std::erase_if(groups, holds_when_doubling);
        for (const size_t group : groups) {
          if (!is_broadcast(uses_[*groups.begin()], uses_[group])) join(*groups.begin(), group);
        }
      }
    }
  }

  static bool is_broadcast(const NameUse& a, const NameUse& b) {
    return a.offered && b.offered && (a.offered == 1) != (b.offered == 1);
  }

  static bool are_alike(const NameUse& a, const NameUse& b) {
    const bool offers_differ = a.offered && b.offered && a.offered != b.offered;
    return !offers_differ && a.axis == b.axis && a.input->element == b.input->element &&
           a.input->shape == b.input->shape;
  }

  std::optional<size_t> group_of(const std::string& symbol) const {
    const auto use = use_of_symbol_.find(symbol);
    return use == use_of_symbol_.end() ? std::nullopt : std::optional(uses_[use->second].group);
  }

  /// By the model's name for them.
  std::map<std::string, std::set<size_t>> groups_among(const std::set<std::string>& symbols) const {
    std::map<std::string, std::set<size_t>> groups;
    for (const std::string& symbol : symbols) {
      if (const std::optional<size_t> group = group_of(symbol)) groups[uses_[*group].name].insert(*group);
    }
    return groups;
  }

  /// The symbols in the shapes of what attention reads, whether it is one op or is spelled out with products.
  std::set<std::string> attended_symbols() const {
    std::set<std::string> symbols;
    for (const GraphPtr& graph : session_.graphs) {
      for (const Node& node : graph->nodes()) {
        const bool multiplies_keys = node.op.as<ops::MatMul>() && node.inputs[1].rank() > 2;
        if (!multiplies_keys && !node.op.as<ops::Attention>() && !node.op.as<ops::PagedAttention>()) continue;
        for (const Value input : node.inputs) {
          for (const Dim& size : input.shape()) size.collect_symbols(symbols);
        }
      }
    }
    return symbols;
  }

  /// The pairs of groups of one name that some tensor's shape has both of, the earlier first.
  std::set<std::pair<size_t, size_t>> groups_that_meet() const {
    std::set<std::set<std::string>> symbols_of_shapes;
    for (const GraphPtr& graph : session_.graphs) {
      for (const Node& node : graph->nodes()) {
        for (const Type& type : node.types) {
          std::set<std::string> symbols;
          for (const Dim& size : type.shape) size.collect_symbols(symbols);
          symbols_of_shapes.insert(std::move(symbols));
        }
      }
    }
    std::set<std::pair<size_t, size_t>> pairs;
    for (const std::set<std::string>& symbols : symbols_of_shapes) {
      for (const auto& [name, groups] : groups_among(symbols)) {
        for (auto later = groups.begin(); later != groups.end(); ++later) {
          for (auto first = groups.begin(); first != later; ++first) pairs.emplace(*first, *later);
        }
      }
    }
    return pairs;
  }

  void join(size_t first, size_t later) {
    if (first == later) return;
    for (NameUse& use : uses_) {
      if (use.group == later) use.group = first;
    }
    --groups_;
  }

  GraphDef* model_;
  Session session_;
  Scope scope_;
  std::vector<NameUse> uses_;
  std::map<std::string, size_t> use_of_symbol_;
  std::set<std::string> names_;
  size_t groups_ = 0;
  /// How many of each of the session's graphs. Only the first graph grows once its node has been added.
  std::vector<size_t> conditions_read_;
  size_t graphs_read_ = 1;
};

bool reuses_a_name(const GraphDef& graph) {
  std::set<std::string> names;
  for (const ValueDef& input : graph.inputs) {
    for (const Dim& size : input.shape.value_or(Shape())) {
      if (size.symbol_name() && !names.insert(*size.symbol_name()).second) return true;
    }
  }
  return false;
}

}  // namespace

void rename_reused_sizes(GraphDef& graph, const Opsets& opsets, const std::map<std::string, FunctionDef>& functions,
                         std::span<const std::optional<Tensor>> offers) {
  if (!reuses_a_name(graph)) return;
  NameTrial trial(graph, opsets, functions);
  // The real import reports what went wrong, unless the shared names are what the model needed.
  if (!trial.run(offers)) return;
  trial.join_parallel_inputs();
  trial.rename();
}

}  // namespace ingot::onnx
