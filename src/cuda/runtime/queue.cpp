#include "cuda/runtime/queue.hpp"

#include <algorithm>
#include <list>
#include <optional>

#include "cuda/runtime/launch.hpp"

namespace ingot::cuda {
namespace {

class LoadedRoutine final : public LoadedTask {
 public:
  LoadedRoutine(Gpu& gpu, Routine routine) : routine_(std::move(routine)) {
    // The later variants are for rare shapes, and loading them all would slow every start.
    for (const Launch& launch : routine_.variants.front().launches) preloaded_.push_back(gpu.load(*launch.kernel));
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
  std::vector<Resource> preloaded_;
};

/// The launches of a stretch of calls, for one set of sizes.
class Stretch {
 public:
  Stretch(Gpu& gpu, const void* site, std::span<const Call> calls, const Bindings& bindings)
      : site_(site), bindings_(bindings) {
    for (size_t call = 0; call < calls.size(); ++call) {
      for (const Launch& launch : static_cast<const LoadedRoutine&>(*calls[call].task).variant_for(bindings).launches) {
        BoundLaunch bound(gpu.driver(), launch, gpu.load(*launch.kernel), bindings, launches_.size());
        if (bound.is_empty()) continue;
        launches_.push_back(std::move(bound));
        call_of_.push_back(call);
      }
    }
  }

  bool serves(const void* site, const Bindings& bindings) const { return site == site_ && bindings == bindings_; }

  void bind(std::span<const Call> calls) {
    for (size_t i = 0; i < launches_.size(); ++i) {
      if (launches_[i].bind(calls[call_of_[i]].operands) && graph_) graph_->update(i, launches_[i]);
    }
  }

  void run(Gpu& gpu, Handle stream) {
    int capturing = 0;
    gpu.driver().check(gpu.driver().cuStreamIsCapturing(stream, &capturing), "use the stream");
    if (capturing == 0 && ++runs_ > 1 && launches_.size() > 1) {
      if (!graph_) graph_.emplace(gpu, launches_);
      graph_->enqueue(stream);
    } else {
      for (size_t i = 0; i < launches_.size(); ++i) launches_[i].enqueue(stream, i > 0);
    }
  }

  /// A call's time is what it adds to the run, which is less than it takes alone: kernels overlap, and warm each
  /// other's caches. So time ever longer beginnings of the stretch.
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
  const void* site_;
  Bindings bindings_;
  std::vector<BoundLaunch> launches_;
  std::vector<size_t> call_of_;
  int64_t runs_ = 0;
  std::optional<LaunchGraph> graph_;
};

class GraphQueue final : public Queue {
 public:
  explicit GraphQueue(std::shared_ptr<Gpu> gpu) : gpu_(std::move(gpu)) {}

  void run(const void* site, std::span<const Call> calls, const Bindings& bindings, Stream stream) override {
    const Gpu::Scope scope(*gpu_);
    const auto found = std::find_if(recent_.begin(), recent_.end(),
                                    [&](const Stretch& known) { return known.serves(site, bindings); });
    if (found == recent_.end()) {
      recent_.emplace_front(*gpu_, site, calls, bindings);
      if (recent_.size() > most_stretches) recent_.pop_back();
    } else {
      recent_.splice(recent_.begin(), recent_, found);
    }
    try {
      recent_.front().bind(calls);
      recent_.front().run(*gpu_, stream);
    } catch (const Error&) {
      // Its graph may be half updated.
      recent_.pop_front();
      throw;
    }
  }

  std::vector<double> profile(std::span<const Call> calls, const Bindings& bindings, Stream stream) override {
    const Gpu::Scope scope(*gpu_);
    Stretch stretch(*gpu_, nullptr, calls, bindings);
    stretch.bind(calls);
    return stretch.profile(*gpu_, calls.size(), stream);
  }

 private:
  static constexpr size_t most_stretches = 64;

  std::shared_ptr<Gpu> gpu_;
  /// The latest first.
  std::list<Stretch> recent_;
};

}  // namespace

std::unique_ptr<LoadedTask> load_routine(Gpu& gpu, const Routine& routine) {
  return std::make_unique<LoadedRoutine>(gpu, routine);
}

std::unique_ptr<Queue> make_queue(std::shared_ptr<Gpu> gpu) { return std::make_unique<GraphQueue>(std::move(gpu)); }

}  // namespace ingot::cuda
