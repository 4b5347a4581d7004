#include "onnx/network.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/system.hpp"
#include "graph/ops/sources.hpp"
#include "onnx/composite.hpp"
#include "onnx/custom.hpp"
#include "onnx/node_order.hpp"
#include "onnx/operators.hpp"
#include "onnx/refit_choice.hpp"
#include "onnx/reused_names.hpp"
#include "onnx/scope.hpp"
#include "onnx/validation.hpp"

namespace ingot {
namespace {

using namespace onnx;  // NOLINT(google-build-using-namespace)

/// An error lists this many problems.
constexpr size_t most_listed = 10;
constexpr size_t most_fixed_axes = 64;

/// A model is not trusted, so it may name only files under its own folder.
void require_inside_folder(const std::string& location) {
  std::string path = "/" + location + "/";
  std::ranges::replace(path, '\\', '/');
  const bool escapes = path[1] == '/' || path.find("/../") != std::string::npos || path.find('\0') != std::string::npos;
  require(!escapes, "external data must lie in the model's folder or under it, but is at {}", quote(location));
}

/// Keeps each file that is read in `files`.
ExternalData files_under(const std::string& folder, std::map<std::string, SharedBytes>& files) {
  if (folder.empty()) return {};
  return [folder, &files](const std::string& location) {
    require_inside_folder(location);
    if (!files.contains(location)) files[location] = read_file(folder + "/" + location);
    return files[location];
  };
}

/// Counts the operators of a graph and of those nested in it, and reports the ones that have no importer.
void survey(const GraphDef& graph, const Session& session, ModelSummary& summary) {
  for (const NodeDef& node : graph.nodes) {
    const std::string type = full_type(node.domain, node.type);
    ++summary.operators[type];
    try {
      if (!session.functions.contains(type) && !is_custom(node)) require_operator(node.domain, node.type);
    } catch (const Error& error) {
      summary.problems.push_back({error.fault(), error.within(describe(node)).what()});
    }
    for (const auto& [name, value] : node.attributes) {
      if (const auto* body = std::get_if<std::shared_ptr<const GraphDef>>(&value)) survey(**body, session, summary);
    }
  }
}

/// Runs one step of an import. Returns whether it worked, and otherwise records why not.
bool attempt(const std::function<void()>& step, std::vector<Problem>& problems) {
  try {
    step();
    return true;
  } catch (const Error& error) {
    problems.push_back({error.fault(), error.what()});
    return false;
  } catch (const AlreadyReported&) {
    return false;
  }
}

void add_nodes(const GraphDef& model, Scope& scope, std::vector<Problem>& problems) {
  for (const NodeDef& node : model.nodes) {
    if (attempt([&] { scope.add_node(node, &model); }, problems)) continue;
    for (const std::string& output : node.outputs) scope.mark_failed(output);
  }
}

void add_connected_graph(const GraphDef& model, const Values& inputs, Scope& scope, std::vector<Problem>& problems) {
  scope.add_initializers(model);
  std::vector<std::string> names;
  for (const ValueDef& input : model.inputs) {
    if (!scope.find(input.name)) names.push_back(input.name);
  }
  require(names.size() == inputs.size(), "the model has {} inputs, but {} were connected", names.size(), inputs.size());
  for (size_t i = 0; i < names.size(); ++i) scope.define(names[i], inputs[i]);
  add_nodes(model, scope, problems);
}

/// What the caller says that a model's inputs will be.
struct FixedInputs {
  std::map<std::string, Tensor> by_name;
  std::deque<Tensor> in_order;
  std::map<std::string, size_t> ranks;

  std::optional<Tensor> take(const std::string& name) {
    if (const auto named = by_name.find(name); named != by_name.end()) return named->second;
    if (in_order.empty()) return std::nullopt;
    Tensor next = std::move(in_order.front());
    in_order.pop_front();
    return next;
  }
};

/// One for each input. Older models list their weights as inputs too, and those get none.
std::vector<std::optional<Tensor>> offers_for(const GraphDef& model, FixedInputs fixed) {
  std::set<std::string_view> weights;
  for (const NamedTensor& weight : model.initializers) weights.insert(weight.name);
  std::vector<std::optional<Tensor>> offers;
  for (const ValueDef& input : model.inputs) {
    offers.push_back(weights.contains(input.name) ? std::nullopt : fixed.take(input.name));
  }
  return offers;
}

}  // namespace

struct Network::State {
  Session session;
  std::shared_ptr<Graph> graph = std::make_shared<Graph>();
  Scope scope{session, *graph, {}};
  std::optional<Values> connections;
  /// The names of the model that was parsed last, if it was connected.
  std::optional<Scope> connected;
  FixedInputs fixed_inputs;
  RefitChoice refit_choice;
  bool allows_late_planning = false;
  /// Only while the network is this one model.
  std::shared_ptr<const ModelSource> source;
  SqueezedAxes squeezed_axes;
  std::vector<Problem> problems;
  /// The file that was parsed, for errors.
  std::string path;
  int64_t added = 0;

  /// Sizes that have no name get one. `type` has no shape if the model gives no rank.
  Value add_port(const std::string& name, Type type, bool has_rank) {
    const std::optional<Tensor> fixed = fixed_inputs.take(name);
    if (!has_rank) {
      if (!fixed && !fixed_inputs.ranks.contains(name)) {
        session.knowledge.fail_for_want_of_inputs(
            "the model does not give its rank, so give its shape or its value when building");
      }
      type.shape.assign(fixed ? fixed->shape().size() : fixed_inputs.ranks[name], differs);
    }
    for (Dim& size : type.shape) {
      if (size == differs) size = session.knowledge.fresh_size("unnamed");
    }
    session.knowledge.add_input_sizes(type.shape);
    const Value value = graph->add_input(name, std::move(type));
    if (fixed) session.knowledge.offer(value, *fixed);
    return value;
  }

  void add_input(const ValueDef& input) {
    try {
      Form form = declared_form(input);
      const bool is_tensor = input.kind == Type::Kind::tensor;
      const Types types = part_types(form);
      Values parts;
      for (const std::string_view suffix : part_suffixes(form)) {
        const bool has_rank = input.shape || !is_tensor || !parts.empty();
        parts.push_back(add_port(input.name + std::string(suffix), types[parts.size()], has_rank));
      }
      if (is_tensor) form = {{parts[0].dtype(), parts[0].shape(), input.kind, input.optional}};
      scope.define(input.name, from_parts(form, parts));
    } catch (const Error& error) {
      throw error.within(text("input {}", quote(input.name)));
    }
  }

  void add_output(const ValueDef& output) {
    try {
      Value value = scope.look_up(output.name);
      require(static_cast<bool>(value), "it has no name");
      if (output.element != 0 && output.element != static_cast<int64_t>(value.dtype())) {
        const DType declared = dtype_from_onnx(output.element);
        // No exporter can infer a plugin's types, so TensorRT converts to those that are declared.
        require(session.has_plugins && value.type().is_tensor(), "it is declared as {}, but is {}", declared,
                value.type());
        value = cast(value, declared);
      }
      if (!output.shape && session.squeezed_axes.contains(output.name)) {
        squeezed_axes[output.name] = session.squeezed_axes.at(output.name);
      }
      const Form form = form_of(value);
      const Values parts = parts_of(value, form);
      for (size_t i = 0; i < parts.size(); ++i)
        graph->add_output(text("{}{}", output.name, part_suffixes(form)[i]), parts[i]);
    } catch (const Error& error) {
      throw error.within(text("output {}", quote(output.name)));
    }
  }

  void add_graph(const GraphDef& model, std::vector<Problem>& found) {
    scope.add_initializers(model);
    for (const ValueDef& input : model.inputs) {
      for (const Dim& size : input.shape.value_or(Shape())) reserve(size);
    }
    for (const ValueDef& input : model.inputs) {
      // Older models list their weights as inputs too.
      if (const Value known = scope.find(input.name); known && present_elements(known)) continue;
      if (!attempt([&] { add_input(input); }, found)) scope.mark_failed(input.name);
    }
    add_nodes(model, scope, found);
    for (const ValueDef& output : model.outputs) attempt([&] { add_output(output); }, found);
    if (model.outputs.empty()) found.push_back({Fault::invalid, "the model has no outputs"});
  }

  void reserve(const Dim& size) {
    if (const std::string* name = size.symbol_name()) session.knowledge.reserve_name(*name);
  }

  void require_own(Value value) const {
    require(value.node->graph == graph.get(), "a value belongs to another network");
  }
};

Network::Network() : state_(std::make_unique<State>()) {}
Network::~Network() = default;
Network::Network(Network&&) noexcept = default;
Network& Network::operator=(Network&&) noexcept = default;

Value Network::add_input(const std::string& name, Type type) {
  require(!name.empty(), "an input needs a name");
  require(!state_->scope.find(name), "the name {} is given to two values", quote(name));
  for (const Dim& size : type.shape) {
    require(size.symbol_name() || (size.is_constant() && size.constant() >= 0),
            "input {}: each size must be a name or a number that is not negative, but found {}", quote(name), type);
    state_->reserve(size);
  }
  state_->source.reset();
  state_->graph->set_origins({});
  const Value input = state_->graph->add_input(name, std::move(type));
  state_->scope.define(name, input);
  if (const auto fixed = state_->fixed_inputs.take(name)) state_->session.knowledge.offer(input, *fixed);
  return input;
}

Value Network::add_constant(const std::string& name, Tensor value) {
  const Value added = constant(*state_->graph, std::move(value));
  state_->scope.define(name, added);
  return added;
}

Value Network::add_weight(const std::string& name, Tensor value) {
  require(!name.empty(), "a weight needs a name");
  state_->graph->set_origins({});
  return weight(*state_->graph, name, std::move(value));
}

Values Network::add(const std::string& type, const Values& inputs, const Attributes& attributes,
                    const OperatorOptions& options) {
  const std::string name = options.name.empty() ? text("{}_{}", type, state_->added++) : options.name;
  const std::string domain = options.domain == "ai.onnx" ? "" : options.domain;
  const NodeDef node = {name, type, domain, {}, std::vector(std::max<size_t>(options.outputs, 1), name), attributes};
  try {
    for (const Value input : inputs) {
      if (input) state_->require_own(input);
    }
    state_->scope.set_opsets({{domain, options.opset == 0 ? newest_opset : options.opset}});
    return state_->scope.apply(node, inputs);
  } catch (const Error& error) {
    throw error.within(describe(node));
  }
}

void Network::allow_out_of_range_indices() { state_->scope.session().allows_out_of_range_indices = true; }

void Network::allow_late_planning() { state_->allows_late_planning = true; }

std::shared_ptr<const ModelSource> Network::source() const {
  return is_deferred() || state_->session.has_output_of_varying_rank ? state_->source : nullptr;
}

bool Network::is_deferred() const {
  const auto wants_inputs = [&](const Problem& problem) {
    return state_->session.knowledge.is_for_want_of_inputs(problem.message);
  };
  return state_->source && !state_->problems.empty() && std::ranges::all_of(state_->problems, wants_inputs);
}

bool Network::suits(const std::vector<Tensor>& inputs) const {
  const auto has_rank = [](Value input, const Tensor& given) { return input.rank() == std::ssize(given.shape()); };
  if (!std::ranges::equal(this->inputs(), inputs, has_rank)) return false;
  Knowledge::Offers offers;
  for (const Value input : this->inputs()) offers.emplace(input.node, inputs[offers.size()]);
  return state_->session.knowledge.assumptions_hold(offers);
}

const SqueezedAxes& Network::squeezed_axes() const { return state_->squeezed_axes; }

void Network::make_refittable(const std::optional<std::string>& pattern) { state_->refit_choice.add(pattern); }

ConstantDigests Network::constant_digests() const {
  return state_->refit_choice.constant_digests(state_->session.knowledge);
}

void Network::mark_output(const std::string& name, Value value) {
  require(!name.empty() && value, "an output needs a name and a value");
  state_->require_own(value);
  require(value.type().is_tensor(), "the output {} must be a tensor, but is {}", quote(name), value.type());
  require(std::ranges::count(outputs(), name, &Graph::Output::label) == 0, "there is already an output {}",
          quote(name));
  if (state_->scope.find(name) != value) state_->scope.define(name, value);
  state_->source.reset();
  state_->graph->add_output(name, value);
}

Value Network::find(const std::string& name) const {
  const Value in_model = state_->connected ? state_->connected->find(name) : Value();
  return in_model ? in_model : state_->scope.find(name);
}

void Network::connect(Values inputs) {
  for (const Value input : inputs) state_->require_own(input);
  state_->connections = std::move(inputs);
}

void Network::name_value(const std::string& name, Value value) {
  require(!name.empty(), "a value's name must not be empty");
  state_->require_own(value);
  if (state_->scope.find(name) != value) state_->scope.define(name, value);
}

std::map<std::string, Value> Network::named_values() const {
  std::map<std::string, Value> named;
  const auto add_names = [&](const Scope& scope) {
    for (const auto& [name, value] : scope.values()) {
      if (value) named.emplace(name, value);
    }
  };
  if (state_->connected) add_names(*state_->connected);
  add_names(state_->scope);
  return named;
}

void Network::fix_input(const std::string& name, Tensor value) {
  if (name.empty()) {
    state_->fixed_inputs.in_order.push_back(std::move(value));
  } else {
    state_->fixed_inputs.by_name[name] = std::move(value);
  }
}

void Network::fix_rank(const std::string& name, size_t rank) {
  require(rank <= most_fixed_axes, "an input may have {} axes, but {} is given {}", most_fixed_axes, quote(name), rank);
  state_->fixed_inputs.ranks[name] = rank;
}

ModelSummary Network::parse(const SharedBytes& model, const std::string& folder) {
  ModelSource source = {model, {}, state_->session.allows_out_of_range_indices};
  ModelDef read = read_model(model, files_under(folder, source.files));
  const bool is_alone = state_->graph->nodes().empty() && !state_->connections && state_->refit_choice.is_empty();
  state_->source = state_->allows_late_planning && is_alone ? std::make_shared<ModelSource>(source) : nullptr;
  return add_model(std::move(read));
}

ModelSummary Network::parse(const ModelSource& source) {
  if (source.allows_out_of_range_indices) allow_out_of_range_indices();
  return add_model(read_model(source));
}

ModelSummary Network::add_model(ModelDef read) {
  Session& session = state_->session;
  session.functions = std::move(read.functions);
  session.expanded_sizes.clear();
  session.last_reads.clear();
  session.squeezed_axes.clear();

  for (auto& [type, function] : session.functions) {
    if (std::optional<GraphDef> sorted = topologically_sorted(function.body)) function.body = std::move(*sorted);
  }
  std::optional<GraphDef> sorted = topologically_sorted(read.graph);
  GraphDef& graph = sorted ? *sorted : read.graph;

  ModelSummary summary = {read.producer, read.opsets};
  survey(graph, session, summary);
  for (const auto& [type, function] : session.functions) survey(function.body, session, summary);
  state_->connected.reset();
  if (const std::optional<Values> inputs = std::exchange(state_->connections, std::nullopt)) {
    Scope& scope = state_->connected.emplace(session, *state_->graph, read.opsets);
    state_->refit_choice.add_weights(graph, scope);
    add_connected_graph(graph, *inputs, scope, summary.problems);
  } else {
    state_->scope.set_opsets(read.opsets);
    rename_reused_sizes(graph, read.opsets, session.functions, offers_for(graph, state_->fixed_inputs));
    state_->refit_choice.add_weights(graph, state_->scope);
    state_->add_graph(graph, summary.problems);
  }
  for (const NodeDef& node : graph.nodes) {
    summary.nodes.push_back({label_of(node), full_type(node.domain, node.type), node.inputs, node.outputs});
    for (const std::string& name : node.outputs) {
      if (const Value value = find(name); value && value.type().is_tensor()) summary.results.push_back(name);
    }
  }
  state_->problems.insert(state_->problems.end(), summary.problems.begin(), summary.problems.end());
  const Scope& imported = state_->connected ? *state_->connected : state_->scope;
  std::ranges::move(validate(read, imported, summary.problems), std::back_inserter(summary.problems));
  return summary;
}

ModelSummary Network::parse_file(const std::string& path) {
  const SharedBytes model = read_file(path);
  state_->path = path;
  try {
    return parse(model, folder_of_file(path));
  } catch (const Error& error) {
    throw error.within(path);
  }
}

FileTensors read_tensors(const SharedBytes& model, const std::string& folder) {
  std::map<std::string, SharedBytes> files;
  const ModelDef read = read_model(model, files_under(folder, files));
  FileTensors tensors = {{}, constants_in_nodes(read.graph)};
  for (const auto& [name, value] : read.graph.initializers) tensors.named.emplace(name, value);
  // Exporters store equal weights once, and give them their other names through these.
  for (const NodeDef& node : read.graph.nodes) {
    if (node.type != "Identity" || node.inputs.size() != 1 || node.outputs.size() != 1) continue;
    const auto source = tensors.named.find(node.inputs[0]);
    if (source != tensors.named.end()) tensors.in_nodes.emplace(node.outputs[0], source->second);
  }
  return tensors;
}

void Network::require_no_problems() const {
  const std::vector<Problem>& problems = state_->problems;
  if (problems.empty()) return;
  std::string message = problems.size() == 1 ? problems[0].message : text("{} problems:", problems.size());
  for (size_t i = 0; problems.size() > 1 && i < std::min(problems.size(), most_listed); ++i) {
    message += "\n  " + problems[i].message;
  }
  if (problems.size() > most_listed) message += "\n  and more, which `ingot inspect` lists";
  const Error error(problems[0].fault, message);
  throw state_->path.empty() ? error : error.within(state_->path);
}

GraphPtr Network::graph() const {
  require_no_problems();
  return state_->graph;
}

const Values& Network::inputs() const { return state_->graph->inputs(); }

const std::vector<Graph::Output>& Network::outputs() const { return state_->graph->outputs(); }

}  // namespace ingot
