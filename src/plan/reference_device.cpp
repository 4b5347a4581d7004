#include "plan/reference_device.hpp"

#include <algorithm>
#include <limits>

#include "graph/build.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/custom.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/ordering.hpp"
#include "passes/driver/copier.hpp"
#include "passes/fusion/fusion.hpp"
#include "plan/host_device.hpp"
#include "reference/reference.hpp"

namespace ingot {
namespace {

constexpr const char* target_name = "reference";

/// Matrix kernels read their operands from memory, where they are rounded. Reductions compute theirs.
Access access(const Node& anchor, size_t /*operand*/) {
  return anchor.op.reduced_axes() || anchor.op.as<ops::Pool>() ? Access::computed : Access::strided;
}

/// To 11 significant bits, halves away from zero. What is not finite stays as it is.
Value rounded_to_tf32(Value x) {
  constexpr double half_of_last_place = 0x1000;
  constexpr double kept_bits = 0xffffe000;
  const Value bits =
      apply(Function::bit_and, add_op(ops::Reinterpret{DType::u32}, {x}) + half_of_last_place, kept_bits);
  return select(less(abs(x), std::numeric_limits<double>::infinity()), add_op(ops::Reinterpret{DType::f32}, {bits}), x);
}

/// Rounds the operands that a GPU gives to its tensor cores. Depthwise convolutions and recurrences do not use those.
GraphPtr with_tf32_operands(const Graph& graph) {
  const UseLists use_lists(graph);
  Copier copier(graph);
  for (const Node* node : use_lists.nodes()) {
    Values inputs = copier[node->inputs];
    const bool uses_tensor_cores = !is_depthwise(*node) && !node->op.as<ops::Recurrent>();
    copier.target().set_origins(node->origins);
    for (Value& input : std::span(inputs).first(uses_tensor_cores ? node->op.traits().multiplied_inputs : 0)) {
      if (input.dtype() == DType::f32) input = rounded_to_tf32(input);
    }
    copier.copy(*node, with_nested_graphs(node->op, with_tf32_operands), std::move(inputs));
  }
  return copier.finish();
}

class ReferenceCompiler : public Compiler {
 public:
  std::string target() const override { return target_name; }

  GraphPtr lower(const Graph& portable, const Bindings& /*hint*/) const override {
    const GraphPtr rounded = uses_tf32_ ? with_tf32_operands(portable) : nullptr;
    return fuse(rounded ? *rounded : portable,
                {.accepts = [](const Node& node) { return node.op.binds().empty(); },
                 .access = access,
                 .takes_epilogue = [](const Node& anchor) { return !anchor.op.as<ops::Attention>(); }});
  }

  bool computes(const Node& node) const override { return !node.op.as<ops::Custom>(); }
  void implement(std::span<const PlanTasks> /*plans*/, const Log& /*log*/) override {}

  bool use_tensor_cores(DType operands) override {
    uses_tf32_ |= operands == DType::f32;
    return true;
  }

 private:
  bool uses_tf32_ = false;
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
  const auto* fused = task.op.as<ops::Fused>();
  for (const Tensor& result : fused ? reference::evaluate_body(*fused->body, inputs, bindings, task.checks_overflow)
                                    : reference::evaluate(task.op, inputs, own_bindings)) {
    std::copy_n(result.bytes().data(), result.bytes().size(), static_cast<std::byte*>(operands[operand++]));
  }
}

}  // namespace ingot
