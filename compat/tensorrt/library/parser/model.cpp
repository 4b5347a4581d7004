#include "parser/model.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "layers/layer_kinds.hpp"
#include "parser/likeness.hpp"

namespace nvinfer1::library {
namespace {

/// The model is parsed here to check it and to learn its shapes, and again in each lowering.
class ModelReader {
 public:
  ModelReader(Network& network, std::string bytes, const std::string& folder)
      : network_(network), model_(std::make_shared<OnnxModel>(std::move(bytes), folder)) {
    imported_.allow_out_of_range_indices();
    imported_.parse_memory(model_->bytes.data(), model_->bytes.size(), folder);
    model_->file.emplace(model_->bytes);
  }

  void replace_initializer(const std::string& name, const std::string& bytes) {
    const Value value = find_in(imported_, name);
    const ingot::Tensor own = value.handle() ? value.constant() : ingot::Tensor();
    require(own && own.bytes() == bytes.size(), "the model has no initializer ", quote(name), " of ", bytes.size(),
            " bytes");
    add_initializer(name, {own.type(), own.shape(), bytes.data()});
    has_other_weights_ = true;
  }

  void add_to_network() {
    network_.make_batch_explicit();
    model_->whole = &network_.add_node(LayerType::kONNX_NODE, nullptr, {});
    model_->whole->model = model_;
    for (const Value& port : imported_.inputs()) add_input(port);
    for (const OnnxNode& node : model_->file->nodes) made_.insert(node.outputs.begin(), node.outputs.end());
    for (const OnnxNode& node : model_->file->nodes) add_layer(node);
    for (const Value& port : imported_.outputs()) {
      Tensor* output = tensor(port.name());
      require(output, "the model's output ", quote(port.name()), " is not a tensor");
      if (output->isNetworkInput()) output = copy_of(*output);
      output->type = network_.shown_type(port.type());
      network_.markOutput(*output);
    }
    if (has_other_weights_) network_.take_apart(*model_);
  }

 private:
  void add_input(const Value& port) {
    Tensor* input = network_.addInput(port.name().c_str(), network_.shown_type(port.type()), dims_of(port.shape()));
    require(input, "the network cannot take the model's input ", quote(port.name()));
    for (int32_t axis = 0; axis < rank_of(port); ++axis) {
      if (input->shape[axis] == INGOT_DYNAMIC) input->size_names[axis] = port.shape_text()[axis];
    }
    input->model_type = port.type();
    model_->input_types.push_back(port.type());
    model_->whole->inputs.push_back(tensors_[port.name()] = input);
  }

  /// For an input that is an output too. As in TensorRT, the output gets its name.
  Tensor* copy_of(Tensor& input) {
    auto* copy = static_cast<Tensor*>(network_.addIdentity(input)->getOutput(0));
    copy->name = std::exchange(input.name, "__" + input.name);
    return copy;
  }

  /// Returns whether a refit can find it by that name.
  bool keep_constant(const std::string& name, ingot::Tensor tensor) {
    // Weights are known by their address, and Ingot keeps small ones that are equal in one place.
    constexpr size_t most_shared_bytes = 1 << 16;
    if (tensor.bytes() <= most_shared_bytes) tensor = {tensor.type(), tensor.shape(), tensor.data()};
    constants_[name] = model_->weights.emplace_back(tensor);
    if (tensor.count() == 0 || network_.weight_names().has(name)) return false;
    network_.weight_names().give(tensor.data(), name);
    return true;
  }

  void add_initializer(const std::string& name, const ingot::Tensor& tensor) {
    if (keep_constant(name, tensor)) model_->initializers.push_back(name);
  }

  /// The elements of an initializer or a Constant, and not of what is computed, which may follow from an input's shape.
  ingot::Tensor constant(const std::string& name) {
    if (!constants_.contains(name) && !made_.contains(name)) {
      const Value value = find_in(imported_, name);
      if (value.handle() && value.constant()) add_initializer(name, value.constant());
    }
    return constants_.contains(name) ? constants_.at(name) : ingot::Tensor();
  }

  /// An initializer gets a layer when it is first read. That is not listed, so that layers are numbered as nodes are.
  Tensor* tensor(const std::string& name) {
    if (!tensors_.contains(name) && !name.empty() && constant(name)) add_constant(name, name);
    return tensors_.contains(name) ? tensors_.at(name) : nullptr;
  }

  Node& add_constant(const std::string& label, const std::string& name) {
    Node& node = add_node(LayerType::kCONSTANT, label, {name});
    auto origin = std::make_shared<Origin>(Origin{model_, label, nullptr, constant(name)});
    origin->is_complete =
        describe_constant(origin->constant, network_, *model_, static_cast<IConstantLayer&>(*node.layer));
    node.origin = origin;
    return node;
  }

  void add_layer(const OnnxNode& parsed) {
    const std::string type = parsed.domain.empty() ? parsed.type : "";
    const auto first = std::ranges::find_if_not(parsed.outputs, &std::string::empty);
    const std::string output = first == parsed.outputs.end() ? "" : *first;
    const std::string& label = parsed.name.empty() ? output : parsed.name;
    if (type == "Constant" && (constants_[output] = find_in(imported_, output).constant())) {
      if (is_float(constants_[output].type())) keep_constant(output, constants_[output]);
      return network_.list(add_constant(label, output));
    }
    // Exporters share equal weights through these.
    if (type == "Identity") constants_[parsed.outputs[0]] = constant(parsed.inputs[0]);

    Sketch sketch = {parsed, *model_, network_};
    for (const std::string& name : parsed.inputs) {
      sketch.inputs.push_back(name.empty() ? Value() : find_in(imported_, name));
      sketch.constants.push_back(name.empty() ? ingot::Tensor() : constant(name));
    }
    sketch.output = find_in(imported_, output);
    const Likeness likeness = likeness_of(type);
    Node& node = add_node(likeness.kind, label, parsed.outputs);
    auto origin = std::make_shared<Origin>(Origin{model_, node.label, &parsed});
    origin->is_complete = describe_node(likeness, sketch, *node.layer);

    const auto read = [&](const std::string& name, bool is_shown) {
      (is_shown ? node.inputs : origin->hidden).push_back(tensor(name));
      origin->types.push_back(find_in(imported_, name).type());
    };
    for (const std::string& name : parsed.inputs) read(name, node.inputs.size() < sketch.shown);
    for (const std::string& name : std::set(parsed.mentions.begin(), parsed.mentions.end())) {
      const Tensor* outer = tensor(name);
      if (outer && outer->producer != &node) read(origin->captured.emplace_back(name), false);
    }
    node.origin = origin;
    network_.list(node);
  }

  Node& add_node(LayerType kind, const std::string& label, const Names& outputs) {
    Node& node = network_.add_node(kind, kind_of(kind).make(), {});
    node.label = label;
    for (const std::string& name : outputs) {
      if (name.empty()) continue;
      model_->whole->outputs.push_back(tensors_[name] = &network_.add_output_of(node, name));
      model_->results.push_back(name);
    }
    return node;
  }

  Network& network_;
  std::shared_ptr<OnnxModel> model_;
  ingot::Network imported_;
  std::map<std::string, Tensor*> tensors_;
  std::map<std::string, ingot::Tensor> constants_;
  std::set<std::string> made_;
  bool has_other_weights_ = false;
};

/// In the model's own types, unless the program has given the node others that those cannot hold.
Values operands_of(Step& step, const Origin& origin) {
  const std::vector<Tensor*> tensors = step.node().prerequisites();
  std::vector<ingot::DataType> types = origin.types;
  for (size_t place = 0; place < types.size(); ++place) {
    const ingot::DataType read = origin.types[place];
    const ingot::DataType given = tensors[place] ? step.value_of(tensors[place]).type() : read;
    if (loses_values(given, read)) types[place] = given;
    if (given == INGOT_FLOAT32 && is_float(read)) std::ranges::replace(types, read, given);
  }
  Values operands;
  for (size_t place = 0; place < types.size(); ++place) {
    if (tensors[place]) operands.push_back(step.cast(step.value_of(tensors[place]), types[place]));
  }
  return operands;
}

}  // namespace

void add_model(Network& network, std::string bytes, const std::string& folder,
               const std::map<std::string, std::string>& initializers) {
  ModelReader reader(network, std::move(bytes), folder);
  for (const auto& [name, elements] : initializers) reader.replace_initializer(name, elements);
  reader.add_to_network();
}

bool loses_values(ingot::DataType given, ingot::DataType read) {
  if (given == read || is_float(read) || read == INGOT_FLOAT64) return false;
  return is_float(given) || (read != INGOT_INT32 && read != INGOT_INT64);
}

Values lower_whole_model(Step& step, const OnnxModel& model) {
  Values inputs;
  for (const Tensor* input : step.node().inputs)
    inputs.push_back(step.cast(step.value_of(input), model.input_types[inputs.size()]));
  if (step.refittable() == Refittable::all) step.trace().network().make_refittable();
  for (const std::string& name : model.initializers) {
    const bool is_marked = step.node().network.areWeightsMarkedRefittable(name.c_str());
    if (is_marked && step.refittable() != Refittable::none) step.trace().network().make_refittable(name);
  }
  step.trace().parse(inputs, model.bytes, model.folder);
  Values results;
  for (const std::string& name : model.results) results.push_back(find_in(step.trace().network(), name));
  return results;
}

Values lower_parsed_layer(Step& step, const Origin& origin) {
  if (!origin.node) {
    const std::string name = step.node().network.weight_names().given_to(origin.constant.data());
    const bool may_refit = !name.empty() && origin.constant.type() != INGOT_INT64;
    return {may_refit ? step.named_constant(name, origin.constant) : step.constant(origin.constant)};
  }
  const Values inputs = operands_of(step, origin);
  const std::string model = origin.model->file->model_of(*origin.node, step.node().label, origin.captured);
  Names results = origin.node->outputs;
  std::erase(results, "");
  return step.trace().add_parsed(step.node().label, inputs, model, origin.model->folder, results);
}

}  // namespace nvinfer1::library
