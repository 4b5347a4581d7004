#pragma once

#include <map>

#include "network/onnx_encoding.hpp"

namespace nvinfer1::library {

/// The body of a loop, or a branch.
struct Subgraph {
  EncodedGraph graph;
  /// What it reads from outside.
  Values captured;
};

/// Adds operations to a network, and remembers them. The layers in a loop or a branch are first added like any others,
/// as for the first trip, which gives their shapes. Then their operations are copied into a subgraph, and the build
/// drops the originals, since nothing reads them.
class Trace {
 public:
  explicit Trace(const ingot::Network& network) : network_(network) {}

  Values add(const Operation& operation, const Values& inputs, size_t outputs);
  /// For an operation whose attributes are subgraphs.
  Values add(const Operation& operation, const Values& inputs, const Values& captured, size_t outputs);
  /// Imports a model on these inputs. Its values can then be found in `network`.
  void parse(const Values& inputs, const std::string& model, const std::string& folder = "");
  /// The same for a model of one node, which is remembered but cannot go into a subgraph.
  Values add_parsed(const std::string& label, const Values& inputs, const std::string& model, const std::string& folder,
                    const Names& results);
  ingot::Network network() const { return network_; }

  /// A copy of `first` that stands for something which changes from trip to trip.
  Value add_variable(const std::string& label, const Value& first);
  /// Throws if one of these reads a variable other than through its loop.
  void require_outside_loops(const Values& outputs) const;

  /// Those operations that `results` need and that depend on `inputs` or `entries`. The subgraph takes the inputs, and
  /// computes the entries itself.
  Subgraph enclose(const Values& inputs, const Values& entries, const Values& results);
  /// Computes `value` again, with each of `before` replaced by its like in `after`.
  Value replay(const Value& value, const Values& before, const Values& after);

 private:
  struct Entry {
    Operation operation;
    Values inputs;
    Values outputs;
    Values captured = {};
    bool is_variable = false;

    Values reads() const;
  };

  /// The places, in order, of the entries between those values.
  std::vector<size_t> between(const Values& inputs, const Values& entries, const Values& results) const;
  std::string new_name() { return text("ingot_value_", name_count_++); }
  Names names_of(const Values& values);

  ingot::Network network_;
  std::vector<Entry> entries_;
  std::map<const ingot_value*, std::string> names_;
  size_t name_count_ = 0;
};

}  // namespace nvinfer1::library
