#include <algorithm>
#include <cstring>

#include "runtime/engine.hpp"
#include "runtime/shapes.hpp"

namespace nvinfer1::library {
namespace {

/// Device memory of the context's own, in place of a buffer that a run cannot use directly.
class Scratch {
 public:
  void* reserve(const std::optional<Gpu>& gpu, size_t bytes) {
    if (memory_ && bytes <= bytes_) return memory_.get();
    memory_ = gpu ? gpu->allocate(bytes)
                  : std::shared_ptr<void>(std::make_shared<std::max_align_t[]>(bytes / sizeof(std::max_align_t) + 1));
    bytes_ = bytes;
    return memory_.get();
  }

 private:
  std::shared_ptr<void> memory_;
  size_t bytes_ = 0;
};

/// An output on its way to the input that it replaces.
struct Update {
  void* to;
  void* from;
  size_t bytes;
};

class Context final : public Reporting<IExecutionContext> {
 public:
  explicit Context(const Engine& engine)
      : Reporting(engine),
        maker_(engine.watch()),
        stand_in_(engine, engine.program()),
        program_(*engine.program()),
        context_(program_.engine),
        addresses_(program_.ports.size()),
        allocators_(program_.ports.size()),
        scratch_(program_.ports.size()),
        shapes_(program_, context_, addresses_) {
    context_.on_log(log_of(engine));
    context_.set_output_allocator([this](size_t output, const Shape& shape, size_t bytes) {
      return allocate(program_.outputs()[output], shape, bytes);
    });
  }

  /// The failure of the last run that was enqueued has no later call to report it.
  ~Context() override {
    attempt(*this, [&] { context_.wait(); });
  }

  const ICudaEngine& getEngine() const noexcept override { return maker_.expired() ? stand_in_ : *maker_.lock(); }
  void setName(const char* name) noexcept override { name_ = or_empty(name); }
  const char* getName() const noexcept override { return name_.c_str(); }
  int32_t getOptimizationProfile() const noexcept override { return shapes_.profile(); }
  bool setOptimizationProfile(int32_t profile) noexcept override {
    return attempt(*this, [&] { shapes_.set_profile(profile); });
  }
  bool setInputShape(const char* name, const Dims& dims) noexcept override {
    return attempt(*this, [&] { shapes_.set_shape(program_.port(name), shape_of(dims)); });
  }
  int64_t getMaxOutputSize(const char* name) const noexcept override {
    return attempt(*this, int64_t{-1}, [&] { return shapes_.most_bytes(program_.port(name)); });
  }
  bool allInputDimensionsSpecified() const noexcept override { return shapes_.has_all_shapes(); }
  bool allInputShapesSpecified() const noexcept override {
    return std::ranges::none_of(program_.inputs(), [&](const Port& input) { return shapes_.lacks_elements(input); });
  }

  int32_t inferShapes(int32_t room, const char** names) noexcept override {
    return attempt(*this, -1, [&] {
      require(room == 0 || (room > 0 && names), "there is no room for ", room, " names");
      int32_t missing = 0;
      for (const Port& input : program_.inputs()) {
        if (shapes_.has_shape(input) && !shapes_.lacks_elements(input)) continue;
        if (missing < room) names[missing] = input.name.c_str();
        ++missing;
      }
      if (missing > 0) return missing;
      shapes_.check();
      write_shape_outputs();
      return 0;
    });
  }

  bool setInputShapeBinding(int32_t binding, const int32_t* values) noexcept override {
    return attempt(*this, [&] {
      const Port& input = program_.port(nameOf(binding));
      require(input.is_input && input.holds_sizes && values, quote(input.name),
              " is not an input that has values in the profile");
      shapes_.set_elements(input, ingot::Tensor(INGOT_INT32, input.shape, values).convert(ingot_type(input.type)));
      shapes_.elements_of(input);
    });
  }
  bool getShapeBinding(int32_t binding, int32_t* values) const noexcept override {
    return attempt(*this, [&] {
      const ingot::Tensor elements = shapes_.elements_of(program_.port(nameOf(binding))).convert(INGOT_INT32);
      std::copy_n(elements.data<int32_t>(), elements.count(), values);
    });
  }

  bool setTensorAddress(const char* name, void* address) noexcept override {
    return attempt(*this, [&] {
      addresses_[place_of(name)] = address;
      if (const Port& port = program_.port(name); port.is_input) shapes_.set_elements(port, {});
    });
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

  bool enqueueV3(cudaStream_t stream) noexcept override { return start(stream, getInputConsumedEvent(), false); }

  bool enqueue(int32_t batch, void* const* bindings, cudaStream_t stream, cudaEvent_t* consumed) noexcept override {
    return bind(batch, bindings, true) && start(stream, consumed ? *consumed : nullptr, false);
  }

  bool execute(int32_t batch, void* const* bindings) noexcept override {
    return bind(batch, bindings, true) && start(nullptr, nullptr, true);
  }
  bool executeV2(void* const* bindings) noexcept override {
    return bind(1, bindings, program_.release < 10) && start(nullptr, nullptr, true);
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
    return attempt(*this, no_dims, [&] { return dims_of(shapes_.shape_of(program_.port(name))); });
  }

  Dims strides(const char* name) const noexcept override {
    const Dims sizes = shape(name);
    if (sizes.nbDims < 0 || !is_static(shape_of(sizes))) return no_dims;
    Dims steps = sizes;
    for (int64_t axis = sizes.nbDims - 1, step = 1; axis >= 0; step *= sizes.d[axis--]) steps.d[axis] = step;
    return steps;
  }

  size_t place_of(const char* name) const { return &program_.port(name) - program_.ports.data(); }

  /// Before release 10 the bindings repeat for each profile, and those of shape tensors are not read.
  bool bind(int32_t batch, void* const* bindings, bool is_before_10) {
    return attempt(*this, [&] {
      require(bindings, "the bindings are null");
      if (is_before_10) bindings += shapes_.profile() * addresses_.size();
      for (size_t place = 0; place < addresses_.size(); ++place) {
        if (!is_before_10 || !program_.ports[place].holds_sizes) addresses_[place] = bindings[place];
      }
      if (program_.note.max_batch > 0) shapes_.set_batch(batch);
    });
  }

  /// An earlier run's failure fails this call. The run still starts, since many programs ignore the result.
  bool start(cudaStream_t stream, cudaEvent_t consumed, bool waits) {
    const bool was_sound = attempt(*this, [&] { waits ? context_.wait() : context_.check(); });
    return attempt(*this, [&] { launch(stream, consumed, waits || getDebugSync()); }) && was_sound;
  }

  void write_shape_outputs() const {
    for (const Port& output : program_.outputs()) {
      void* address = addresses_[program_.input_count + output.index];
      if (!output.holds_sizes || !address) continue;
      const ingot::Tensor elements = shapes_.elements_of(output);
      std::memcpy(address, elements.data(), elements.bytes());
    }
  }

  void copy(void* to, const void* from, size_t bytes) const {
    if (program_.gpu) return program_.gpu->copy(to, from, bytes, stream_);
    std::memcpy(to, from, bytes);
  }

  const void* input_buffer(const Port& input) {
    require(shapes_.has_shape(input), "input ", quote(input.name), " needs a shape: call setInputShape");
    const void* address = addresses_[input.index];
    if (!input.is_on_host || (!input.holds_sizes && !address)) return address;
    // The driver stages a copy from pageable memory before it returns, and the program's own memory may be pinned.
    const ingot::Tensor elements = input.holds_sizes
                                       ? shapes_.elements_of(input)
                                       : ingot::Tensor(ingot_type(input.type), shapes_.whole_shape(input), address);
    void* memory = scratch_[input.index].reserve(program_.gpu, elements.bytes());
    copy(memory, elements.data(), elements.bytes());
    return memory;
  }

  /// Null for one that `allocate` is to give.
  void* output_buffer(const Port& output) const {
    const size_t place = program_.input_count + output.index;
    const bool is_direct =
        !allocators_[place] && !output.is_sized_late && !output.is_on_host && !is_an_input(addresses_[place]);
    return is_direct ? addresses_[place] : nullptr;
  }

  bool is_an_input(const void* address) const { return address && std::ranges::count(inputs_, address) > 0; }

  void* allocate(const Port& output, const Shape& shape, size_t bytes) {
    const size_t place = program_.input_count + output.index;
    if (output.is_on_host) return scratch_[place].reserve(program_.gpu, bytes);
    void* memory = addresses_[place];
    if (IOutputAllocator* allocator = allocators_[place]) {
      const char* name = output.name.c_str();
      memory = allocator->reallocateOutputAsync(name, memory, std::max<size_t>(bytes, 1), 256, stream_);
      require(memory, "the allocator gave no memory for output ", quote(output.name));
      allocator->bridgeShape(name, dims_of({shape.begin() + (program_.note.max_batch > 0), shape.end()}));
    }
    require(memory || bytes == 0, "output ", quote(output.name), " has no address and no allocator");
    if (!is_an_input(memory)) return memory;
    // Ingot's kernels may still read an input after they write an output.
    return updates_.emplace_back(Update{memory, scratch_[place].reserve(program_.gpu, bytes), bytes}).from;
  }

  void launch(cudaStream_t stream, cudaEvent_t consumed, bool waits) {
    stream_ = stream;
    inputs_.clear();
    outputs_.clear();
    updates_.clear();
    for (const Port& input : program_.inputs()) inputs_.push_back(input_buffer(input));
    for (const Port& output : program_.outputs()) outputs_.push_back(output_buffer(output));
    write_shape_outputs();
    if (lent_) context_.set_arena(context_.arena_bytes() <= lent_bytes_ ? lent_ : nullptr, lent_bytes_);
    // Only a run that waits can be done again if it overflows FP16.
    waits ? context_.execute(inputs_, outputs_, stream) : context_.enqueue(inputs_, outputs_, stream);
    shapes_.note_run();
    for (const auto& [to, from, bytes] : updates_) copy(to, from, bytes);
    if (consumed && program_.gpu) program_.gpu->record(consumed, stream);
    if (waits && !updates_.empty()) wait();
    if (getProfiler() && getEnqueueEmitsProfile()) profile();
  }

  void wait() const {
    if (program_.gpu) program_.gpu->wait(stream_);
  }

  /// Runs the latest inputs again, with each kernel by itself.
  void profile() const {
    require(inputs_.size() == program_.input_count, "there has been no run to report");
    wait();
    std::vector<ingot::Tensor> inputs;
    for (size_t index = 0; index < inputs_.size(); ++index) {
      const Port& input = program_.ports[index];
      inputs.push_back(read_buffer(program_.gpu, ingot_type(input.type), shapes_.whole_shape(input), inputs_[index]));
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

  /// By port.
  std::vector<void*> addresses_;
  std::vector<IOutputAllocator*> allocators_;
  std::vector<Scratch> scratch_;
  Shapes shapes_;

  void* lent_ = nullptr;
  size_t lent_bytes_ = 0;
  std::optional<size_t> asked_bytes_;

  /// Of the latest run.
  cudaStream_t stream_ = nullptr;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
  std::vector<Update> updates_;
};

}  // namespace

IExecutionContext* make_context(const Engine& engine) { return new Context(engine); }

}  // namespace nvinfer1::library
