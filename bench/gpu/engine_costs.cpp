#include <chrono>
#include <deque>
#include <filesystem>

#include "cuda/compiler/compiler.hpp"
#include "graph/ops/sources.hpp"
#include "measurements.hpp"
#include "onnx/network.hpp"
#include "rig.hpp"

namespace ingot::bench {
namespace {

template <typename Work>
double host_milliseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

class Costs {
 public:
  Costs(const std::string& model, Ints tuned, Ints between) : tuned_(std::move(tuned)), between_(std::move(between)) {
    network_.parse_file(model);
  }

  void measure_all() {
    const Engine tuned = build(device_, tuned_);
    measure_loading(build(device_, {small_}));
    measure_enqueueing(tuned);
    measure_concurrency(tuned);
    compare("between tuned shapes", tuned, build(device_, between_), between_);

    const Engine estimated = Engine::build(*network_.graph(), options({small_, large_}, {device_->target()}));
    estimated.save(path_);
    compare("built with no GPU", load(), tuned, {small_, large_});
    std::filesystem::remove(path_);

    cuda::Architecture older = gpu_->architecture();
    older.portable = true;  // PTX that must run on later GPUs has no `wgmma`.
    compare("mma.sync alone", build(cuda::make_device(gpu_, older), {small_, large_}), tuned, {small_, large_});
  }

 private:
  std::vector<Ints> shapes(int64_t batch) const {
    std::vector<Ints> shapes;
    for (const Value input : network_.inputs()) {
      Shape shape = input.shape();
      shape[0] = batch;
      shapes.push_back(evaluate(shape, {}));
    }
    return shapes;
  }

  BuildOptions options(const Ints& batches, std::vector<std::string> targets = {}) const {
    BuildOptions options = {.targets = std::move(targets), .precision = Precision::fp16};
    for (const int64_t batch : batches) {
      NamedShapes& named = options.shapes.emplace_back();
      for (const Ints& shape : shapes(batch))
        named.emplace(network_.inputs()[named.size()].as<ops::Input>()->label, shape);
    }
    return options;
  }

  Engine build(const std::shared_ptr<Device>& device, const Ints& batches) const {
    return Engine::build(*network_.graph(), device, options(batches));
  }
  Engine load() const { return Engine::load(path_, {.device = {"cuda"}, .replan = false}); }

  void measure_loading(const Engine& engine) const {
    engine.save(path_);
    std::vector<Engine> kept;
    std::vector<double> times;
    while (times.size() < 5)
      times.push_back(host_milliseconds([&] { const Context ready(kept.emplace_back(load())); }));
    report(text("loading {} MB: {:.1f} ms", std::filesystem::file_size(path_) / 1'000'000, median(times)));
  }

  void measure_enqueueing(const Engine& engine) const {
    Rig rig(engine, shapes(small_), 2);
    std::vector<double> times;
    while (times.size() < 200) {
      times.push_back(host_milliseconds([&] { rig.enqueue(); }));
      device_->synchronize(nullptr);
    }
    report(text("enqueueing: {:.1f} us of host time", 1000 * median(times)));
  }

  double runs_per_ms(const Engine& engine, int contexts) const {
    constexpr int rounds = 200;
    std::deque<Rig> rigs;
    std::vector<cuda::Resource> streams;
    while (std::ssize(rigs) < contexts) {
      rigs.emplace_back(engine, shapes(small_), 2).milliseconds(1);
      streams.push_back(gpu_->make_stream());
    }
    return rounds * contexts / host_milliseconds([&] {
             for (int run = 0; run < rounds * contexts; ++run)
               rigs[run % contexts].enqueue(streams[run % contexts].get());
             for (const cuda::Resource& stream : streams) device_->synchronize(stream.get());
           });
  }

  void measure_concurrency(const Engine& engine) const {
    report(text("four contexts: {:.2f} times the throughput of one", runs_per_ms(engine, 4) / runs_per_ms(engine, 1)));
  }

  void compare(std::string_view label, const Engine& engine, const Engine& best, const Ints& batches) const {
    for (const int64_t batch : batches) {
      const double time = Rig(engine, shapes(batch), 2).milliseconds();
      const double best_time = Rig(best, shapes(batch), 2).milliseconds();
      report(text("{}, batch {}: {:.3f} ms, {:.2f} times {:.3f}", label, batch, time, time / best_time, best_time));
    }
  }

  Ints tuned_;
  Ints between_;
  int64_t small_ = tuned_.front();
  int64_t large_ = tuned_.back();
  Network network_;
  std::shared_ptr<cuda::Gpu> gpu_ = std::make_shared<cuda::Gpu>(0);
  std::shared_ptr<Device> device_ = cuda::make_device(gpu_, gpu_->architecture());
  std::string path_ = "engine_costs.engine";
};

}  // namespace

void measure_engine_costs(const std::string& model, const Ints& tuned, const Ints& between) {
  Costs(model, tuned, between).measure_all();
}

}  // namespace ingot::bench
