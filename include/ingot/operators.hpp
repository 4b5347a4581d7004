// Custom operators for C++11 and later, over operators.h, whose comments say what each call does.
#ifndef INGOT_OPERATORS_HPP
#define INGOT_OPERATORS_HPP

#include <ingot/operators.h>

#include <ingot/ingot.hpp>

namespace ingot {
inline namespace v1 {

/// A view of an input, an output or an attribute.
class Array {
 public:
  explicit Array(const ingot_array& array) : array_(&array) {}

  DataType type() const { return array_->dtype; }
  Shape shape() const { return {array_->shape, array_->shape + array_->rank}; }
  size_t count() const {
    size_t result = 1;
    for (const int64_t size : shape()) result *= static_cast<size_t>(size);
    return result;
  }
  size_t bytes() const { return array_->bytes; }
  void* data() const { return array_->data; }

  /// Throws unless the elements are Ts.
  template <typename T>
  T* data() const {
    require(type_of<T>());
    return static_cast<T*>(data());
  }
  /// Of an attribute that is a string.
  std::string text() const {
    require(INGOT_STRING);
    return {static_cast<const char*>(data()), bytes() == 0 ? 0 : bytes() - 1};
  }

 private:
  void require(DataType expected) const {
    if (type() == expected) return;
    throw Error(INGOT_ERROR_INVALID, "expected " + type_name(expected) + ", but found " + type_name(type()));
  }

  const ingot_array* array_;
};

/// One use of an operator. Asking for what it does not have throws.
class Call {
 public:
  explicit Call(const ingot_call& call) : call_(&call) {}

  size_t input_count() const { return call_->input_count; }
  size_t output_count() const { return call_->output_count; }
  Array input(size_t index) const { return at(call_->inputs, input_count(), index, "input "); }
  Array output(size_t index) const { return at(call_->outputs, output_count(), index, "output "); }

  bool has(const std::string& name) const { return find(name) != nullptr; }
  Array attribute(const std::string& name) const {
    if (!has(name)) throw Error(INGOT_ERROR_INVALID, "it needs the attribute \"" + name + "\"");
    return Array(*find(name));
  }
  int64_t integer(const std::string& name, int64_t otherwise) const { return scalar(name, otherwise); }
  float number(const std::string& name, float otherwise) const {
    const bool is_integer = has(name) && attribute(name).type() == INGOT_INT64;
    return is_integer ? static_cast<float>(integer(name, 0)) : scalar(name, otherwise);
  }

  /// What `Operator::instance` made.
  template <typename T>
  T& instance() const {
    return *static_cast<T*>(static_cast<std::shared_ptr<void>*>(call_->instance)->get());
  }
  void* workspace() const { return call_->workspace; }
  void* stream() const { return call_->stream; }

  const ingot_call* handle() const { return call_; }

 private:
  static Array at(const ingot_array* arrays, size_t count, size_t index, const std::string& kind) {
    if (!arrays || index >= count) throw Error(INGOT_ERROR_INVALID, "it has no " + kind + std::to_string(index));
    return Array(arrays[index]);
  }
  const ingot_array* find(const std::string& name) const {
    for (size_t index = 0; index < call_->attribute_count; ++index) {
      if (name == call_->attributes[index].name) return &call_->attributes[index].value;
    }
    return nullptr;
  }
  template <typename T>
  T scalar(const std::string& name, T otherwise) const {
    if (!has(name)) return otherwise;
    if (attribute(name).count() != 1) throw Error(INGOT_ERROR_INVALID, "\"" + name + "\" must be one number");
    return *attribute(name).data<T>();
  }

  const ingot_call* call_;
};

/// A size in a shape rule: a number, or an expression in the model's dynamic sizes.
class Extent {
 public:
  Extent(int64_t number) : Extent(nullptr, number) {}
  Extent(ingot_rule* rule, ingot_size size) : rule_(rule), size_(size) {}

  bool is_number() const { return size_ >= 0; }
  /// The number, if it is one.
  ingot_size handle() const { return size_; }

  friend Extent operator+(Extent a, Extent b) { return combine(INGOT_SIZE_ADD, a, b); }
  friend Extent operator-(Extent a, Extent b) { return combine(INGOT_SIZE_SUBTRACT, a, b); }
  friend Extent operator*(Extent a, Extent b) { return combine(INGOT_SIZE_MULTIPLY, a, b); }
  /// Rounds down.
  friend Extent operator/(Extent a, Extent b) { return combine(INGOT_SIZE_FLOOR_DIVIDE, a, b); }
  friend Extent ceil_div(Extent a, Extent b) { return combine(INGOT_SIZE_CEIL_DIVIDE, a, b); }
  friend Extent min(Extent a, Extent b) { return combine(INGOT_SIZE_MIN, a, b); }
  friend Extent max(Extent a, Extent b) { return combine(INGOT_SIZE_MAX, a, b); }

 private:
  /// One of them must come from a Rule.
  static Extent combine(ingot_size_operation operation, Extent a, Extent b) {
    Extent result(a.rule_ ? a.rule_ : b.rule_, 0);
    detail::check(ingot_rule_combine(result.rule_, operation, a.size_, b.size_, &result.size_));
    return result;
  }

  ingot_rule* rule_;
  ingot_size size_;
};

using Extents = std::vector<Extent>;

/// What a shape rule sees and says.
class Rule : public Call {
 public:
  Rule(const ingot_call& call, ingot_rule* rule) : Call(call), rule_(rule) {}

  Extents shape(size_t input_index) const {
    Extents sizes;
    for (const ingot_size size : input(input_index).shape()) sizes.emplace_back(rule_, size);
    return sizes;
  }
  Extent count(size_t input_index) const {
    Extent result(rule_, 1);
    for (const Extent size : shape(input_index)) result = result * size;
    return result;
  }

  void require_equal(Extent a, Extent b, const std::string& meaning) {
    detail::check(ingot_rule_require_equal(rule_, a.handle(), b.handle(), meaning.c_str()));
  }
  void add_output(DataType type, const Extents& sizes) {
    detail::check(ingot_rule_add_output(rule_, type, detail::handles(sizes).data(), sizes.size()));
  }
  void set_kernel(const std::string& source, Extent blocks, int threads, const Extents& sizes = {}) {
    detail::check(ingot_rule_set_kernel(rule_, source.c_str(), blocks.handle(), threads, detail::handles(sizes).data(),
                                        sizes.size()));
  }

 private:
  ingot_rule* rule_;
};

/// A custom operator's definition. What its functions throw becomes an Error that names the node.
class Operator {
 public:
  using Compute = std::function<void(const Call&)>;

  Operator(std::string domain, std::string type, std::function<void(Rule&)> rule)
      : domain_(std::move(domain)), type_(std::move(type)), rule_(std::move(rule)) {}

  /// Serves nodes of its type in every domain that has no operator of its own for them.
  Operator& any_domain() { return set(any_domain_, true); }
  Operator& host(Compute function) { return set(host_, std::move(function)); }
  Operator& launch(Compute function) { return set(launch_, std::move(function)); }
  Operator& workspace(std::function<size_t(const Call&)> bytes) { return set(workspace_, std::move(bytes)); }
  Operator& instance(std::function<std::shared_ptr<void>(const Call&)> make) { return set(make_, std::move(make)); }

  friend void register_operator(const Operator& definition);

 private:
  template <typename Function>
  Operator& set(Function& member, Function function) {
    member = std::move(function);
    return *this;
  }

  static const Operator& of(void* user) { return *static_cast<const Operator*>(user); }

  template <typename Body>
  static const char* attempt(const Body& body) {
    try {
      body();
      return nullptr;
    } catch (const std::exception& error) {
      return (detail::per_thread<std::string>() = error.what()).c_str();
    } catch (...) {
      return "it threw something that is not a std::exception";
    }
  }

  static const char* call_rule(void* user, const ingot_call* call, ingot_rule* handle) {
    Rule rule(*call, handle);
    return attempt([&] { of(user).rule_(rule); });
  }
  static const char* call_host(void* user, const ingot_call* call) {
    return attempt([&] { of(user).host_(Call(*call)); });
  }
  static const char* call_launch(void* user, const ingot_call* call) {
    return attempt([&] { of(user).launch_(Call(*call)); });
  }
  static const char* call_workspace(void* user, const ingot_call* call, size_t* bytes) {
    return attempt([&] { *bytes = of(user).workspace_(Call(*call)); });
  }
  static const char* call_make(void* user, const ingot_call* call, void** instance) {
    return attempt([&] { *instance = new std::shared_ptr<void>(of(user).make_(Call(*call))); });
  }

  std::string domain_;
  bool any_domain_ = false;
  std::string type_;
  std::function<void(Rule&)> rule_;
  Compute host_;
  Compute launch_;
  std::function<size_t(const Call&)> workspace_;
  std::function<std::shared_ptr<void>(const Call&)> make_;
};

inline void register_operator(const Operator& definition) {
  std::unique_ptr<Operator> copy(new Operator(definition));
  ingot_operator table = {};
  table.struct_size = sizeof table;
  table.domain = copy->any_domain_ ? nullptr : copy->domain_.c_str();
  table.type = copy->type_.c_str();
  table.user = copy.get();
  if (copy->rule_) table.infer = Operator::call_rule;
  if (copy->host_) table.host = Operator::call_host;
  if (copy->launch_) table.launch = Operator::call_launch;
  if (copy->workspace_) table.workspace_bytes = Operator::call_workspace;
  if (copy->make_) table.create = Operator::call_make;
  table.destroy = [](void* /*user*/, void* instance) { delete static_cast<std::shared_ptr<void>*>(instance); };
  table.release = [](void* user) { delete static_cast<Operator*>(user); };
  detail::check(ingot_operator_register(&table));
  static_cast<void>(copy.release());  // NOLINT(bugprone-unused-return-value): `release` above now owns it
}

inline void unregister_operator(const std::string& domain, const std::string& type) {
  detail::check(ingot_operator_unregister(domain.c_str(), type.c_str()));
}

inline void load_plugin(const std::string& path) { detail::check(ingot_plugin_load(path.c_str())); }

}  // namespace v1
}  // namespace ingot

#endif
