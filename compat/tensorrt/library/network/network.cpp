#include "network/network.hpp"

#include <algorithm>

#include "layers/layer_kinds.hpp"
#include "network/control.hpp"
#include "network/lowering.hpp"
#include "plugins/plugins.hpp"

namespace nvinfer1::library {
namespace {

/// As NV_TENSORRT_VERSION.
constexpr int32_t release_10 = 100000;
/// No layer has an optional input past this.
constexpr int32_t most_optional_inputs = 6;

}  // namespace

void Tensor::setDimensions(const Dims& dims) noexcept {
  attempt(network, [&] {
    require(isNetworkInput(), "only an input's sizes can be set, and ", quote(name), " is not one");
    shape = shape_of(dims);
    network.forget(nullptr);
  });
}

void Tensor::setDimensionName(int32_t axis, const char* given) noexcept {
  size_names[axis] = or_empty(given);
  network.forget(nullptr);
}

const char* Tensor::getDimensionName(int32_t axis) const noexcept {
  const auto found = size_names.find(axis);
  return found == size_names.end() || found->second.empty() ? nullptr : found->second.c_str();
}

void Tensor::setType(DataType given) noexcept {
  type = given;
  if (isNetworkInput()) network.forget(nullptr);
}

DataType Tensor::getType() const noexcept {
  if (type) return *type;
  return attempt(network, DataType::kFLOAT, [&] { return tensorrt_type(network.draft_of(*this).type()); });
}

bool Tensor::isNetworkOutput() const noexcept { return std::ranges::count(network.outputs(), this) > 0; }

Dims Tensor::dimensions() const noexcept {
  return attempt(network, no_dims, [&] {
    if (isNetworkInput()) return dims_of(shape);
    const Shape whole = network.draft_of(*this).shape();
    return dims_of({whole.begin() + network.hasImplicitBatchDimension(), whole.end()});
  });
}

int32_t Node::outputCount() const noexcept {
  const bool lacks_cells =
      kind == LayerType::kRNN_V2 && static_cast<const IRNNv2Layer&>(*layer).getOperation() != RNNOperation::kLSTM;
  return static_cast<int32_t>(outputs.size()) - lacks_cells;
}

void Node::connect(int32_t index, ITensor& tensor) noexcept {
  if (index < 0 || index >= std::max(inputCount(), most_optional_inputs)) {
    return network.record_mistake(text("layer ", quote(label), " has no input ", index));
  }
  inputs.resize(std::max(inputCount(), index + 1));
  inputs[index] = network.own(&tensor);
  changed();
}

void Node::askForType(int32_t index, const DataType* wanted) noexcept {
  output_types.erase(index);
  if (wanted) output_types.emplace(index, *wanted);
  network.forget(this);
}

const DataType* Node::typeAskedFor(int32_t index) const noexcept {
  const auto found = output_types.find(index);
  return found == output_types.end() ? nullptr : &found->second;
}

void Node::changed() noexcept {
  if (origin) network.record_mistake(text("layer ", quote(label), " is a parsed one, so change it in the ONNX model"));
  network.forget(this);
  if (whole) network.forget(whole);
}

std::vector<Tensor*> Node::prerequisites() const {
  // A recurrence's second input depends on its output, so only the whole loop needs that.
  if (kind == LayerType::kRECURRENCE) return {inputs[0]};
  std::vector<Tensor*> needed = inputs;
  needed.push_back(implied);
  for (const Node* part : parts) {
    // The length of a loop's output may come from another of them.
    const auto read = part->kind == LayerType::kLOOP_OUTPUT ? 1 : std::ssize(part->inputs);
    needed.insert(needed.end(), part->inputs.begin(), part->inputs.begin() + read);
    if (!is_exit(*part)) needed.insert(needed.end(), part->outputs.begin(), part->outputs.end());
  }
  return needed;
}

Network::Network(const detail::Fallible& builder, int32_t version, NetworkDefinitionCreationFlags flags)
    : Reporting(builder),
      flags_(flags),
      has_int64_(version >= release_10),
      implicit_batch_(version < release_10 && !getFlag(NetworkDefinitionCreationFlag::kEXPLICIT_BATCH)) {}

Network::~Network() = default;

bool Network::is_strongly_typed() const {
  // The two flags change places between the releases.
  using Flag = NetworkDefinitionCreationFlag;
  return getFlag(has_int64_ ? Flag::kSTRONGLY_TYPED : Flag::kEXPLICIT_PRECISION);
}

void Network::make_batch_explicit() {
  require(!implicit_batch_ || tensors_.empty(), "an ONNX model needs a network with the flag kEXPLICIT_BATCH");
  implicit_batch_ = false;
}

Tensor* Network::addInput(const char* name, DataType type, const Dims& dims) noexcept {
  return attempt<Tensor*>(*this, nullptr, [&] {
    require(name && *name, "an input needs a name");
    require(std::ranges::count(inputs_, name, &Tensor::name) == 0, "there is already an input ", quote(name));
    const Shape shape = shape_of(dims);
    Tensor& input = tensors_.emplace_back(*this, nullptr, name);
    input.type = type;
    input.shape = shape;
    forget(nullptr);
    return inputs_.emplace_back(&input);
  });
}

void Network::removeTensor(ITensor& tensor) noexcept {
  attempt(*this, [&] {
    const auto reads = [&](const Node& node) { return std::ranges::count(node.inputs, &tensor) > 0; };
    require(std::ranges::none_of(nodes_, reads) && !tensor.isNetworkOutput(), quote(tensor.getName()),
            " is in use, so it cannot be removed");
    std::erase(inputs_, &tensor);
    forget(nullptr);
  });
}

void Network::markOutput(ITensor& tensor) noexcept {
  if (Tensor* output = own(&tensor); output && !output->isNetworkOutput()) outputs_.push_back(output);
}

IPluginV2Layer* Network::addPluginV2(ITensor* const* inputs, int32_t count, IPluginV2& plugin) noexcept {
  return attempt<IPluginV2Layer*>(*this, nullptr, [&] {
    auto layer = std::make_unique<PluginV2Layer>(plugin);
    const Node& node = add_layer(LayerType::kPLUGIN_V2, std::move(layer), inputs, count, plugin.getNbOutputs());
    return static_cast<IPluginV2Layer*>(node.layer.get());
  });
}

IPluginV3Layer* Network::addPluginV3(ITensor* const* inputs, int32_t count, ITensor* const* /*shape_inputs*/,
                                     int32_t shape_count, IPluginV3& plugin) noexcept {
  return attempt<IPluginV3Layer*>(*this, nullptr, [&] {
    require(shape_count == 0, "a plugin cannot have shape inputs: pass it a tensor that has those sizes");
    auto layer = std::make_unique<PluginV3Layer>(plugin);
    const int32_t outputs = layer->plugin->getNbOutputs();
    const Node& node = add_layer(LayerType::kPLUGIN_V3, std::move(layer), inputs, count, outputs);
    return static_cast<IPluginV3Layer*>(node.layer.get());
  });
}

ILoop* Network::addLoop() noexcept {
  return static_cast<Loop*>(loops_and_conditionals_.emplace_back(std::make_shared<Loop>(*this)).get());
}

IIfConditional* Network::addIfConditional() noexcept {
  return static_cast<Conditional*>(loops_and_conditionals_.emplace_back(std::make_shared<Conditional>(*this)).get());
}

ILayer* Network::addLayer(LayerType kind, ITensor* const* inputs, int32_t count) noexcept {
  return add_layer(kind, kind_of(kind).make(), inputs, count, kind_of(kind).outputs).layer.get();
}

Node& Network::add_layer(LayerType kind, std::unique_ptr<ILayer> layer, ITensor* const* inputs, int32_t count,
                         int outputs) {
  std::vector<Tensor*> operands;
  for (int32_t index = 0; inputs && index < count; ++index) operands.push_back(own(inputs[index]));
  Node& node = add_node(kind, std::move(layer), operands);
  for (int index = 0; index < outputs; ++index) {
    add_output_of(node, text(node.label, "_output", index > 0 ? text('_', index) : ""));
  }
  return node;
}

Node& Network::add_node(LayerType kind, std::unique_ptr<ILayer> layer, std::vector<Tensor*> inputs) {
  // Calibration caches have these names.
  Node& node =
      nodes_.emplace_back(*this, kind, text("(Unnamed Layer* ", layers_.size(), ") [", kind_of(kind).name, ']'));
  node.inputs = std::move(inputs);
  node.layer = std::move(layer);
  if (node.layer) {
    node.layer->settleIn(node);
    layers_.push_back(&node);
  }
  return node;
}

Tensor& Network::add_output_of(Node& node, const std::string& name) {
  return *node.outputs.emplace_back(&tensors_.emplace_back(*this, &node, name));
}

Tensor* Network::own(ITensor* tensor) {
  auto* own = static_cast<Tensor*>(tensor);
  if (own && &own->network == this) return own;
  record_mistake(own ? text("the tensor ", quote(own->name), " belongs to another network") : "a tensor is null");
  return nullptr;
}

void Network::record_mistake(const std::string& message) {
  if (mistake_.empty()) mistake_ = message;
  attempt(*this, [&] { fail(message); });
}

Value Network::draft_of(const Tensor& tensor) {
  if (!draft_) draft_ = std::make_unique<Lowering>(*this, std::nullopt);
  return draft_->value_of(tensor);
}

void Network::forget(const Node* node) {
  if (!node) draft_.reset();
  if (draft_) draft_->forget(*node);
}

}  // namespace nvinfer1::library
