#include "engine/caches.hpp"

#include <algorithm>

#include "graph/ops/decoding.hpp"
#include "graph/ops/movement.hpp"
#include "passes/driver/copier.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/rules.hpp"
#include "plan/shapes.hpp"

namespace ingot {
namespace {

constexpr int64_t spare_rows = 256;
/// Shorter rows are too many to move one run at a time, and spare rows that are longer would waste much memory.
constexpr Bounds growing_row = {8, 1 << 14};

Dim product_after(const Shape& shape, size_t axis) { return product(std::span(shape).subspan(axis + 1)); }

/// Whether it only reshapes its input, or converts it between float types that a cache may be kept in.
bool passes_on(Value value) {
  const auto may_hold = [](DType dtype) { return is_float(dtype) && bits_of(dtype) >= 16; };
  return value.as<ops::Reshape>() ||
         (value.as<ops::Cast>() && may_hold(value.dtype()) && may_hold(value.input(0).dtype()));
}

/// The axis of `shape` that the update works along.
std::optional<size_t> axis_of(Value updated, const Shape& shape) {
  if (const auto* concat = updated.as<ops::Concat>()) {
    return updated.node->inputs.size() == 2 ? std::optional<size_t>(concat->axis) : std::nullopt;
  }
  for (size_t axis = 0; updated.as<ops::Write>() && updated.rank() == 2 && axis < shape.size(); ++axis) {
    if (product_after(shape, axis) == updated.size(1)) return axis;
  }
  return std::nullopt;
}

class CacheFinder {
 public:
  explicit CacheFinder(const Graph& graph) : graph_(graph), use_lists_(graph) {
    for (const Value input : graph.inputs()) symbols_.merge(symbols_in(input.shape()));
  }

  std::optional<KvCache> find(size_t output) const {
    const Value present = graph_.outputs()[output].value;
    Value updated = present;
    int casts = 0;
    for (; passes_on(updated); updated = updated.input(0)) casts += updated.as<ops::Cast>() ? 1 : 0;
    const Shape& shape = updated.as<ops::Concat>() ? updated.shape() : present.shape();
    const std::optional<size_t> axis = axis_of(updated, shape);
    if (!axis || casts > 1) return std::nullopt;

    KvCache cache = {.output = output, .updated = updated, .outer = product(std::span(shape).first(*axis))};
    cache.before = updated.as<ops::Concat>() ? updated.input(0).size(*axis) : shape[*axis];
    cache.after = shape[*axis];
    cache.inner = product_after(updated.as<ops::Concat>() ? updated.input(1).shape() : shape, *axis);
    const Value past = trace_back(cache, present.dtype());
    const auto input = std::ranges::find(graph_.inputs(), past);
    if (input == graph_.inputs().end() || past.dtype() != present.dtype() || !has_room(cache)) return std::nullopt;
    cache.input = input - graph_.inputs().begin();
    return cache;
  }

 private:
  /// What the update starts from, or null if something else reads that. Padding on the way sets `before`.
  Value trace_back(KvCache& cache, DType given) const {
    const auto* write = cache.updated.as<ops::Write>();
    const bool appends = write != nullptr && write->appends;
    for (Value value = cache.updated.input(0);; value = value.input(is_a(Function::select, value) ? 1 : 0)) {
      if (use_lists_.readers(*value.node).size() != 1 || use_lists_.is_output(*value.node)) return {};
      if (value.dtype() != given && value.dtype() != cache.updated.dtype()) return {};
      if (appends && only_lengthens(value, cache)) {
        cache.before = value.input(0).size(2);
      } else if (!passes_on(value) && !(appends && is_a(Function::select, value))) {
        return value;
      }
    }
  }

  static bool only_lengthens(Value value, const KvCache& cache) {
    const auto* pad = value.as<ops::Pad>();
    return pad != nullptr && pad->before == Shape(4, 0) && pad->after == Shape{0, 0, pad->after[2], 0} &&
           value.size(2) == cache.after && scalar_of(value.input(1)) == 0;
  }

  /// Whether its buffer can be made before the run.
  bool has_room(const KvCache& cache) const {
    const Dim& inner = cache.inner;
    const bool may_grow = known_at_most(growing_row.low, inner) && known_at_most(inner, growing_row.high);
    return std::ranges::includes(symbols_, symbols_in({cache.outer, cache.before, cache.after, inner})) &&
           cache.updated.type().is_tensor() && cache.updated.dtype() != DType::string &&
           bits_of(cache.updated.dtype()) >= 8 && (cache.before == cache.after || may_grow);
  }

  const Graph& graph_;
  UseLists use_lists_;
  std::set<std::string> symbols_;
};

/// The slots of a buffer that take the new rows. `inputs` stand for those of the update.
Value slots_in_buffer(const KvCache& cache, const Values& inputs) {
  Graph& graph = *inputs[1].node->graph;
  const auto number = [&](const Dim& size) { return sizes(graph, {size}, {}, DType::i32); };
  if (cache.updated.as<ops::Write>()) {
    const Value slots = inputs[1];
    if (cache.before == cache.after) return slots;
    return select(less(slots, 0), -1, slots + slots / number(cache.after) * number(cache.capacity() - cache.after));
  }
  const auto count = [&](const Dim& size) { return cast(iota(graph, size), DType::i32); };
  const Dim fresh = cache.after - cache.before;
  const Value starts = reshape(count(cache.outer), {cache.outer, 1}) * number(cache.capacity()) + number(cache.before);
  return reshape(starts + count(fresh), {cache.outer * fresh});
}

Value written_in_buffer(const KvCache& cache, Value buffer, const Values& inputs) {
  const Dim places = cache.outer * cache.capacity();
  buffer.node->graph->add_condition({places, Condition::Relation::at_most, INT32_MAX, "a cache has too many rows"});
  const Value slots = slots_in_buffer(cache, inputs);
  const Value rows = reshape(inputs.back(), {slots.size(0), cache.inner});
  return reshape(add_op(ops::Write{}, {reshape(buffer, {places, cache.inner}), slots, rows}), buffer.shape());
}

}  // namespace

Dim KvCache::capacity() const { return before == after ? after : round_up(after, spare_rows); }

std::vector<KvCache> find_caches(const Graph& graph) {
  const CacheFinder finder(graph);
  std::vector<KvCache> caches;
  for (size_t output = 0; output < graph.outputs().size(); ++output) {
    const std::optional<KvCache> cache = finder.find(output);
    if (cache && std::ranges::count(caches, cache->input, &KvCache::input) == 0) caches.push_back(*cache);
  }
  return caches;
}

GraphPtr with_caches_in_place(const Graph& graph, std::span<const KvCache> caches) {
  Graph changed;
  for (const Condition& condition : graph.conditions()) changed.add_condition(condition);
  std::vector<Values> copies(graph.nodes().size());
  for (const Value input : graph.inputs()) {
    const auto cache = std::ranges::find(caches, changed.inputs().size(), &KvCache::input);
    if (cache == caches.end()) {
      copies[input.node->id] = {changed.add_input(label_of(input), input.type())};
      continue;
    }
    changed.add_input(label_of(input), {cache->updated.dtype(), {cache->outer, cache->capacity(), cache->inner}});
    // All that reads this is about to be dead.
    copies[input.node->id] = {broadcast(scalar(changed, input.dtype(), 0), input.shape())};
  }

  Values states;
  const UseLists use_lists(graph);
  for (const Node* node : use_lists.nodes()) {
    if (!copies[node->id].empty()) continue;
    Values inputs;
    for (const Value input : node->inputs) inputs.push_back(copies[input.node->id][input.index]);
    changed.set_origins(node->origins);
    const auto cache = std::ranges::find(caches, node->result(), &KvCache::updated);
    if (cache == caches.end()) {
      copies[node->id] = changed.add(node->op, inputs).results();
      continue;
    }
    const Value buffer = changed.inputs()[cache->input];
    states.insert(states.end(), {buffer, written_in_buffer(*cache, buffer, inputs)});
    copies[node->id] = {reshape(slice(states.back(), 1, 0, cache->after), node->types[0].shape)};
  }

  changed.set_origins({});
  const Value committed = changed.add(ops::Commit{}, states).result();
  for (const auto& [label, value] : graph.outputs()) {
    const bool is_cache = std::ranges::count(caches, changed.outputs().size(), &KvCache::output) > 0;
    changed.add_output(label, is_cache ? committed : copies[value.node->id][value.index]);
  }
  return rewrite(changed, movement_rules());
}

}  // namespace ingot
