#include "engine/file/plan_checks.hpp"

#include <algorithm>

#include "engine/file/wire.hpp"
#include "graph/weights.hpp"

namespace ingot {
namespace {

void require_among(int64_t index, size_t count, std::string_view what) {
  require_well_formed(index >= 0 && static_cast<size_t>(index) < count, what);
}

void check_task(const Task& task) {
  Graph graph;
  Values inputs;
  for (const Type& type : task.inputs) inputs.push_back(graph.add_input(text("{}", inputs.size()), type));
  const size_t results = graph.add(task.op, inputs).types.size();
  require_well_formed(results == task.results.size() && task.fixed.size() == inputs.size(), "a task");
}

void check_operands(const std::vector<Task>& tasks, int task, const std::vector<int>& operands, size_t places) {
  require_among(task, tasks.size(), "a task's number");
  const Task& found = tasks[task];
  require_well_formed(operands.size() >= found.inputs.size() + found.results.size(), "a task's operands");
  for (const int operand : operands) require_among(operand, places, "a task's operands");
}

class StepChecker {
 public:
  StepChecker(const PlanSet& set, const Plan& plan) : set_(set), plan_(plan) {}

  void operator()(const steps::Calls& step) const {
    for (const Work& work : step.calls) check_operands(set_.tasks, work.task, work.operands, plan_.buffers.size());
  }
  void operator()(const steps::Host& step) const {
    check_operands(set_.host_tasks, step.work.task, step.work.operands, plan_.buffers.size());
  }
  void operator()(const steps::Copy& step) const { buffers({step.from, step.to}); }
  void operator()(const steps::Bind& step) const {
    buffers({step.from});
    require_well_formed(step.limits.empty() || step.limits.size() == step.symbols.size(), "a step");
  }
  void operator()(const steps::Define& step) const {
    require_well_formed(step.symbols.size() == step.values.size(), "a step");
  }
  void operator()(const steps::Check& /*step*/) const {}
  void operator()(const steps::Append& step) const { buffers({step.item, step.stack}); }

  void operator()(const steps::If& step) const {
    optional_buffers({step.condition.buffer});
    for (const int block : {step.then_block, step.else_block}) require_among(block, plan_.blocks.size(), "a branch");
  }

  void operator()(const steps::Loop& step) const {
    optional_buffers({step.most_trips.buffer, step.start.buffer, step.go_on.buffer, step.trip_number});
    buffers(step.stacks);
    require_among(step.body, plan_.blocks.size(), "a loop");
  }

  void buffers(const std::vector<int>& numbers) const {
    for (const int number : numbers) require_among(number, plan_.buffers.size(), "a buffer's number");
  }

 private:
  void optional_buffers(std::vector<int> numbers) const {
    std::erase(numbers, -1);
    buffers(numbers);
  }

  const PlanSet& set_;
  const Plan& plan_;
};

size_t places_in(Buffer::Storage storage, const Plan& plan, const PlanSet& set, const Graph& portable) {
  switch (storage) {
    case Buffer::Storage::input: return portable.inputs().size();
    case Buffer::Storage::output: return portable.outputs().size();
    case Buffer::Storage::constant: return set.constants.size();
    case Buffer::Storage::arena: return INT32_MAX;
    case Buffer::Storage::counter: return 2;
    case Buffer::Storage::pool: return std::min<size_t>(plan.pool_slots, plan.buffers.size());
  }
  return 0;
}

void check_plan(const Plan& plan, const PlanSet& set, const Graph& portable) {
  require_well_formed(!plan.blocks.empty() && plan.outputs.size() == portable.outputs().size(), "a plan");
  for (const Buffer& buffer : plan.buffers) {
    require_among(buffer.index, places_in(buffer.storage, plan, set, portable), "a buffer");
    require_well_formed(buffer.storage != Buffer::Storage::arena || buffer.lifetime.first >= 0, "a buffer's lifetime");
  }
  const StepChecker checker(set, plan);
  checker.buffers(plan.outputs);
  for (const Block& block : plan.blocks) {
    for (const Step& step : block) std::visit(checker, step);
  }
}

}  // namespace

void require_consistent(const PlanSet& set, const Graph& portable) {
  require_well_formed(!set.plans.empty(), "a set of plans");
  for (const std::vector<Task>* tasks : {&set.tasks, &set.host_tasks}) std::ranges::for_each(*tasks, check_task);
  const Weights weights = weights_in(portable);
  for (const Fixed& constant : set.constants) {
    const auto weight = weights.find(constant.weight);
    require_well_formed(constant.weight.empty() || weight != weights.end(), "a weight's name");
    const Dim bytes = constant.weight.empty() ? constant.value.byte_count() : weight->second.type.bytes();
    require_well_formed(constant.packed ? constant.bytes >= 0 : bytes == constant.bytes, "a constant's size");
  }
  for (const Packing& packing : set.packings) {
    check_operands(set.tasks, packing.task, packing.operands, set.constants.size());
  }
  for (const Plan& plan : set.plans) check_plan(plan, set, portable);
}

}  // namespace ingot
