#include "network/control.hpp"

#include "layers/layer_kinds.hpp"

namespace nvinfer1::library {
namespace {

Node& add_unseen_node(Network& network, const std::string& label, Values (*rule)(Step&)) {
  Node& node = network.add_node(LayerType::kONNX_NODE, nullptr, {});
  node.label = label;
  node.rule = rule;
  return node;
}

}  // namespace

Tensor* trip_count_of(const Node& loop) {
  for (const Node* part : loop.parts) {
    const auto* limit = dynamic_cast<const ITripLimitLayer*>(part->layer.get());
    if (limit && limit->getTripLimit() == TripLimit::kCOUNT) return part->inputs[0];
  }
  return nullptr;
}

template <typename Interface>
Construct<Interface>::Construct(Network& network, const char* kind, Values (*rule)(Step&))
    : whole_(add_unseen_node(network, text("(Unnamed ", kind, "* ", network.getNbLayers(), ')'), rule)) {}

template <typename Interface>
template <typename Layer>
Layer* Construct<Interface>::add_part(LayerType kind, std::initializer_list<ITensor*> inputs) {
  Network& network = whole_.network;
  Node& part = network.add_layer(kind, kind_of(kind).make(), inputs.begin(), static_cast<int32_t>(inputs.size()),
                                 kind_of(kind).arity.outputs);
  part.whole = &whole_;
  part.implied = is_exit(part) ? &network.add_output_of(whole_, "") : whole_.implied;
  whole_.parts.push_back(&part);
  part.changed();
  auto* layer = static_cast<Layer*>(part.layer.get());
  if constexpr (std::is_same_v<Interface, ILoop>) {
    layer->setLoop(this);
  } else {
    layer->setConditional(this);
  }
  return layer;
}

Loop::Loop(Network& network) : Construct(network, "Loop", whole_loop) {
  whole_.implied = &network.add_output_of(add_unseen_node(network, whole_.label, trip_number), "");
}

IRecurrenceLayer* Loop::addRecurrence(ITensor& first) noexcept {
  return add_part<IRecurrenceLayer>(LayerType::kRECURRENCE, {&first});
}

ITripLimitLayer* Loop::addTripLimit(ITensor& limit, TripLimit kind) noexcept {
  auto* layer = add_part<ITripLimitLayer>(LayerType::kTRIP_LIMIT, {&limit});
  layer->setTripLimit(kind);
  return layer;
}

IIteratorLayer* Loop::addIterator(ITensor& iterated, int32_t axis, bool reverse) noexcept {
  auto* layer = add_part<IIteratorLayer>(LayerType::kITERATOR, {&iterated});
  layer->setAxis(axis);
  layer->setReverse(reverse);
  return layer;
}

ILoopOutputLayer* Loop::addLoopOutput(ITensor& inner, LoopOutput kind, int32_t axis) noexcept {
  auto* layer = add_part<ILoopOutputLayer>(LayerType::kLOOP_OUTPUT, {&inner});
  layer->setLoopOutput(kind);
  layer->setAxis(axis);
  return layer;
}

Conditional::Conditional(Network& network) : Construct(network, "Conditional", whole_conditional) {}

IConditionLayer* Conditional::setCondition(ITensor& condition) noexcept {
  return add_part<IConditionLayer>(LayerType::kCONDITION, {&condition});
}

IIfConditionalInputLayer* Conditional::addInput(ITensor& outer) noexcept {
  return add_part<IIfConditionalInputLayer>(LayerType::kCONDITIONAL_INPUT, {&outer});
}

IIfConditionalOutputLayer* Conditional::addOutput(ITensor& if_true, ITensor& if_false) noexcept {
  return add_part<IIfConditionalOutputLayer>(LayerType::kCONDITIONAL_OUTPUT, {&if_true, &if_false});
}

}  // namespace nvinfer1::library
