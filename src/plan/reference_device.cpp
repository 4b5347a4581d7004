#include "plan/reference_device.hpp"

#include <algorithm>

#include "graph/ops/custom.hpp"
#include "graph/ops/matrix.hpp"
#include "passes/fusion.hpp"
#include "plan/host_device.hpp"
#include "reference/reference.hpp"

namespace ingot {
namespace {

constexpr const char* target_name = "reference";

/// Matrix kernels read their operands from memory, where they are rounded. Reductions compute theirs.
Access access(const Node& anchor, size_t /*operand*/) {
  const Op& op = anchor.op;
  const bool reduces = op.as<ops::Reduce>() || op.as<ops::ArgReduce>() || op.as<ops::Softmax>() ||
                       op.as<ops::Normalize>() || op.as<ops::Pool>();
  return reduces ? Access::computed : Access::strided;
}

class ReferenceCompiler : public Compiler {
 public:
  std::string target() const override { return target_name; }

  GraphPtr lower(const Graph& portable, const Bindings& /*hint*/) const override {
    return fuse(portable, {.accepts = [](const Node& node) { return node.op.binds().empty(); },
                           .access = access,
                           .takes_epilogue = [](const Node& anchor) { return !anchor.op.as<ops::Attention>(); }});
  }

  bool computes(const Node& node) const override { return !node.op.as<ops::Custom>(); }
  void implement(std::span<Task> /*tasks*/, const Bindings& /*hint*/, const Log& /*log*/) override {}
};

class ReferenceTask : public LoadedTask {
 public:
  explicit ReferenceTask(Task task) : task_(std::move(task)) {}

  const Task& task() const { return task_; }

 private:
  Task task_;
};

class ReferenceQueue : public HostQueue {
  void run_call(const Call& call, const Bindings& bindings) override {
    run_on_reference(static_cast<const ReferenceTask*>(call.task)->task(), call.operands, bindings);
  }
};

class ReferenceDevice : public HostDevice {
 public:
  using HostDevice::HostDevice;

  std::string description() const override { return target_name; }
  std::string target() const override { return target_name; }

  std::unique_ptr<Compiler> make_compiler(const Log& /*log*/) override { return std::make_unique<ReferenceCompiler>(); }

  std::unique_ptr<LoadedTask> load(const Task& task, std::span<const void* const> /*fixed_inputs*/) override {
    return std::make_unique<ReferenceTask>(task);
  }

  std::unique_ptr<Queue> make_queue() override { return std::make_unique<ReferenceQueue>(); }
};

}  // namespace

std::shared_ptr<Device> open_reference_device(const MemoryOptions& memory) {
  return std::make_shared<ReferenceDevice>(memory);
}

void run_on_reference(const Task& task, std::span<void* const> operands, const Bindings& bindings) {
  std::vector<Tensor> inputs;
  for (const Type& type : task.inputs) {
    inputs.emplace_back(type.dtype, evaluate(type.shape, bindings), operands[inputs.size()], nullptr);
  }
  Bindings own_bindings = bindings;
  size_t operand = inputs.size();
  for (const Tensor& result : reference::evaluate(task.op, inputs, own_bindings)) {
    std::copy_n(result.bytes().data(), result.bytes().size(), static_cast<std::byte*>(operands[operand++]));
  }
}

}  // namespace ingot
