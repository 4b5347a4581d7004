#include "onnx/validation.hpp"

#include <algorithm>
#include <unordered_set>

#include "onnx/signatures.hpp"

namespace ingot::onnx {
namespace {

/// By AttributeProto's number.
constexpr std::array<std::string_view, 15> attribute_type_names = {"of no type",
                                                                   "a float",
                                                                   "an integer",
                                                                   "a string",
                                                                   "a tensor",
                                                                   "a graph",
                                                                   "a list of floats",
                                                                   "a list of integers",
                                                                   "a list of strings",
                                                                   "a list of tensors",
                                                                   "a list of graphs",
                                                                   "a sparse tensor",
                                                                   "a list of sparse tensors",
                                                                   "a type",
                                                                   "a list of types"};

std::string_view attribute_type_name(int64_t type) {
  return attribute_type_names[type > 0 && type < std::ssize(attribute_type_names) ? type : 0];
}

/// Null if the table has nothing to say.
const Signature* signature_for(const NodeDef& node, int64_t opset) {
  const std::map<int64_t, Signature>& versions = signatures_of(node.type);
  if (!node.domain.empty() || versions.empty() || opset < oldest_signed_opset || opset > newest_opset) return nullptr;
  const auto later = versions.upper_bound(opset);
  require(later != versions.begin(), "the operator was added in opset {}, but the model has opset {}",
          versions.begin()->first, opset);
  const auto& [since, signature] = *std::prev(later);
  require(!signature.deprecated, "the operator is deprecated from opset {}, and the model has opset {}", since, opset);
  return &signature;
}

void check_arity(const NodeDef& node, const Signature& signature) {
  const bool is_variadic = !signature.inputs.empty() && signature.inputs.back().variadic;
  const size_t inputs = node.inputs.size();
  const size_t outputs = node.outputs.size();
  require(inputs >= signature.least_inputs, "it needs {} inputs, but has {}", signature.least_inputs, inputs);
  require(is_variadic || inputs <= signature.inputs.size(), "it takes at most {} inputs, but has {}",
          signature.inputs.size(), inputs);
  require(outputs >= signature.least_outputs, "it needs {} outputs, but has {}", signature.least_outputs, outputs);
  require(outputs <= signature.most_outputs, "it gives at most {} outputs, but has {}", signature.most_outputs,
          outputs);
  for (size_t i = 0; i < std::min(inputs, signature.inputs.size()); ++i) {
    const Signature::Input& formal = signature.inputs[i];
    require(formal.optional || formal.variadic || !node.inputs[i].empty(), "its input number {} is required", i);
  }
}

void check_attributes(const NodeDef& node, const Signature& signature) {
  std::set<std::string_view> given;
  for (const auto& [name, type] : node.declared) {
    require(given.insert(name).second, "its attribute {} is given twice", quote(name));
    if (name.starts_with("__")) continue;
    const auto formal = signature.attributes.find(name);
    require(formal != signature.attributes.end(), "it has no attribute {}", quote(name));
    require(type == formal->second.type, "its attribute {} must be {}, but is {}", name,
            attribute_type_name(formal->second.type), attribute_type_name(type));
  }
  for (const auto& [name, formal] : signature.attributes) {
    require(!formal.required || given.contains(name), "its attribute {} is required", name);
  }
}

void check_element_types(const NodeDef& node, const Signature& signature, const Scope& imported) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Value input = imported.find(node.inputs[i]);
    const uint64_t allowed = signature.inputs[std::min(i, signature.inputs.size() - 1)].elements;
    if (!input || (allowed >> static_cast<int>(input.dtype()) & 1) != 0) continue;
    std::vector<std::string_view> names;
    for (size_t number = 0; const std::string_view name : names_of(DType{})) {
      if ((allowed >> number++ & 1) != 0 && !name.empty()) names.push_back(name);
    }
    fail(Fault::invalid, "its input number {} must be one of {}, but is {}", i, join(names), input.dtype());
  }
}

class Validator {
 public:
  explicit Validator(const std::vector<Problem>& known) {
    for (const Problem& problem : known) known_.insert(problem.message);
  }

  /// `imported` is null for a nested graph or a function, whose values are not kept.
  void check_graph(const GraphDef& graph, const Opsets& opsets, const Scope* imported) {
    std::vector<std::string_view> own;
    const auto define = [&](const std::string& name) {
      const bool is_new = name.empty() || visible_.insert(name).second;
      if (is_new) own.push_back(name);
      return is_new;
    };
    for (const ValueDef& input : graph.inputs) define(input.name);
    std::unordered_set<std::string_view> weights;
    for (const NamedTensor& weight : graph.initializers) {
      define(weight.name);
      if (!weights.insert(weight.name).second) report(text("initializer {}", quote(weight.name)), "it is given twice");
    }
    for (const NodeDef& node : graph.nodes) {
      try {
        check_node(node, opsets, imported);
      } catch (const Error& error) {
        report(describe(node), error.what());
      }
      for (const auto& [name, value] : node.attributes) {
        if (const auto* body = std::get_if<std::shared_ptr<const GraphDef>>(&value))
          check_graph(**body, opsets, nullptr);
      }
      for (const std::string& name : node.outputs) {
        if (!define(name)) report(describe(node), text("the name {} is given to two values", quote(name)));
      }
    }
    for (const std::string_view name : own) visible_.erase(name);
  }

  /// One problem for each place.
  void report(const std::string& place, std::string_view reason) {
    const auto next = known_.lower_bound(place + ":");
    if (next != known_.end() && next->starts_with(place + ":")) return;
    problems_.push_back({Fault::invalid, text("{}: {}", place, reason)});
    known_.insert(problems_.back().message);
  }

  std::vector<Problem> problems() && { return std::move(problems_); }

 private:
  void check_node(const NodeDef& node, const Opsets& opsets, const Scope* imported) const {
    const auto opset = opsets.find(node.domain);
    if (opset == opsets.end()) fail(Fault::invalid, "the model imports no opset of the domain {}", quote(node.domain));
    for (const std::string& name : node.inputs) {
      if (name.empty() || visible_.contains(name)) continue;
      fail(Fault::invalid, "{} is not an input, an initializer or the output of an earlier node", quote(name));
    }
    const Signature* signature = signature_for(node, opset->second);
    if (signature == nullptr) return;
    try {
      check_arity(node, *signature);
      check_attributes(node, *signature);
      if (imported != nullptr) check_element_types(node, *signature, *imported);
    } catch (const Error& error) {
      fail(Fault::invalid, "in opset {}, {}", opset->second, error.what());
    }
  }

  std::set<std::string> known_;
  std::unordered_set<std::string_view> visible_;
  std::vector<Problem> problems_;
};

}  // namespace

std::vector<Problem> validate(const ModelDef& model, const Scope& imported, const std::vector<Problem>& known) {
  Validator validator(known);
  if (model.ir_version <= 0) validator.report("the model", "it has no ir_version");
  if (model.graph.name.empty()) validator.report("the graph", "it has no name");
  validator.check_graph(model.graph, model.opsets, &imported);
  for (const auto& [type, function] : imported.session().functions) {
    validator.check_graph(function.body, function.opsets, nullptr);
  }
  return std::move(validator).problems();
}

}  // namespace ingot::onnx
