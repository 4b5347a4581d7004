#include "generation/step_graph.hpp"

#include <algorithm>

#include "generation/masks.hpp"
#include "generation/model_limits.hpp"
#include "generation/sampling.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "passes/driver/copier.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/rules.hpp"
#include "plan/shapes.hpp"

namespace ingot::generation {
namespace {

/// What each of the model's symbols becomes.
using Renaming = std::map<std::string, Dim>;

/// Thrown for a value that has no counterpart in the step graph, with the reason that its own node gave.
struct NoCopy : Error {
  using Error::Error;
};

/// Throws if the size has any other symbol.
Dim renamed(const Dim& size, const Renaming& renaming) {
  return size.substitute([&](const std::string& name) {
    const auto found = renaming.find(name);
    require(found != renaming.end(), "it depends on the size {}", quote(name));
    return std::optional(found->second);
  });
}

Shape renamed(Shape shape, const Renaming& renaming) {
  for (Dim& size : shape) size = renamed(size, renaming);
  return shape;
}

Op renamed(Op op, const Renaming& renaming) {
  require(op.role() != Role::control, "it is {}", quote(op.name()));
  for (const Field& field : op.edit_fields()) {
    if (Dim* const* size = std::get_if<Dim*>(&field.value)) **size = renamed(**size, renaming);
    if (Shape* const* shape = std::get_if<Shape*>(&field.value)) **shape = renamed(**shape, renaming);
  }
  return op;
}

/// Whether a node only rearranges, converts or scales its first input, and keeps all of it.
bool keeps_tokens(Value value) {
  const Op& op = value.node->op;
  const bool scales = is_a(Function::mul, value) && scalar_of(value.input(1));
  return scales || op.as<ops::Cast>() || (op.role() == Role::view && !op.as<ops::Slice>());
}

Value behind_rearranging(Value value) {
  while (keeps_tokens(value) && !value.as<ops::Elementwise>()) value = value.input(0);
  return value;
}

/// Where an axis of the input of `value` lies in `value`, which keeps its tokens.
size_t follow_axis(Value value, const Shape& from, size_t axis) {
  if (const auto* op = value.as<ops::Transpose>()) return std::ranges::find(op->order, axis) - op->order.begin();
  if (!value.as<ops::Reshape>()) return axis;
  const Shape& to = value.shape();
  for (size_t i = 0; i < to.size(); ++i) {
    if (to[i] == from[axis] && product(std::span(to).subspan(i)) == product(std::span(from).subspan(axis))) return i;
  }
  fail(Fault::unsupported, "it reshapes the tokens of its cache");
}

class StepGraphMaker {
 public:
  StepGraphMaker(const Graph& model, int64_t context)
      : model_(model),
        ports_(model),
        use_lists_(model),
        context_(context),
        copies_(model.nodes().size()),
        reasons_(model.nodes().size()) {
    add_inputs();
    name_sizes();
  }

  GraphPtr make() {
    for (const Node* node : use_lists_.nodes()) visit(*node);
    const Value logits = for_last_tokens(model_.outputs()[ports_.logits].value);
    require(!states_.empty(), "it has no key-value cache");
    add_token_outputs(reshape(logits, {sequences_, logits.size(-1)}), input(step_input::settings));
    graph_.add_output("caches", graph_.add(ops::Commit{}, states_).result());

    Rules rules = constant_rules();
    for (const Rules& family : {algebra_rules(), movement_rules()})
      rules.insert(rules.end(), family.begin(), family.end());
    return rewrite(graph_, rules);
  }

 private:
  Value input(size_t number) const { return graph_.inputs()[number]; }

  void add_inputs() {
    for (const char* name : {"tokens", "positions", "totals", "slots"}) graph_.add_input(name, {DType::i32, {tokens_}});
    graph_.add_input("lengths", {DType::i32, {sequences_}});
    graph_.add_input("query_offsets", {DType::i32, {sequences_ + 1}});
    graph_.add_input("page_table", {DType::i32, {sequences_, Dim::symbol("table_width")}});
    graph_.add_input("settings", {DType::f32, {Dim::symbol("draws"), int64_t{ops::Sample::setting_count}}});
  }

  void name_sizes() {
    using enum Ports::Kind;
    for (const auto& [value, kind, present] : ports_.inputs) {
      require(kind != other, "it has the input {}", quote(label_of(value)));
      if (kind == has_past || kind == cache_position) continue;
      require(value.rank() > 0 && value.size(0).symbol_name(), "its batch size is fixed");
      for_tokens_[*value.size(0).symbol_name()] = tokens_;
      for_sequences_[*value.size(0).symbol_name()] = sequences_;
      const std::string* count = kind == tokens || kind == positions ? value.size(1).symbol_name() : nullptr;
      if (count != nullptr) for_tokens_[*count] = for_sequences_[*count] = 1;
    }
    with_no_past_ = for_tokens_;
    for (const auto& [name, size] : ports_.sizes_for(0, 1, 1)) with_no_past_.try_emplace(name, size);
  }

  /// Much of a model, such as its masks, has no copy. That matters only if the logits need it.
  void visit(const Node& node) {
    graph_.set_origins(node.origins);
    try {
      copies_[node.id] = translate(node);
    } catch (const NoCopy& earlier) {
      reasons_[node.id] = earlier.what();
    } catch (const Error& error) {
      reasons_[node.id] = node.origins.empty() ? error.what() : error.within(place_of(node.origins)).what();
    }
  }

  Value copy_of(Value value) const {
    const Values& results = copies_[value.node->id];
    if (results.empty()) throw NoCopy(Fault::unsupported, reasons_[value.node->id]);
    return results[value.index];
  }

  Values copies_of(std::span<const Value> values) const {
    Values copies;
    for (const Value value : values) copies.push_back(copy_of(value));
    return copies;
  }

  Values translate(const Node& node) {
    if (node.op.as<ops::Input>()) return {translate_input(node.result())};
    if (counts_tokens(node)) return {by_token(input(step_input::positions) + 1, node.types[0].dtype)};
    if (node.op.as<ops::PagedAttention>()) return {translate_cached_attention(node)};
    if (node.op.as<ops::Attention>()) return {translate_masked_attention(node)};
    if (node.op.as<ops::Gather>() && node.inputs[0].as<ops::If>()) return {translate_switched_lookup(node)};
    const Values inputs = copies_of(node.inputs);
    const Node& copy = graph_.add(renamed(node.op, for_tokens_), inputs);
    const auto has_tokens = [&](Value x) { return symbols_in(x.shape()).contains(*tokens_.symbol_name()); };
    require(std::ranges::none_of(inputs, has_tokens) || has_tokens(copy.result()), "it mixes the items of a batch");
    return copy.results();
  }

  Value by_token(Value x, DType dtype) const { return reshape(cast(x, dtype), {tokens_, 1}); }

  Value translate_input(Value value) const {
    if (value == ports_.find(Ports::Kind::tokens)) return by_token(input(step_input::tokens), value.dtype());
    const Value earlier = cast(input(step_input::positions), value.dtype());
    if (value == ports_.find(Ports::Kind::earlier_count)) return reshape(earlier, renamed(value.shape(), for_tokens_));
    if (value == ports_.find(Ports::Kind::total_count))
      return reshape(earlier + 1, renamed(value.shape(), for_tokens_));
    require(value == ports_.find(Ports::Kind::positions), "it reads {} other than for attention",
            quote(label_of(value)));
    return by_token(input(step_input::positions), value.dtype());
  }

  /// Whether it sums each row of the mask.
  bool counts_tokens(const Node& node) const {
    const auto* op = node.op.as<ops::Reduce>();
    if (op == nullptr || op->reduction != Reduction::sum || op->axes != Ints{1}) return false;
    const Value summed = node.inputs[0].as<ops::Cast>() ? node.inputs[0].input(0) : node.inputs[0];
    return summed == ports_.find(Ports::Kind::mask);
  }

  /// LongRoPE chooses its rotary table by the sequence's length. Here each token does, as a batch may need both.
  Value translate_switched_lookup(const Node& node) {
    const Value table = node.inputs[0];
    const std::optional<Switch> choice = switch_of(table.input(0), ports_, context_);
    require(choice && node.op.as<ops::Gather>()->axis == 0 && is_a(Function::check_index, node.inputs[1]),
            "it reads a table that a branch gives");
    const Value index = copy_of(node.inputs[1].input(0));
    require(index.type().count() == tokens_, "it does not look up one row for each token");
    const Value total = reshape(input(step_input::totals), index.shape());
    const Value takes_then = choice->later_value ? less(choice->length - 1, total) : less(total, choice->length);

    const Values arguments = copies_of(std::span(table.node->inputs).subspan(1));
    const auto look_up = [&](const GraphPtr& branch, Value at) {
      const Value rows = inline_graph(graph_, *branch, arguments)[table.index];
      return gather(rows, apply(Function::check_index, at, sizes(graph_, {rows.size(0)}, {})), 0);
    };
    const Value if_true = look_up(table.as<ops::If>()->then_branch, select(takes_then, index, 0));
    const Value if_false = look_up(table.as<ops::If>()->else_branch, select(takes_then, 0, index));
    Shape shape = index.shape();
    shape.resize(if_true.rank(), 1);
    return select(reshape(takes_then, shape), if_true, if_false);
  }

  /// As GroupQueryAttention is imported.
  Value translate_cached_attention(const Node& node) {
    const auto fresh = [&](Value cache) {
      const Value written = behind_rearranging(cache);
      require(written.as<ops::Write>() != nullptr, "its keys are not written to a cache");
      const Value rows = copy_of(written.input(2));
      const Shape shape = {tokens_, renamed(cache.size(2), for_tokens_), renamed(cache.size(3), for_tokens_)};
      require(rows.type().count() == product(shape), "it shares another layer's cache");
      return cast(reshape(rows, shape), cache.dtype());
    };
    const Value sinks = node.inputs.size() > 6 ? copy_of(node.inputs[6]) : Value();
    return attend(*node.op.as<ops::PagedAttention>(), copy_of(node.inputs[0]), fresh(node.inputs[1]),
                  fresh(node.inputs[2]), sinks);
  }

  /// Attention to keys and values that are joined to the earlier ones, or written after them.
  Value translate_masked_attention(const Node& node) {
    const auto merged = [&](Value x) {
      require(x.size(0) == tokens_ && x.size(1) == 1, "its attention is not over the tokens");
      return reshape(x, {tokens_, x.size(2), x.size(3)});
    };
    const Value q = merged(copy_of(node.inputs[0]));
    const Value k = merged(without_past(node.inputs[1]));
    const Value v = merged(without_past(node.inputs[2]));
    const Value y = attend({.scale = node.op.as<ops::Attention>()->scale, .window = window_of(node)}, q, k, v, {});
    return reshape(y, {tokens_, 1, y.size(1), y.size(2)});
  }

  /// What `value` would be if the state that it continues were empty.
  Value without_past(Value value) {
    Values path;
    for (; keeps_tokens(value); value = value.input(0)) path.push_back(value);
    const auto fixed = std::ranges::find(ports_.fixed_caches, value, &KvCache::updated);
    if (fixed != ports_.fixed_caches.end()) return written_rows(*fixed, path);
    const auto is_continued = [&](const Ports::Input& port) {
      return port.kind == Ports::Kind::state && port.value == behind_rearranging(value.input(0)) &&
             behind_rearranging(model_.outputs()[port.present].value) == value;
    };
    require(
        value.as<ops::Concat>() && value.node->inputs.size() == 2 && std::ranges::any_of(ports_.inputs, is_continued),
        "its keys or values are not a state followed by the new ones");
    Value result = copy_of(value.input(1));
    for (; !path.empty(); path.pop_back()) result = redo_with_no_past(path.back(), result);
    return result;
  }

  Value redo_with_no_past(Value step, Value x) const {
    Values inputs = {x};
    if (step.node->inputs.size() > 1) inputs.push_back(copy_of(step.input(1)));
    return add_op(renamed(step.node->op, with_no_past_), inputs);
  }

  /// What the start of `path` would be if the cache at its end had just the place that is written.
  Value written_rows(const KvCache& cache, Values path) const {
    require_appending(cache, ports_, context_);
    Value result = copy_of(cache.updated.input(2));
    Shape shape = {cache.outer, cache.after, cache.inner};
    for (size_t axis = 1; !path.empty(); path.pop_back()) {
      const Value step = path.back();
      axis = follow_axis(step, shape, axis);
      Shape single = shape = step.shape();
      single.at(axis) = 1;
      if (step.as<ops::Reshape>() || step.as<ops::Broadcast>()) {
        result = (step.as<ops::Reshape>() ? reshape : broadcast)(result, renamed(single, with_no_past_));
      } else {
        result = redo_with_no_past(step, result);
      }
    }
    return result;
  }

  /// Layers mostly share their masks.
  int64_t window_of(const Node& attention) {
    Ints key = {attention.op.as<ops::Attention>()->causal ? 1 : 0};
    for (const Value mask : std::span(attention.inputs).subspan(3)) key.push_back(mask.node->id);
    if (!windows_.contains(key)) windows_[key] = causal_window_of(attention, ports_, context_);
    return windows_[key];
  }

  /// The first three are [tokens, heads, size]. `sinks` may be null.
  Value attend(ops::PagedAttention op, Value q, Value k, Value v, Value sinks) {
    require(k.shape() == v.shape() && symbols_in({k.size(1), k.size(2)}).empty(), "its keys and values differ in size");
    const Dim pages = Dim::symbol("pages");
    const Dim heads = k.size(1);
    const Shape shape = {pages, page_tokens, 2 * heads, k.size(2)};
    const Value cache = graph_.add_input(text("cache {}", states_.size() / 2), {k.dtype(), shape});
    const Value slots = reshape(cache, {pages * page_tokens, shape[2], shape[3]});
    const Value next = reshape(add_op(ops::Write{}, {slots, input(step_input::slots), concat({k, v}, 1)}), shape);
    states_.insert(states_.end(), {cache, next});

    op.most_queries = tokens_ - sequences_ + 1;
    Values inputs = {q,
                     slice(next, 2, 0, heads),
                     slice(next, 2, heads, heads),
                     input(step_input::page_table),
                     input(step_input::lengths),
                     input(step_input::query_offsets)};
    if (sinks) inputs.push_back(sinks);
    return add_op(op, inputs);
  }

  /// The end of the model, from its last sum of branches on, is done only for each sequence's last token.
  Value for_last_tokens(Value value) {
    const auto varies = [&](Value x) { return !use_lists_.is_fixed(*x.node); };
    copy_of(value);
    Values path;
    for (; std::ranges::count_if(value.node->inputs, varies) == 1;
         value = *std::ranges::find_if(value.node->inputs, varies)) {
      path.push_back(value);
    }
    Value result = copy_of(value);
    require(result.rank() > 0 && result.size(0) == tokens_, "its logits do not have a row for each token");
    graph_.set_origins(value.node->origins);
    result = gather(result, slice(input(step_input::query_offsets), 0, 1, sequences_) - 1, 0);
    for (; !path.empty(); path.pop_back()) {
      const Node& node = *path.back().node;
      Values inputs;
      for (const Value each : node.inputs) inputs.push_back(varies(each) ? result : copy_of(each));
      graph_.set_origins(node.origins);
      result = graph_.add(renamed(node.op, for_sequences_), inputs).result(path.back().index);
    }
    return result;
  }

  const Graph& model_;
  Ports ports_;
  UseLists use_lists_;
  int64_t context_;
  Dim tokens_ = Dim::symbol("tokens");
  Dim sequences_ = Dim::symbol("sequences");
  Renaming for_tokens_;
  Renaming for_sequences_;
  Renaming with_no_past_;

  Graph graph_;
  /// By node id: its results in the step graph, or else why it has none.
  std::vector<Values> copies_;
  std::vector<std::string> reasons_;
  /// The inputs of the Commit.
  Values states_;
  std::map<Ints, int64_t> windows_;
};

}  // namespace

GraphPtr make_step_graph(const Graph& model, int64_t context) { return StepGraphMaker(model, context).make(); }

}  // namespace ingot::generation
