#pragma once

#include <unordered_map>

#include "onnx/knowledge.hpp"
#include "onnx/model.hpp"

namespace ingot::onnx {

/// What all the graphs of one Network share.
struct Session {
  struct LastRead {
    const NodeDef* node = nullptr;
    bool is_output = false;

    /// `other` is of the same graph.
    bool is_after(const NodeDef& other) const { return node != nullptr && node > &other; }
  };
  /// By name.
  using LastReads = std::unordered_map<std::string, LastRead>;

  Knowledge knowledge;
  std::map<std::string, FunctionDef> functions;
  /// Every nested graph, even one that was tried and dropped, as `knowledge` remembers their nodes.
  std::vector<GraphPtr> graphs;
  int depth = 0;
  /// Counts the nodes of functions and nested graphs each time that they are added, which can multiply.
  int64_t nested_nodes = 0;
  /// Gives each random operator that has no seed one of its own.
  uint32_t unseeded_nodes = 0;
  /// See `Network::allow_out_of_range_indices`.
  bool allows_out_of_range_indices = false;
  /// Whether any node is one of TensorRT's plugins.
  bool has_plugins = false;
  /// Whether other inputs would give an output of the model another rank than the one that was chosen.
  bool has_output_of_varying_rank = false;
  SqueezedAxes squeezed_axes;
  std::map<const FunctionDef*, int64_t> expanded_sizes;
  /// Only for the graphs that have needed it.
  std::map<const GraphDef*, LastReads> last_reads;

  std::shared_ptr<Graph> make_graph();
  /// How many nodes a call will add, found without adding them so that too many are refused at once.
  int64_t expanded_size(const FunctionDef& function);
};

/// Thrown on reaching a node or a value whose problem has been reported already.
struct AlreadyReported : std::exception {};

/// The names that the nodes of one ONNX graph or function can see, and the core graph that they are added to.
class Scope {
 public:
  /// A model's graph, or a function's body with its caller's attributes.
  Scope(Session& session, Graph& graph, Opsets opsets, Attributes arguments = {});
  /// A graph inside `parent`'s. If `graph` is another than the parent's, what it uses from there becomes more inputs.
  Scope(Scope& parent, Graph& graph);

  Session& session() const { return *session_; }
  Graph& graph() const { return *graph_; }

  void define(const std::string& name, Value value);
  /// Looking this name up will throw AlreadyReported.
  void mark_failed(const std::string& name) { values_.emplace(name, Value()); }
  /// Null unless this scope itself has a value of that name.
  Value find(const std::string& name) const;
  /// Null for those that failed.
  const std::unordered_map<std::string, Value>& values() const { return values_; }
  Value look_up(const std::string& name);
  /// A value of the parent's graph as one of this graph.
  Value capture(Value outer);
  /// The parent's values that became inputs, in order.
  const Values& captured() const { return captured_; }

  void add_initializers(const GraphDef& graph);
  /// Imports one node and defines its outputs. Errors name it. Given the graph that it is in, it may take later
  /// nodes of that graph with it: see uneven_branches.hpp.
  void add_node(const NodeDef& node, const GraphDef* around = nullptr);
  /// `add_node` will pass over it.
  void mark_added(const NodeDef& node) { added_early_.insert(&node); }
  /// Imports a nested graph or a function's body, and returns its outputs.
  Values add_graph(const GraphDef& graph, const Values& arguments);
  /// Imports one operator whose inputs are values already.
  Values apply(const NodeDef& node, const Values& inputs);

  /// In a function it starts with the name of the call, as "block_1/Gemm", since each call has its own ranges.
  std::string layer_name(const NodeDef& node) const;

  void set_opsets(Opsets opsets) { opsets_ = std::move(opsets); }
  /// With those that refer to the calling function's.
  Attributes resolved_attributes(const NodeDef& node) const;

 private:
  Values import_operator(const NodeDef& node, const Values& inputs, const Attributes& attributes);
  Values call_function(const NodeDef& call, const FunctionDef& function, const Values& inputs, Attributes attributes);

  Session* session_;
  Graph* graph_;
  Scope* parent_ = nullptr;
  Opsets opsets_;
  Attributes arguments_;
  std::string layer_prefix_;
  std::unordered_map<std::string, Value> values_;
  std::set<std::string> left_out_;
  std::set<const NodeDef*> added_early_;
  std::unordered_map<Value, Value> captures_;
  Values captured_;
};

/// Its name, or else its first output's.
const std::string& label_of(const NodeDef& node);
/// As `node "name" (Type)`.
std::string describe(const NodeDef& node);

}  // namespace ingot::onnx
