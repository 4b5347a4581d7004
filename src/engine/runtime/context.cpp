#include "engine/runtime/context.hpp"

#include "engine/describe.hpp"
#include "engine/runtime/runner.hpp"
#include "engine/variants.hpp"

namespace ingot {
namespace {

/// Enough for a GPU to have recorded its graphs and raised its clock.
constexpr int gpu_warm_up_runs = 20;

/// Runs again and again on inputs and outputs that stay on the device.
class BenchmarkRun {
 public:
  BenchmarkRun(Runner& runner, const std::vector<Tensor>& inputs, int repeats)
      : runner_(&runner),
        inputs_(runner.stage_inputs(inputs)),
        outputs_(runner.engine().outputs().size()),
        allocator_(
            [&runner](size_t output, const Ints&, int64_t bytes) { return runner.staged_output(output, bytes); }) {
    require(repeats > 0, "the number of runs must be positive, but is {}", repeats);
    const int warm_up_runs = runner.device().is_host() ? 1 : std::clamp(repeats, 3, gpu_warm_up_runs);
    // The first run waits, so that any overflow is mended before the timing.
    runner.begin_call();
    runner.execute({inputs_, outputs_, runner.own_stream(), &allocator_});
    for (int i = 1; i < warm_up_runs; ++i) run();
  }

  void run(const WorkObserver* observer = nullptr) {
    runner_->enqueue({inputs_, outputs_, runner_->own_stream(), &allocator_, observer});
  }

 private:
  Runner* runner_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
  OutputAllocator allocator_;
};

/// The kernels of several runs, in the order first seen, each with its median time.
class Profile {
 public:
  void record(const WorkItem& item, const Bindings& bindings, double milliseconds) {
    const KernelDescription kernel = describe_kernel(item, bindings);
    const auto [entry, is_new] = rows_by_work_.try_emplace(item.work, rows_.size());
    if (is_new) rows_.push_back({kernel, run_});
    Row& row = rows_[entry->second];
    // A loop's later trips add to its first.
    if (!is_new && row.first_run == run_) {
      row.kernel.flops += kernel.flops;
      row.kernel.bytes += kernel.bytes;
    }
    row.times.resize(run_ - row.first_run + 1);
    row.times.back() += milliseconds;
  }

  void end_run() { ++run_; }

  std::vector<KernelDescription> kernels() {
    std::vector<KernelDescription> kernels;
    for (Row& row : rows_) {
      std::sort(row.times.begin(), row.times.end());
      row.kernel.milliseconds = row.times[row.times.size() / 2];
      kernels.push_back(row.kernel);
    }
    return kernels;
  }

 private:
  struct Row {
    KernelDescription kernel;
    int first_run = 0;
    std::vector<double> times;
  };

  int run_ = 0;
  std::vector<Row> rows_;
  std::map<const Work*, size_t> rows_by_work_;
};

}  // namespace

Context::Context(const Engine& engine) : runner_(std::make_unique<Runner>(engine)) {}
Context::~Context() = default;

Runner& Context::own() {
  if (engine().is_deferred()) {
    fail(Fault::unsupported,
         "the inputs decide ranks or axes, so this engine is planned when it runs on tensors in host memory: for "
         "anything else, give those inputs when building");
  }
  latest_ = nullptr;
  return *runner_;
}

Runner& Context::runner_for(const std::vector<Tensor>& inputs) {
  const bool may_vary = engine().source() && !runner_->has_states();
  const auto variant = may_vary ? engine().variants().find(engine(), inputs, runner_->log()) : nullptr;
  if (!variant) return own();
  latest_ = nullptr;
  // The engine has forgotten those that only this context holds.
  std::erase_if(variants_, [](const auto& entry) { return entry.first.use_count() == 1; });
  std::unique_ptr<Runner>& runner = variants_[variant];
  if (!runner) runner = std::make_unique<Runner>(*variant);
  runner->set_log(runner_->log().on_message);
  runner->set_cancellation(is_cancelled_);
  latest_ = runner.get();
  return *latest_;
}

const Engine& Context::engine() const { return runner_->engine(); }
void Context::set_input_shape(size_t input, std::span<const int64_t> shape) { own().set_input_shape(input, shape); }
const Ints& Context::output_shape(size_t output) { return own().output_shape(output); }
void Context::set_log(std::function<void(Severity, const std::string&)> log) { runner_->set_log(std::move(log)); }
void Context::wait() { runner_->wait(); }
void Context::check() { runner_->check(); }
void Context::use_arena(void* memory, int64_t bytes) { own().use_arena(memory, bytes); }

void Context::set_cancellation(const std::function<bool()>& is_wanted) {
  is_cancelled_ = is_wanted;
  runner_->set_cancellation(is_wanted);
}

int64_t Context::arena_bytes() {
  latest().begin_call();
  return latest().shaped().arena.bytes;
}

void Context::enqueue(std::span<const void* const> inputs, std::span<void* const> outputs, Stream stream,
                      const OutputAllocator& allocator) {
  own().begin_call();
  runner_->enqueue({inputs, outputs, stream, &allocator});
}

void Context::execute(std::span<const void* const> inputs, std::span<void* const> outputs, Stream stream,
                      const OutputAllocator& allocator) {
  own().begin_call();
  runner_->execute({inputs, outputs, stream, &allocator});
}

std::vector<Tensor> Context::run(const std::vector<Tensor>& inputs) {
  Runner& runner = runner_for(inputs);
  Device& device = runner.device();
  std::vector<Tensor> results(engine().outputs().size());
  std::vector<void*> addresses(results.size());
  const OutputAllocator allocator = [&](size_t output, const Ints& shape, int64_t bytes) {
    const Tensor& result = results[output] = Tensor(runner.engine().outputs()[output].type.dtype, shape);
    return addresses[output] = device.is_host() ? result.bytes().data() : runner.staged_output(output, bytes);
  };
  const Stream stream = runner.own_stream();
  const std::vector<const void*> staged = runner.stage_inputs(inputs);
  runner.begin_call();
  runner.execute({staged, std::vector<void*>(results.size()), stream, &allocator});
  if (!device.is_host()) {
    for (size_t i = 0; i < results.size(); ++i) download(device, addresses[i], results[i], stream);
  }
  return results;
}

std::vector<double> Context::time(const std::vector<Tensor>& inputs, int repeats) {
  Runner& runner = runner_for(inputs);
  BenchmarkRun benchmark_run(runner, inputs, repeats);
  std::vector<double> times = runner.device().time([&] { benchmark_run.run(); }, repeats, runner.own_stream());
  runner.wait();
  return times;
}

std::vector<KernelDescription> Context::profile(const std::vector<Tensor>& inputs, int repeats) {
  Runner& runner = runner_for(inputs);
  BenchmarkRun benchmark_run(runner, inputs, repeats);
  Profile profile;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    const PlanSet& set = runner.plans();
    const std::vector<WorkItem> items = list_work(set, set.plans[runner.shaped().plan]);
    const WorkObserver observer = [&](const Work& work, const Bindings& bindings, double milliseconds) {
      profile.record(items.at(work.number), bindings, milliseconds);
    };
    benchmark_run.run(&observer);
    profile.end_run();
  }
  runner.wait();
  return profile.kernels();
}

std::vector<KernelDescription> Context::kernels() {
  Runner& runner = latest();
  runner.begin_call();
  const ShapedPlan& shaped = runner.shaped();
  return describe_kernels(runner.plans(), runner.plans().plans[shaped.plan], shaped.bindings);
}

void Context::link_state(size_t output, size_t input) { own().link_state(output, input); }
void Context::reset_state() { runner_->reset_state(); }
void Context::set_state(size_t input, const Tensor& value) { own().set_state(input, value); }
Tensor Context::state(size_t input) { return own().state(input); }

}  // namespace ingot
