#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/sources.hpp"
#include "graph/text_form.hpp"
#include "graph/text_form_scanner.hpp"

namespace ingot {
namespace {

void set_element(const Tensor& tensor, int64_t index, std::string_view numeral) {
  if (is_float(tensor.dtype())) {
    tensor.set_number(index, Scanner::to_real(numeral));
  } else {
    tensor.set_integer(index, Scanner::to_integer(numeral));
  }
}

/// Floats lie between -1 and 1; integers are 0 or 1.
void fill_arbitrarily(const Tensor& tensor, uint64_t seed) {
  for (int64_t index = 0; index < tensor.count(); ++index) {
    const uint64_t bits = hash_combine(hash_combine(seed, index), seed) % 1024;
    const auto drawn = static_cast<double>(bits);
    tensor.set_number(index, is_float(tensor.dtype()) ? (drawn - 511.5) / 512 : static_cast<double>(bits % 2));
  }
}

Op op_named(std::string_view name) {
  const auto functions = names_of(Function());
  if (const auto found = std::ranges::find(functions, name); found != functions.end()) {
    return ops::Elementwise{static_cast<Function>(found - functions.begin())};
  }
  const OpKind* kind = find_op_kind(name);
  require(kind != nullptr, "there is no op called {}", quote(name));
  return Op(*kind);
}

class Parser {
 public:
  explicit Parser(Scanner& scanner) : scanner_(scanner) {}

  GraphPtr parse() {
    while (scanner_.peek() != 0 && scanner_.peek() != '}') statement();
    return graph_;
  }

 private:
  /// A named value, or a bare number that does not know its type yet.
  struct Argument {
    Value value;
    std::string_view numeral;
  };

  void statement() {
    std::vector<std::string_view> names;
    while (!scanner_.at_word_before('(')) {
      names.push_back(scanner_.word());
      if (!scanner_.accept(',')) scanner_.expect('=');
    }
    const std::string_view name = scanner_.word();
    if (name == "output" && names.empty()) return output();

    graph_->set_origins(Origins(names.begin(), names.end()));
    const Node& node = call(op_named(name));
    require(names.size() == node.types.size(), "{} has {} results, not {}", name, node.types.size(), names.size());
    for (const Value result : node.results()) values_[names[result.index]] = result;
  }

  void output() {
    scanner_.expect('(');
    std::string label = scanner_.quoted();
    scanner_.expect(',');
    graph_->add_output(std::move(label), named_value());
    scanner_.expect(')');
  }

  const Node& call(Op op) {
    const Fields fields = op.edit_fields();
    std::vector<Argument> arguments;
    size_t position = 0;
    scanner_.list('(', ')', [&] {
      if (op.role() == Role::source) {
        require(position < fields.size(), "{} has only {} fields", op.name(), fields.size());
        read_field(fields[position++]);
      } else if (scanner_.at_word_before('=')) {
        read_named_field(fields);
      } else {
        arguments.push_back(argument());
      }
    });
    return graph_->add(op, values_of(arguments));
  }

  Argument argument() {
    const std::string_view word = scanner_.peek_word();
    if (word.empty() || word == "inf" || word == "nan") return {.numeral = scanner_.numeral()};
    return {.value = named_value()};
  }

  Value named_value() {
    const std::string_view name = scanner_.word();
    const auto found = values_.find(name);
    require(found != values_.end(), "{} is not defined yet", quote(name));
    return found->second;
  }

  Values values_of(const std::vector<Argument>& arguments) {
    Value last_named;
    for (const Argument& argument : arguments) {
      const bool is_scalar = argument.value && argument.value.rank() == 0 && argument.value.as<ops::Constant>();
      if (argument.value && !(is_scalar && last_named)) last_named = argument.value;
    }
    Values values;
    for (const Argument& argument : arguments) {
      values.push_back(argument.value ? argument.value : literal(argument.numeral, last_named));
    }
    return values;
  }

  Value literal(std::string_view numeral, Value beside) {
    require(static_cast<bool>(beside), "the number {} needs a named input to take its type from", numeral);
    const Tensor tensor(beside.dtype(), {});
    set_element(tensor, 0, numeral);
    return graph_->add(ops::Constant{tensor}, {}).result();
  }

  void read_named_field(const Fields& fields) {
    std::vector<std::string_view> names;
    for (const Field& field : fields) names.push_back(field.name);
    const Field& field = fields[scanner_.choice(names)];
    scanner_.expect('=');
    read_field(field);
  }

  void read_field(const Field& field) {
    std::visit([&](auto target) { read(target); }, field.value);
  }

  void read(int64_t* value) { *value = scanner_.integer(); }
  void read(double* value) { *value = scanner_.real(); }
  void read(std::string* value) { *value = scanner_.quoted(); }
  void read(Dim* value) { *value = scanner_.dim(); }
  void read(Type* value) { *value = scanner_.type(); }
  void read(const EnumField& field) { *field.value = static_cast<uint8_t>(scanner_.choice(field.names)); }

  void read(bool* value) {
    static constexpr std::string_view names[] = {"false", "true"};
    *value = scanner_.choice(names) == 1;
  }

  template <typename T>
  void read(std::vector<T>* items) {
    items->clear();
    scanner_.list('[', ']', [&] { read(&items->emplace_back()); });
  }

  void read(Tensor* tensor) {
    const Type type = scanner_.type();
    *tensor = Tensor(type.dtype, evaluate(type.shape, {}));
    if (scanner_.peek() != '{') return fill_arbitrarily(*tensor, graph_->nodes().size());
    std::vector<std::string_view> numerals;
    scanner_.list('{', '}', [&] { numerals.push_back(scanner_.numeral()); });
    require(std::ssize(numerals) == tensor->count(), "{} cannot hold {} elements", type, numerals.size());
    for (int64_t index = 0; index < tensor->count(); ++index) set_element(*tensor, index, numerals[index]);
  }

  void read(GraphPtr* graph) {
    scanner_.expect('{');
    *graph = Parser(scanner_).parse();
    scanner_.expect('}');
  }

  Scanner& scanner_;
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  std::unordered_map<std::string_view, Value> values_;
};

}  // namespace

GraphPtr parse_graph(std::string_view source) {
  Scanner scanner(source);
  try {
    GraphPtr graph = Parser(scanner).parse();
    if (scanner.peek() != 0) scanner.unexpected("a name");
    return graph;
  } catch (const Error& error) {
    throw error.within(text("line {}", scanner.line()));
  }
}

}  // namespace ingot
