#include "network/network.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "layers/layer_kinds.hpp"
#include "network/control.hpp"
#include "network/lowering.hpp"
#include "network/shape_tensors.hpp"
#include "parser/model.hpp"
#include "plugins/plugins.hpp"

namespace nvinfer1::library {
namespace {

constexpr NetworkDefinitionCreationFlags explicit_precision_in_7 = 1U << 1;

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
  // Older programs cast with an identity layer whose output has another type.
  if (isNetworkInput() || producer->kind == LayerType::kIDENTITY) network.forget(producer);
  check_model_type();
}

void Tensor::check_model_type() {
  if (!model_type || !loses_values(is_scaled_input() ? +INGOT_FLOAT32 : ingot_type(*type), *model_type)) return;
  for (const Node* layer : network.layers()) {
    if (layer->origin) network.take_apart(*layer->origin->model);
  }
}

DataType Tensor::getType() const noexcept {
  if (type && (isNetworkInput() || isNetworkOutput())) return *type;
  return attempt(network, DataType::kFLOAT, [&] {
    const ingot::DataType own = network.draft_of(*this).type();
    return is_parsed() ? network.shown_type(own) : tensorrt_type(own);
  });
}

bool Tensor::isNetworkOutput() const noexcept { return std::ranges::count(network.outputs(), this) > 0; }

bool Tensor::isShapeTensor() const noexcept { return network.roles().is_shape(*this); }

bool Tensor::isExecutionTensor() const noexcept { return network.roles().is_execution(*this); }

TensorLocation Tensor::getLocation() const noexcept {
  return is_for_shapes || (isNetworkInput() && isShapeTensor()) ? TensorLocation::kHOST : location;
}

bool Tensor::setDynamicRange(float min, float max) noexcept {
  return attempt(network, [&] {
    require(std::isfinite(min) && std::isfinite(max) && min <= max, "the range of ", quote(name),
            " must be finite and in order, but is ", min, " to ", max);
    set_range(std::max(-min, max));
  });
}

void Tensor::set_range(float range) {
  mRange = range;
  // It decides whether these hold bytes or the floats that bytes stand for.
  if (producer ? producer->kind == LayerType::kCAST : type == DataType::kINT8) network.forget(producer);
  check_model_type();
}

bool Tensor::is_parsed() const { return producer && producer->origin; }

bool Tensor::is_scaled_input() const {
  if (!isNetworkInput() || type != DataType::kINT8) return false;
  if (model_type) return is_float(*model_type) || (dynamicRangeIsSet() && !network.is_quantized());
  if (dynamicRangeIsSet()) return true;
  const auto casts = [&](const Node* node) { return node->kind == LayerType::kCAST && node->inputs[0] == this; };
  return !network.is_strongly_typed() && !network.is_quantized() && std::ranges::none_of(network.layers(), casts);
}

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

void Node::connect(int32_t index, ITensor* tensor) noexcept {
  if (index < 0 || index >= std::max(inputCount(), kind_of(kind).arity.most_inputs))
    return refuse(text("it has no input ", index).c_str());
  // A parsed node can read another tensor and still be that node.
  const bool replaces_operand = origin && input(index);
  inputs.resize(std::max(inputCount(), index + 1));
  inputs[index] = tensor ? network.own(tensor) : nullptr;
  while (!tensor && !inputs.empty() && !inputs.back()) inputs.pop_back();
  if (!replaces_operand) return changed();
  network.take_apart(*origin->model);
  network.forget(this);
}

void Node::askForType(int32_t index, const DataType* wanted) noexcept {
  output_types.erase(index);
  if (wanted) output_types.emplace(index, *wanted);
  // That makes an identity a cast. Between floats it is only a precision, which is the build's business.
  const bool is_parsed_identity = wanted && origin && kind == LayerType::kIDENTITY;
  const auto is_precision = [](DataType type) { return type == DataType::kINT8 || is_float(ingot_type(type)); };
  if (is_parsed_identity && !(is_precision(*wanted) && is_float(origin->types.at(0)))) changed();
  network.forget(this);
}

const DataType* Node::typeAskedFor(int32_t index) const noexcept {
  const auto found = output_types.find(index);
  return found == output_types.end() ? nullptr : &found->second;
}

void Node::changed() noexcept {
  if (origin) {
    if (!origin->is_complete)
      return refuse("its settings do not say all that its node does, so change it in the ONNX model");
    origin->is_changed = true;
    network.take_apart(*origin->model);
  }
  network.forget(this);
  if (whole) network.forget(whole);
}

void Node::refuse(const char* reason) noexcept { network.record_mistake(text("layer ", quote(label), ": ", reason)); }

std::vector<Tensor*> Node::prerequisites() const {
  // A recurrence's second input depends on its output, so only the whole loop needs that.
  if (kind == LayerType::kRECURRENCE) return {inputs[0]};
  std::vector<Tensor*> needed = inputs;
  if (origin && !origin->is_changed) needed.insert(needed.end(), origin->hidden.begin(), origin->hidden.end());
  needed.push_back(implied);
  if (kind == LayerType::kITERATOR) needed.push_back(trip_count_of(*whole));
  for (const Node* part : parts) {
    // The length of a loop's output may come from another of them.
    const auto read = part->kind == LayerType::kLOOP_OUTPUT ? 1 : std::ssize(part->inputs);
    needed.insert(needed.end(), part->inputs.begin(), part->inputs.begin() + read);
    if (!is_exit(*part)) needed.insert(needed.end(), part->outputs.begin(), part->outputs.end());
  }
  return needed;
}

Network::Network(IBuilder& builder, int release, NetworkDefinitionCreationFlags flags)
    : Reporting(builder),
      builder_(builder),
      flags_(flags),
      release_(release),
      implicit_batch_(release < 10 && !getFlag(NetworkDefinitionCreationFlag::kEXPLICIT_BATCH)) {}

Network::~Network() = default;

DataType Network::shown_type(ingot::DataType type) const {
  if (type == INGOT_FLOAT64) return DataType::kFLOAT;
  return type == INGOT_INT64 && release_ < 10 ? DataType::kINT32 : tensorrt_type(type);
}

bool Network::is_strongly_typed() const {
  // The two flags change places between the releases.
  using Flag = NetworkDefinitionCreationFlag;
  return release_ >= 11 || getFlag(release_ == 10 ? Flag::kSTRONGLY_TYPED : Flag::kEXPLICIT_PRECISION);
}

bool Network::quantizes_by_scale_layers() const { return release_ < 8 && (flags_ & explicit_precision_in_7) != 0; }

bool Network::is_quantized() const {
  return quantizes_by_scale_layers() || std::ranges::count(layers_, LayerType::kDEQUANTIZE, &Node::kind) > 0;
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
    const auto reads = [&](const Node& node) { return std::ranges::count(node.prerequisites(), &tensor) > 0; };
    require(std::ranges::none_of(nodes_, reads) && !tensor.isNetworkOutput(), quote(tensor.getName()),
            " is in use, so it cannot be removed");
    std::erase(inputs_, &tensor);
    forget(nullptr);
  });
}

void Network::markOutput(ITensor& tensor) noexcept {
  if (Tensor* output = own(&tensor); output && !output->isNetworkOutput()) outputs_.push_back(output);
  roles_.reset();
}

void Network::unmarkOutput(ITensor& tensor) noexcept {
  if (std::erase(outputs_, &tensor) > 0) static_cast<Tensor&>(tensor).is_for_shapes = false;
  roles_.reset();
}

bool Network::markOutputForShapes(ITensor& tensor) noexcept {
  if (!own(&tensor) || tensor.isNetworkOutput()) return false;
  markOutput(tensor);
  return static_cast<Tensor&>(tensor).is_for_shapes = true;
}

bool Network::unmarkOutputForShapes(ITensor& tensor) noexcept {
  const bool is_marked = static_cast<Tensor&>(tensor).is_for_shapes;
  if (is_marked) unmarkOutput(tensor);
  return is_marked;
}

bool Network::setWeightsName(Weights weights, const char* name) noexcept {
  return attempt(*this, [&] { weight_names_.give(weights.values, or_empty(name)); });
}

bool Network::markWeightsRefittable(const char* name) noexcept {
  return attempt(*this, [&] {
    require(weight_names_.has(or_empty(name)), "no weights are named ", quote(or_empty(name)), ": call setWeightsName");
    weight_names_.marked.insert(name);
  });
}

std::vector<WeightsUse> Network::weights_uses() const {
  std::vector<WeightsUse> uses;
  for (const Node& node : nodes_) std::ranges::move(weight_names_.uses_in(node), std::back_inserter(uses));
  return uses;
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
  return add_layer(kind, kind_of(kind).make(), inputs, count, kind_of(kind).arity.outputs).layer.get();
}

Node& Network::add_layer(LayerType kind, std::unique_ptr<ILayer> layer, ITensor* const* inputs, int32_t count,
                         int outputs) {
  std::vector<Tensor*> operands;
  for (int32_t index = 0; inputs && index < count; ++index) operands.push_back(own(inputs[index]));
  Node& node = add_node(kind, std::move(layer), operands);
  list(node);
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
  if (node.layer) node.layer->settleIn(node);
  return node;
}

void Network::list(Node& node) {
  layers_.push_back(&node);
  roles_.reset();
  // These two give a meaning to an input's bytes.
  const bool reads_bytes = node.kind == LayerType::kDEQUANTIZE || node.kind == LayerType::kCAST;
  if (reads_bytes && std::ranges::count(inputs_, DataType::kINT8, &Tensor::type) > 0) forget(nullptr);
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
  roles_.reset();
}

void Network::take_apart(OnnxModel& model) {
  if (!model.whole) return;
  std::exchange(model.whole, nullptr)->inputs.clear();
  forget(nullptr);
}

const TensorRoles& Network::roles() {
  if (!roles_) roles_ = std::make_unique<TensorRoles>(*this);
  return *roles_;
}

}  // namespace nvinfer1::library
