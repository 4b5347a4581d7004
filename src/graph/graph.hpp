#pragma once

#include <deque>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/op.hpp"

namespace ingot {

struct Node;

/// One result of a node. Valid as long as the node's graph is.
struct Value {
  const Node* node = nullptr;
  int index = 0;

  const Type& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return type().rank(); }
  /// A negative axis counts from the end.
  const Dim& size(int64_t axis) const { return shape().at(axis < 0 ? axis + rank() : axis); }

  /// The op that makes this value, if it is a T.
  template <OpStruct T>
  const T* as() const;
  /// An input of the node that makes this value.
  Value input(size_t position) const;

  explicit operator bool() const { return node != nullptr; }
  friend bool operator==(const Value&, const Value&) = default;
};

using Values = std::vector<Value>;

/// The names of the model's nodes that something came from, for errors and profiles.
using Origins = std::vector<std::string>;

struct Node {
  Graph* graph;
  /// Its position in the graph's nodes.
  int id;
  Op op;
  Values inputs;
  Types types;
  Origins origins;

  Value result(int index = 0) const { return {this, index}; }
  Values results() const;
};

inline const Type& Value::type() const { return node->types[index]; }
inline Value Value::input(size_t position) const { return node->inputs.at(position); }
template <OpStruct T>
const T* Value::as() const {
  return node->op.as<T>();
}

/// A graph only grows, and a node comes after its inputs, so the nodes are always in an order that can run and no walk
/// needs recursion. To change a graph is to build another: see passes/driver/rewrite.hpp.
class Graph {
 public:
  struct Output {
    std::string label;
    Value value;
  };

  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Value add_input(std::string label, Type type);
  void add_output(std::string label, Value value);

  /// Infers the types, or throws. If the same op on the same inputs is already here, returns that node.
  const Node& add(const Op& op, Values inputs);

  /// Throws if it can never hold, and drops it if it always does.
  void add_condition(Condition condition);

  /// Given to the nodes added from now on.
  void set_origins(Origins origins) { origins_ = std::move(origins); }

  const std::deque<Node>& nodes() const { return nodes_; }
  const Values& inputs() const { return inputs_; }
  const std::vector<Output>& outputs() const { return outputs_; }
  const std::vector<Condition>& conditions() const { return conditions_; }

  /// By node id: whether an output needs the node, for its results or for a symbol that it binds. Inputs always count.
  std::vector<bool> live_nodes() const;

 private:
  struct Slot {
    uint64_t hash = 0;
    const Node* node = nullptr;
  };

  /// The slot that holds this op on these inputs, or else the empty one where it belongs.
  Slot& slot_for(uint64_t hash, const Op& op, const Values& inputs);
  void grow_slots();

  std::deque<Node> nodes_;
  Values inputs_;
  std::vector<Output> outputs_;
  std::vector<Condition> conditions_;
  Origins origins_;
  /// A hash table with open addressing. One that allocates each entry scatters the heap, and large graphs pay for that.
  std::vector<Slot> slots_;
  bool binds_symbols_ = false;
  std::unordered_set<uint64_t> condition_hashes_;
};

/// Adds `body`'s live nodes to `graph`, with `arguments` for its inputs, and returns its outputs there.
Values inline_graph(Graph& graph, const Graph& body, const Values& arguments);

}  // namespace ingot

template <>
struct std::hash<ingot::Value> {
  size_t operator()(const ingot::Value& value) const { return std::hash<const void*>()(value.node) + value.index; }
};
