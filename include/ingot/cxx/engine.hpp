// Engines and their contexts. Programs include <ingot/ingot.hpp>.
#ifndef INGOT_CXX_ENGINE_HPP
#define INGOT_CXX_ENGINE_HPP

#include <ingot/cxx/network.hpp>
#include <ingot/cxx/options.hpp>
#include <map>

namespace ingot {
inline namespace v1 {

/// What is known of an output before a run: see ingot_engine_infer_output.
struct InferredOutput {
  Shape shape;
  Shape largest;
  Tensor elements;
};

/// Cheap to copy. Threads may share one.
class Engine {
 public:
  static Engine build(const Network& network, const Options& options = Options()) {
    return from(ingot_engine_build, network.handle(), options.handle());
  }
  static Engine load(const std::string& path, const Options& options = Options()) {
    return from(ingot_engine_load, path.c_str(), options.handle());
  }
  static Engine load_memory(const void* data, size_t size, const Options& options = Options()) {
    return from(ingot_engine_load_memory, data, size, options.handle());
  }
  Engine rebuild(const Options& options) const { return from(ingot_engine_rebuild, handle(), options.handle()); }

  void save(const std::string& path) const { detail::check(ingot_engine_save(handle(), path.c_str())); }
  /// The bytes that `save` would write.
  std::string serialize() const {
    std::string file;
    detail::check(ingot_engine_write(handle(), append, &file));
    return file;
  }

  /// Those that can be refitted.
  std::vector<Value> weights() const { return detail::values(handle_, ingot_engine_weight); }
  /// No tensor if the engine has no value for it yet. Do not write to its elements.
  Tensor weight(const std::string& name) const {
    ingot_tensor* tensor =
        detail::make(ingot_tensor_destroy, ingot_engine_get_weight, handle(), name.c_str()).release();
    return tensor ? Tensor(tensor) : Tensor();
  }
  void refit(const std::map<std::string, Tensor>& weights) const {
    std::vector<const char*> names;
    std::vector<const ingot_tensor*> tensors;
    for (const auto& weight : weights) {
      names.push_back(weight.first.c_str());
      tensors.push_back(weight.second.handle());
    }
    detail::check(ingot_engine_refit(handle(), names.data(), tensors.data(), names.size()));
  }
  void refit_file(const std::string& path) const { detail::check(ingot_engine_refit_file(handle(), path.c_str())); }
  void refit_memory(const void* data, size_t size, const std::string& folder = "") const {
    detail::check(ingot_engine_refit_memory(handle(), data, size, folder.c_str()));
  }
  Engine without_weights() const { return from(ingot_engine_without_weights, handle()); }

  std::vector<Value> inputs() const { return detail::values(handle_, ingot_engine_input); }
  std::vector<Value> outputs() const { return detail::values(handle_, ingot_engine_output); }
  size_t input_index(const std::string& name) const { return index_from(ingot_engine_find_input, name); }
  size_t output_index(const std::string& name) const { return index_from(ingot_engine_find_output, name); }
  Shape default_shape(size_t input) const {
    const int64_t* sizes = ingot_engine_default_shape(handle(), input);
    return {sizes, sizes + ingot_value_rank(ingot_engine_input(handle(), input))};
  }
  /// An input whose elements are not given has no tensor in `inputs`, or lies past its end.
  InferredOutput infer_output(size_t output, const std::vector<Shape>& shapes, std::vector<Tensor> inputs = {}) const {
    std::vector<const int64_t*> sizes;
    for (const Shape& shape : shapes) {
      const ingot_value* input = ingot_engine_input(handle(), sizes.size());
      if (input && shape.size() != ingot_value_rank(input)) {
        throw Error(INGOT_ERROR_INVALID, "the shape of input " + std::to_string(sizes.size()) + " has another rank");
      }
      sizes.push_back(shape.data());
    }
    inputs.resize(shapes.size());
    Shape shape(ingot_value_rank(ingot_engine_output(handle(), output)));
    Shape largest = shape;
    ingot_tensor* elements = nullptr;
    detail::check(ingot_engine_infer_output(handle(), sizes.data(), detail::handles(inputs).data(), sizes.size(),
                                            output, shape.data(), largest.data(), &elements));
    return {shape, largest, elements ? Tensor(elements) : Tensor()};
  }
  std::string note() const { return ingot_engine_note(handle()); }
  std::string device() const { return ingot_engine_device(handle()); }
  bool is_deferred() const { return ingot_engine_is_deferred(handle()) != 0; }
  void synchronize(void* stream = nullptr) const { detail::check(ingot_engine_synchronize(handle(), stream)); }
  std::string describe() const { return detail::make_string(ingot_engine_describe, handle()); }
  std::string calibration_cache() const { return detail::make_string(ingot_engine_calibration_cache, handle()); }

  const ingot_engine* handle() const { return handle_.get(); }

 private:
  explicit Engine(detail::Owned<ingot_engine> handle) : handle_(std::move(handle)) {}

  template <typename Function, typename... Arguments>
  static Engine from(Function function, Arguments... arguments) {
    return Engine(detail::make(ingot_engine_destroy, function, arguments...));
  }

  size_t index_from(decltype(&ingot_engine_find_input) find, const std::string& name) const {
    size_t index = 0;
    detail::check(find(handle(), name.c_str(), &index));
    return index;
  }

  static int append(void* file, const void* data, size_t size) {
    return detail::guarded(1, [&] {
      static_cast<std::string*>(file)->append(static_cast<const char*>(data), size);
      return 0;
    });
  }

  std::shared_ptr<ingot_engine> handle_;
};

/// Runs an engine, on one thread at a time.
class Context {
 public:
  using OutputAllocator = std::function<void*(size_t output, const Shape& shape, size_t bytes)>;
  using IsCancelled = std::function<bool()>;

  explicit Context(const Engine& engine)
      : engine_(engine), handle_(detail::make(ingot_context_destroy, ingot_context_create, engine.handle())) {}

  /// What either callback throws comes out of the run.
  Context& on_log(Options::Log log) {
    log_ = std::make_shared<Options::Log>(std::move(log));
    call(ingot_context_set_log_callback, *log_ ? Options::call_log : nullptr, log_.get());
    return *this;
  }
  /// A long run stops when `is_cancelled` returns true.
  Context& cancel_if(IsCancelled is_cancelled) {
    is_cancelled_ = std::make_shared<IsCancelled>(std::move(is_cancelled));
    call(ingot_context_set_cancel_callback, *is_cancelled_ ? call_is_cancelled : nullptr, is_cancelled_.get());
    return *this;
  }

  std::vector<Tensor> run(const std::vector<Tensor>& inputs) {
    std::vector<ingot_tensor*> made(ingot_engine_output_count(engine_.handle()));
    const ingot_status status =
        ingot_context_run(handle(), detail::handles(inputs).data(), inputs.size(), made.data(), made.size());
    std::vector<Tensor> outputs(made.begin(), made.end());
    detail::check(status);
    return outputs;
  }

  void set_input_shape(size_t input, const Shape& shape) {
    call(ingot_context_set_input_shape, input, shape.data(), shape.size());
  }
  Shape output_shape(size_t output) {
    Shape shape(ingot_value_rank(ingot_engine_output(engine_.handle(), output)));
    call(ingot_context_output_shape, output, shape.data(), shape.size());
    return shape;
  }
  void enqueue(const std::vector<const void*>& inputs, const std::vector<void*>& outputs, void* stream = nullptr) {
    call(ingot_context_enqueue, inputs.data(), inputs.size(), outputs.data(), outputs.size(), stream);
  }
  void execute(const std::vector<const void*>& inputs, const std::vector<void*>& outputs, void* stream = nullptr) {
    call(ingot_context_execute, inputs.data(), inputs.size(), outputs.data(), outputs.size(), stream);
  }
  void wait() { call(ingot_context_wait); }
  void check() { call(ingot_context_check); }
  void set_output_allocator(OutputAllocator allocator) {
    allocator_ = std::make_shared<OutputAllocator>(std::move(allocator));
    call(ingot_context_set_output_allocator, *allocator_ ? call_allocator : nullptr, allocator_.get());
  }

  size_t arena_bytes() {
    size_t bytes = 0;
    call(ingot_context_arena_bytes, &bytes);
    return bytes;
  }
  void set_arena(void* memory, size_t bytes) { call(ingot_context_set_arena, memory, bytes); }

  void link_state(size_t output, size_t input) { call(ingot_context_link_state, output, input); }
  void reset_state() { call(ingot_context_reset_state); }
  void set_state(size_t input, const Tensor& tensor) { call(ingot_context_set_state, input, tensor.handle()); }
  Tensor state(size_t input) {
    return Tensor(detail::make(ingot_tensor_destroy, ingot_context_get_state, handle(), input).release());
  }

  /// The milliseconds of each run.
  std::vector<double> time(const std::vector<Tensor>& inputs, size_t repeats) {
    std::vector<double> times(repeats);
    call(ingot_context_time, detail::handles(inputs).data(), inputs.size(), times.data(), repeats);
    return times;
  }
  std::string describe() { return detail::make_string(ingot_context_describe, handle()); }
  std::string profile(const std::vector<Tensor>& inputs, size_t repeats) {
    return detail::make_string(ingot_context_profile, handle(), detail::handles(inputs).data(), inputs.size(), repeats);
  }

  const Engine& engine() const { return engine_; }
  ingot_context* handle() const { return handle_.get(); }

 private:
  template <typename Function, typename... Arguments>
  void call(Function function, Arguments... arguments) {
    detail::check(function(handle(), arguments...));
  }

  static void* call_allocator(void* allocator, size_t output, const int64_t* shape, size_t rank, size_t bytes) {
    return detail::guarded<void*>(nullptr, [&] {
      return (*static_cast<OutputAllocator*>(allocator))(output, Shape(shape, shape + rank), bytes);
    });
  }

  static int call_is_cancelled(void* is_cancelled) {
    return detail::guarded(true, [&] { return (*static_cast<IsCancelled*>(is_cancelled))(); }) ? 1 : 0;
  }

  Engine engine_;
  detail::Owned<ingot_context> handle_;
  std::shared_ptr<OutputAllocator> allocator_;
  std::shared_ptr<Options::Log> log_;
  std::shared_ptr<IsCancelled> is_cancelled_;
};

}  // namespace v1
}  // namespace ingot

#endif
