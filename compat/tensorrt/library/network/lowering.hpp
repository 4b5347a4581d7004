#pragma once

#include <unordered_map>

#include "network/network.hpp"
#include "network/trace.hpp"

namespace nvinfer1::library {

/// What a build knows, beyond what the network says.
struct InputSizes {
  int64_t max_batch = 1;
  /// For an implicit batch: whether it is ever other than 1.
  bool batch_varies = false;
  /// By input, with the dynamic sizes that the profiles hold to one value filled in.
  std::map<std::string, Shape> shapes;
  /// By INT8 input or output, the float that a byte of 1 stands for. With none, as in calibration, they are floats.
  std::optional<std::map<std::string, float>> scales;
  Refittable refittable = Refittable::none;
};

/// The name of the floats that an INT8 input or output stands for.
inline std::string floats_of(const std::string& port) { return port + " (as floats)"; }

/// Turns layers into one of Ingot's networks, as their tensors are asked for. An implicit batch becomes the first axis
/// of every value, where it is 1 if the value is the same for the whole batch.
class Lowering {
 public:
  /// With no sizes it is a draft, which only has to get shapes and types right.
  Lowering(const Network& source, std::optional<InputSizes> sizes);

  Value value_of(const Tensor& tensor);
  /// Drops what was made of the node, and so all that was made after it.
  void forget(const Node& node);
  /// Adds the outputs, and gives the other tensors their names.
  ingot::Network finish();

 private:
  friend class Step;

  void add_input(const Tensor& input);
  void lower(const Node& node);
  void add_output(const Tensor& output, Value value);
  float scale_of(const Tensor& port) const;
  Refittable refittable() const { return sizes_ ? sizes_->refittable : Refittable::none; }

  const Network& source_;
  std::optional<InputSizes> sizes_;
  ingot::Network target_;
  Trace trace_{target_};
  std::unordered_map<const Tensor*, Value> values_;
  std::vector<const Node*> lowered_;
  /// By name, those that can be refitted, with the address of their elements.
  std::map<std::string, std::pair<const void*, Value>> weights_;
  /// An input that has the whole of an implicit batch.
  Value batched_input_;
};

/// The lowering of one layer. All that it adds has the layer's name, and its axes count the batch.
class Step {
 public:
  Step(Lowering& lowering, const Node& node) : lowering_(lowering), node_(node) {}

  const Node& node() const { return node_; }
  bool is_draft() const { return !lowering_.sizes_; }
  int64_t max_batch() const { return is_draft() ? 1 : lowering_.sizes_->max_batch; }
  /// How many axes the program does not see: 1 with an implicit batch, and otherwise 0.
  int hidden() const { return node_.network.hasImplicitBatchDimension(); }

  void require_explicit_batch() const { require(!hidden(), "it needs a network with the flag kEXPLICIT_BATCH"); }

  bool has(size_t input) const { return input < node_.inputs.size() && node_.inputs[input]; }
  /// Before release 10, a parsed int64 tensor is int32 here.
  Value operator[](size_t input);
  Values inputs();
  /// It must be one of the node's prerequisites.
  Value value_of(const Tensor* tensor) const;
  /// An input that holds sizes, as an int64 vector.
  Value sizes_input(size_t input);
  /// The same for one that must be a constant.
  Shape constant_input(size_t input, const char* what);
  /// From the program's number for an axis of `value`, from its mask, and from TensorRT's default.
  int axis(const Value& value, int64_t given) const;
  Shape axes(const Value& value, uint32_t mask) const;
  int only_axis(const Value& value, uint32_t mask) const;
  int channel_axis(const Value& value) const;

  /// Adds an ONNX operator.
  Value operator()(const char* type, const Values& inputs, const Attributes& attributes = {});
  Values add(Operation operation, const Values& inputs, size_t outputs);
  Trace& trace() { return lowering_.trace_; }

  Value constant(const ingot::Tensor& tensor);
  Value integers(const Shape& values) { return constant(ingot::Tensor::of({std::ssize(values)}, values)); }
  Value number(double value, ingot::DataType type);
  /// The layer's own, which can be refitted if the build asks for that.
  Value weights(const Weights& given, const Shape& shape, ingot::DataType type, WeightsRole role);
  Refittable refittable() const { return lowering_.refittable(); }
  /// A weight if that name is to be refittable, and otherwise a constant.
  Value named_constant(const std::string& name, const ingot::Tensor& tensor);

  Value cast(const Value& value, ingot::DataType type);
  /// The same, but int64 saturates as int32, as in the parsers of the releases that lack it.
  Value narrow(const Value& value, ingot::DataType type);
  /// The nearest floats that INT8 can hold.
  Value round_to_bytes(const Value& value);
  /// With floats of several widths made the widest, as TensorRT is free to mix them.
  Values alike(Values values);
  /// Those of the axes from `first` up to `last`.
  Value sizes(const Value& value, int first, int last);
  Value joined(const Values& vectors) { return (*this)("Concat", vectors, {{"axis", 0}}); }
  /// The other axes keep their order.
  Value move_axis(const Value& value, int from, int to);
  /// From 0 up to one less than `count`, which has one element.
  Value count_to(const Value& count);
  /// Zeros are sizes, not placeholders.
  Value reshape(const Value& value, const Values& parts);
  /// Repeated for each item of an implicit batch, if it is not already.
  Value batched(const Value& value);

 private:
  Lowering& lowering_;
  const Node& node_;
};

inline int rank_of(const Value& value) { return static_cast<int>(ingot_value_rank(value.handle())); }
inline bool is_given(const Weights& weights) { return weights.values && weights.count > 0; }
/// A view if the type is theirs.
ingot::Tensor tensor_of(const Weights& given, const Shape& shape, ingot::DataType type, const char* what);

/// The entry for an enumerator.
template <typename Entry, size_t size, typename Enum>
const Entry& pick(const Entry (&table)[size], Enum which) {
  require(has_index(table, static_cast<int>(which)), "it has no mode or operation ", static_cast<int>(which));
  return table[static_cast<int>(which)];
}

}  // namespace nvinfer1::library
