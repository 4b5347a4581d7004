#include "cpu/backend.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "base/error.hpp"
#include "base/pages.hpp"
#include "cpu/body.hpp"
#include "cpu/packed_weights.hpp"
#include "cpu/quantized_gemms.hpp"
#include "cpu/tiling.hpp"
#include "graph/ops/control.hpp"
#include "passes/fusion/fusion.hpp"
#include "passes/rules/token_packing.hpp"
#include "plan/host_device.hpp"

namespace ingot::cpu {
namespace {

constexpr std::string_view target_name = "cpu";

/// Its plans hold only Fused bodies, so one plan serves every instruction set.
class CpuCompiler final : public Compiler {
 public:
  explicit CpuCompiler(const Simd& simd) : simd_(simd) {}

  std::string target() const override { return std::string(target_name); }

  GraphPtr lower(const Graph& portable, const Bindings& hint) const override {
    Bindings sizes = hint;
    const GraphPtr packed = pack_tokens(portable, {.least_work_per_copy = 500}, sizes);
    std::vector<Rule> rules = quantized_rules();
    rules.push_back(rule("tile_reduction", tile_reduction));
    std::ranges::move(packed_weight_rules(), std::back_inserter(rules));
    const GraphPtr lowered = rewrite(packed ? *packed : portable, rules);
    return fuse(*lowered, {
                              .accepts = [&](const Node& node) { return accepts(simd_, node); },
                              .access = [](const Node&, size_t) { return Access::strided; },
                              .takes_epilogue = [](const Node&) { return true; },
                              .computes_by_element = false,
                          });
  }

  bool computes(const Node& node) const override { return node.op.as<ops::Fused>() != nullptr; }
  void implement(std::span<const PlanTasks> /*plans*/, const Log& /*log*/) override {}

 private:
  const Simd& simd_;
};

struct CpuTask final : LoadedTask {
  GraphPtr body;
  bool checks_overflow = false;
  std::set<std::string> symbols;
  std::optional<Array> weights;
  std::shared_ptr<void> weight_memory;
};

/// Lays packed weights end to end, so that small ones lie in huge pages too. A slab goes with the last weights in it.
class WeightMemory {
 public:
  std::shared_ptr<void> allocate(int64_t bytes) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<void> slab = slab_.lock();
    if (!slab || used_ + bytes > slab_bytes) {
      slab_ = slab = allocate_huge_pages(std::max(bytes, slab_bytes));
      used_ = 0;
    }
    std::byte* start = static_cast<std::byte*>(slab.get()) + used_;
    used_ += divide_up(bytes, alignment) * alignment;
    return {slab, start};
  }

 private:
  static constexpr int64_t slab_bytes = 32 * huge_page_bytes;
  static constexpr int64_t alignment = 256;

  std::mutex mutex_;
  std::weak_ptr<void> slab_;
  int64_t used_ = 0;
};

class CpuDevice final : public HostDevice, public std::enable_shared_from_this<CpuDevice> {
 public:
  CpuDevice(int threads, const Simd& simd, const MemoryOptions& memory)
      : HostDevice(memory), pool_(threads), simd_(simd) {}

  std::string description() const override {
    return text("CPU ({}, {} thread{})", simd_.name, pool_.size(), pool_.size() == 1 ? "" : "s");
  }
  std::string target() const override { return std::string(target_name); }
  std::unique_ptr<Compiler> make_compiler(const Log& /*log*/) override { return std::make_unique<CpuCompiler>(simd_); }
  std::unique_ptr<Queue> make_queue() override;

  int64_t items_at_a_time(int64_t bytes_of_item) const override {
    constexpr int64_t cache_of_thread = 4 << 20;
    return pool_.size() * divide_up(cache_of_thread, bytes_of_item);
  }

  bool packs(const Task& task, size_t input) const override {
    const auto* fused = task.op.as<ops::Fused>();
    return fused != nullptr && is_only_packed(*fused->body, fused->body->inputs()[input]);
  }

  std::unique_ptr<LoadedTask> load(const Task& task, std::span<const void* const> fixed_inputs) override {
    const auto* fused = task.op.as<ops::Fused>();
    require(fused != nullptr, "a plan for the CPU should hold fused ops, but this one holds {}", task.op.name());
    auto loaded = std::make_unique<CpuTask>();
    loaded->body = fused->body;
    loaded->checks_overflow = task.checks_overflow;
    task.op.collect_symbols(loaded->symbols);

    Program packing = empty_program();
    loaded->weights = pack_fixed_weights(packing, *fused->body, fixed_inputs, [&](const Ints& sizes) {
      loaded->weight_memory = allocate_weights(product(sizes) * bytes_of(DType::f32));
      return Array{Layout::dense(sizes), {.constant = loaded->weight_memory.get()}};
    });
    if (loaded->weights) run(packing, {}, allocate(packing.memory_bytes()).get());
    return loaded;
  }

  Program empty_program() const { return {simd_, pool_.size()}; }

  void run(const Program& program, std::span<void* const> operands, void* memory) {
    program.run(operands, static_cast<std::byte*>(memory), pool_);
  }

 private:
  std::shared_ptr<void> allocate_weights(int64_t bytes) {
    return budget().allocate(bytes, [this](int64_t size) { return weight_memory_.allocate(size); });
  }

  ThreadPool pool_;
  WeightMemory weight_memory_;
  const Simd& simd_;
};

/// Keeps each task's programs for the last two sizes that it had, since a batch's last slice may be a short one.
class CpuQueue final : public HostQueue {
 public:
  explicit CpuQueue(std::shared_ptr<CpuDevice> device) : device_(std::move(device)) {}

  void forget_tasks() override { planned_.clear(); }

 private:
  struct Planned {
    Ints symbol_values;
    std::optional<Program> program;
  };

  void run_call(const Call& call, const Bindings& bindings) override {
    const Program& program = program_for(static_cast<const CpuTask&>(*call.task), bindings);
    if (program.memory_bytes() > memory_bytes_) {
      memory_.reset();
      memory_bytes_ = 0;
      memory_ = device_->allocate(program.memory_bytes());
      memory_bytes_ = program.memory_bytes();
    }
    device_->run(program, call.operands, memory_.get());
  }

  const Program& program_for(const CpuTask& task, const Bindings& bindings) {
    symbol_values_.clear();
    for (const std::string& symbol : task.symbols) {
      const auto found = bindings.find(symbol);
      symbol_values_.push_back(found == bindings.end() ? 0 : found->second);
    }
    auto& [planned, earlier] = planned_[&task];
    if (planned.symbol_values != symbol_values_) std::swap(planned, earlier);
    if (!planned.program || planned.symbol_values != symbol_values_) {
      Program program = device_->empty_program();
      plan_body(program, *task.body, bindings, task.weights, task.checks_overflow);
      planned = {symbol_values_, std::move(program)};
    }
    return *planned.program;
  }

  std::shared_ptr<CpuDevice> device_;
  std::unordered_map<const CpuTask*, std::pair<Planned, Planned>> planned_;
  Ints symbol_values_;
  std::shared_ptr<void> memory_;
  int64_t memory_bytes_ = 0;
};

std::unique_ptr<Queue> CpuDevice::make_queue() { return std::make_unique<CpuQueue>(shared_from_this()); }

}  // namespace

std::shared_ptr<Device> open_device(int threads, const Simd& simd, const MemoryOptions& memory) {
  return std::make_shared<CpuDevice>(threads, simd, memory);
}

std::shared_ptr<Device> open_device(int threads, const MemoryOptions& memory) {
  if (instruction_sets().empty()) {
    fail(Fault::device, "the CPU device needs x86-64 with SSE4.2, or 64-bit Arm; here, use the reference device");
  }
  return open_device(threads, *instruction_sets().front(), memory);
}

}  // namespace ingot::cpu
