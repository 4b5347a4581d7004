#include "engine/file/graph_codec.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "engine/build/blueprint.hpp"

namespace ingot {
namespace {

/// Smaller tensors are not worth a blob's entry and padding.
constexpr size_t least_blob_bytes = 128;
constexpr int deepest_nesting = 256;

template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

[[noreturn]] void fail_as_newer(const std::string& what) {
  fail(Fault::unsupported, "the engine uses {}, which Ingot {} does not have: use the newer release that made it", what,
       release_name());
}

template <typename Enum>
Enum to_enum(int64_t number, Enum last, std::string_view what) {
  if (number < 0 || number > static_cast<int64_t>(last)) fail_as_newer(text("{} {}", what, number));
  return static_cast<Enum>(number);
}

DType to_dtype(int64_t number) {
  const auto names = names_of(DType{});
  if (number < 0 || number >= std::ssize(names) || names[number].empty())
    fail_as_newer(text("element type {}", number));
  return static_cast<DType>(number);
}

template <typename Items>
const auto& item_at(const Items& items, int64_t index, std::string_view what) {
  require_well_formed(index >= 0 && index < std::ssize(items), what);
  return items[index];
}

}  // namespace

std::string GraphEncoder::encode(const Graph& graph) {
  MessageWriter message;
  // Results are numbered in order, through all the nodes that are stored.
  Ints first_results(graph.nodes().size());
  int64_t result_count = 0;
  const auto number_of_value = [&](Value value) { return first_results[value.node->id] + value.index; };

  const std::vector<bool> live = graph.live_nodes();
  for (const Node& node : graph.nodes()) {
    if (!live[node.id]) continue;
    std::string inputs;
    for (const Value input : node.inputs) pack(inputs, number_of_value(input));
    MessageWriter stored;
    stored.bytes(1, encode(node.op)).bytes(2, inputs);
    for (const std::string& origin : node.origins) stored.bytes(3, origin);
    message.bytes(1, stored.take());
    first_results[node.id] = result_count;
    result_count += std::ssize(node.types);
  }
  for (const auto& [label, value] : graph.outputs()) {
    message.bytes(2, MessageWriter().bytes(1, label).integer(2, number_of_value(value)).take());
  }
  for (const Condition& condition : graph.conditions()) message.bytes(3, encode(condition));
  return message.take();
}

GraphPtr GraphDecoder::graph(std::string_view data) {
  require_well_formed(++depth_ <= deepest_nesting, "graphs that nest too deeply");
  const FileMessage message(data);
  const auto graph = std::make_shared<Graph>();
  // These come first so that they keep their own words, and not those of the type rules that imply them.
  for (const std::string_view stored : message.repeated(3)) graph->add_condition(condition(stored));

  Values values;
  for (const std::string_view stored : message.repeated(1)) {
    const FileMessage node(stored);
    Values inputs;
    for (const int64_t number : unpacked(node.bytes(2))) inputs.push_back(item_at(values, number, "a node's input"));
    const std::vector<std::string_view> origins = node.repeated(3);
    graph->set_origins({origins.begin(), origins.end()});
    const Values results = graph->add(op(node.bytes(1)), std::move(inputs)).results();
    values.insert(values.end(), results.begin(), results.end());
  }
  for (const std::string_view stored : message.repeated(2)) {
    const FileMessage output(stored);
    graph->add_output(std::string(output.bytes(1)), item_at(values, output.integer(2), "an output"));
  }
  --depth_;
  return graph;
}

std::string GraphEncoder::encode(const Op& op) {
  MessageWriter fields;
  for (const Field& field : op.fields()) add_field(fields, field);
  return MessageWriter().bytes(1, op.name()).bytes(2, fields.take()).take();
}

Op GraphDecoder::op(std::string_view data) {
  const FileMessage message(data);
  const OpKind* kind = find_op_kind(message.bytes(1));
  if (kind == nullptr) fail_as_newer("the op " + quote(message.bytes(1)));
  Op op(*kind);
  const Fields fields = op.edit_fields();
  const FileMessage stored(message.bytes(2));
  for (const int number : stored.fields()) {
    const auto is_it = [&](const Field& field) { return field.number == number; };
    if (std::none_of(fields.begin(), fields.end(), is_it)) fail_as_newer(text("field {} of {}", number, op.name()));
  }
  for (const Field& field : fields) {
    // A field that is newer than the file keeps its default, but a graph has none.
    if (stored.has(field.number) || std::holds_alternative<GraphPtr*>(field.value)) read_field(stored, field);
  }
  return op;
}

void GraphEncoder::add_field(MessageWriter& message, const Field& field) {
  const auto add = [&](std::string_view bytes) { message.bytes(field.number, bytes); };
  const auto add_types = [&](const Types* types) {
    MessageWriter list;
    for (const Type& type : *types) list.bytes(1, encode(type));
    add(list.take());
  };
  const Overloaded write{
      [&](bool* value) { message.integer(field.number, *value ? 1 : 0); },
      [&](int64_t* value) { message.integer(field.number, *value); },
      [&](double* value) { message.real(field.number, *value); },
      [&](std::string* value) { add(*value); },
      [&](Ints* value) { add(packed(*value)); },
      [&](std::vector<double>* value) { add(as_text(std::as_bytes(std::span(*value)))); },
      [&](Dim* value) { add(encode(Shape{*value})); },
      [&](Shape* value) { add(encode(*value)); },
      [&](Type* value) { add(encode(*value)); },
      [&](Types* value) { add_types(value); },
      [&](Tensor* value) { add(encode(*value)); },
      [&](GraphPtr* value) { add(encode(**value)); },
      [&](EnumField value) { add(value.names[*value.value]); },
  };
  std::visit(write, field.value);
}

void GraphDecoder::read_field(const FileMessage& message, const Field& field) {
  const auto bytes = [&] { return message.bytes(field.number); };
  const auto read_reals = [&](std::vector<double>& reals) {
    require_well_formed(bytes().size() % sizeof(double) == 0, "a list of numbers");
    reals.resize(bytes().size() / sizeof(double));
    bytes().copy(reinterpret_cast<char*>(reals.data()), bytes().size());
  };
  const auto read_types = [&](Types& types) {
    types.clear();
    for (const std::string_view stored : FileMessage(bytes()).repeated(1)) types.push_back(type(stored));
  };
  const auto read_enum = [&](EnumField value) {
    const auto name = std::find(value.names.begin(), value.names.end(), bytes());
    if (bytes().empty() || name == value.names.end()) fail_as_newer(text("the {} {}", field.name, quote(bytes())));
    *value.value = static_cast<uint8_t>(name - value.names.begin());
  };
  const Overloaded read{
      [&](bool* value) { *value = message.integer(field.number) != 0; },
      [&](int64_t* value) { *value = message.integer(field.number); },
      [&](double* value) { *value = message.real(field.number); },
      [&](std::string* value) { *value = bytes(); },
      [&](Ints* value) { *value = unpacked(bytes()); },
      [&](std::vector<double>* value) { read_reals(*value); },
      [&](Dim* value) { *value = dim(bytes()); },
      [&](Shape* value) { *value = shape(bytes()); },
      [&](Type* value) { *value = type(bytes()); },
      [&](Types* value) { read_types(*value); },
      [&](Tensor* value) { *value = tensor(bytes()); },
      [&](GraphPtr* value) { *value = graph(bytes()); },
      read_enum,
  };
  std::visit(read, field.value);
}

std::string GraphEncoder::encode(const Type& type) {
  MessageWriter message;
  message.integer(1, static_cast<int64_t>(type.dtype)).bytes(2, encode(type.shape));
  if (!type.is_tensor()) message.integer(3, static_cast<int64_t>(type.kind)).integer(4, type.optional ? 1 : 0);
  return message.take();
}

Type GraphDecoder::type(std::string_view data) const {
  const FileMessage message(data);
  const Type::Kind kind = to_enum(message.integer(3), Type::Kind::sequence, "value kind");
  return {to_dtype(message.integer(1)), shape(message.bytes(2)), kind, message.integer(4) != 0};
}

std::string GraphEncoder::encode(const Tensor& tensor) {
  MessageWriter message;
  message.integer(1, static_cast<int64_t>(tensor.dtype())).bytes(2, packed(tensor.shape()));
  const auto blob = tensor.bytes().size() >= least_blob_bytes ? blobs_->add(tensor.bytes()) : std::nullopt;
  if (blob) return message.integer(3, static_cast<int64_t>(*blob)).take();
  return message.bytes(4, as_text(tensor.bytes())).take();
}

Tensor GraphDecoder::tensor(std::string_view data) const {
  const FileMessage message(data);
  const std::string_view bytes =
      message.has(3) ? as_text(item_at(container_->blobs, message.integer(3), "a tensor").bytes) : message.bytes(4);
  Tensor stored(to_dtype(message.integer(1)), unpacked(message.bytes(2)), bytes.data(), container_->owner);
  require_well_formed(stored.bytes().size() == bytes.size(), "a tensor's length");
  if (message.has(3)) return stored;
  Tensor aligned(stored.dtype(), stored.shape());
  bytes.copy(reinterpret_cast<char*>(aligned.bytes().data()), bytes.size());
  return aligned;
}

std::string GraphEncoder::encode(const Condition& condition) {
  MessageWriter message;
  message.bytes(1, encode(Shape{condition.left})).integer(2, static_cast<int64_t>(condition.relation));
  return message.bytes(3, encode(Shape{condition.right})).bytes(4, condition.meaning).take();
}

Condition GraphDecoder::condition(std::string_view data) const {
  const FileMessage message(data);
  const auto relation = to_enum(message.integer(2), Condition::Relation::at_most, "relation");
  return {dim(message.bytes(1)), relation, dim(message.bytes(3)), std::string(message.bytes(4))};
}

std::string GraphEncoder::encode(const Shape& shape) {
  std::string list;
  for (const Dim& dim : shape) {
    pack(list, dim.constant_term());
    pack(list, std::ssize(dim.terms()));
    for (const Term& term : dim.terms()) {
      pack(list, term.coefficient);
      pack(list, std::ssize(term.factors));
      for (const auto& factor : term.factors) pack(list, number_of(*factor));
    }
  }
  return list;
}

Shape GraphDecoder::shape(std::string_view data) const {
  Shape shape;
  for (PackedReader list(data); !list.at_end();) {
    Dim sum = list.integer();
    for (size_t terms = list.count(); terms > 0; --terms) {
      Dim term = list.integer();
      for (size_t factors = list.count(); factors > 0; --factors) term *= item_at(atoms_, list.integer(), "a size");
      sum += term;
    }
    shape.push_back(std::move(sum));
  }
  return shape;
}

Dim GraphDecoder::dim(std::string_view data) const { return item_at(shape(data), 0, "a size"); }

int64_t GraphEncoder::number_of(const Atom& atom) {
  if (const auto known = atoms_by_address_.find(&atom); known != atoms_by_address_.end()) return known->second;
  MessageWriter message;
  message.integer(1, static_cast<int64_t>(atom.kind));
  if (atom.is_symbol()) {
    message.bytes(2, atom.name);
  } else {
    message.bytes(3, encode(Shape{atom.left, atom.right}));
  }
  const auto [entry, is_new] = atoms_by_encoding_.emplace(message.take(), std::ssize(atoms_by_encoding_));
  if (is_new) atoms_.bytes(1, entry->first);
  return atoms_by_address_[&atom] = entry->second;
}

GraphDecoder::GraphDecoder(const Container& container, std::string_view atoms) : container_(&container) {
  for (const std::string_view stored : FileMessage(atoms).repeated(1)) {
    const FileMessage atom(stored);
    const Atom::Kind kind = to_enum(atom.integer(1), Atom::Kind::broadcast, "size operation");
    if (kind == Atom::Kind::symbol) {
      atoms_.push_back(Dim::symbol(std::string(atom.bytes(2))));
    } else if (kind == Atom::Kind::signed_symbol) {
      atoms_.push_back(Dim::signed_symbol(std::string(atom.bytes(2))));
    } else {
      const Shape sides = shape(atom.bytes(3));
      require_well_formed(sides.size() == 2, "a size");
      atoms_.push_back(combine(kind, sides[0], sides[1]));
    }
  }
}

}  // namespace ingot
