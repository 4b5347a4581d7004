#include "onnx/scope.hpp"

#include <algorithm>

#include "graph/free_size_error.hpp"
#include "graph/ops/sources.hpp"
#include "onnx/custom.hpp"
#include "onnx/network.hpp"
#include "onnx/operators.hpp"
#include "onnx/uneven_branches.hpp"

namespace ingot::onnx {
namespace {

constexpr int64_t most_nested_nodes = 2'000'000;

void require_few_enough(int64_t nested_nodes) {
  if (nested_nodes <= most_nested_nodes) return;
  fail(Fault::unsupported, "the model's functions, branches and loops expand to more than {} nodes; split the model",
       most_nested_nodes);
}

class DepthGuard {
 public:
  explicit DepthGuard(int& depth) : depth_(&depth) {
    require(depth < deepest_nesting, "graphs and functions are nested more than {} deep", deepest_nesting);
    ++depth;
  }
  ~DepthGuard() { --*depth_; }
  DepthGuard(const DepthGuard&) = delete;
  DepthGuard& operator=(const DepthGuard&) = delete;

 private:
  int* depth_;
};

}  // namespace

std::shared_ptr<Graph> Session::make_graph() {
  auto graph = std::make_shared<Graph>();
  graphs.push_back(graph);
  return graph;
}

int64_t Session::expanded_size(const FunctionDef& function) {
  if (const auto known = expanded_sizes.find(&function); known != expanded_sizes.end()) return known->second;
  const DepthGuard guard(depth);
  int64_t size = std::ssize(function.body.nodes);
  for (const NodeDef& node : function.body.nodes) {
    const auto called = functions.find(full_type(node.domain, node.type));
    if (called != functions.end()) require_few_enough(size += expanded_size(called->second));
  }
  return expanded_sizes[&function] = size;
}

Scope::Scope(Session& session, Graph& graph, Opsets opsets, Attributes arguments)
    : session_(&session), graph_(&graph), opsets_(std::move(opsets)), arguments_(std::move(arguments)) {}

Scope::Scope(Scope& parent, Graph& graph) : Scope(*parent.session_, graph, parent.opsets_, parent.arguments_) {
  parent_ = &parent;
  layer_prefix_ = parent.layer_prefix_;
}

void Scope::define(const std::string& name, Value value) {
  if (name.empty()) return;
  require(values_.emplace(name, value).second, "the name {} is given to two values", quote(name));
}

Value Scope::find(const std::string& name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? Value() : found->second;
}

Value Scope::look_up(const std::string& name) {
  if (name.empty() || left_out_.contains(name)) return {};
  if (const auto found = values_.find(name); found != values_.end()) {
    if (!found->second) throw AlreadyReported();
    return found->second;
  }
  require(parent_ != nullptr, "{} is not an input, an initializer or the output of an earlier node", quote(name));
  return capture(parent_->look_up(name));
}

Value Scope::capture(Value outer) {
  if (!outer || outer.node->graph == graph_) return outer;
  if (const auto found = captures_.find(outer); found != captures_.end()) return found->second;

  Value inner;
  if (outer.as<ops::Constant>() || outer.as<ops::Weight>() || outer.as<ops::Sizes>()) {
    inner = graph_->add(outer.node->op, {}).result();
  } else if (!outer.type().is_tensor()) {
    Values parts;
    for (const Value part : outer.node->inputs) parts.push_back(capture(part));
    inner = graph_->add(outer.node->op, parts).result();
  } else {
    inner = graph_->add_input(text("captured_{}", captured_.size()), outer.type());
    session_->knowledge.alias(inner, outer);
    captured_.push_back(outer);
  }
  return captures_[outer] = inner;
}

void Scope::add_initializers(const GraphDef& graph) {
  for (const NamedTensor& weight : graph.initializers) {
    if (!values_.contains(weight.name)) define(weight.name, constant(*graph_, weight.value));
  }
}

void Scope::add_node(const NodeDef& node, const GraphDef* around) {
  if (added_early_.erase(&node) > 0) return;
  if (!find_operator(node.domain, node.type) && !is_custom(node) &&
      !session_->functions.contains(full_type(node.domain, node.type))) {
    throw AlreadyReported();
  }
  try {
    Values inputs;
    for (const std::string& name : node.inputs) inputs.push_back(look_up(name));
    if (add_uneven_squeeze(*this, node, inputs, around)) return;
    try {
      const Values outputs = apply(node, inputs);
      for (size_t i = 0; i < node.outputs.size(); ++i) define(node.outputs[i], outputs[i]);
    } catch (const RanksDiffer& ranks) {
      add_uneven_if(*this, node, around, ranks);
    }
  } catch (const Error& error) {
    throw error.within(describe(node));
  }
}

Values Scope::add_graph(const GraphDef& graph, const Values& arguments) {
  const DepthGuard guard(session_->depth);
  require_few_enough(session_->nested_nodes += std::ssize(graph.nodes));
  require(arguments.size() <= graph.inputs.size(), "a graph of {} inputs is given {}", graph.inputs.size(),
          arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i]) define(graph.inputs[i].name, arguments[i]);
  }
  add_initializers(graph);
  for (const ValueDef& input : graph.inputs) {
    if (!values_.contains(input.name)) left_out_.insert(input.name);
  }
  for (const NodeDef& node : graph.nodes) add_node(node, &graph);

  Values outputs;
  for (const ValueDef& output : graph.outputs) {
    outputs.push_back(look_up(output.name));
    require(static_cast<bool>(outputs.back()), "the output {} has no value", quote(output.name));
  }
  return outputs;
}

Attributes Scope::resolved_attributes(const NodeDef& node) const {
  Attributes attributes = node.attributes;
  for (const auto& [name, reference] : node.references) {
    if (const auto given = arguments_.find(reference); given != arguments_.end()) attributes[name] = given->second;
  }
  return attributes;
}

Values Scope::call_function(const NodeDef& call, const FunctionDef& function, const Values& inputs,
                            Attributes attributes) {
  constexpr size_t longest_prefix = 1024;
  require_few_enough(session_->nested_nodes + session_->expanded_size(function));
  attributes.insert(function.defaults.begin(), function.defaults.end());
  Opsets opsets = function.opsets;
  opsets.insert(opsets_.begin(), opsets_.end());
  Scope body(*session_, *graph_, opsets, std::move(attributes));
  const std::string prefix = layer_name(call) + "/";
  body.layer_prefix_ = prefix.size() <= longest_prefix ? prefix : layer_prefix_;
  return body.add_graph(function.body, inputs);
}

Values Scope::import_operator(const NodeDef& node, const Values& inputs, const Attributes& attributes) {
  const auto opset = opsets_.find(node.domain);
  Call call(*this, node, inputs, attributes, opset == opsets_.end() ? newest_opset : opset->second);
  try {
    return is_custom(node) ? import_custom(node, call) : require_operator(node.domain, node.type).import(call);
  } catch (const FreeSizeError& error) {
    const Values fixed = session_->knowledge.with_fixed_symbols(inputs, error.size);
    if (fixed == inputs) fail(error.fault(), "{}; export the model with that size fixed", error.what());
    return import_operator(node, fixed, attributes);
  }
}

std::string Scope::layer_name(const NodeDef& node) const { return layer_prefix_ + label_of(node); }

Values Scope::apply(const NodeDef& node, const Values& inputs) {
  graph_->set_origins({layer_name(node)});
  Attributes attributes = resolved_attributes(node);
  const auto function = session_->functions.find(full_type(node.domain, node.type));
  Values outputs = function == session_->functions.end()
                       ? import_operator(node, inputs, attributes)
                       : call_function(node, function->second, inputs, std::move(attributes));

  outputs.resize(node.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    require(static_cast<bool>(outputs[i]), "it has no output number {}", i);
    outputs[i] = session_->knowledge.folded(outputs[i]);
  }
  return outputs;
}

const std::string& label_of(const NodeDef& node) {
  const auto output = std::ranges::find_if_not(node.outputs, &std::string::empty);
  return node.name.empty() && output != node.outputs.end() ? *output : node.name;
}

std::string describe(const NodeDef& node) {
  const std::string type = quote(full_type(node.domain, node.type));
  return text("node {} ({})", quote(label_of(node)), type.substr(1, type.size() - 2));
}

}  // namespace ingot::onnx
