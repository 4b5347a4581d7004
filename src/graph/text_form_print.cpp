#include <algorithm>

#include "base/error.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/sources.hpp"
#include "graph/text_form.hpp"

namespace ingot {
namespace {

constexpr int64_t most_listed_elements = 8;

/// The shortest text that reads back as the same element.
std::string element_text(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::f64) return text("{}", tensor.number(index));
  if (is_float(tensor.dtype())) return text("{}", static_cast<float>(tensor.number(index)));
  if (tensor.dtype() == DType::u64) return text("{}", static_cast<uint64_t>(tensor.integer(index)));
  return text("{}", tensor.integer(index));
}

std::string graph_text(const Graph& graph, const std::string& indent);

struct FieldText {
  const std::string& indent;

  std::string operator()(const auto* value) const { return text("{}", *value); }
  std::string operator()(const std::string* value) const { return quote(*value); }
  std::string operator()(const EnumField& field) const { return std::string(field.names[*field.value]); }

  std::string operator()(const GraphPtr* graph) const {
    return *graph ? "{\n" + graph_text(**graph, indent + "  ") + indent + "}" : "";
  }

  std::string operator()(const Tensor* tensor) const {
    if (tensor->count() > most_listed_elements || tensor->dtype() == DType::string) return to_string(tensor->type());
    std::vector<std::string> elements;
    for (int64_t index = 0; index < tensor->count(); ++index) elements.push_back(element_text(*tensor, index));
    return text("{} {{{}}}", tensor->type(), join(elements));
  }
};

class Printer {
 public:
  Printer(const Graph& graph, const std::string& indent) : indent_(indent), first_number_(graph.nodes().size(), -1) {
    for (const Value input : graph.inputs()) print(*input.node);
    // Constants come just before their first readers, so that where they were added does not show.
    const std::vector<bool> live = graph.live_nodes();
    for (const Node& node : graph.nodes()) {
      if (live[node.id] && node.op.role() != Role::source) print(node);
    }
    for (const Graph::Output& output : graph.outputs()) {
      const std::string value = name_of(output.value);
      text_ += text("{}output({}, {})\n", indent_, quote(output.label), value);
    }
  }

  std::string take() { return std::move(text_); }

 private:
  std::string name_of(Value value) {
    if (first_number_[value.node->id] < 0) print(*value.node);
    return text("v{}", first_number_[value.node->id] + value.index);
  }

  std::vector<std::string> input_texts(const Node& node) {
    const auto is_scalar = [](Value value) { return value.rank() == 0 && value.as<ops::Constant>(); };
    const auto last_named = std::find_if_not(node.inputs.rbegin(), node.inputs.rend(), is_scalar);
    const DType bare = last_named == node.inputs.rend() ? DType::string : last_named->dtype();
    std::vector<std::string> texts;
    for (const Value input : node.inputs) {
      const bool is_bare = is_scalar(input) && input.dtype() == bare && bare != DType::string;
      texts.push_back(is_bare ? element_text(input.as<ops::Constant>()->value, 0) : name_of(input));
    }
    return texts;
  }

  std::string field_text(const Field& field) const { return std::visit(FieldText{indent_}, field.value); }

  void append_fields(const Op& op, std::vector<std::string>& arguments) const {
    const Op plain(op.kind());
    const Fields fields = op.fields();
    const Fields defaults = plain.fields();
    for (size_t index = 0; index < fields.size(); ++index) {
      std::string value = field_text(fields[index]);
      if (op.role() == Role::source) {
        arguments.push_back(std::move(value));
      } else if (value != field_text(defaults[index])) {
        arguments.push_back(text("{}={}", fields[index].name, value));
      }
    }
  }

  void print(const Node& node) {
    std::vector<std::string> arguments = input_texts(node);
    const auto* elementwise = node.op.as<ops::Elementwise>();
    if (!elementwise) append_fields(node.op, arguments);

    first_number_[node.id] = next_number_;
    next_number_ += static_cast<int>(node.types.size());
    std::vector<std::string> results;
    for (const Value result : node.results()) results.push_back(name_of(result));

    const std::string name = elementwise ? to_string(elementwise->function) : std::string(node.op.name());
    text_ += text("{}{}{}{}({})\n", indent_, join(results), results.empty() ? "" : " = ", name, join(arguments));
  }

  const std::string& indent_;
  /// By node id: the number of its first result, or -1 until it is printed.
  std::vector<int> first_number_;
  int next_number_ = 0;
  std::string text_;
};

std::string graph_text(const Graph& graph, const std::string& indent) { return Printer(graph, indent).take(); }

}  // namespace

std::string to_string(const Graph& graph) { return graph_text(graph, ""); }

}  // namespace ingot
