#include "network/lowering.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "layers/layer_kinds.hpp"
#include "parser/model.hpp"

namespace nvinfer1::library {
namespace {

void require_plain_port(const Tensor& port) {
  require(port.getAllowedFormats() & detail::bit(TensorFormat::kLINEAR),
          "Ingot's inputs and outputs are row-major, so ", quote(port.name), " must allow TensorFormat::kLINEAR");
}

const Node& maker_of(const Tensor& tensor) {
  require(tensor.producer, "the input ", quote(tensor.name), " was removed");
  const Node* whole = tensor.is_parsed() ? tensor.producer->origin->model->whole : nullptr;
  return whole ? *whole : *tensor.producer;
}

/// A parsed layer's settings were read from the tensors that it does not show as inputs.
void require_current_settings(const Origin& origin) {
  for (const Tensor* source : origin.hidden) {
    if (!source || !source->is_parsed()) continue;
    require(!source->producer->origin->is_changed, "its settings came from ", quote(source->name),
            ", which was changed too: change only one of the two layers");
  }
}

Values results_of(Step& step) {
  const Node& node = step.node();
  if (node.model) return lower_whole_model(step, *node.model);
  if (node.origin && !node.origin->is_changed) return lower_parsed_layer(step, *node.origin);
  try {
    if (node.origin) require_current_settings(*node.origin);
    return (node.rule ? node.rule : kind_of(node.kind).lower)(step);
  } catch (const ingot::Error& error) {
    throw ingot::Error(error.status(), text("layer ", quote(node.label), ": ", error.what()));
  }
}

}  // namespace

Lowering::Lowering(const Network& source, std::optional<InputSizes> sizes) : source_(source), sizes_(std::move(sizes)) {
  target_.allow_out_of_range_indices();
  for (const Tensor* input : source.inputs()) add_input(*input);
}

void Lowering::add_input(const Tensor& input) {
  const Shape& shape = sizes_ ? sizes_->shapes.at(input.name) : input.shape;
  const bool varies = sizes_ && sizes_->batch_varies && !input.getBroadcastAcrossBatch();
  std::vector<ingot::Size> sizes;
  if (source_.hasImplicitBatchDimension()) {
    require(is_static(shape), "input ", quote(input.name), " has a dynamic size, which needs the flag kEXPLICIT_BATCH");
    sizes.push_back(varies ? ingot::Size("batch") : ingot::Size(1));
  }
  for (int32_t axis = 0; axis < std::ssize(shape); ++axis) {
    sizes.emplace_back(shape[axis]).name = or_empty(input.getDimensionName(axis));
  }
  const bool is_scaled = input.is_scaled_input();
  const bool has_bytes = is_scaled && sizes_ && sizes_->scales;
  Value value = target_.add_input(input.name, is_scaled && !has_bytes ? INGOT_FLOAT32 : ingot_type(*input.type), sizes);
  if (varies) batched_input_ = value;
  if (has_bytes) {
    const Value scale = target_.add_constant(ingot::Tensor::of<float>({}, {scale_of(input)}));
    value = target_.add("Mul", {target_.add("Cast", {value}, {{"to", INGOT_FLOAT32}}), scale});
    target_.name_value(floats_of(input.name), value);
  }
  values_[&input] = value;
}

float Lowering::scale_of(const Tensor& port) const {
  const auto found = sizes_->scales->find(port.name);
  require(found != sizes_->scales->end() && found->second > 0, quote(port.name),
          " is INT8, so it needs a range: call setDynamicRange, or give a calibrator");
  return found->second;
}

void Lowering::add_output(const Tensor& output, Value value) {
  Step step(*this, *output.producer);
  if (source_.hasImplicitBatchDimension()) value = step.batched(value);
  DataType type =
      output.type.value_or(output.is_parsed() ? source_.shown_type(value.type()) : tensorrt_type(value.type()));
  if (type == DataType::kINT8 && is_float(value.type())) {
    if (!sizes_->scales) return target_.add_output(output.name, value);
    target_.name_value(floats_of(output.name), value);
    const Value scale = step.number(scale_of(output), INGOT_FLOAT32);
    value = step.round_to_bytes(step("Div", {step.cast(value, INGOT_FLOAT32), scale}));
  }
  target_.add_output(output.name,
                     output.is_for_shapes ? step.cast(value, ingot_type(type)) : step.narrow(value, ingot_type(type)));
}

Value Lowering::value_of(const Tensor& tensor) {
  // A network may be deeper than the call stack.
  std::vector<const Tensor*> path = {&tensor};
  std::set<const Node*> open;
  while (!path.empty()) {
    const Tensor& wanted = *path.back();
    if (values_.contains(&wanted)) {
      path.pop_back();
      continue;
    }
    const Node& node = maker_of(wanted);
    open.insert(&node);
    const std::vector<Tensor*> needed = node.prerequisites();
    const auto missing = std::ranges::find_if(needed, [&](auto* input) { return input && !values_.contains(input); });
    if (missing == needed.end()) {
      if (!node.model || std::ranges::count(lowered_, &node) == 0) lower(node);
      require(values_.contains(&wanted), "layer ", quote(wanted.producer->label), " does not make ",
              quote(wanted.name));
    } else {
      require(!open.contains(&maker_of(**missing)), "layer ", quote(node.label), " depends on its own output");
      path.push_back(*missing);
    }
  }
  return values_.at(&tensor);
}

void Lowering::lower(const Node& node) {
  Step step(*this, node);
  const Values results = results_of(step);
  for (size_t index = 0; index < std::min(results.size(), node.outputs.size()); ++index) {
    if (results[index].handle()) values_[node.outputs[index]] = results[index];
  }
  lowered_.push_back(&node);
}

void Lowering::forget(const Node& node) {
  const auto first = std::ranges::find(lowered_, &node);
  for (auto later = first; later != lowered_.end(); ++later) {
    for (const Tensor* output : (*later)->outputs) values_.erase(output);
  }
  lowered_.erase(first, lowered_.end());
}

ingot::Network Lowering::finish() {
  source_.require_no_mistake();
  require(!source_.outputs().empty(), "the network has no outputs: call markOutput");
  std::set<std::string> names;
  for (const Tensor* input : source_.inputs()) {
    require_plain_port(*input);
    names.insert(input->name);
  }
  Values outputs;
  for (const Tensor* output : source_.outputs()) {
    require_plain_port(*output);
    require(names.insert(output->name).second, "two inputs or outputs are named ", quote(output->name));
    require(output->is_for_shapes || output->location == TensorLocation::kDEVICE, "the output ", quote(output->name),
            " must be on the device");
    add_output(*output, outputs.emplace_back(value_of(*output)));
  }
  for (const Node* layer : source_.layers()) {
    if (layer->kind != LayerType::kASSERTION) continue;
    if (layer->inputs[0]) outputs.push_back(value_of(*layer->inputs[0]));
    lower(*layer);
  }
  trace_.require_outside_loops(outputs);
  for (const Node* node : lowered_) {
    for (const Tensor* tensor : node->outputs) {
      const bool is_new = values_.contains(tensor) && !tensor->name.empty() && names.insert(tensor->name).second;
      if (is_new) target_.name_value(tensor->name, values_.at(tensor));
    }
  }
  return target_;
}

Value Step::operator[](size_t input) {
  require(has(input), "it lacks input ", input);
  const Value value = value_of(node_.inputs[input]);
  if (!node_.inputs[input]->is_parsed()) return value;
  const ingot::DataType shown = ingot_type(node_.network.shown_type(value.type()));
  // What is computed may be sizes, which the build could not follow through a clamp.
  return shown != value.type() && value.constant() ? narrow(value, shown) : cast(value, shown);
}

Value Step::value_of(const Tensor* tensor) const {
  require(tensor, "one of its tensors is not set");
  return lowering_.values_.at(tensor);
}

Values Step::inputs() {
  Values values;
  for (size_t input = 0; input < std::max<size_t>(node_.inputs.size(), 1); ++input) values.push_back((*this)[input]);
  return values;
}

Value Step::sizes_input(size_t input) {
  require(!hidden(), "sizes can come from a tensor only in a network with the flag kEXPLICIT_BATCH");
  return cast((*this)[input], INGOT_INT64);
}

Shape Step::constant_input(size_t input, const char* what) {
  const ingot::Tensor values = (*this)[input].constant();
  require(static_cast<bool>(values), what, " must be a constant");
  return values.convert(INGOT_INT64).values<int64_t>();
}

int Step::axis(const Value& value, int64_t given) const {
  const int rank = rank_of(value) - hidden();
  require(given >= -rank && given < rank, "its input has ", rank, " axes, and so no axis ", given);
  return static_cast<int>(given < 0 ? given + rank : given) + hidden();
}

Shape Step::axes(const Value& value, uint32_t mask) const {
  Shape all;
  for (int bit = 0; bit < 32; ++bit) {
    if (mask >> bit & 1) all.push_back(axis(value, bit));
  }
  require(!all.empty(), "its mask names no axis");
  return all;
}

int Step::only_axis(const Value& value, uint32_t mask) const {
  const Shape all = axes(value, mask);
  require(all.size() == 1, "its mask must name one axis, but names ", all.size());
  return static_cast<int>(all[0]);
}

int Step::channel_axis(const Value& value) const { return axis(value, std::max(rank_of(value) - hidden() - 3, 0)); }

Value Step::operator()(const char* type, const Values& inputs, const Attributes& attributes) {
  return add({type, attributes}, inputs, 1).front();
}

Values Step::add(Operation operation, const Values& inputs, size_t outputs) {
  operation.label = node_.label;
  return trace().add(operation, inputs, outputs);
}

Value Step::constant(const ingot::Tensor& tensor) { return lowering_.target_.add_constant(tensor); }

Value Step::number(double value, ingot::DataType type) {
  return constant(ingot::Tensor::of<double>({}, {value}).convert(type));
}

Value Step::weights(const Weights& given, const Shape& shape, ingot::DataType type, WeightsRole role) {
  constexpr const char* what[] = {"its weights", "its biases", "its shifts", "its scales", "its weights"};
  // Wide integers and booleans are sizes and conditions, which other layers need to see.
  const bool may_refit = refittable() != Refittable::none && is_given(given) && type != INGOT_INT32 &&
                         type != INGOT_INT64 && type != INGOT_BOOL;
  if (!may_refit) return constant(tensor_of(given, shape, type, pick(what, role)));
  const std::string name = node_.network.weight_names().name_of(given, node_, role);
  return cast(named_constant(name, tensor_of(given, shape, ingot_type(given.type), pick(what, role))), type);
}

Value Step::named_constant(const std::string& name, const ingot::Tensor& tensor) {
  if (!node_.network.weight_names().is_chosen(name, refittable())) return constant(tensor);
  auto& [elements, weight] = lowering_.weights_[name];
  if (!weight.handle())
    std::tie(elements, weight) = std::pair(tensor.data(), lowering_.target_.add_weight(name, tensor));
  require(elements == tensor.data(), "other weights are named ", quote(name), " too: give the layers different names");
  return weight.shape() == tensor.shape() ? weight : reshape(weight, {integers(tensor.shape())});
}

Value Step::cast(const Value& value, ingot::DataType type) {
  return value.type() == type ? value : (*this)("Cast", {value}, {{"to", type}});
}

Value Step::narrow(const Value& value, ingot::DataType type) {
  if (value.type() != INGOT_INT64 || type != INGOT_INT32) return cast(value, type);
  return cast((*this)("Clip", {value, number(INT32_MIN, INGOT_INT64), number(INT32_MAX, INGOT_INT64)}), type);
}

Value Step::round_to_bytes(const Value& value) {
  return (*this)("Clip", {(*this)("Round", {value}), number(INT8_MIN, value.type()), number(INT8_MAX, value.type())});
}

Values Step::alike(Values values) {
  const auto differs = [&](const Value& value) { return value.type() != values[0].type(); };
  const auto floats = [](const Value& value) { return is_float(value.type()); };
  if (std::ranges::any_of(values, differs) && std::ranges::all_of(values, floats)) {
    for (Value& value : values) value = cast(value, INGOT_FLOAT32);
  }
  return values;
}

Value Step::sizes(const Value& value, int first, int last) {
  return (*this)("Shape", {value}, {{"start", first}, {"end", last}});
}

Value Step::move_axis(const Value& value, int from, int to) {
  Shape order(rank_of(value));
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return from == to ? value : (*this)("Transpose", {value}, {{"perm", order}});
}

Value Step::count_to(const Value& count) {
  return (*this)("Range", {number(0, INGOT_INT64), reshape(count, {integers({})}), number(1, INGOT_INT64)});
}

Value Step::reshape(const Value& value, const Values& parts) {
  return (*this)("Reshape", {value, joined(parts)}, {{"allowzero", 1}});
}

Value Step::batched(const Value& value) {
  const Value& input = lowering_.batched_input_;
  if (!input.handle() || value.shape().at(0) == INGOT_DYNAMIC) return value;
  return (*this)("Expand", {value, joined({sizes(input, 0, 1), sizes(value, 1, rank_of(value))})});
}

ingot::Tensor tensor_of(const Weights& given, const Shape& shape, ingot::DataType type, const char* what) {
  require(is_static(shape), what, " would have the shape ", shape_text(shape), ", but their sizes must be known");
  const int64_t count = is_given(given) ? given.count : 0;
  require(count == count_of(shape), what, " must be ", count_of(shape), " values for the shape ", shape_text(shape),
          ", but are ", count);
  if (count == 0) return {type, shape};
  const ingot::Tensor view = ingot::Tensor::wrap(ingot_type(given.type), shape, given.values);
  return view.type() == type ? view : view.convert(type);
}

}  // namespace nvinfer1::library
