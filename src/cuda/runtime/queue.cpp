#include "cuda/runtime/queue.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "cuda/runtime/launch.hpp"
#include "cuda/runtime/nvtx.hpp"
#include "cuda/runtime/run_order.hpp"

namespace ingot::cuda {
namespace {

class LoadedRoutine final : public LoadedTask {
 public:
  LoadedRoutine(Gpu& gpu, Routine routine) : routine_(std::move(routine)) {
    // The later variants are for rare shapes, and loading them all would slow every start.
    for (const Launch& launch : routine_.variants.front().launches) function(gpu, *launch.kernel);
  }

  /// It stays loaded for as long as the routine does, since a captured graph may launch it.
  Resource function(Gpu& gpu, const Kernel& kernel) const {
    const std::lock_guard lock(mutex_);
    Resource& loaded = functions_[&kernel];
    if (!loaded) loaded = gpu.load(kernel);
    return loaded;
  }

  const Variant& variant_for(const Bindings& bindings) const {
    for (const Variant& variant : routine_.variants) {
      const auto holds = [&](const Condition& guard) { return guard.holds(bindings); };
      if (std::all_of(variant.guards.begin(), variant.guards.end(), holds)) return variant;
    }
    fail(Fault::internal, "no kernel takes these sizes");
  }

 private:
  Routine routine_;
  mutable std::mutex mutex_;
  mutable std::map<const Kernel*, Resource> functions_;
};

/// The launches of a segment of calls, for one set of sizes.
class Segment {
 public:
  Segment(Gpu& gpu, std::span<const Call> calls, const Bindings& bindings, void* status) : bindings_(bindings) {
    for (size_t call = 0; call < calls.size(); ++call) {
      const auto& routine = static_cast<const LoadedRoutine&>(*calls[call].task);
      for (const Launch& launch : routine.variant_for(bindings).launches) {
        BoundLaunch bound(gpu.driver(), launch, routine.function(gpu, *launch.kernel), bindings, launches_.size(),
                          {status, calls[call].work_id});
        if (bound.is_empty()) continue;
        launches_.push_back(std::move(bound));
        call_of_.push_back(call);
      }
    }
  }

  const Bindings& bindings() const { return bindings_; }

  void bind(std::span<const Call> calls) {
    for (size_t i = 0; i < launches_.size(); ++i) {
      if (launches_[i].bind(calls[call_of_[i]].operands) && graph_) graph_->update(i, launches_[i]);
    }
  }

  void run(Gpu& gpu, std::span<const Call> calls, Handle stream, bool is_capturing) {
    const NvtxRange whole("Ingot");
    if (!is_capturing && ++runs_ > 1 && launches_.size() > 1) {
      if (!graph_) graph_.emplace(gpu, launches_);
      graph_->enqueue(stream);
    } else {
      for (size_t i = 0; i < launches_.size(); ++i) {
        const NvtxRange layers(calls[call_of_[i]].origins);
        launches_[i].enqueue(stream, i > 0);
      }
    }
  }

  /// A call's time is what it adds to the run, which is less than it takes alone: kernels overlap, and warm each
  /// other's caches. So time ever longer beginnings of the segment.
  std::vector<double> profile(Gpu& gpu, size_t call_count, Handle stream) {
    std::vector<double> times(call_count);
    double before = 0;
    for (size_t end = 1; end <= launches_.size(); ++end) {
      const LaunchGraph graph(gpu, std::span(launches_).first(end));
      const std::vector<double> runs = gpu.time(2, stream, [&](int) { graph.enqueue(stream); });
      const double after = std::max(before, *std::min_element(runs.begin(), runs.end()));
      times[call_of_[end - 1]] += after - before;
      before = after;
    }
    return times;
  }

 private:
  Bindings bindings_;
  std::vector<BoundLaunch> launches_;
  std::vector<size_t> call_of_;
  int64_t runs_ = 0;
  std::optional<LaunchGraph> graph_;
};

class GraphQueue final : public Queue {
 public:
  explicit GraphQueue(std::shared_ptr<Gpu> gpu) : gpu_(std::move(gpu)), order_(*gpu_) {
    const Resource memory = gpu_->allocate_mapped(sizeof(RunStatus));
    status_ = {memory, new (memory.get()) RunStatus};
    const Gpu::Scope scope(*gpu_);
    const Driver& driver = gpu_->driver();
    driver.check(driver.cuMemHostGetDevicePointer_v2(&status_on_gpu_, memory.get(), 0), "map page-locked memory");
  }

  const std::shared_ptr<RunStatus>& status() const override { return status_; }
  uint64_t begin_run(Stream stream) override { return order_.begin_run(stream); }
  void end_run(Stream stream, const RunOrder::Used& used) noexcept override { order_.end_run(stream, used); }
  void wait() override { order_.wait(); }
  void forget_tasks() override { recent_.clear(); }

  void run(const void* site, std::span<const Call> calls, const Bindings& bindings, Stream stream) override {
    const Gpu::Scope scope(*gpu_);
    std::list<Segment>& recent = recent_[site];
    if (const auto found = std::ranges::find(recent, bindings, &Segment::bindings); found != recent.end()) {
      recent.splice(recent.begin(), recent, found);
    } else {
      recent.emplace_front(*gpu_, calls, bindings, status_on_gpu_);
      if (recent.size() > most_shapes) recent.pop_back();
    }
    try {
      recent.front().bind(calls);
      recent.front().run(*gpu_, calls, stream, order_.is_capturing());
    } catch (const Error&) {
      // Its graph may be half updated.
      recent.pop_front();
      throw;
    }
  }

  std::vector<double> profile(std::span<const Call> calls, const Bindings& bindings, Stream stream) override {
    const Gpu::Scope scope(*gpu_);
    Segment segment(*gpu_, calls, bindings, status_on_gpu_);
    segment.bind(calls);
    return segment.profile(*gpu_, calls.size(), stream);
  }

 private:
  static constexpr size_t most_shapes = 64;

  std::shared_ptr<Gpu> gpu_;
  std::shared_ptr<RunStatus> status_;
  void* status_on_gpu_ = nullptr;
  /// By site, the latest first. So a plan keeps its graphs however many sites it has.
  std::unordered_map<const void*, std::list<Segment>> recent_;
  /// It comes last, so that the runs are over before the rest is destroyed.
  RunOrder order_;
};

}  // namespace

std::unique_ptr<LoadedTask> load_routine(Gpu& gpu, const Routine& routine) {
  return std::make_unique<LoadedRoutine>(gpu, routine);
}

std::unique_ptr<Queue> make_queue(std::shared_ptr<Gpu> gpu) { return std::make_unique<GraphQueue>(std::move(gpu)); }

}  // namespace ingot::cuda
