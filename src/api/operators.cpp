#include <ingot/operators.h>

#include <algorithm>
#include <cstring>

#include "api/handles.hpp"
#include "base/library.hpp"
#include "graph/build.hpp"
#include "graph/custom_operators.hpp"
#include "graph/ops/sources.hpp"

using namespace ingot;
using namespace ingot::api;

struct ingot_rule {
  /// Expressions are numbered far apart, so that plain arithmetic on one by mistake does not give another.
  static constexpr ingot_size spacing = 1'000'000'007;
  static constexpr ingot_size first = -(ingot_size{1} << 40);

  ops::Custom& op;
  Graph& graph;
  Shape expressions;

  ingot_size size_for(const Dim& dim) {
    if (dim.is_constant() && dim.constant() >= 0) return dim.constant();
    const int64_t index = std::ranges::find(expressions, dim) - expressions.begin();
    if (index == std::ssize(expressions)) expressions.push_back(dim);
    return first - index * spacing;
  }

  Dim dim_for(ingot_size size) const {
    if (size >= 0) return size;
    require(size <= first && (first - size) % spacing == 0 && (first - size) / spacing < std::ssize(expressions),
            "{} is not a size: a negative one must come from an input's shape or from ingot_rule_combine", size);
    return expressions[(first - size) / spacing];
  }

  Shape shape_for(const ingot_size* sizes, size_t count, std::string_view parameter) const {
    Shape shape;
    for (const ingot_size size : given(sizes, count, parameter)) shape.push_back(dim_for(size));
    return shape;
  }
};

namespace {

void check_callback(const char* failure) {
  if (failure != nullptr) throw Error(Fault::invalid, failure);
}

ingot_array array_of(DType dtype, std::span<const int64_t> shape, std::span<const std::byte> bytes) {
  return {static_cast<ingot_dtype>(dtype), shape.size(), shape.data(), const_cast<std::byte*>(bytes.data()),
          bytes.size()};
}

std::vector<ingot_attribute> attributes_of(const ops::Custom& op) {
  std::vector<ingot_attribute> attributes;
  for (const auto& [name, dtype, shape, bytes] : unpack_attributes(op.attributes)) {
    attributes.push_back({name.data(), array_of(dtype, shape, bytes)});
  }
  return attributes;
}

class UserInstance final : public CustomInstance {
 public:
  UserInstance(const ingot_operator& table, const ops::Custom& op) : table_(table), attributes_(attributes_of(op)) {}
  ~UserInstance() override {
    if (created_ && table_.destroy) table_.destroy(table_.user, instance_);
  }
  UserInstance(const UserInstance&) = delete;
  UserInstance& operator=(const UserInstance&) = delete;

  void run(const CustomCall& given_call) override {
    arrays_.clear();
    for (const auto* tensors : {&given_call.inputs, &given_call.outputs}) {
      for (const Tensor& tensor : *tensors) arrays_.push_back(array_of(tensor.dtype(), tensor.shape(), tensor.bytes()));
    }
    ingot_call call = {.attributes = attributes_.data(),
                       .attribute_count = attributes_.size(),
                       .inputs = arrays_.data(),
                       .input_count = given_call.inputs.size(),
                       .outputs = arrays_.data() + given_call.inputs.size(),
                       .output_count = given_call.outputs.size(),
                       .stream = given_call.stream};
    if (table_.create && !created_) {
      check_callback(table_.create(table_.user, &call, &instance_));
      created_ = true;
    }
    call.instance = instance_;
    if (!given_call.reserve_workspace) return check_callback(table_.host(table_.user, &call));

    size_t bytes = 0;
    if (table_.workspace_bytes) check_callback(table_.workspace_bytes(table_.user, &call, &bytes));
    require(bytes <= largest_symbol, "it asks for a workspace of {} bytes", bytes);
    call.workspace = given_call.reserve_workspace(static_cast<int64_t>(bytes));
    check_callback(table_.launch(table_.user, &call));
  }

 private:
  const ingot_operator& table_;
  std::vector<ingot_attribute> attributes_;
  std::vector<ingot_array> arrays_;
  void* instance_ = nullptr;
  bool created_ = false;
};

class UserOperator final : public CustomOperator {
 public:
  explicit UserOperator(const ingot_operator& table) : table_(table) {}
  ~UserOperator() override {
    if (table_.release) table_.release(table_.user);
  }
  UserOperator(const UserOperator&) = delete;
  UserOperator& operator=(const UserOperator&) = delete;

  bool computes_on_host() const override { return table_.host != nullptr; }
  bool launches() const override { return table_.launch != nullptr; }

  void complete(ops::Custom& op, const Values& inputs, size_t output_count, Graph& graph) const override {
    ingot_rule rule = {op, graph};
    std::deque<Ints> shapes;
    std::vector<ingot_array> arrays;
    for (const Value input : inputs) {
      Ints& shape = shapes.emplace_back();
      for (const Dim& size : input.shape()) shape.push_back(rule.size_for(size));
      const Tensor* elements = constant_of(input);
      arrays.push_back(array_of(input.dtype(), shape, elements ? elements->bytes() : std::span<std::byte>()));
    }
    const std::vector<ingot_attribute> attributes = attributes_of(op);
    const ingot_call call = {attributes.data(), attributes.size(), arrays.data(), arrays.size(), nullptr, output_count};
    check_callback(table_.infer(table_.user, &call, &rule));
  }

  std::unique_ptr<CustomInstance> instantiate(const ops::Custom& op) const override {
    return std::make_unique<UserInstance>(table_, op);
  }

 private:
  ingot_operator table_;
};

std::optional<std::string> given_domain(const char* domain) {
  if (domain == nullptr) return std::nullopt;
  return std::strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

Dim combined(ingot_size_operation operation, const Dim& left, const Dim& right) {
  const bool divides = operation == INGOT_SIZE_FLOOR_DIVIDE || operation == INGOT_SIZE_CEIL_DIVIDE;
  require(!divides || right != 0, "a size is divided by zero");
  switch (operation) {
    case INGOT_SIZE_ADD: return left + right;
    case INGOT_SIZE_SUBTRACT: return left - right;
    case INGOT_SIZE_MULTIPLY: return left * right;
    case INGOT_SIZE_FLOOR_DIVIDE: return floor_div(left, right);
    case INGOT_SIZE_CEIL_DIVIDE: return ceil_div(left, right);
    case INGOT_SIZE_MIN: return min(left, right);
    case INGOT_SIZE_MAX: return max(left, right);
    default: fail(Fault::invalid, "{} is not an operation on sizes", operation);
  }
}

/// The loader would search its own folders for a bare name, but people mean the current one.
Library open_plugin(const std::string& path) {
  try {
    return Library(path.find('/') == std::string::npos ? real_path(path) : path);
  } catch (const Error& error) {
    fail(Fault::file, "cannot load the plugin {}: {}", quote(path), error.what());
  }
}

}  // namespace

ingot_status ingot_operator_register(const ingot_operator* definition) {
  return guard([&] {
    const size_t size = given(definition, "definition").struct_size;
    require(size >= sizeof(ingot_operator), "struct_size is {}; set it to sizeof(ingot_operator)", size);
    const auto newer = std::span(reinterpret_cast<const char*>(definition), size).subspan(sizeof(ingot_operator));
    if (std::ranges::count(newer, 0) != std::ssize(newer)) {
      fail(Fault::unsupported, "the operator uses members that only a later release of Ingot has");
    }
    const std::string type = given_text(definition->type, "type");
    require(definition->infer != nullptr, "the operator {} has no shape rule", quote(type));
    register_custom_operator(given_domain(definition->domain), type, std::make_shared<UserOperator>(*definition));
  });
}

ingot_status ingot_operator_unregister(const char* domain, const char* type) {
  return guard([&] {
    const std::string name = given_text(type, "type");
    require(register_custom_operator(given_domain(domain), name, nullptr) != nullptr,
            "no operator {} is registered for that domain", quote(name));
  });
}

ingot_status ingot_plugin_load(const char* path) {
  return guard([&] {
    void* const init = open_plugin(given_text(path, "path")).find("ingot_plugin_init");
    require(init != nullptr, "{} is not a plugin for Ingot: it does not define ingot_plugin_init", quote(path));
    if (const char* failure = reinterpret_cast<decltype(&ingot_plugin_init)>(init)()) {
      fail(Fault::invalid, "the plugin {} failed: {}", quote(path), failure);
    }
  });
}

ingot_status ingot_rule_combine(ingot_rule* rule, ingot_size_operation operation, ingot_size left, ingot_size right,
                                ingot_size* result) {
  return guard([&] {
    ingot_rule& sizes = given(rule, "rule");
    given(result, "result") = sizes.size_for(combined(operation, sizes.dim_for(left), sizes.dim_for(right)));
  });
}

ingot_status ingot_rule_require_equal(ingot_rule* rule, ingot_size left, ingot_size right, const char* meaning) {
  return guard([&] {
    given(rule, "rule")
        .graph.add_condition(
            {rule->dim_for(left), Condition::Relation::equal, rule->dim_for(right), given_text(meaning, "meaning")});
  });
}

ingot_status ingot_rule_add_output(ingot_rule* rule, ingot_dtype dtype, const ingot_size* shape, size_t rank) {
  return guard(
      [&] { given(rule, "rule").op.results.push_back({checked_dtype(dtype), rule->shape_for(shape, rank, "shape")}); });
}

ingot_status ingot_rule_set_kernel(ingot_rule* rule, const char* source, ingot_size blocks, int32_t threads,
                                   const ingot_size* sizes, size_t size_count) {
  return guard([&] {
    ops::Custom& op = given(rule, "rule").op;
    op.blocks = rule->dim_for(blocks);
    op.threads = threads;
    op.sizes = rule->shape_for(sizes, size_count, "sizes");
    op.kernel = given_text(source, "source");
  });
}
