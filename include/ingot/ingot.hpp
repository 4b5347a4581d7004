// Ingot for C++11 and later: ownership and exceptions over ingot.h, whose comments say what each call does.
#ifndef INGOT_INGOT_HPP
#define INGOT_INGOT_HPP

#include <ingot/ingot.h>

#include <exception>
#include <functional>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace ingot {
inline namespace v1 {

using DataType = ingot_dtype;
using Severity = ingot_severity;
using Shape = std::vector<int64_t>;

class Error : public std::runtime_error {
 public:
  Error(ingot_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  ingot_status status() const { return status_; }

 private:
  ingot_status status_;
};

namespace detail {

template <typename T>
T& per_thread() {
#ifdef __MINGW32__
  // MinGW frees a thread_local's memory before it runs its destructor, so this one is never destroyed.
  alignas(T) static thread_local unsigned char memory[sizeof(T)];
  static thread_local T& value = *new (memory) T();
#else
  static thread_local T value;
#endif
  return value;
}

/// What a callback threw. It cannot cross the C interface, so it waits here until the library returns.
inline std::exception_ptr& pending_exception() { return per_thread<std::exception_ptr>(); }

template <typename Result, typename Callback>
Result guarded(Result on_exception, const Callback& callback) {
  try {
    return pending_exception() ? on_exception : callback();
  } catch (...) {
    pending_exception() = std::current_exception();
    return on_exception;
  }
}

inline void check(ingot_status status) {
  std::exception_ptr exception;
  std::swap(exception, pending_exception());
  if (exception) std::rethrow_exception(exception);
  if (status != INGOT_OK) throw Error(status, ingot_last_error());
}

template <typename Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

/// Calls a function whose last parameter receives a new handle.
template <typename Handle, typename Function, typename... Arguments>
Owned<Handle> make(void (*destroy)(Handle*), Function function, Arguments... arguments) {
  Handle* handle = nullptr;
  const ingot_status status = function(arguments..., &handle);
  Owned<Handle> owned(handle, destroy);
  check(status);
  return owned;
}

template <typename Function, typename... Arguments>
std::string make_string(Function function, Arguments... arguments) {
  const Owned<ingot_buffer> buffer = make(ingot_buffer_destroy, function, arguments...);
  return {ingot_buffer_data(buffer.get()), ingot_buffer_size(buffer.get())};
}

template <typename Wrapper>
auto handles(const std::vector<Wrapper>& wrappers) -> std::vector<decltype(wrappers[0].handle())> {
  std::vector<decltype(wrappers[0].handle())> result;
  result.reserve(wrappers.size());
  for (const Wrapper& wrapper : wrappers) result.push_back(wrapper.handle());
  return result;
}

template <typename T>
constexpr DataType by_size(DataType one, DataType two, DataType four, DataType eight) {
  return sizeof(T) == 1 ? one : sizeof(T) == 2 ? two : sizeof(T) == 4 ? four : eight;
}

}  // namespace detail

template <typename T>
constexpr DataType type_of() {
  static_assert(std::is_arithmetic<T>::value && sizeof(T) <= 8, "a tensor holds numbers of at most 64 bits");
  return std::is_same<T, bool>::value       ? static_cast<DataType>(INGOT_BOOL)
         : std::is_floating_point<T>::value ? detail::by_size<T>(0, INGOT_FLOAT16, INGOT_FLOAT32, INGOT_FLOAT64)
         : std::is_signed<T>::value         ? detail::by_size<T>(INGOT_INT8, INGOT_INT16, INGOT_INT32, INGOT_INT64)
                                            : detail::by_size<T>(INGOT_UINT8, INGOT_UINT16, INGOT_UINT32, INGOT_UINT64);
}

inline std::string type_name(DataType type) {
  const char* name = ingot_dtype_name(type);
  return name ? name : "unknown";
}

inline std::string version() { return ingot_version(); }

inline bool is_engine_file(const std::string& path) {
  ingot_file_kind kind = 0;
  detail::check(ingot_identify_file(path.c_str(), &kind));
  return kind == INGOT_FILE_ENGINE;
}

/// An array in host memory. Copies share the elements.
class Tensor {
 public:
  /// No tensor: the place of a state in a list of inputs or outputs.
  Tensor() = default;
  /// Takes over the handle.
  explicit Tensor(ingot_tensor* handle) : handle_(handle, ingot_tensor_destroy) {}
  /// A copy of `data`, or zeros.
  Tensor(DataType type, const Shape& shape, const void* data = nullptr)
      : Tensor(from(ingot_tensor_create, type, shape.data(), shape.size(), data)) {}

  template <typename T>
  static Tensor of(const Shape& shape, const std::vector<T>& values) {
    Tensor tensor(type_of<T>(), shape);
    if (tensor.count() != values.size()) {
      throw Error(INGOT_ERROR_INVALID, "the tensor's shape needs " + std::to_string(tensor.count()) + " values, but " +
                                           std::to_string(values.size()) + " were given");
    }
    T* element = tensor.data<T>();
    for (const T value : values) *element++ = value;
    return tensor;
  }

  /// Uses `data` in place, so it must outlive the tensor.
  static Tensor wrap(DataType type, const Shape& shape, const void* data) {
    return from(ingot_tensor_wrap, type, shape.data(), shape.size(), data);
  }

  static Tensor from_onnx(const void* data, size_t size, std::string* name = nullptr) {
    ingot_buffer* buffer = nullptr;
    Tensor tensor = from(ingot_tensor_from_onnx, data, size, &buffer);
    const detail::Owned<ingot_buffer> owned(buffer, ingot_buffer_destroy);
    if (name) name->assign(ingot_buffer_data(buffer), ingot_buffer_size(buffer));
    return tensor;
  }

  std::string to_onnx(const std::string& name = "") const {
    return detail::make_string(ingot_tensor_to_onnx, handle(), name.c_str());
  }

  Tensor convert(DataType type) const { return from(ingot_tensor_convert, handle(), type); }

  DataType type() const { return ingot_tensor_dtype(handle()); }
  Shape shape() const {
    const int64_t* sizes = ingot_tensor_shape(handle());
    return {sizes, sizes + ingot_tensor_rank(handle())};
  }
  size_t count() const {
    size_t result = handle() ? 1 : 0;
    for (const int64_t size : shape()) result *= static_cast<size_t>(size);
    return result;
  }
  size_t bytes() const { return ingot_tensor_bytes(handle()); }
  void* data() const { return ingot_tensor_data(handle()); }

  /// Both throw unless the elements are Ts.
  template <typename T>
  T* data() const {
    if (type() != type_of<T>()) {
      throw Error(INGOT_ERROR_INVALID, "the tensor holds " + type_name(type()) + ", not " + type_name(type_of<T>()));
    }
    return static_cast<T*>(data());
  }
  template <typename T>
  std::vector<T> values() const {
    return std::vector<T>(data<T>(), data<T>() + count());
  }

  explicit operator bool() const { return handle_ != nullptr; }
  const ingot_tensor* handle() const { return handle_.get(); }

 private:
  template <typename Function, typename... Arguments>
  static Tensor from(Function function, Arguments... arguments) {
    return Tensor(detail::make(ingot_tensor_destroy, function, arguments...).release());
  }

  std::shared_ptr<ingot_tensor> handle_;
};

/// A value of a network, or an input or output of an engine. It keeps its owner alive.
class Value {
 public:
  /// An optional input that is left out.
  Value() = default;
  Value(const std::shared_ptr<const void>& owner, const ingot_value* handle) : handle_(owner, handle) {}

  std::string name() const { return handle_ ? ingot_value_name(handle()) : ""; }
  DataType type() const { return ingot_value_dtype(handle()); }
  /// Each size is a number or INGOT_DYNAMIC.
  Shape shape() const {
    const int64_t* sizes = ingot_value_shape(handle());
    return {sizes, sizes + ingot_value_rank(handle())};
  }
  /// As {"batch", "3"}.
  std::vector<std::string> shape_text() const {
    std::vector<std::string> sizes(ingot_value_rank(handle()));
    for (size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] = ingot_value_size_text(handle(), axis);
    return sizes;
  }

  const ingot_value* handle() const { return handle_.get(); }

 private:
  std::shared_ptr<const ingot_value> handle_;
};

namespace detail {

template <typename Owner>
std::vector<Value> values(const std::shared_ptr<Owner>& owner, const ingot_value* (*at)(const Owner*, size_t)) {
  std::vector<Value> result;
  while (const ingot_value* value = at(owner.get(), result.size())) result.emplace_back(owner, value);
  return result;
}

}  // namespace detail

/// One size of a network's input: a number, or the name of a dynamic size.
struct Size {
  template <typename Integer, typename = typename std::enable_if<std::is_convertible<Integer, int64_t>::value>::type>
  Size(Integer size) : value(static_cast<int64_t>(size)) {}
  Size(const char* symbol) : name(symbol) {}
  Size(std::string symbol) : name(std::move(symbol)) {}

  int64_t value = INGOT_DYNAMIC;
  std::string name;
};

/// An attribute of an ONNX operator: {"axis", 1}, {"mode", "linear"}, {"strides", {2, 2}}.
class Attribute {
 public:
  /// `value` is a number, a string, a Tensor, or a vector of numbers or strings.
  template <typename T>
  Attribute(const std::string& name, T value)
      : apply_([name, value](ingot_node* node) { return set(node, name.c_str(), static_cast<Wide<T>>(value)); }) {}
  template <typename T>
  Attribute(const std::string& name, std::initializer_list<T> values) : Attribute(name, std::vector<T>(values)) {}

  void apply_to(ingot_node* node) const { detail::check(apply_(node)); }

 private:
  template <typename T>
  using Wide = typename std::conditional<
      std::is_floating_point<T>::value, double,
      typename std::conditional<std::is_convertible<T, int64_t>::value, int64_t, T>::type>::type;

  static ingot_status set(ingot_node* node, const char* name, int64_t value) {
    return ingot_node_set_int(node, name, value);
  }
  static ingot_status set(ingot_node* node, const char* name, double value) {
    return ingot_node_set_float(node, name, value);
  }
  static ingot_status set(ingot_node* node, const char* name, const std::string& value) {
    return ingot_node_set_string(node, name, value.c_str());
  }
  static ingot_status set(ingot_node* node, const char* name, const Tensor& value) {
    return ingot_node_set_tensor(node, name, value.handle());
  }
  static ingot_status set(ingot_node* node, const char* name, const std::vector<int64_t>& values) {
    return ingot_node_set_ints(node, name, values.data(), values.size());
  }
  static ingot_status set(ingot_node* node, const char* name, const std::vector<double>& values) {
    return ingot_node_set_floats(node, name, values.data(), values.size());
  }
  static ingot_status set(ingot_node* node, const char* name, const std::vector<std::string>& values) {
    std::vector<const char*> strings;
    strings.reserve(values.size());
    for (const std::string& value : values) strings.push_back(value.c_str());
    return ingot_node_set_strings(node, name, strings.data(), strings.size());
  }
  template <typename T>
  static ingot_status set(ingot_node* node, const char* name, const std::vector<T>& values) {
    using Element = typename std::conditional<std::is_arithmetic<T>::value, Wide<T>, std::string>::type;
    return set(node, name, std::vector<Element>(values.begin(), values.end()));
  }

  std::function<ingot_status(ingot_node*)> apply_;
};

/// An operator in full, for when Network::add's short form does not say enough.
class Node {
 public:
  explicit Node(const std::string& type, const std::vector<Attribute>& attributes = {})
      : handle_(detail::make(ingot_node_destroy, ingot_node_create, type.c_str())) {
    for (const Attribute& attribute : attributes) attribute.apply_to(handle_.get());
  }

  Node& name(const std::string& name) {
    detail::check(ingot_node_set_name(handle_.get(), name.c_str()));
    return *this;
  }
  Node& opset(const std::string& domain, int64_t version) {
    detail::check(ingot_node_set_opset(handle_.get(), domain.c_str(), version));
    return *this;
  }

  const ingot_node* handle() const { return handle_.get(); }

 private:
  detail::Owned<ingot_node> handle_;
};

/// Copies refer to the same network.
class Network {
 public:
  Network() : handle_(detail::make(ingot_network_destroy, ingot_network_create)) {}

  static Network from_file(const std::string& path) {
    Network network;
    network.parse_file(path);
    return network;
  }

  void parse_file(const std::string& path) { detail::check(ingot_network_parse_file(handle(), path.c_str())); }
  void parse_memory(const void* data, size_t size, const std::string& folder = "") {
    detail::check(ingot_network_parse_memory(handle(), data, size, folder.c_str()));
  }
  void fix_input(const std::string& name, const Tensor& tensor) {
    detail::check(ingot_network_fix_input(handle(), name.c_str(), tensor.handle()));
  }
  void connect(const std::vector<Value>& inputs) {
    detail::check(ingot_network_connect(handle(), detail::handles(inputs).data(), inputs.size()));
  }

  Value add_input(const std::string& name, DataType type, const std::vector<Size>& sizes) {
    Shape shape;
    std::vector<const char*> names;
    for (const Size& size : sizes) {
      shape.push_back(size.value);
      names.push_back(size.name.c_str());
    }
    return value_from(ingot_network_add_input, name.c_str(), type, shape.data(), names.data(), shape.size());
  }
  Value add_constant(const Tensor& tensor, const std::string& name = "") {
    return value_from(ingot_network_add_constant, name.c_str(), tensor.handle());
  }
  /// Adds an ONNX operator and returns its first result.
  Value add(const std::string& type, const std::vector<Value>& inputs, const std::vector<Attribute>& attributes = {}) {
    return add(Node(type, attributes), inputs, 1).front();
  }
  std::vector<Value> add(const Node& node, const std::vector<Value>& inputs, size_t output_count) {
    std::vector<const ingot_value*> outputs(output_count);
    detail::check(ingot_network_add_node(handle(), node.handle(), detail::handles(inputs).data(), inputs.size(),
                                         outputs.data(), output_count));
    std::vector<Value> results;
    results.reserve(output_count);
    for (const ingot_value* output : outputs) results.emplace_back(handle_, output);
    return results;
  }
  void add_output(const std::string& name, const Value& value) {
    detail::check(ingot_network_add_output(handle(), name.c_str(), value.handle()));
  }

  void name_value(const std::string& name, const Value& value) {
    detail::check(ingot_network_name_value(handle(), name.c_str(), value.handle()));
  }

  Value find(const std::string& name) { return value_from(ingot_network_find, name.c_str()); }
  std::vector<std::string> result_names() const {
    std::vector<std::string> names(ingot_network_result_count(handle()));
    for (size_t index = 0; index < names.size(); ++index) names[index] = ingot_network_result_name(handle(), index);
    return names;
  }
  std::vector<Value> inputs() const { return detail::values(handle_, ingot_network_input); }
  std::vector<Value> outputs() const { return detail::values(handle_, ingot_network_output); }
  std::string describe() const { return detail::make_string(ingot_network_describe, handle()); }
  std::string describe_nodes() const { return detail::make_string(ingot_network_describe_nodes, handle()); }

  ingot_network* handle() const { return handle_.get(); }

 private:
  template <typename Function, typename... Arguments>
  Value value_from(Function function, Arguments... arguments) {
    const ingot_value* value = nullptr;
    detail::check(function(handle(), arguments..., &value));
    return {handle_, value};
  }

  std::shared_ptr<ingot_network> handle_;
};

class Options {
 public:
  using Log = std::function<void(Severity severity, const std::string& message)>;
  /// Returns false to cancel.
  using Progress = std::function<bool(const std::string& stage, int64_t done, int64_t total)>;
  /// Returns one tensor for each input, or none if there are no more batches.
  using Samples = std::function<std::vector<Tensor>(int64_t batch)>;

  Options() : handle_(detail::make(ingot_options_destroy, ingot_options_create)) {}

  Options& device(const std::string& name) { return set(ingot_options_set_device, name.c_str()); }
  Options& threads(int count) { return set(ingot_options_set_threads, count); }
  Options& precision(const std::string& name) { return set(ingot_options_set_precision, name.c_str()); }
  Options& add_target(const std::string& name) { return set(ingot_options_add_target, name.c_str()); }
  Options& shape(const std::string& input, const Shape& sizes, size_t plan = 0) {
    return set(ingot_options_set_shape, plan, input.c_str(), sizes.data(), sizes.size());
  }
  Options& memory_limit(size_t bytes) { return set(ingot_options_set_memory_limit, bytes); }
  /// `user` must outlive the engine and its contexts.
  Options& allocator(ingot_allocate_callback allocate, ingot_release_callback release, void* user) {
    return set(ingot_options_set_allocator, allocate, release, user);
  }
  Options& note(const std::string& text) { return set(ingot_options_set_note, text.c_str()); }
  Options& replan(bool allowed) { return set(ingot_options_set_replan, allowed ? 1 : 0); }

  Options& calibration_method(const std::string& name) {
    return set(ingot_options_set_calibration_method, name.c_str());
  }
  Options& calibration_cache(const std::string& text) {
    return set(ingot_options_set_calibration_cache, text.data(), text.size());
  }
  Options& range(const std::string& tensor, double largest) {
    return set(ingot_options_set_range, tensor.c_str(), largest);
  }
  Options& default_range(double largest) { return set(ingot_options_set_range, nullptr, largest); }
  Options& pin_precision(const std::string& pattern, const std::string& name) {
    return set(ingot_options_pin_precision, pattern.c_str(), name.c_str());
  }
  Options& max_error(double error) { return set(ingot_options_set_max_error, error); }
  Options& samples(Samples read, int64_t batch_count = 0) {
    samples_ = std::make_shared<SampleSource>();
    samples_->read = std::move(read);
    return set(ingot_options_set_samples, samples_->read ? call_samples : nullptr, samples_.get(), batch_count);
  }

  /// What any callback throws comes out of the call that was given these options.
  Options& on_log(Log log) {
    log_ = std::make_shared<Log>(std::move(log));
    return set(ingot_options_set_log_callback, *log_ ? call_log : nullptr, log_.get());
  }
  Options& on_progress(Progress progress) {
    progress_ = std::make_shared<Progress>(std::move(progress));
    return set(ingot_options_set_progress_callback, *progress_ ? call_progress : nullptr, progress_.get());
  }

  ingot_options* handle() const { return handle_.get(); }

 private:
  struct SampleSource {
    Samples read;
    std::vector<Tensor> latest;
  };

  template <typename Function, typename... Arguments>
  Options& set(Function function, Arguments... arguments) {
    detail::check(function(handle(), arguments...));
    return *this;
  }

  static void call_log(void* log, Severity severity, const char* message) {
    detail::guarded(false, [&] {
      (*static_cast<Log*>(log))(severity, message);
      return true;
    });
  }
  static int call_progress(void* progress, const char* stage, int64_t done, int64_t total) {
    return detail::guarded(false, [&] { return (*static_cast<Progress*>(progress))(stage, done, total); }) ? 0 : 1;
  }
  static int call_samples(void* user, int64_t batch, const ingot_tensor** inputs, size_t input_count) {
    return detail::guarded(1, [&]() -> int {
      SampleSource& source = *static_cast<SampleSource*>(user);
      source.latest = source.read(batch);
      if (!source.latest.empty() && source.latest.size() != input_count) {
        throw Error(INGOT_ERROR_INVALID, "sample batch " + std::to_string(batch) + " has " +
                                             std::to_string(source.latest.size()) + " tensors, but the network has " +
                                             std::to_string(input_count) + " inputs");
      }
      for (const Tensor& tensor : source.latest) *inputs++ = tensor.handle();
      return 0;
    });
  }

  detail::Owned<ingot_options> handle_;
  std::shared_ptr<SampleSource> samples_;
  std::shared_ptr<Log> log_;
  std::shared_ptr<Progress> progress_;
};

/// Immutable and cheap to copy. Threads may share one.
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

  std::vector<Value> inputs() const { return detail::values(handle_, ingot_engine_input); }
  std::vector<Value> outputs() const { return detail::values(handle_, ingot_engine_output); }
  size_t input_index(const std::string& name) const { return index_from(ingot_engine_find_input, name); }
  size_t output_index(const std::string& name) const { return index_from(ingot_engine_find_output, name); }
  Shape default_shape(size_t input) const {
    const int64_t* sizes = ingot_engine_default_shape(handle(), input);
    return {sizes, sizes + ingot_value_rank(ingot_engine_input(handle(), input))};
  }
  std::string note() const { return ingot_engine_note(handle()); }
  std::string device() const { return ingot_engine_device(handle()); }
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

  explicit Context(const Engine& engine)
      : engine_(engine), handle_(detail::make(ingot_context_destroy, ingot_context_create, engine.handle())) {}

  std::vector<Tensor> run(const std::vector<Tensor>& inputs) {
    std::vector<ingot_tensor*> made(ingot_engine_output_count(engine_.handle()));
    call(ingot_context_run, detail::handles(inputs).data(), inputs.size(), made.data(), made.size());
    return {made.begin(), made.end()};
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

  Engine engine_;
  detail::Owned<ingot_context> handle_;
  std::shared_ptr<OutputAllocator> allocator_;
};

}  // namespace v1
}  // namespace ingot

#endif
