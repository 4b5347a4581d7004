#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/file.hpp"
#include "graph/weights.hpp"
#include "onnx/attribute.hpp"
#include "onnx/model_source.hpp"

namespace ingot {

namespace onnx {
struct ModelDef;
}

/// The newest version of ONNX's default operator set that the importers know.
inline constexpr int64_t newest_opset = 29;

/// How to add one ONNX operator, beyond its type, inputs and attributes.
struct OperatorOptions {
  /// How many results to make. 0 means the operator's first alone.
  size_t outputs = 0;
  /// For errors and profiles. If empty, the operator's type and a number.
  std::string name;
  /// Empty for ONNX's own.
  std::string domain;
  /// 0 means the newest.
  int64_t opset = 0;
};

/// Something that is wrong with a model, or that Ingot cannot do.
struct Problem {
  Fault fault = Fault::invalid;
  /// Names the node.
  std::string message;
};

struct NodeSummary {
  /// As errors and profiles give it.
  std::string name;
  std::string type;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

/// What parsing found in a model.
struct ModelSummary {
  std::string producer;
  /// By domain; ONNX's own is "".
  std::map<std::string, int64_t> opsets;
  /// How many nodes of each type, nested ones too. A type from another domain is written "domain.Type".
  std::map<std::string, int64_t> operators;
  /// Every unsupported node, and every invalid one that does not follow from another problem. Those that
  /// only break the rules of the model's opset come last, and do not stop a build.
  std::vector<Problem> problems;
  /// The names of the tensors that the top-level nodes make, in order.
  std::vector<std::string> results;
  /// The top-level nodes.
  std::vector<NodeSummary> nodes;
};

/// The one front end: ONNX operators go in, from a file or one by one, and a graph of core ops comes out. Its Values
/// know their types, and are valid as long as `graph()` is.
class Network {
 public:
  Network();
  ~Network();
  Network(Network&&) noexcept;
  Network& operator=(Network&&) noexcept;

  /// Each size is a constant or a bare symbol.
  Value add_input(const std::string& name, Type type);
  /// `name` may be empty.
  Value add_constant(const std::string& name, Tensor value);
  /// A constant that the engine can be given anew, by this name.
  Value add_weight(const std::string& name, Tensor value);
  /// A null Value stands for an optional input that is left out. A failure leaves the network usable.
  Values add(const std::string& type, const Values& inputs, const Attributes& attributes = {},
             const OperatorOptions& options = {});
  void mark_output(const std::string& name, Value value);

  /// An input, a named constant, an output, or any value of a parsed model. Null if there is none.
  Value find(const std::string& name) const;
  /// Gives a value a name, or one more.
  void name_value(const std::string& name, Value value);
  /// All that `find` knows.
  std::map<std::string, Value> named_values() const;

  /// Says, before parsing, what an input of the model will be. It is used only where it has to be: if the elements
  /// decide axes or a rank, or if the model does not give the input's rank. The input stays an input, and a run with
  /// other elements is refused. Those given with no name go to the model's other inputs, in order.
  void fix_input(const std::string& name, Tensor value);
  /// The same for an input's rank alone.
  void fix_rank(const std::string& name, size_t rank);

  /// Says, before parsing, that what the last two would give may be left to the engine's runs. That holds for a network
  /// of one model, with nothing added and nothing refittable.
  void allow_late_planning();
  /// The model, if it is allowed and runs may have to import it again. Otherwise null.
  std::shared_ptr<const ModelSource> source() const;
  /// Whether only a run's inputs can complete the import. There is then a `source`, but no `graph`.
  bool is_deferred() const;
  /// Whether the ranks and the elements that the import has taken for granted are those of these inputs.
  bool suits(const std::vector<Tensor>& inputs) const;
  const SqueezedAxes& squeezed_axes() const;

  /// In the operators added from now on, an index that is out of range is no error: it gathers zero, and its update is
  /// not scattered.
  void allow_out_of_range_indices();

  /// In the models parsed from now on, the initializers whose names match become weights, as if by `add_weight`. With
  /// no pattern, those do that are floats with at least one axis, or integers of up to 8 bits with at least two.
  void make_refittable(const std::optional<std::string>& pattern = {});
  /// For `BuildOptions`. It has the other initializers of those models, and the weights whose elements decide sizes.
  ConstantDigests constant_digests() const;

  /// Says that the inputs of the next model to be parsed are these values. That model then adds no inputs and no
  /// outputs, and has names of its own, which `find` tries first.
  void connect(Values inputs);

  /// Adds a model's inputs, nodes and outputs. Weights stay in `model` where they are aligned, so its owner is kept.
  /// External data is looked for under `folder`, and refused if that is empty.
  /// Throws if the bytes are not a model. Problems of nodes are returned: see `require_no_problems`.
  ModelSummary parse(const SharedBytes& model, const std::string& folder = {});
  /// The same, and errors name the file.
  ModelSummary parse_file(const std::string& path);
  ModelSummary parse(const ModelSource& source);

  /// Throws one error that lists the problems of what was parsed, if there are any.
  void require_no_problems() const;

  /// Throws as `require_no_problems` does. It outlives the Network, and grows with it.
  GraphPtr graph() const;
  /// As far as they could be imported, whatever the problems.
  const Values& inputs() const;
  const std::vector<Graph::Output>& outputs() const;

 private:
  struct State;

  ModelSummary add_model(onnx::ModelDef read);

  std::unique_ptr<State> state_;
};

/// The tensors in a file of weights.
struct FileTensors {
  NamedTensors named;
  /// Those that an ONNX model has in its nodes, and not as initializers of its own graph.
  NamedTensors in_nodes = {};
};

/// A model's tensors, without importing it. The arguments are as in `Network::parse`.
FileTensors read_tensors(const SharedBytes& model, const std::string& folder);

}  // namespace ingot
