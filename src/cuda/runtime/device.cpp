#include <algorithm>

#include "cuda/backend.hpp"
#include "cuda/compiler/compiler.hpp"
#include "cuda/runtime/queue.hpp"

namespace ingot::cuda {
namespace {

class GpuDevice final : public Device {
 public:
  GpuDevice(std::shared_ptr<Gpu> gpu, const Architecture& architecture)
      : gpu_(std::move(gpu)), architecture_(architecture) {}

  std::string description() const override { return gpu_->name(); }
  std::string target() const override { return architecture_.name(); }
  bool is_host() const override { return false; }

  bool can_run(const std::string& target, std::span<const Task> tasks) const override {
    const int version = parse_architecture(target);
    if (version == 0 || version > gpu_->architecture().version) return false;
    for (const Task& task : tasks) {
      for (const Variant& variant : task.routine.variants) {
        const auto runs = [&](const Launch& launch) { return can_run(*launch.kernel, version); };
        if (!std::all_of(variant.launches.begin(), variant.launches.end(), runs)) return false;
      }
    }
    return true;
  }

  std::unique_ptr<Compiler> make_compiler(const Log& log) override {
    return cuda::make_compiler(architecture_, gpu_, log);
  }

  std::shared_ptr<void> allocate(int64_t bytes) override { return gpu_->allocate(bytes); }

  std::shared_ptr<void> allocate_mapped(int64_t bytes) override { return gpu_->allocate_mapped(bytes); }

  void copy(void* to, const void* from, int64_t bytes, CopyKind kind, Stream stream) override {
    if (bytes == 0) return;
    const Gpu::Scope scope(*gpu_);
    const Driver& driver = gpu_->driver();
    if (kind == CopyKind::within_device)
      return driver.check(driver.cuMemcpyDtoDAsync_v2(to, from, bytes, stream), "copy on the GPU");
    if (kind == CopyKind::to_device) {
      driver.check(driver.cuMemcpyHtoDAsync_v2(to, from, bytes, stream), "copy to the GPU");
    } else {
      driver.check(driver.cuMemcpyDtoHAsync_v2(to, from, bytes, stream), "copy from the GPU");
    }
    // The host memory may be page-locked, and then the copy has only begun.
    synchronize(stream);
  }

  void write_word(void* to, uint32_t word, Stream stream) override {
    const Gpu::Scope scope(*gpu_);
    gpu_->driver().check(gpu_->driver().cuMemsetD32Async(to, word, 1, stream), "write to the GPU");
  }

  std::shared_ptr<void> make_stream() override { return gpu_->make_stream(); }

  void synchronize(Stream stream) override {
    const Gpu::Scope scope(*gpu_);
    gpu_->driver().check(gpu_->driver().cuStreamSynchronize(stream), "finish the GPU's work");
  }

  std::vector<double> time(const std::function<void()>& enqueue, int repeats, Stream stream) override {
    return gpu_->time(repeats, stream, [&](int) { enqueue(); });
  }

  std::unique_ptr<LoadedTask> load(const Task& task, std::span<const void* const> /*fixed_inputs*/) override {
    return load_routine(*gpu_, task.routine);
  }

  std::unique_ptr<Queue> make_queue() override { return cuda::make_queue(gpu_); }

  void make_current_for(const std::function<void()>& work) const override {
    const Gpu::Scope scope(*gpu_);
    work();
  }

 private:
  /// PTX runs on all later GPUs.
  bool can_run(const Kernel& kernel, int version) const {
    const Architecture& own = gpu_->architecture();
    const bool is_cubin = kernel.image.starts_with("\177ELF");
    return (!is_cubin || own.runs_cubins_of(version)) && kernel.oldest_driver <= gpu_->driver().version &&
           kernel.shared_bytes <= own.shared_bytes_per_block;
  }

  std::shared_ptr<Gpu> gpu_;
  Architecture architecture_;
};

}  // namespace

std::shared_ptr<Device> make_device(std::shared_ptr<Gpu> gpu, const Architecture& architecture) {
  return std::make_shared<GpuDevice>(std::move(gpu), architecture);
}

std::shared_ptr<Device> open_device(int ordinal, const MemoryOptions& memory) {
  const auto gpu = std::make_shared<Gpu>(ordinal, memory);
  return make_device(gpu, gpu->architecture());
}

}  // namespace ingot::cuda
