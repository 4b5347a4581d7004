#include "generation/ports.hpp"

#include <algorithm>
#include <numeric>

#include "graph/build.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/decoding.hpp"
#include "passes/driver/copier.hpp"
#include "passes/driver/operands.hpp"
#include "plan/shapes.hpp"

namespace ingot::generation {
namespace {

std::optional<size_t> output_named(const Graph& graph, const std::string& name) {
  const auto found = std::ranges::find(graph.outputs(), name, &Graph::Output::label);
  return found == graph.outputs().end() ? std::nullopt : std::optional<size_t>(found - graph.outputs().begin());
}

Ports::Input classify(Value input, const Graph& graph, std::span<const KvCache> fixed_caches) {
  using enum Ports::Kind;
  const std::string& name = label_of(input);
  if (name == "input_ids" || name == "decoder_input_ids") return {input, tokens};
  if (name == "attention_mask" || name == "decoder_attention_mask") return {input, mask};
  if (name == "position_ids") return {input, positions};
  if (name == "cache_position") return {input, cache_position};
  if (name == "write_indices") return {input, earlier_count};
  if (name == "nonpad_kv_seqlen") return {input, total_count};
  if (name == "use_cache_branch") return {input, has_past};
  for (const KvCache& cache : fixed_caches) {
    if (graph.inputs()[cache.input] == input) return {input, state, cache.output};
  }
  for (const std::string_view prefix : {"past_key_values", "past"}) {
    const auto present =
        name.starts_with(prefix) ? output_named(graph, "present" + name.substr(prefix.size())) : std::nullopt;
    if (present) return {input, state, *present};
  }
  return {input, other};
}

void bind_size(const Dim& size, int64_t value, Bindings& bindings) {
  if (const std::string* name = size.symbol_name()) bindings[*name] = value;
}

void check_port(const Ports::Input& input, bool has_fixed_cache) {
  using enum Ports::Kind;
  const Value value = input.value;
  if (input.kind != tokens && input.kind != mask && input.kind != positions) return;
  require(value.rank() == 2, "input {} should be [batch, tokens], but is {}", quote(label_of(value)), value.type());
  const bool fits = value.size(1).symbol_name() || (input.kind == mask ? has_fixed_cache : value.size(1) == 1);
  if (!fits && value.size(1).is_constant()) {
    fail(Fault::unsupported, "input {} is {}: to generate text, export the model with a dynamic number of tokens",
         quote(label_of(value)), value.type());
  }
}

}  // namespace

Ports::Ports(const Graph& graph) : fixed_caches(find_caches(graph)) {
  std::erase_if(fixed_caches, [](const KvCache& cache) {
    return !cache.updated.as<ops::Write>() || cache.updated.as<ops::Write>()->appends;
  });
  for (const Value input : graph.inputs()) {
    check_port(inputs.emplace_back(classify(input, graph, fixed_caches)), !fixed_caches.empty());
  }
  const std::optional<size_t> found = output_named(graph, "logits");
  require(find(Kind::tokens) && found,
          R"(to generate text, a model needs the input "input_ids" and the output "logits")");
  logits = *found;

  // A state starts as short as it may be. Some exporters leave even its head size for the model's conditions to give.
  first_sizes = sizes_for(0, 1, 1);
  for (const Input& input : inputs) {
    for (int axis = 1; input.kind == Kind::state && axis < input.value.rank(); ++axis) {
      const std::string* name = input.value.size(axis).symbol_name();
      if (name != nullptr) guess(*name, axis == input.value.rank() - 2 ? 0 : 1, graph.conditions(), first_sizes);
    }
  }
}

Value Ports::find(Kind kind) const {
  const auto found = std::ranges::find(inputs, kind, &Input::kind);
  return found == inputs.end() ? Value() : found->value;
}

Bindings Ports::sizes_for(int64_t earlier, int64_t fresh, int64_t room) const {
  Bindings bindings = first_sizes;
  for (const auto& [value, kind, present] : inputs) {
    if (kind == Kind::other || kind == Kind::has_past || value.rank() == 0) continue;
    bind_size(value.size(0), 1, bindings);
    if (kind == Kind::earlier_count || kind == Kind::total_count) continue;
    const bool grows = kind == Kind::state && std::ranges::count(fixed_caches, present, &KvCache::output) == 0;
    if (grows && value.rank() > 2) bind_size(value.size(-2), earlier, bindings);
    if (kind != Kind::state) bind_size(value.size(-1), kind == Kind::mask ? earlier + fresh : fresh, bindings);
  }
  for (const KvCache& cache : fixed_caches) bind_size(cache.after, room, bindings);
  return bindings;
}

Tensor Ports::fill(const Input& input, int64_t earlier, std::span<const int32_t> tokens, int64_t room) const {
  Ints elements(tokens.begin(), tokens.end());
  const int64_t total = earlier + std::ssize(tokens);
  if (input.kind == Kind::mask) elements.assign(total, 1);
  if (input.kind == Kind::mask && !fixed_caches.empty())
    elements.resize(input.value.size(1).evaluate(sizes_for(earlier, std::ssize(tokens), room)));
  if (input.kind == Kind::earlier_count) elements = {earlier};
  if (input.kind == Kind::total_count) elements = {total};
  if (input.kind == Kind::has_past) elements = {earlier > 0 ? 1 : 0};
  if (input.kind == Kind::positions || input.kind == Kind::cache_position)
    std::iota(elements.begin(), elements.end(), earlier);
  Ints shape(input.value.rank(), 1);
  if (!shape.empty()) shape.back() = std::ssize(elements);
  return Tensor::from_integers(input.value.dtype(), shape, elements);
}

GraphPtr with_past(const GraphPtr& graph) {
  const Value flag = Ports(*graph).find(Ports::Kind::has_past);
  if (!flag) return graph;
  Copier copier(*graph);
  const UseLists use_lists(*graph);
  for (const Node* node : use_lists.nodes()) {
    const auto* branch = node->op.as<ops::If>();
    if (branch != nullptr && behind_views(node->inputs[0]) == flag) {
      const Values arguments(node->inputs.begin() + 1, node->inputs.end());
      copier.set(*node, inline_graph(copier.target(), *branch->then_branch, copier[arguments]));
    } else {
      copier.copy(*node);
    }
  }
  return copier.finish();
}

}  // namespace ingot::generation
