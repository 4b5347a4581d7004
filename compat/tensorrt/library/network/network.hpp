#pragma once

#include <deque>
#include <map>

#include "network/weight_names.hpp"

// A network as the program describes it. Layers change after they are added, so this only records them.
namespace nvinfer1::library {

class Lowering;
class Network;
class Node;
class Step;
class TensorRoles;
struct OnnxModel;
struct Origin;

class Tensor final : public ITensor {
 public:
  Tensor(Network& network, Node* producer, std::string name)
      : network(network), producer(producer), name(std::move(name)) {}

  void setName(const char* given) noexcept override { name = or_empty(given); }
  const char* getName() const noexcept override { return name.c_str(); }
  void setDimensions(const Dims& dims) noexcept override;
  void setDimensionName(int32_t axis, const char* given) noexcept override;
  const char* getDimensionName(int32_t axis) const noexcept override;
  void setType(DataType given) noexcept override;
  DataType getType() const noexcept override;
  bool isNetworkInput() const noexcept override { return producer == nullptr; }
  bool isNetworkOutput() const noexcept override;
  bool isShapeTensor() const noexcept override;
  bool isExecutionTensor() const noexcept override;
  bool setDynamicRange(float min, float max) noexcept override;
  void resetDynamicRange() noexcept override { set_range(-1); }
  void setLocation(TensorLocation given) noexcept override { location = given; }
  TensorLocation getLocation() const noexcept override;

  bool is_parsed() const;
  /// Whether it is an INT8 input whose bytes stand for floats, as they do unless the network itself gives them a
  /// meaning.
  bool is_scaled_input() const;

  Network& network;
  /// Null for an input.
  Node* producer;
  std::string name;
  /// An input has one. An output is cast to it.
  std::optional<DataType> type;
  TensorLocation location = TensorLocation::kDEVICE;
  /// Of an output.
  bool is_for_shapes = false;
  /// Of an input. Only a parsed one has a type in its model.
  std::optional<ingot::DataType> model_type;
  Shape shape;
  std::map<int32_t, std::string> size_names;

 private:
  Dims dimensions() const noexcept override;
  void set_range(float range);
  /// Takes a parsed input's model apart if its own type cannot hold what the input now does.
  void check_model_type();
};

/// A layer, or a whole parsed model, loop or conditional.
class Node final : public detail::Place {
 public:
  Node(Network& network, LayerType kind, std::string label) : network(network), kind(kind), label(std::move(label)) {}

  LayerType type() const noexcept override { return kind; }
  void rename(const char* given) noexcept override { label = or_empty(given); }
  const char* name() const noexcept override { return label.c_str(); }
  int32_t inputCount() const noexcept override { return static_cast<int32_t>(inputs.size()); }
  int32_t outputCount() const noexcept override;
  ITensor* input(int32_t index) const noexcept override { return has_index(inputs, index) ? inputs[index] : nullptr; }
  ITensor* output(int32_t index) const noexcept override {
    return index >= 0 && index < outputCount() ? outputs[index] : nullptr;
  }
  void connect(int32_t index, ITensor* tensor) noexcept override;
  void askForType(int32_t index, const DataType* wanted) noexcept override;
  const DataType* typeAskedFor(int32_t index) const noexcept override;
  void changed() noexcept override;
  void refuse(const char* reason) noexcept override;

  /// The tensors that must be lowered before it. Some may be null.
  std::vector<Tensor*> prerequisites() const;

  Network& network;
  LayerType kind;
  std::string label;
  /// An optional input that is left out is null.
  std::vector<Tensor*> inputs;
  std::vector<Tensor*> outputs;
  std::map<int32_t, DataType> output_types;
  /// Null unless the program sees it as a layer.
  std::unique_ptr<ILayer> layer;
  /// Of a whole model, and of one of its layers.
  std::shared_ptr<OnnxModel> model;
  std::shared_ptr<Origin> origin;

  /// A loop or a conditional has the layers at its boundary as parts, and is their whole.
  std::vector<const Node*> parts;
  const Node* whole = nullptr;
  /// An input that the program does not see: a loop's count of trips, or one of a whole's results.
  Tensor* implied = nullptr;
  /// Lowers a node that is no layer.
  Values (*rule)(Step&) = nullptr;
};

class Network final : public Reporting<INetworkDefinition> {
 public:
  Network(IBuilder& builder, int release, NetworkDefinitionCreationFlags flags);
  ~Network() override;

  void setName(const char* given) noexcept override { name_ = or_empty(given); }
  const char* getName() const noexcept override { return name_.c_str(); }
  bool hasImplicitBatchDimension() const noexcept override { return implicit_batch_; }
  NetworkDefinitionCreationFlags getFlags() const noexcept override { return flags_; }

  Tensor* addInput(const char* name, DataType type, const Dims& dims) noexcept override;
  void removeTensor(ITensor& tensor) noexcept override;
  void markOutput(ITensor& tensor) noexcept override;
  void unmarkOutput(ITensor& tensor) noexcept override;
  bool markOutputForShapes(ITensor& tensor) noexcept override;
  bool unmarkOutputForShapes(ITensor& tensor) noexcept override;
  bool setWeightsName(Weights weights, const char* name) noexcept override;
  bool markWeightsRefittable(const char* name) noexcept override;
  bool unmarkWeightsRefittable(const char* name) noexcept override {
    return weight_names_.marked.erase(or_empty(name)) > 0;
  }
  bool areWeightsMarkedRefittable(const char* name) const noexcept override {
    return weight_names_.marked.contains(or_empty(name));
  }
  IBuilder& getBuilder() const noexcept override { return builder_; }
  int32_t getNbInputs() const noexcept override { return static_cast<int32_t>(inputs_.size()); }
  int32_t getNbOutputs() const noexcept override { return static_cast<int32_t>(outputs_.size()); }
  int32_t getNbLayers() const noexcept override { return static_cast<int32_t>(layers_.size()); }
  Tensor* getInput(int32_t index) const noexcept override {
    return has_index(inputs_, index) ? inputs_[index] : nullptr;
  }
  Tensor* getOutput(int32_t index) const noexcept override {
    return has_index(outputs_, index) ? outputs_[index] : nullptr;
  }
  ILayer* getLayer(int32_t index) const noexcept override {
    return has_index(layers_, index) ? layers_[index]->layer.get() : nullptr;
  }
  IPluginV2Layer* addPluginV2(ITensor* const* inputs, int32_t count, IPluginV2& plugin) noexcept override;
  IPluginV3Layer* addPluginV3(ITensor* const* inputs, int32_t count, ITensor* const* shape_inputs, int32_t shape_count,
                              IPluginV3& plugin) noexcept override;
  ILoop* addLoop() noexcept override;
  IIfConditional* addIfConditional() noexcept override;

  int release() const { return release_; }
  /// TensorRT has no doubles, and before release 10 no int64.
  DataType shown_type(ingot::DataType type) const;
  bool is_strongly_typed() const;
  /// As release 7 does under kEXPLICIT_PRECISION.
  bool quantizes_by_scale_layers() const;
  bool is_quantized() const;
  /// Throws if the network has layers or inputs with an implicit batch already.
  void make_batch_explicit();

  const std::vector<Tensor*>& inputs() const { return inputs_; }
  const std::vector<Tensor*>& outputs() const { return outputs_; }
  const std::vector<Node*>& layers() const { return layers_; }
  WeightNames& weight_names() { return weight_names_; }
  const WeightNames& weight_names() const { return weight_names_; }
  /// Those of all layers, listed or not.
  std::vector<WeightsUse> weights_uses() const;

  /// It is not listed, and has no outputs yet.
  Node& add_node(LayerType kind, std::unique_ptr<ILayer> layer, std::vector<Tensor*> inputs);
  void list(Node& node);
  Node& add_layer(LayerType kind, std::unique_ptr<ILayer> layer, ITensor* const* inputs, int32_t count, int outputs);
  Tensor& add_output_of(Node& node, const std::string& name);

  /// Null, and a mistake, unless the tensor is this network's.
  Tensor* own(ITensor* tensor);
  /// For calls that have no way to fail. The first mistake fails every build.
  void record_mistake(const std::string& message);
  void require_no_mistake() const { require(mistake_.empty(), mistake_); }

  /// The tensor in a lowering that serves to answer questions, and grows as they are asked.
  Value draft_of(const Tensor& tensor);
  /// Null stands for the inputs.
  void forget(const Node* node);
  /// From now on the model's nodes are lowered one by one.
  void take_apart(OnnxModel& model);
  const TensorRoles& roles();

 private:
  ILayer* addLayer(LayerType kind, ITensor* const* inputs, int32_t count) noexcept override;

  IBuilder& builder_;
  NetworkDefinitionCreationFlags flags_;
  int release_;
  bool implicit_batch_;
  std::string name_ = "Unnamed Network 0";
  std::string mistake_;
  WeightNames weight_names_;
  std::deque<Tensor> tensors_;
  std::deque<Node> nodes_;
  std::vector<Tensor*> inputs_;
  std::vector<Tensor*> outputs_;
  std::vector<Node*> layers_;
  std::vector<std::shared_ptr<void>> loops_and_conditionals_;
  std::unique_ptr<Lowering> draft_;
  std::unique_ptr<TensorRoles> roles_;
};

}  // namespace nvinfer1::library
