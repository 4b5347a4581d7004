#include "cuda/trial_runner.hpp"

#include <algorithm>

#include "cuda/closeness.hpp"
#include "cuda/lowering/lowering.hpp"
#include "cuda/tactics/tactic.hpp"
#include "cuda/trial_inputs.hpp"
#include "graph/build.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/decoding.hpp"
#include "graph/ops/ordering.hpp"
#include "reference/reference.hpp"

namespace ingot::cuda {
namespace {

constexpr int64_t guard_bytes = 1024;
constexpr std::byte poison{0xff};

/// Copies `words` of 8 bytes. It lets the next kernel start at once, but writes only 50 microseconds later.
Task slow_copy(const Toolchain& toolchain, const Dim& words, const Bindings& sizes) {
  Graph graph;
  graph.add_output("", add_op(ops::Reinterpret{DType::f64}, {graph.add_input("", {DType::i64, {words}})}));
  const GraphPtr lowered = lower(graph, toolchain.architecture(), sizes);
  const Node& node = *lowered->outputs().front().value.node;
  Task task = {node.op, {node.inputs[0].type()}, node.types, {false}};
  const Job job(task, toolchain.architecture(), sizes);
  Program program = propose(job).front().write(Indices::narrow);
  program.source.insert(0,
                        "#include \"common/grid.cuh\"\n"
                        "#define wait_for_prerequisite_grids() (wait_for_prerequisite_grids(), __nanosleep(50000))\n");
  KernelBatch batch(toolchain);
  batch.add(program);
  batch.compile({});
  require(batch.failure(program).empty(), "{}", batch.failure(program));
  task.routine.variants = {{"slow copy", {}, batch.launches(program)}};
  return task;
}

}  // namespace

TrialRunner::TrialRunner(Device& device, const Toolchain& toolchain, const Trial& trial)
    : device_(&device), toolchain_(&toolchain), trial_(&trial) {
  const std::vector<Tensor> inputs = trial_inputs(trial.task);
  expected_ = reference::evaluate(trial.task.op, inputs, sizes_);
  for (const Tensor& input : inputs) add_operand({input.bytes().begin(), input.bytes().end()});
  for (const Tensor& result : expected_) {
    std::vector contents(result.bytes().size() + 2 * guard_bytes, poison);
    if (const Value output = trial.task.op.as<ops::Fused>()->body->outputs().front().value; output.as<ops::Write>())
      std::ranges::copy(input_behind(output.input(0), inputs).bytes(), contents.begin() + guard_bytes);
    add_operand(std::move(contents));
  }
  for (const int64_t bytes : evaluate(trial.scratch, sizes_)) scratch_.push_back(device.allocate(bytes));
}

void TrialRunner::add_operand(std::vector<std::byte> contents) {
  const std::string words = text("words{}", operands_.size());
  const int64_t bytes = std::ssize(contents);
  sizes_[words] = bytes / 8;
  operands_.push_back({std::move(contents), device_->allocate(bytes), device_->allocate(bytes),
                       device_->load(slow_copy(*toolchain_, Dim::symbol(words), sizes_), {})});
  upload(operands_.back().source.get(), operands_.back().contents);
}

void TrialRunner::spoil(Value input, int64_t first, int64_t count) {
  const Values& inputs = input.node->graph->inputs();
  Operand& operand = operands_.at(std::ranges::find(inputs, input) - inputs.begin());
  const int64_t bytes = bits_of(input.dtype()) / 8;
  std::fill_n(operand.contents.begin() + first * bytes, count * bytes, std::byte{0xff});
  upload(operand.source.get(), operand.contents);
}

void TrialRunner::upload(void* to, std::span<const std::byte> bytes) {
  device_->copy(to, bytes.data(), std::ssize(bytes), CopyKind::to_device, nullptr);
}

// A kernel that reads too early gets poison, and what it writes too early is lost.
void TrialRunner::run(const LoadedTask& task, const std::vector<bool>& fixed, bool backward) {
  std::vector<Call> calls;
  Call call = {&task};
  for (size_t i = 0; i < operands_.size(); ++i) {
    const Operand& operand = operands_[i];
    const bool is_input = i < fixed.size();
    std::vector<std::byte> before = operand.contents;
    if (!(is_input && fixed[i]) && before.size() >= 8) {
      std::fill_n(before.begin(), before.size() / 8 * 8, poison);
      calls.push_back({operand.slow_copy.get(), {operand.source.get(), operand.memory.get()}});
    }
    upload(operand.memory.get(), before);
    call.operands.push_back(static_cast<std::byte*>(operand.memory.get()) + (is_input ? 0 : guard_bytes));
  }
  for (const std::shared_ptr<void>& buffer : scratch_) call.operands.push_back(buffer.get());
  // Launches at odd positions go backward.
  if (calls.size() % 2 != backward) calls.push_back(Call(calls.back()));
  calls.push_back(call);
  const std::unique_ptr<Queue> queue = device_->make_queue();
  queue->run(nullptr, calls, sizes_, nullptr);
  device_->synchronize(nullptr);
}

testing::AssertionResult TrialRunner::check_results() {
  for (size_t i = 0; i < expected_.size(); ++i) {
    const Operand& operand = operands_[trial_->task.inputs.size() + i];
    std::vector<std::byte> after(operand.contents.size());
    device_->copy(after.data(), operand.memory.get(), std::ssize(after), CopyKind::to_host, nullptr);
    if (std::count(after.begin(), after.begin() + guard_bytes, poison) != guard_bytes ||
        std::count(after.end() - guard_bytes, after.end(), poison) != guard_bytes) {
      return testing::AssertionFailure() << "it writes outside result " << i;
    }
    const Tensor got(expected_[i].dtype(), expected_[i].shape(), after.data() + guard_bytes, nullptr);
    if (testing::AssertionResult verdict = is_close(got, expected_[i], trial_->tolerance); !verdict) return verdict;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult TrialRunner::check(const Variation& variation, const std::vector<Launch>& launches) {
  Task task = trial_->task;
  task.routine.variants = {{variation.name, {}, launches}};
  try {
    const std::unique_ptr<LoadedTask> loaded = device_->load(task, {});
    for (const bool backward : {false, true}) {
      run(*loaded, variation.fixed, backward);
      if (testing::AssertionResult verdict = check_results(); !verdict)
        return verdict << (backward ? ", going backward" : ", going forward");
    }
  } catch (const Error& error) {
    return testing::AssertionFailure() << error.what();
  }
  return testing::AssertionSuccess();
}

}  // namespace ingot::cuda
