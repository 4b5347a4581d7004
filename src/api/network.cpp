#include <algorithm>

#include "api/handles.hpp"
#include "api/json.hpp"
#include "graph/build.hpp"
#include "graph/ops/sources.hpp"

using namespace ingot;
using namespace ingot::api;

namespace {

const ingot_value* keep(ingot_network& network, std::string name, Value value) {
  return value ? &network.others.emplace_back(std::move(name), value.type(), value, &network) : nullptr;
}

Value value_of(const ingot_network& network, const ingot_value* value) {
  require(!value || value->network == &network, "a value was given that belongs to another network or to an engine");
  return value ? value->value : Value();
}

/// Makes handles for the inputs and outputs that have none yet.
void list_ports(ingot_network& network) {
  for (const Value input : std::span(network.network.inputs()).subspan(network.inputs.size())) {
    network.inputs.emplace_back(input.as<ops::Input>()->label, input.type(), input, &network);
  }
  for (const auto& [label, value] : std::span(network.network.outputs()).subspan(network.outputs.size())) {
    network.outputs.emplace_back(label, value.type(), value, &network);
  }
}

template <typename Parse>
void parse_model(ingot_network& network, std::span<const std::byte> start, std::string_view name, const Parse& parse) {
  require(!is_engine_file(start), "{} is an engine, not an ONNX model: load it instead", name);
  // A model starts with the tag of its version. Another kind of file, which may be huge, is refused before it is read.
  if (!start.empty() && start.front() != std::byte{0x08}) explain_if_foreign(start, name);
  try {
    network.summary = parse();
  } catch (const Error&) {
    explain_if_foreign(start, name);
    throw;
  }
  list_ports(network);
  std::erase_if(network.summary.results, [&](const std::string& result) {
    const Value value = network.network.find(result);
    return !value || !value.type().is_tensor();
  });
  if (!network.network.is_deferred()) network.network.require_no_problems();
}

Shape input_shape(const std::string& input, std::span<const int64_t> sizes, const char* const* names) {
  Shape shape;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    require(sizes[axis] >= INGOT_DYNAMIC, "input {} has the size {}; expected INGOT_DYNAMIC, or 0 or more",
            quote(input), sizes[axis]);
    const std::string name = optional_text(names ? names[axis] : nullptr);
    const std::string symbol = name.empty() ? text("{}_size{}", input, axis) : name;
    shape.push_back(sizes[axis] == INGOT_DYNAMIC ? Dim::symbol(symbol) : Dim(sizes[axis]));
  }
  return shape;
}

template <typename Make>
ingot_status set_attribute(ingot_node* node, const char* attribute, const Make& make) {
  return guard([&] { given(node, "node").attributes.insert_or_assign(given_text(attribute, "attribute"), make()); });
}

template <typename T>
std::vector<T> given_list(const T* values, size_t count) {
  const std::span<const T> list = given(values, count, "values");
  return {list.begin(), list.end()};
}

}  // namespace

ingot_value::ingot_value(std::string name, Type type, Value value, const ingot_network* network)
    : name(std::move(name)), type(std::move(type)), value(value), network(network) {
  for (const Dim& size : this->type.shape) {
    shape.push_back(size.is_constant() ? size.constant() : int64_t{INGOT_DYNAMIC});
    size_texts.push_back(to_string(size));
  }
}

const char* ingot_value_name(const ingot_value* value) { return value ? value->name.c_str() : nullptr; }

ingot_dtype ingot_value_dtype(const ingot_value* value) {
  return value ? static_cast<ingot_dtype>(value->type.dtype) : 0;
}

size_t ingot_value_rank(const ingot_value* value) { return value ? value->shape.size() : 0; }

const int64_t* ingot_value_shape(const ingot_value* value) { return value ? value->shape.data() : nullptr; }

const char* ingot_value_size_text(const ingot_value* value, size_t axis) {
  return axis < ingot_value_rank(value) ? value->size_texts[axis].c_str() : nullptr;
}

ingot_status ingot_value_constant(const ingot_value* value, ingot_tensor** tensor) {
  return guard([&] {
    given(tensor, "tensor") = nullptr;
    const Tensor* elements = given(value, "value").value ? constant_of(value->value) : nullptr;
    if (elements) *tensor = new ingot_tensor{*elements};
  });
}

ingot_status ingot_node_create(const char* type, ingot_node** node) {
  return hand_out(node, [&] { return given_text(type, "type"); });
}

void ingot_node_destroy(ingot_node* node) { delete node; }

ingot_status ingot_node_set_name(ingot_node* node, const char* name) {
  return guard([&] { given(node, "node").options.name = given_text(name, "name"); });
}

ingot_status ingot_node_set_opset(ingot_node* node, const char* domain, int64_t version) {
  return guard([&] {
    OperatorOptions& options = given(node, "node").options;
    options.domain = optional_text(domain);
    options.opset = version;
  });
}

ingot_status ingot_node_set_int(ingot_node* node, const char* attribute, int64_t value) {
  return set_attribute(node, attribute, [&] { return value; });
}

ingot_status ingot_node_set_float(ingot_node* node, const char* attribute, double value) {
  return set_attribute(node, attribute, [&] { return value; });
}

ingot_status ingot_node_set_string(ingot_node* node, const char* attribute, const char* value) {
  return set_attribute(node, attribute, [&] { return given_text(value, "value"); });
}

ingot_status ingot_node_set_tensor(ingot_node* node, const char* attribute, const ingot_tensor* value) {
  return set_attribute(node, attribute, [&] { return copy_of(value); });
}

ingot_status ingot_node_set_ints(ingot_node* node, const char* attribute, const int64_t* values, size_t count) {
  return set_attribute(node, attribute, [&] { return given_list(values, count); });
}

ingot_status ingot_node_set_floats(ingot_node* node, const char* attribute, const double* values, size_t count) {
  return set_attribute(node, attribute, [&] { return given_list(values, count); });
}

ingot_status ingot_node_set_strings(ingot_node* node, const char* attribute, const char* const* values, size_t count) {
  return set_attribute(node, attribute, [&] {
    std::vector<std::string> strings;
    for (const char* value : given(values, count, "values")) strings.push_back(given_text(value, "values"));
    return strings;
  });
}

ingot_status ingot_network_create(ingot_network** network) {
  return hand_out(network, [] { return Network(); });
}

void ingot_network_destroy(ingot_network* network) { delete network; }

ingot_status ingot_network_parse_file(ingot_network* network, const char* path) {
  return guard([&] {
    std::vector<std::byte> start;
    if (is_file(given_text(path, "path"))) start = read_file_start(path, identifying_bytes);
    parse_model(given(network, "network"), start, quote(path), [&] { return network->network.parse_file(path); });
  });
}

ingot_status ingot_network_parse_memory(ingot_network* network, const void* data, size_t size, const char* folder) {
  return guard([&] {
    const auto copy = std::make_shared<std::string>(given(static_cast<const char*>(data), size, "data").data(), size);
    const SharedBytes model = {copy, std::as_bytes(std::span(*copy))};
    parse_model(given(network, "network"), model.bytes, "the data",
                [&] { return network->network.parse(model, optional_text(folder)); });
  });
}

ingot_status ingot_network_fix_input(ingot_network* network, const char* name, const ingot_tensor* tensor) {
  return guard([&] { given(network, "network").network.fix_input(optional_text(name), copy_of(tensor)); });
}

ingot_status ingot_network_fix_rank(ingot_network* network, const char* name, size_t rank) {
  return guard([&] { given(network, "network").network.fix_rank(optional_text(name), rank); });
}

ingot_status ingot_network_allow_late_planning(ingot_network* network) {
  return guard([&] { given(network, "network").network.allow_late_planning(); });
}

ingot_status ingot_network_connect(ingot_network* network, const ingot_value* const* inputs, size_t count) {
  return guard([&] {
    ingot_network& owner = given(network, "network");
    Values values;
    for (const ingot_value* input : given(inputs, count, "inputs")) {
      values.push_back(value_of(owner, &given(input, "inputs")));
    }
    owner.network.connect(std::move(values));
  });
}

ingot_status ingot_network_allow_out_of_range_indices(ingot_network* network) {
  return guard([&] { given(network, "network").network.allow_out_of_range_indices(); });
}

ingot_status ingot_network_make_refittable(ingot_network* network, const char* pattern) {
  return guard([&] {
    given(network, "network").network.make_refittable(pattern ? std::optional<std::string>(pattern) : std::nullopt);
  });
}

ingot_status ingot_network_add_input(ingot_network* network, const char* name, ingot_dtype dtype, const int64_t* shape,
                                     const char* const* size_names, size_t rank, const ingot_value** value) {
  return guard([&] {
    given(value, "value") = nullptr;
    const std::string label = given_text(name, "name");
    const Type type = {checked_dtype(dtype), input_shape(label, given(shape, rank, "shape"), size_names)};
    given(network, "network").network.add_input(label, type);
    list_ports(*network);
    *value = &network->inputs.back();
  });
}

ingot_status ingot_network_add_constant(ingot_network* network, const char* name, const ingot_tensor* tensor,
                                        const ingot_value** value) {
  return guard([&] {
    given(value, "value") = nullptr;
    const Value constant = given(network, "network").network.add_constant(optional_text(name), copy_of(tensor));
    *value = keep(*network, optional_text(name), constant);
  });
}

ingot_status ingot_network_add_weight(ingot_network* network, const char* name, const ingot_tensor* tensor,
                                      const ingot_value** value) {
  return guard([&] {
    given(value, "value") = nullptr;
    const Value weight = given(network, "network").network.add_weight(given_text(name, "name"), copy_of(tensor));
    *value = keep(*network, name, weight);
  });
}

ingot_status ingot_network_add_node(ingot_network* network, const ingot_node* node, const ingot_value* const* inputs,
                                    size_t input_count, const ingot_value** outputs, size_t output_count) {
  return guard([&] {
    ingot_network& owner = given(network, "network");
    Values operands;
    for (const ingot_value* input : given(inputs, input_count, "inputs")) operands.push_back(value_of(owner, input));
    std::ranges::fill(given(outputs, output_count, "outputs"), nullptr);
    OperatorOptions options = given(node, "node").options;
    options.outputs = output_count;
    const Values results = owner.network.add(node->type, operands, node->attributes, options);
    for (size_t index = 0; index < output_count; ++index) outputs[index] = keep(owner, "", results.at(index));
  });
}

ingot_status ingot_network_add_output(ingot_network* network, const char* name, const ingot_value* value) {
  return guard([&] {
    ingot_network& owner = given(network, "network");
    owner.network.mark_output(given_text(name, "name"), value_of(owner, &given(value, "value")));
    list_ports(owner);
  });
}

ingot_status ingot_network_name_value(ingot_network* network, const char* name, const ingot_value* value) {
  return guard([&] {
    ingot_network& owner = given(network, "network");
    owner.network.name_value(given_text(name, "name"), value_of(owner, &given(value, "value")));
  });
}

ingot_status ingot_network_find(ingot_network* network, const char* name, const ingot_value** value) {
  return guard([&] {
    given(value, "value") = nullptr;
    const Value found = given(network, "network").network.find(given_text(name, "name"));
    require(static_cast<bool>(found), "the network has no value named {}", quote(name));
    *value = keep(*network, name, found);
  });
}

size_t ingot_network_result_count(const ingot_network* network) {
  return network ? network->summary.results.size() : 0;
}

const char* ingot_network_result_name(const ingot_network* network, size_t index) {
  return index < ingot_network_result_count(network) ? network->summary.results[index].c_str() : nullptr;
}

size_t ingot_network_input_count(const ingot_network* network) { return network ? network->inputs.size() : 0; }

size_t ingot_network_output_count(const ingot_network* network) { return network ? network->outputs.size() : 0; }

const ingot_value* ingot_network_input(const ingot_network* network, size_t index) {
  return network ? value_at(network->inputs, index) : nullptr;
}

const ingot_value* ingot_network_output(const ingot_network* network, size_t index) {
  return network ? value_at(network->outputs, index) : nullptr;
}

ingot_status ingot_network_describe(const ingot_network* network, ingot_buffer** json) {
  return hand_out(json, [&] { return network_json(given(network, "network")); });
}

ingot_status ingot_network_describe_nodes(const ingot_network* network, ingot_buffer** json) {
  return hand_out(json, [&] { return nodes_json(given(network, "network").summary); });
}
