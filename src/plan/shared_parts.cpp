#include "plan/shared_parts.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/sources.hpp"

namespace ingot {
namespace {

// An Op compares the graphs in its fields by identity. Two Fused ops do the same work if their bodies match node for
// node, whatever the origins and the labels.

uint64_t hash_work(const Op& op) {
  const auto* fused = op.as<ops::Fused>();
  if (fused == nullptr) return op.hash();
  uint64_t hash = 0;
  for (const Node& node : fused->body->nodes()) {
    if (!node.op.as<ops::Input>()) hash = hash_combine(hash, node.op.hash());
  }
  return hash;
}

bool same_place(Value a, Value b) { return a.node->id == b.node->id && a.index == b.index; }

bool same_node(const Node& a, const Node& b) {
  if (a.op.as<ops::Input>() && b.op.as<ops::Input>()) return a.types == b.types;
  return a.op == b.op && std::equal(a.inputs.begin(), a.inputs.end(), b.inputs.begin(), b.inputs.end(), same_place);
}

bool same_work(const Op& a, const Op& b) {
  if (!a.as<ops::Fused>() || !b.as<ops::Fused>()) return a == b;
  const Graph& x = *a.as<ops::Fused>()->body;
  const Graph& y = *b.as<ops::Fused>()->body;
  const auto same_output = [](const Graph::Output& p, const Graph::Output& q) { return same_place(p.value, q.value); };
  return std::equal(x.nodes().begin(), x.nodes().end(), y.nodes().begin(), y.nodes().end(), same_node) &&
         std::equal(x.outputs().begin(), x.outputs().end(), y.outputs().begin(), y.outputs().end(), same_output);
}

uint64_t hash_task(const Task& task) {
  uint64_t hash = hash_work(task.op);
  for (const Type& type : task.inputs) {
    for (const Dim& size : type.shape) hash = hash_combine(hash, size.hash());
  }
  return hash;
}

bool same_task(const Task& a, const Task& b) {
  return a.inputs == b.inputs && a.results == b.results && a.fixed == b.fixed &&
         a.checks_overflow == b.checks_overflow && same_work(a.op, b.op);
}

/// Large constants count by where they lie, since reading them all would cost more than it saves.
bool counts_by_contents(const Tensor& value) { return value.byte_count() <= 4096; }

uint64_t hash_constant(const Tensor& value) {
  return counts_by_contents(value) ? hash_bytes(value.bytes()) : std::hash<const void*>()(value.identity());
}

bool same_constant(const Tensor& a, const Tensor& b) {
  if (a.byte_count() != b.byte_count()) return false;
  return a.identity() == b.identity() || (counts_by_contents(a) && std::ranges::equal(a.bytes(), b.bytes()));
}

}  // namespace

bool is_static(const Task& task) {
  std::set<std::string> symbols;
  task.op.collect_symbols(symbols);
  for (const Types* types : {&task.inputs, &task.results}) {
    for (const Type& type : *types) {
      for (const Dim& size : type.shape) size.collect_symbols(symbols);
    }
  }
  return symbols.empty();
}

int SharedParts::add_task(Task task) {
  const uint64_t hash = hash_task(task);
  for (auto [entry, end] = tasks_by_hash_.equal_range(hash); entry != end; ++entry) {
    if (!same_task(set_->tasks[entry->second], task)) continue;
    ++uses_[entry->second];
    return entry->second;
  }
  uses_.push_back(1);
  set_->tasks.push_back(std::move(task));
  return tasks_by_hash_.emplace(hash, set_->tasks.size() - 1)->second;
}

int SharedParts::add_host_task(Task task) {
  set_->host_tasks.push_back(std::move(task));
  return static_cast<int>(set_->host_tasks.size()) - 1;
}

int SharedParts::add_constant(const Tensor& value) {
  const uint64_t hash = hash_constant(value);
  for (auto [entry, end] = constants_by_hash_.equal_range(hash); entry != end; ++entry) {
    if (same_constant(set_->constants[entry->second].value, value)) return entry->second;
  }
  set_->constants.push_back({value.byte_count(), false, value});
  return constants_by_hash_.emplace(hash, set_->constants.size() - 1)->second;
}

int SharedParts::add_weight(const std::string& name, const Type& type) {
  const auto [entry, is_new] = weights_by_name_.try_emplace(name, set_->constants.size());
  if (is_new) set_->constants.push_back({.bytes = type.bytes().constant(), .weight = name});
  return entry->second;
}

int SharedParts::add_packed(const Dim& bytes) {
  set_->constants.push_back({bytes.constant(), true});
  return static_cast<int>(set_->constants.size()) - 1;
}

std::vector<int> SharedParts::add_packing(Task task, const std::vector<int>& inputs, const Origins& origins) {
  // A kernel may read a fixed input early, and here the kernel before it may still be writing that.
  task.fixed.assign(inputs.size(), false);
  const int index = add_task(std::move(task));
  const auto [entry, is_new] = packed_results_.try_emplace({index, inputs});
  std::vector<int>& results = entry->second;
  if (is_new) {
    for (const Type& type : set_->tasks[index].results) results.push_back(add_packed(type.bytes()));
    Packing& packing = set_->packings.emplace_back(Packing{index, inputs, origins});
    packing.operands.insert(packing.operands.end(), results.begin(), results.end());
  }
  return results;
}

void SharedParts::end_plan(const Bindings& hint, Tuning tuning, const std::vector<std::string>& guessed,
                           bool has_routines) {
  plans_.push_back({set_->tasks.size(), hint, tuning, guessed});
  if (!has_routines) return;
  std::erase_if(tasks_by_hash_, [&](const auto& entry) { return !is_static(set_->tasks[entry.second]); });
}

void SharedParts::implement(Compiler& compiler, const Log& log) {
  std::vector<PlanTasks> plans;
  size_t first = 0;
  for (const auto& [end, hint, tuning, guessed] : plans_) {
    plans.push_back({std::span(set_->tasks).subspan(first, end - first), std::span(uses_).subspan(first, end - first),
                     hint, tuning, guessed});
    first = end;
  }
  compiler.implement(plans, log);
  for (Packing& packing : set_->packings) {
    for (const Dim& bytes : set_->tasks[packing.task].routine.scratch) packing.operands.push_back(add_packed(bytes));
  }
}

}  // namespace ingot
