#include <algorithm>
#include <utility>

#include "runtime/engine.hpp"

namespace nvinfer1::library {
namespace {

class Context final : public Reporting<IExecutionContext> {
 public:
  explicit Context(const Engine& engine)
      : Reporting(engine),
        maker_(engine.watch()),
        stand_in_(engine, engine.program()),
        program_(*engine.program()),
        context_(program_.engine),
        shapes_(program_.input_count),
        addresses_(program_.ports.size()),
        allocators_(program_.ports.size()) {
    context_.set_output_allocator([this](size_t output, const Shape& shape, size_t bytes) {
      return allocate(program_.ports[program_.input_count + output], shape, bytes);
    });
    for (size_t input = 0; input < shapes_.size(); ++input) {
      if (is_static(program_.ports[input].shape)) give_shape(program_.ports[input], program_.ports[input].shape);
    }
  }

  const ICudaEngine& getEngine() const noexcept override { return maker_.expired() ? stand_in_ : *maker_.lock(); }
  void setName(const char* name) noexcept override { name_ = or_empty(name); }
  const char* getName() const noexcept override { return name_.c_str(); }
  int32_t getOptimizationProfile() const noexcept override { return profile_; }

  bool setOptimizationProfile(int32_t profile) noexcept override {
    return attempt(*this, [&] {
      require(profile >= 0 && profile < program_.profile_count(), "there is no profile ", profile);
      profile_ = profile;
    });
  }

  bool setInputShape(const char* name, const Dims& dims) noexcept override {
    return attempt(*this, [&] {
      const Port& port = program_.port(name);
      require(port.is_input, "only an input's shape can be set, and ", quote(port.name), " is an output");
      const Shape shape = shape_of(dims);
      // Ingot could run it, but the program has sized its buffers by the profile.
      if (const Bounds* bounds = program_.bounds(port, profile_)) {
        const auto& [min, opt, max] = *bounds;
        if (!std::ranges::equal(min, shape, std::less_equal()) || !std::ranges::equal(shape, max, std::less_equal())) {
          fail("profile ", profile_, " takes input ", quote(port.name), " from ", shape_text(min), " to ",
               shape_text(max), ", and not as ", shape_text(shape));
        }
      }
      give_shape(port, shape);
    });
  }

  int64_t getMaxOutputSize(const char* name) const noexcept override {
    return attempt(*this, int64_t{-1}, [&] {
      const Port& port = program_.port(name);
      if (depends_on_data(port)) return int64_t{-1};
      const int64_t batch = port.is_batched ? program_.note.max_batch : 1;
      return batch * count_of(shape_now(port)) * stand_in_.getTensorBytesPerComponent(name, 0);
    });
  }

  bool allInputDimensionsSpecified() const noexcept override {
    return std::ranges::count(shapes_, std::optional<Shape>()) == 0;
  }

  int32_t inferShapes(int32_t room, const char** names) noexcept override {
    int32_t missing = 0;
    for (size_t input = 0; input < shapes_.size(); ++input) {
      if (shapes_[input]) continue;
      if (names && missing < room) names[missing] = program_.ports[input].name.c_str();
      ++missing;
    }
    return missing > 0 || attempt(*this, [&] { context_.arena_bytes(); }) ? missing : -1;
  }

  bool setTensorAddress(const char* name, void* address) noexcept override {
    return attempt(*this, [&] { addresses_[place_of(name)] = address; });
  }
  const void* getTensorAddress(const char* name) const noexcept override {
    return attempt<void*>(*this, nullptr, [&] { return addresses_[place_of(name)]; });
  }
  bool setOutputAllocator(const char* name, IOutputAllocator* allocator) noexcept override {
    return attempt(*this, [&] {
      require(!program_.port(name).is_input, "only an output can have an allocator, and ", quote(name), " is an input");
      allocators_[place_of(name)] = allocator;
    });
  }
  IOutputAllocator* getOutputAllocator(const char* name) const noexcept override {
    return attempt<IOutputAllocator*>(*this, nullptr, [&] { return allocators_[place_of(name)]; });
  }

  bool enqueueV3(cudaStream_t stream) noexcept override {
    return attempt(*this, [&] { launch(stream, getInputConsumedEvent()); });
  }

  bool enqueue(int32_t batch, void* const* bindings, cudaStream_t stream, cudaEvent_t* consumed) noexcept override {
    return attempt(*this, [&] {
      require(bindings, "the bindings are null");
      std::copy_n(bindings + profile_ * addresses_.size(), addresses_.size(), addresses_.begin());
      if (program_.note.max_batch > 0) set_batch(batch);
      launch(stream, consumed ? *consumed : nullptr);
    });
  }

  bool execute(int32_t batch, void* const* bindings) noexcept override {
    return enqueue(batch, bindings, nullptr, nullptr) && attempt(*this, [&] { wait(); });
  }

  void setDeviceMemoryV2(void* memory, int64_t size) noexcept override {
    constexpr uintptr_t alignment = 256;
    lent_ = reinterpret_cast<uintptr_t>(memory) % alignment == 0 ? memory : nullptr;
    lent_bytes_ = std::max<int64_t>(size, 0);
    attempt(*this, [&] { context_.set_arena(nullptr, 0); });
  }
  void setDeviceMemory(void* memory) noexcept override {
    // It may be of the size that updateDeviceMemorySizeForShapes gave.
    setDeviceMemoryV2(memory, static_cast<int64_t>(asked_bytes_ ? *asked_bytes_ : stand_in_.getDeviceMemorySize()));
  }
  size_t updateDeviceMemorySizeForShapes() noexcept override {
    return *(asked_bytes_ = attempt(*this, size_t{0}, [&] { return context_.arena_bytes(); }));
  }

  bool reportToProfiler() const noexcept override {
    return getProfiler() && attempt(*this, [&] { profile(); });
  }

 private:
  const char* nameOf(int32_t binding) const noexcept override { return stand_in_.getBindingName(binding); }

  Dims shape(const char* name) const noexcept override {
    return attempt(*this, no_dims, [&] { return dims_of(shape_now(program_.port(name))); });
  }

  Dims strides(const char* name) const noexcept override {
    const Dims sizes = shape(name);
    Dims steps = sizes;
    for (int64_t axis = sizes.nbDims - 1, step = 1; axis >= 0; step *= sizes.d[axis--]) steps.d[axis] = step;
    return steps;
  }

  size_t place_of(const char* name) const { return &program_.port(name) - program_.ports.data(); }

  Shape shape_now(const Port& port) const {
    if (port.is_input) return shapes_[port.index].value_or(port.shape);
    return allInputDimensionsSpecified() ? program_.output_shape(context_, port) : port.shape;
  }

  bool depends_on_data(const Port& port) const { return !is_static(shape_now(port)); }

  Shape whole_shape(const Port& input, Shape shape) const {
    if (program_.note.max_batch > 0) shape.insert(shape.begin(), input.is_batched ? batch_ : 1);
    return shape;
  }

  void give_shape(const Port& input, const Shape& shape) {
    context_.set_input_shape(input.index, whole_shape(input, shape));
    shapes_[input.index] = shape;
  }

  void set_batch(int32_t batch) {
    require(batch >= 1 && batch <= program_.note.max_batch, "the batch must be 1 to ", program_.note.max_batch,
            ", as setMaxBatchSize said, but is ", batch);
    if (std::exchange(batch_, batch) == batch) return;
    for (size_t input = 0; input < shapes_.size(); ++input)
      give_shape(program_.ports[input], program_.ports[input].shape);
  }

  void* allocate(const Port& output, const Shape& shape, size_t bytes) {
    const size_t place = program_.input_count + output.index;
    IOutputAllocator* allocator = allocators_[place];
    if (!allocator) {
      require(bytes == 0, "output ", quote(output.name), " has no address and no allocator");
      return nullptr;
    }
    const char* name = output.name.c_str();
    void* memory = allocator->reallocateOutputAsync(name, addresses_[place], std::max<size_t>(bytes, 1), 256, stream_);
    allocator->bridgeShape(name, dims_of({shape.begin() + (program_.note.max_batch > 0), shape.end()}));
    return memory;
  }

  void launch(cudaStream_t stream, cudaEvent_t consumed) {
    stream_ = stream;
    inputs_.assign(addresses_.begin(), addresses_.begin() + std::ssize(shapes_));
    outputs_.clear();
    for (size_t place = shapes_.size(); place < addresses_.size(); ++place) {
      outputs_.push_back(allocators_[place] ? nullptr : addresses_[place]);
    }
    if (lent_) context_.set_arena(context_.arena_bytes() <= lent_bytes_ ? lent_ : nullptr, lent_bytes_);
    context_.enqueue(inputs_, outputs_, stream);
    if (consumed && program_.gpu) program_.gpu->record(consumed, stream);
    if (getDebugSync()) wait();
    if (getProfiler() && getEnqueueEmitsProfile()) profile();
  }

  void wait() const {
    if (program_.gpu) program_.gpu->wait(stream_);
  }

  /// Runs the latest inputs again, with each kernel by itself.
  void profile() const {
    require(inputs_.size() == shapes_.size(), "there has been no run to report");
    wait();
    std::vector<ingot::Tensor> inputs;
    for (size_t index = 0; index < inputs_.size(); ++index) {
      const Port& input = program_.ports[index];
      inputs.push_back(
          read_buffer(program_.gpu, ingot_type(input.type), whole_shape(input, shape_now(input)), inputs_[index]));
    }
    if (!profiled_) profiled_.emplace(program_.engine);
    for (const Kernel& kernel : read_kernels(profiled_->profile(inputs, 1))) {
      getProfiler()->reportLayerTime(kernel.name.c_str(), static_cast<float>(kernel.milliseconds));
    }
  }

  std::weak_ptr<const Engine> maker_;
  /// For when that has been destroyed.
  Engine stand_in_;
  const Program& program_;
  mutable ingot::Context context_;
  mutable std::optional<ingot::Context> profiled_;
  std::string name_;
  int32_t profile_ = 0;
  int32_t batch_ = 1;

  /// By input.
  std::vector<std::optional<Shape>> shapes_;
  /// By port.
  std::vector<void*> addresses_;
  std::vector<IOutputAllocator*> allocators_;

  void* lent_ = nullptr;
  size_t lent_bytes_ = 0;
  std::optional<size_t> asked_bytes_;

  /// Of the latest run.
  cudaStream_t stream_ = nullptr;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
};

}  // namespace

IExecutionContext* make_context(const Engine& engine) { return new Context(engine); }

}  // namespace nvinfer1::library
