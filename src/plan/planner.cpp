#include "plan/planner.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "graph/build.hpp"
#include "graph/known_sizes.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/decoding.hpp"
#include "graph/ops/host.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "graph/text_form.hpp"
#include "plan/aliasing.hpp"
#include "plan/plan_writer.hpp"
#include "plan/shapes.hpp"
#include "plan/shared_parts.hpp"

namespace ingot {
namespace {

using Buffers = std::vector<int>;

/// What a size that depends on data is tuned for.
constexpr int64_t likely_count = 64;

Buffers joined(Buffers front, const Buffers& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

bool contains(const Shape& dims, const Dim& dim) { return std::find(dims.begin(), dims.end(), dim) != dims.end(); }

/// For each size of `pattern` that is one of `symbols`, defines it as the size of `actual` on that axis.
void match(std::span<const Dim> pattern, const Shape& actual, const Shape& symbols, steps::Define& define) {
  for (size_t axis = 0; axis < pattern.size(); ++axis) {
    if (!contains(symbols, pattern[axis]) || contains(define.symbols, pattern[axis])) continue;
    require(axis < actual.size(), "a branch or a loop should give {} axes, but gives {}", pattern.size(), actual);
    define.symbols.push_back(pattern[axis]);
    define.values.push_back(actual[axis]);
  }
}

/// Reading a number from the device costs a wait, so one that follows from sizes is worked out on the host.
Scalar scalar_for(Value value, int buffer) {
  const auto* fused = value.as<ops::Fused>();
  const std::optional<Shape> known = known_sizes(fused ? fused->body->outputs()[value.index].value : value);
  if (known && known->size() == 1) return {known->front()};
  return {0, buffer, value.dtype()};
}

Task task_for(const Node& node) {
  Task task{.op = node.op, .results = node.types, .layer = node.origins.empty() ? "" : node.origins.front()};
  for (const Value input : node.inputs) task.inputs.push_back(input.type());
  return task;
}

/// Whether a static task makes a huge constant of next to nothing. That waits for a run, whose memory is asked for all
/// at once, so a small model that needs too much is refused before any time is spent on it.
bool is_too_large_to_pack(const Task& task) {
  constexpr double most_bytes = 1 << 28;
  constexpr double most_growth = 64;
  const auto bytes_in = [](const Types& types) {
    double bytes = 0;
    for (const Type& type : types) bytes += static_cast<double>(type.bytes().constant());
    return bytes;
  };
  return bytes_in(task.results) > std::max(most_bytes, most_growth * bytes_in(task.inputs));
}

/// Makes one plan from a graph that is lowered for a device.
class Planner {
 public:
  Planner(SharedParts& parts, Compiler& compiler, const Bindings& hint, const Layers& narrowed)
      : parts_(&parts), compiler_(&compiler), narrowed_(&narrowed), writer_(hint), bound_(hint) {}

  void add_graph(const Graph& graph, Tuning tuning) {
    Buffers inputs;
    for (const Value input : graph.inputs()) {
      inputs.push_back(
          writer_.add_buffer(Buffer::Storage::input, static_cast<int>(inputs.size()), input.type().bytes()));
    }
    std::vector<Condition> pending = graph.conditions();
    writer_.plan().conditions = take_decidable(pending);
    outputs_ = add_nodes(graph, inputs, std::move(pending));
    for (const Graph::Output& output : graph.outputs()) output_types_.push_back(output.value.type());
    parts_->end_plan(writer_.plan().hint, tuning, guessed_, compiler_->makes_routines());
  }

  /// The tasks must have their routines by now.
  Plan finish() { return writer_.finish(parts_->set().tasks, std::move(outputs_), output_types_); }

 private:
  /// Returns the buffers of the graph's outputs. Each `pending` condition is checked as soon as it can be.
  Buffers add_nodes(const Graph& graph, const Buffers& inputs, std::vector<Condition> pending) {
    std::vector<Buffers> results(graph.nodes().size());
    for (size_t i = 0; i < inputs.size(); ++i) results[graph.inputs()[i].node->id] = {inputs[i]};
    add_checks(pending);

    const std::vector<bool> live = graph.live_nodes();
    const Liveness liveness(graph);
    for (const Node& node : graph.nodes()) {
      if (!live[node.id] || node.op.as<ops::Input>()) continue;
      Buffers operands;
      for (const Value input : node.inputs) operands.push_back(results[input.node->id][input.index]);
      results[node.id] = add_node(node, operands, liveness);
      if (const Shape symbols = node.op.binds(); !symbols.empty()) {
        note_bound(symbols, pending);
        add_checks(pending);
      }
    }

    Buffers outputs;
    for (const auto& [label, value] : graph.outputs()) outputs.push_back(results[value.node->id][value.index]);
    return outputs;
  }

  Buffers add_node(const Node& node, const Buffers& inputs, const Liveness& liveness) {
    if (node.op.as<ops::Reshape>()) return inputs;
    if (const auto* constant = node.op.as<ops::Constant>()) {
      return {constant_buffer(parts_->add_constant(constant->value))};
    }
    if (const auto* weight = node.op.as<ops::Weight>()) {
      return {constant_buffer(parts_->add_weight(weight->label, weight->type))};
    }
    if (const auto* bind = node.op.as<ops::Bind>()) return add_bind(node, *bind, inputs);
    if (const auto* branch = node.op.as<ops::If>()) return add_if(node, *branch, inputs);
    if (const auto* loop = node.op.as<ops::Loop>()) return add_loop(node, *loop, inputs);
    if (const auto* draw = node.op.as<ops::Draw>()) return add_draw(*draw, node.types[0]);
    if (node.op.as<ops::Commit>()) return add_commit(node, inputs);
    return add_work(node, inputs, liveness);
  }

  Buffers add_bind(const Node& node, const ops::Bind& op, const Buffers& inputs) {
    Bindings& hint = writer_.plan().hint;
    for (size_t i = 0; i < op.limits.size(); ++i) {
      const int64_t guess = ops::Bind::guess_below(op.limits[i].evaluate(hint));
      const auto& [name, value] = *hint.emplace(*op.symbols[i].symbol_name(), guess).first;
      if (value == guess) guessed_.push_back(name);
    }
    writer_.add_step(steps::Bind{inputs[0], node.inputs[0].dtype(), op.symbols, node.origins, op.limits}, inputs);
    return {};
  }

  /// A state that was updated in place needs no copy.
  Buffers add_commit(const Node& node, const Buffers& inputs) {
    for (size_t i = 0; i < inputs.size(); i += 2) {
      if (inputs[i + 1] != inputs[i]) writer_.add_copy(inputs[i + 1], inputs[i]);
    }
    return add_temporaries(node.types);
  }

  /// A result that starts as an input takes that input's buffer if it may, and otherwise a copy.
  int add_result(Value result, const Buffers& inputs, const Liveness& liveness) {
    const std::optional<size_t> updated = updated_input(result);
    if (!updated) return writer_.add_temporary(result.type().bytes());
    const int old = inputs[*updated];
    const bool is_constant = writer_.plan().buffers[old].storage == Buffer::Storage::constant;
    if (!is_constant && liveness.may_overwrite(*result.node, *updated)) return old;
    const int copy = writer_.add_temporary(result.type().bytes());
    writer_.add_copy(old, copy);
    return copy;
  }

  /// A kernel moves the counter on, so each replay of a captured graph does too.
  Buffers add_draw(const ops::Draw& op, const Type& type) {
    const int counter = writer_.add_buffer(Buffer::Storage::counter, op.unseeded ? 1 : 0, type.bytes());
    Graph increment;
    increment.add_output("next", increment.add_input("count", type) + 1);
    const Buffers next = add_nodes(*compiler_->lower(increment, {}), {counter}, {});
    writer_.add_copy(next[0], counter);
    return next;
  }

  bool is_narrowed(const Node& node) const {
    const auto is_listed = [&](const std::string& layer) { return narrowed_->contains(layer); };
    // The cast of an input may belong to no layer.
    return node.origins.empty() ? !narrowed_->empty() : std::ranges::any_of(node.origins, is_listed);
  }

  Buffers add_work(const Node& node, const Buffers& inputs, const Liveness& liveness) {
    Task task = task_for(node);
    Buffers constants;
    for (const int input : inputs) {
      const Buffer& buffer = writer_.plan().buffers[input];
      task.fixed.push_back(buffer.storage == Buffer::Storage::constant);
      if (task.fixed.back()) constants.push_back(buffer.index);
    }
    const bool on_device = node.op.binds().empty() && compiler_->computes(node);
    const bool is_fixed = constants.size() == inputs.size() && is_static(task);
    const bool updates =
        std::ranges::any_of(node.results(), [](Value result) { return updated_input(result).has_value(); });
    if (on_device && is_fixed && !updates && !is_too_large_to_pack(task)) {
      // The build has seen that its own constants fit f16, but cannot see those of a refit.
      task.checks_overflow = parts_->has_weights() && is_narrowed(node);
      Buffers results = parts_->add_packing(std::move(task), constants, node.origins);
      for (int& result : results) result = constant_buffer(result);
      return results;
    }

    task.checks_overflow = is_narrowed(node);
    Buffers results;
    for (const Value result : node.results()) results.push_back(add_result(result, inputs, liveness));
    Work work{0, joined(inputs, results), node.origins};
    if (on_device) {
      work.task = parts_->add_task(std::move(task));
      writer_.add_call(std::move(work));
    } else {
      work.task = parts_->add_host_task(std::move(task));
      writer_.add_host_call(std::move(work));
    }
    return results;
  }

  Buffers add_if(const Node& node, const ops::If& op, const Buffers& inputs) {
    const Buffers results = add_temporaries(node.types);
    const auto add_branch = [&](const Graph& branch) {
      return add_scope([&] {
        const Buffers outputs = add_nodes(branch, {inputs.begin() + 1, inputs.end()}, branch.conditions());
        steps::Define define;
        for (size_t i = 0; i < results.size(); ++i) {
          match(node.types[i].shape, branch.outputs()[i].value.shape(), op.fresh, define);
        }
        add_define(std::move(define));
        for (size_t i = 0; i < results.size(); ++i) writer_.add_copy(outputs[i], results[i]);
      });
    };
    steps::If step{scalar_for(node.inputs[0], inputs[0]), add_branch(*op.then_branch), add_branch(*op.else_branch)};
    writer_.add_step(std::move(step), joined(inputs, results));
    return results;
  }

  /// The carried values have buffers of their own, which each trip overwrites and which end as the results.
  Buffers add_loop(const Node& node, const ops::Loop& op, const Buffers& inputs) {
    const Buffers carried = add_loop_start(node, op, inputs);
    steps::Loop step;
    step.most_trips = scalar_for(node.inputs[0], inputs[0]);
    step.start = scalar_for(node.inputs[1], inputs[1]);
    step.origins = node.origins;
    for (const Type& stack : std::span(node.types).subspan(op.carried)) {
      step.stacks.push_back(writer_.add_buffer(Buffer::Storage::pool, 0, stack.bytes()));
      if (contains(op.fresh, stack.shape[0])) step.trip_counts.push_back(stack.shape[0]);
    }
    const int trip_number = writer_.add_temporary(op.body->inputs()[0].type().bytes());
    const Buffers arguments = joined(joined({trip_number}, carried), {inputs.begin() + 2 + op.carried, inputs.end()});

    step.body = add_scope([&] {
      note_bound(op.varying, op.body->conditions());
      add_loop_body(node, op, arguments, step);
    });
    if (writer_.plan().buffers[trip_number].is_used) step.trip_number = trip_number;

    const Buffers results = joined(carried, step.stacks);
    Buffers alive = joined(joined(inputs, results), {trip_number});
    if (step.go_on.buffer >= 0) alive.push_back(step.go_on.buffer);
    writer_.add_step(std::move(step), alive);
    return results;
  }

  /// Copies the first carried values in, and gives the loop's symbols the values that they have after no trips.
  Buffers add_loop_start(const Node& node, const ops::Loop& op, const Buffers& inputs) {
    steps::Define define;
    for (int i = 0; i < op.carried; ++i) {
      match(op.body->inputs()[1 + i].shape(), node.inputs[2 + i].shape(), op.varying, define);
      match(node.types[i].shape, node.inputs[2 + i].shape(), op.fresh, define);
    }
    for (const Type& stack : std::span(node.types).subspan(op.carried)) {
      match(stack.shape, Shape(stack.rank()), op.fresh, define);
    }
    add_define(std::move(define));

    Buffers carried;
    for (int i = 0; i < op.carried; ++i) {
      carried.push_back(writer_.add_temporary(op.body->inputs()[1 + i].type().bytes()));
      writer_.add_copy(inputs[2 + i], carried.back());
    }
    return carried;
  }

  void add_loop_body(const Node& node, const ops::Loop& op, const Buffers& arguments, steps::Loop& step) {
    const Graph& body = *op.body;
    const auto carried = std::span(arguments).subspan(1, op.carried);
    Buffers outputs = add_nodes(body, arguments, body.conditions());

    steps::Define define;
    for (size_t i = op.carried; i < node.types.size(); ++i) {
      const steps::Append append{outputs[1 + i], step.stacks[i - op.carried]};
      writer_.add_step(append, std::array{append.item, append.stack});
      match(std::span(node.types[i].shape).subspan(1), body.outputs()[1 + i].value.shape(), op.fresh, define);
    }
    const auto is_appended = [&](int number) { return std::ranges::count(op.appended, number) > 0; };
    // A carried buffer is about to be overwritten, so what is returned from one in another place is first set aside.
    for (int i = 0; i <= op.carried; ++i) {
      if (std::find(carried.begin(), carried.end(), outputs[i]) == carried.end()) continue;
      const Type& type = body.outputs()[i].value.type();
      if (i > 0 && outputs[i] == carried[i - 1] && type == body.inputs()[i].type() && !is_appended(i - 1)) continue;
      const int aside = writer_.add_temporary(type.bytes());
      writer_.add_copy(std::exchange(outputs[i], aside), aside);
    }
    for (int i = 0; i < op.carried; ++i) {
      Shape next = body.outputs()[1 + i].value.shape();
      if (is_appended(i)) next[0] += body.inputs()[1 + i].size(0);
      match(body.inputs()[1 + i].shape(), next, op.varying, define);
      match(node.types[i].shape, next, op.fresh, define);
    }
    add_define(std::move(define));
    for (int i = 0; i < op.carried; ++i) {
      if (is_appended(i)) {
        writer_.add_step(steps::Append{outputs[1 + i], carried[i]}, std::array{outputs[1 + i], carried[i]});
      } else if (outputs[1 + i] != carried[i]) {
        writer_.add_copy(outputs[1 + i], carried[i]);
      }
    }
    step.go_on = scalar_for(body.outputs()[0].value, outputs[0]);
    // By now the varying sizes are the next trip's, so a condition on them is read from where this trip left it.
    const std::set<std::string> varying = symbols_in(op.varying);
    const auto varies = [&](const std::string& name) { return varying.contains(name); };
    if (std::ranges::any_of(symbols_in(Shape{step.go_on.value}), varies)) step.go_on = {0, outputs[0], DType::boolean};
  }

  /// A block, after which the symbols that it binds are forgotten.
  int add_scope(const std::function<void()>& fill) {
    const Bindings outside = bound_;
    const int block = writer_.add_block(fill);
    bound_ = outside;
    return block;
  }

  void add_define(steps::Define define) {
    if (define.symbols.empty()) return;
    Bindings& hint = writer_.plan().hint;
    for (size_t i = 0; i < define.symbols.size(); ++i) {
      // A placeholder of 0 is no guide to tune by, so the symbol is left for a guess.
      if (const int64_t value = define.values[i].evaluate(hint); value > 0) {
        hint.emplace(*define.symbols[i].symbol_name(), value);
      }
    }
    writer_.add_step(std::move(define));
  }

  void note_bound(const Shape& symbols, std::span<const Condition> conditions) {
    Bindings& hint = writer_.plan().hint;
    for (const Dim& symbol : symbols) {
      const std::string& name = *symbol.symbol_name();
      if (!hint.contains(name)) guess(name, likely_count, conditions, hint);
      bound_[name] = hint[name];
    }
  }

  std::vector<Condition> take_decidable(std::vector<Condition>& pending) const {
    const auto waits = [&](const Condition& condition) { return !is_bound(symbols_in(condition), bound_); };
    const auto first = std::stable_partition(pending.begin(), pending.end(), waits);
    std::vector<Condition> decidable(first, pending.end());
    pending.erase(first, pending.end());
    return decidable;
  }

  void add_checks(std::vector<Condition>& pending) {
    steps::Check check{take_decidable(pending)};
    if (!check.conditions.empty()) writer_.add_step(std::move(check));
  }

  Buffers add_temporaries(const Types& types) {
    Buffers buffers;
    for (const Type& type : types) buffers.push_back(writer_.add_temporary(type.bytes()));
    return buffers;
  }

  int constant_buffer(int constant) {
    return writer_.add_buffer(Buffer::Storage::constant, constant, parts_->set().constants[constant].bytes);
  }

  Buffers outputs_;
  Types output_types_;
  SharedParts* parts_;
  Compiler* compiler_;
  std::vector<std::string> guessed_;
  const Layers* narrowed_;
  PlanWriter writer_;
  /// The symbols that have values when the step now being added runs.
  Bindings bound_;
};

}  // namespace

PlanSet make_plans(const Graph& portable, std::span<const Bindings> hints, Compiler& compiler, const Log& log,
                   std::span<const Bindings> untuned, const Layers& narrowed, Tuning tuning) {
  PlanSet set{compiler.target()};
  SharedParts parts(set);
  std::deque<Planner> planners;
  const auto add_plans = [&](std::span<const Bindings> some, Tuning own_tuning) {
    for (const Bindings& hint : some) {
      const GraphPtr lowered = compiler.lower(portable, hint);
      if (log.on_dump) log.on_dump(Dump::graph, "lowered for " + compiler.target(), to_string(*lowered));
      planners.emplace_back(parts, compiler, hint, narrowed).add_graph(*lowered, own_tuning);
    }
  };
  add_plans(hints, tuning);
  add_plans(untuned, Tuning::none);
  parts.implement(compiler, log);
  for (Planner& planner : planners) set.plans.push_back(planner.finish());
  return set;
}

}  // namespace ingot
