#include "engine/fake_device.hpp"

#include <algorithm>
#include <cstring>

#include "passes/fusion/fusion.hpp"
#include "plan/cost.hpp"
#include "plan/host_device.hpp"
#include "plan/reference_device.hpp"

namespace ingot {
namespace {

constexpr std::byte rubbish{0xAB};

class FakeCompiler : public Compiler {
 public:
  explicit FakeCompiler(FakeDevice::Settings settings) : settings_(std::move(settings)) {}

  std::string target() const override { return settings_.target; }
  bool is_for_host() const override { return !settings_.target.starts_with("sm_"); }

  GraphPtr lower(const Graph& portable, const Bindings& /*hint*/) const override {
    return fuse(portable, {[this](const Node& node) { return computes(node); },
                           [](const Node&, size_t) { return Access::dense; }, [](const Node&) { return true; }});
  }

  bool computes(const Node& node) const override { return !settings_.declined.contains(node.op.name()); }

  bool makes_routines() const override { return true; }

  void implement(std::span<const PlanTasks> plans, const Log& log) override {
    for (const PlanTasks& plan : plans) implement_plan(plan.tasks, plan.hint, log);
  }

  static void implement_plan(std::span<Task> tasks, const Bindings& hint, const Log& log) {
    log.progress("tuning", 0, std::ssize(tasks));
    for (Task& task : tasks) {
      const Dim bytes = task.results.at(0).bytes();
      const TensorMapRecipe map{{0, 16}, DType::f16, {bytes, 2}, {bytes}, {8, 1}, {1, 1}, 128};
      const Launch launch{std::make_shared<Kernel>(Kernel{"fake", std::string(fake_kernel_image), 11000, 128}),
                          {ceil_div(bytes, 128), 1, 1},
                          {Address{0, bytes}, SizeArgument{bytes, true}, map}};
      const Condition as_tuned{bytes, Condition::Relation::equal, bytes.evaluate(hint)};
      task.routine = {{{"tuned", {as_tuned}, {launch}}, {"general", {}, {launch, launch}}}, {bytes}};
    }
  }

 private:
  FakeDevice::Settings settings_;
};

struct FakeTask : LoadedTask {
  FakeTask(Task task, std::span<const void* const> fixed) : task(std::move(task)), fixed(fixed.begin(), fixed.end()) {}

  Task task;
  std::vector<const void*> fixed;
};

class FakeQueue : public HostQueue {
 public:
  explicit FakeQueue(FakeDevice& device) : device_(&device) {}

  uint64_t begin_run(Stream /*stream*/) override { return device_->settings.is_captured ? 1 : 0; }

  void run(const void* site, std::span<const Call> calls, const Bindings& bindings, Stream stream) override {
    ++device_->counts.segments;
    if (!device_->settings.idle) HostQueue::run(site, calls, bindings, stream);
  }

 private:
  void run_call(const Call& call, const Bindings& bindings) override {
    ++device_->counts.calls;
    const auto& loaded = static_cast<const FakeTask&>(*call.task);
    const Task& task = loaded.task;
    Ints sizes;
    for (const Type& type : task.inputs) sizes.push_back(type.bytes().evaluate(bindings));
    for (const Type& type : task.results) sizes.push_back(type.bytes().evaluate(bindings));
    sizes.push_back(task.routine.scratch.at(0).evaluate(bindings));
    require(call.operands.size() == sizes.size(), "a call has the wrong number of operands");

    std::vector<void*> operands;
    for (size_t i = 0; i < sizes.size(); ++i) {
      const auto start = reinterpret_cast<uintptr_t>(call.operands[i]);
      require(start % 16 == 0, "operand {} is not aligned", i);
      const bool is_fixed = i < task.fixed.size() && task.fixed[i] && sizes[i] > 0;
      require(!is_fixed || loaded.fixed[i] == call.operands[i], "a fixed input moved");
      for (size_t other = 0; i >= task.inputs.size() && other < i; ++other) {
        const auto other_start = reinterpret_cast<uintptr_t>(call.operands[other]);
        if (start == other_start && i == task.inputs.size() && operation_of(task).ends_with("write")) continue;
        require(std::min(start + sizes[i], other_start + sizes[other]) <= std::max(start, other_start),
                "operands {} and {} overlap", other, i);
      }
      operands.push_back(device_->reach(call.operands[i], sizes[i]));
    }
    std::fill_n(static_cast<std::byte*>(operands.back()), sizes.back(), rubbish);
    run_on_reference(task, operands, bindings);
  }

  FakeDevice* device_;
};

}  // namespace

int64_t FakeDevice::bytes_in_use() const {
  int64_t bytes = 0;
  for (const auto& [address, block] : *blocks_) bytes += std::ssize(block);
  return bytes;
}

std::byte* FakeDevice::reach(const void* address, int64_t bytes) const {
  auto block = blocks_->upper_bound(reinterpret_cast<uintptr_t>(address));
  require(block != blocks_->begin(), "an address is not the device's");
  --block;
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - block->first;
  require(offset + bytes <= block->second.size(), "an access is outside the device's allocations");
  return block->second.data() + offset;
}

bool FakeDevice::can_run(const std::string& target, std::span<const Task> /*tasks*/) const {
  return target == settings.target;
}

std::unique_ptr<Compiler> FakeDevice::make_compiler(const Log& /*log*/) {
  ++counts.compilers;
  return std::make_unique<FakeCompiler>(settings);
}

std::shared_ptr<void> FakeDevice::allocate(int64_t bytes) {
  if (++counts.allocations == settings.failing_allocation) fail(Fault::memory, "the fake GPU is out of memory");
  const uintptr_t address = next_address_;
  next_address_ += (bytes / 256 + 2) * 256;
  (*blocks_)[address].assign(bytes, rubbish);
  return {reinterpret_cast<void*>(address),  // It must point nowhere.
          [blocks = blocks_, address](void*) { blocks->erase(address); }};
}

void FakeDevice::copy(void* to, const void* from, int64_t bytes, CopyKind kind, Stream /*stream*/) {
  ++counts.copies;
  if (kind != CopyKind::within_device) ++counts.waits;
  std::memcpy(kind == CopyKind::to_host ? to : reach(to, bytes),
              kind == CopyKind::to_device ? from : reach(from, bytes), bytes);
}

void FakeDevice::write_word(void* to, uint32_t word, Stream /*stream*/) {
  std::memcpy(reach(to, sizeof word), &word, sizeof word);
}

std::vector<double> FakeDevice::time(const std::function<void()>& enqueue, int repeats, Stream stream) {
  return open_reference_device()->time(enqueue, repeats, stream);
}

std::unique_ptr<LoadedTask> FakeDevice::load(const Task& task, std::span<const void* const> fixed_inputs) {
  return std::make_unique<FakeTask>(task, fixed_inputs);
}

std::unique_ptr<Queue> FakeDevice::make_queue() { return std::make_unique<FakeQueue>(*this); }

}  // namespace ingot
