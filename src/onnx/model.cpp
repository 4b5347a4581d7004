#include "onnx/model.hpp"

#include <ranges>

#include "onnx/wire.hpp"

// The numbers are the fields' numbers in onnx.proto.
namespace ingot::onnx {
namespace {

std::string own_domain_as_empty(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

/// Exporters write these where they mean a size with no name.
bool is_placeholder(std::string_view name) { return name.empty() || name == "?" || name == "None" || name == "-1"; }

Dim read_size(Message message) {
  Dim size = -1;
  while (message.next()) {
    if (message.field() == 1) size = std::max<int64_t>(message.integer(), -1);
    if (message.field() != 2) continue;
    if (std::string name = message.string(); !is_placeholder(name)) size = Dim::symbol(std::move(name));
  }
  return size;
}

void read_tensor_type(Message message, ValueDef& value) {
  while (message.next()) {
    if (message.field() == 1) value.element = message.integer();
    if (message.field() != 2) continue;
    Shape& shape = value.shape.emplace();
    for (Message sizes = message.message(); sizes.next();) {
      if (sizes.field() == 1) shape.push_back(read_size(sizes.message()));
    }
  }
}

void read_type(Message message, ValueDef& value, int depth = 0) {
  enum : uint8_t { tensor = 1, sequence = 4, optional = 9 };
  require(depth < deepest_nesting, "a type is nested more than {} deep", deepest_nesting);
  while (message.next()) {
    if (message.field() == tensor) read_tensor_type(message.message(), value);
    if (message.field() != sequence && message.field() != optional) continue;
    if (message.field() == sequence) value.kind = Type::Kind::sequence;
    if (message.field() == optional) value.optional = true;
    for (Message item = message.message(); item.next();) {
      if (item.field() == 1) read_type(item.message(), value, depth + 1);
    }
  }
}

ValueDef read_value(Message message) {
  ValueDef value;
  while (message.next()) {
    if (message.field() == 1) value.name = message.string();
    if (message.field() == 2) read_type(message.message(), value);
  }
  return value;
}

Type read_type_attribute(const Message& message) {
  ValueDef value;
  read_type(message, value);
  return {dtype_from_onnx(value.element), value.shape.value_or(Shape{}), value.kind, value.optional};
}

void read_opset(Message message, Opsets& opsets) {
  std::string domain;
  int64_t version = 0;
  while (message.next()) {
    if (message.field() == 1) domain = own_domain_as_empty(message.string());
    if (message.field() == 2) version = message.integer();
  }
  opsets[domain] = version;
}

/// What an attribute holds when its value field is left out, by its declared type.
Attribute empty_attribute(int64_t type) {
  switch (type) {
    case 1: return 0.0;
    case 3: return std::string();
    case 6: return std::vector<double>();
    case 7: return Ints();
    case 8: return std::vector<std::string>();
    default: return int64_t{0};
  }
}

template <typename List>
List& list_in(std::optional<Attribute>& value) {
  if (!value || !std::holds_alternative<List>(*value)) value = List();
  return std::get<List>(*value);
}

/// Tools that edit a model may add an initializer again. As in onnxruntime, the last one counts.
void use_last_values(std::vector<NamedTensor>& initializers) {
  std::map<std::string_view, const Tensor*> last;
  for (NamedTensor& each : std::views::reverse(initializers)) {
    if (const auto [entry, is_last] = last.emplace(each.name, &each.value); !is_last) each.value = *entry->second;
  }
}

class Reader {
 public:
  explicit Reader(const ExternalData& external) : external_(&external) {}

  GraphDef graph(Message message) {
    require(++depth_ <= deepest_nesting, "its graphs are nested more than {} deep", deepest_nesting);
    GraphDef graph;
    while (message.next()) {
      switch (message.field()) {
        case 1: graph.nodes.push_back(node(message.message())); break;
        case 2: graph.name = message.string(); break;
        case 5: graph.initializers.push_back(read_tensor(message.bytes(), *external_)); break;
        case 11: graph.inputs.push_back(read_value(message.message())); break;
        case 12: graph.outputs.push_back(read_value(message.message())); break;
        case 15: graph.initializers.push_back(read_sparse_tensor(message.bytes(), *external_)); break;
        default: break;
      }
    }
    --depth_;
    use_last_values(graph.initializers);
    return graph;
  }

  std::pair<std::string, FunctionDef> function(Message message) {
    FunctionDef function;
    NodeDef head;
    std::string overload;
    while (message.next()) {
      switch (message.field()) {
        case 1: head.type = message.string(); break;
        case 4: function.body.inputs.push_back({message.string()}); break;
        case 5: function.body.outputs.push_back({message.string()}); break;
        case 7: function.body.nodes.push_back(node(message.message())); break;
        case 9: read_opset(message.message(), function.opsets); break;
        case 10: head.domain = own_domain_as_empty(message.string()); break;
        case 11: attribute(message.message(), head); break;
        case 13: overload = message.string(); break;
        default: break;
      }
    }
    function.defaults = std::move(head.attributes);
    return {full_type(head.domain, overloaded(head.type, overload)), std::move(function)};
  }

 private:
  static std::string overloaded(const std::string& type, const std::string& overload) {
    return overload.empty() ? type : type + ":" + overload;
  }

  NodeDef node(Message message) {
    NodeDef node;
    std::string overload;
    while (message.next()) {
      switch (message.field()) {
        case 1: node.inputs.push_back(message.string()); break;
        case 2: node.outputs.push_back(message.string()); break;
        case 3: node.name = message.string(); break;
        case 4: node.type = message.string(); break;
        case 5: attribute(message.message(), node); break;
        case 7: node.domain = own_domain_as_empty(message.string()); break;
        case 8: overload = message.string(); break;
        default: break;
      }
    }
    node.type = overloaded(node.type, overload);
    return node;
  }

  void attribute(Message message, NodeDef& node) {
    std::string name;
    std::string reference;
    int64_t type = 0;
    std::optional<Attribute> value;
    while (message.next()) {
      switch (message.field()) {
        case 1: name = message.string(); break;
        case 2: value = double{message.real()}; break;
        case 3: value = message.integer(); break;
        case 4: value = message.string(); break;
        case 5: value = read_tensor(message.bytes(), *external_).value; break;
        case 6: value = std::make_shared<const GraphDef>(graph(message.message())); break;
        case 7: message.floats(list_in<std::vector<double>>(value)); break;
        case 8: message.integers(list_in<Ints>(value)); break;
        case 9: list_in<std::vector<std::string>>(value).push_back(message.string()); break;
        case 14: value = read_type_attribute(message.message()); break;
        case 20: type = message.integer(); break;
        case 21: reference = message.string(); break;
        case 22: value = read_sparse_tensor(message.bytes(), *external_).value; break;
        default: break;
      }
    }
    node.declared.emplace_back(name, type);
    if (reference.empty()) {
      node.attributes[name] = value ? std::move(*value) : empty_attribute(type);
    } else {
      node.references[name] = reference;
    }
  }

  const ExternalData* external_;
  int depth_ = 0;
};

/// Walks the outermost fields alone, which is enough to tell a model from another file or from part of one.
void require_model(const SharedBytes& bytes) {
  bool has_version = false;
  bool has_graph = false;
  try {
    for (Message message(bytes); message.next();) {
      if (message.field() == 1) has_version = message.integer() > 0;
      if (message.field() == 7) has_graph = !message.bytes().bytes.empty();
    }
  } catch (const Error& error) {
    if (!has_version) fail(Fault::invalid, "this is not an ONNX model: {}", error.what());
    fail(Fault::invalid, "this ONNX model is cut short or damaged: {}; copy or export it again", error.what());
  }
  require(has_graph, "this is not an ONNX model: {}", bytes.bytes.empty() ? "it is empty" : "it holds no graph");
}

}  // namespace

std::string full_type(std::string_view domain, std::string_view type) {
  return domain.empty() || domain == "ai.onnx" ? std::string(type) : text("{}.{}", domain, type);
}

ModelDef read_model(const SharedBytes& bytes, const ExternalData& external) {
  require_model(bytes);
  ModelDef model;
  Reader reader(external);
  for (Message message(bytes); message.next();) {
    switch (message.field()) {
      case 1: model.ir_version = message.integer(); break;
      case 2: model.producer = message.string(); break;
      case 3: model.producer += " " + message.string(); break;
      case 7: model.graph = reader.graph(message.message()); break;
      case 8: read_opset(message.message(), model.opsets); break;
      case 25: model.functions.insert(reader.function(message.message())); break;
      default: break;
    }
  }
  require(!model.opsets.empty(), "this ONNX model names no operator set, so it may be cut short; export it again");
  return model;
}

}  // namespace ingot::onnx
