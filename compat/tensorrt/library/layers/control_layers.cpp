#include <algorithm>

#include "layers/layer_kinds.hpp"
#include "network/control.hpp"

namespace nvinfer1::library {
namespace {

std::vector<const Node*> parts_of(const Step& step, LayerType kind) {
  std::vector<const Node*> parts = step.node().parts;
  std::erase_if(parts, [&](const Node* part) { return part->kind != kind; });
  return parts;
}

template <typename Layer>
const Layer& layer_of(const Node* part) {
  return static_cast<const Layer&>(*part->layer);
}

Values chain(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// No value if the loop has none of that kind.
Value limit_of(Step& step, TripLimit kind) {
  Value limit;
  for (const Node* part : parts_of(step, LayerType::kTRIP_LIMIT)) {
    if (layer_of<ITripLimitLayer>(part).getTripLimit() != kind) continue;
    require(!limit.handle(), "it has two trip limits of one kind");
    limit = step.reshape(step.value_of(part->inputs[0]), {step.integers({})});
  }
  return limit;
}

/// What a loop's recurrences hold before the first trip, during a trip, and after it.
struct Carried {
  Values first;
  Values now;
  Values next;
};

Carried carried_by(Step& step, const std::vector<const Node*>& recurrences) {
  Carried carried;
  for (const Node* part : recurrences) {
    require(part->inputs.size() > 1, "the recurrence ", quote(part->label),
            " has no next value: call setInput(1, ...)");
    carried.first.push_back(step.value_of(part->inputs[0]));
    carried.now.push_back(step.value_of(part->outputs[0]));
    carried.next.push_back(step.cast(step.value_of(part->inputs[1]), carried.first.back().type()));
  }
  return carried;
}

Values recurrence(Step& step, const IRecurrenceLayer&) {
  return {step.trace().add_variable(step.node().label, step[0])};
}

Values iterator(Step& step, const IIteratorLayer& layer) {
  step.require_explicit_batch();
  const int axis = step.axis(step[0], layer.getAxis());
  Value place = step.value_of(step.node().implied);
  if (layer.getReverse()) {
    // It starts from the last place that the loop's count reaches, which need not be the end of the axis.
    const Tensor* count = trip_count_of(*step.node().whole);
    const Value end = count ? step.cast(step.value_of(count), INGOT_INT64) : step.sizes(step[0], axis, axis + 1);
    place = step("Sub", {step.reshape(end, {step.integers({})}), step("Add", {place, step.number(1, INGOT_INT64)})});
  }
  return {step("Gather", {step[0], place}, {{"axis", axis}})};
}

Values loop_output(Step& step, const ILoopOutputLayer& layer) {
  Value y = step.value_of(step.node().implied);
  if (layer.getLoopOutput() == LoopOutput::kLAST_VALUE) return {y};
  if (step.has(1)) {
    const Value length = step.reshape(step.sizes_input(1), {step.integers({1})});
    const Value pads = step.joined({step.integers({0}), step("Sub", {length, step.sizes(y, 0, 1)})});
    y = step("Pad", {y, pads, {}, step.integers({0})});
  }
  if (layer.getLoopOutput() == LoopOutput::kREVERSE) {
    const Value back = step.integers({-1});
    y = step("Slice", {y, back, step.integers({INT64_MIN}), step.integers({0}), back});
  }
  return {step.move_axis(y, 0, step.axis(y, layer.getAxis()))};
}

Values conditional_input(Step& step, const IIfConditionalInputLayer&) { return {step("Identity", {step[0]})}; }

Values conditional_output(Step& step, const IIfConditionalOutputLayer&) { return {step.value_of(step.node().implied)}; }

Values assertion(Step& step, const IAssertionLayer& layer) {
  step.require_explicit_batch();
  // ONNX has no assertion, but Ingot checks every reshape, and one element does not fit in none.
  const Value holds = step("ReduceMin", {step.reshape(step.cast(step[0], INGOT_INT64), {step.integers({-1})})});
  const std::string label = text("the assertion that ", layer.getMessage());
  step.trace().add({"Reshape", {{"allowzero", 1}}, "", label}, {step.integers({0}), holds}, 1);
  return {};
}

constexpr LayerKind control_kinds[] = {
    kind<assertion>(LayerType::kASSERTION, "Assertion", {.outputs = 0}),
    kind<conditional_input>(LayerType::kCONDITIONAL_INPUT, "ConditionalInput"),
    kind<conditional_output>(LayerType::kCONDITIONAL_OUTPUT, "ConditionalOutput"),
    kind<iterator>(LayerType::kITERATOR, "Iterator"),
    kind<loop_output>(LayerType::kLOOP_OUTPUT, "LoopOutput", {.most_inputs = 2}),
    kind<recurrence>(LayerType::kRECURRENCE, "Recurrence", {.most_inputs = 2}),
    // These are lowered with what they are a part of.
    {LayerType::kCONDITION, "Condition", make_layer<IConditionLayer>, nullptr, {.outputs = 0}},
    {LayerType::kTRIP_LIMIT, "TripLimit", make_layer<ITripLimitLayer>, nullptr, {.outputs = 0}},
};

}  // namespace

Values trip_number(Step& step) { return {step.trace().add_variable(step.node().label, step.number(0, INGOT_INT64))}; }

Values whole_loop(Step& step) {
  step.require_explicit_batch();
  const std::vector<const Node*> recurrences = parts_of(step, LayerType::kRECURRENCE);
  const Carried carried = carried_by(step, recurrences);
  const Value count = limit_of(step, TripLimit::kCOUNT);
  const Value condition = limit_of(step, TripLimit::kWHILE);
  require(count.handle() || condition.handle(), "it has no trip limit");

  // TensorRT tests the condition before a trip, and ONNX after one.
  const Value trip = step.value_of(step.node().implied);
  const auto condition_on = [&](const Value& number, const Values& state) {
    return step.trace().replay(condition, chain({trip}, carried.now), chain({number}, state));
  };
  const Value yes = step.constant(ingot::Tensor::of<bool>({}, {true}));
  const Value starts = condition.handle() ? condition_on(step.number(0, INGOT_INT64), carried.first) : Value();
  const Value goes_on =
      condition.handle() ? condition_on(step("Add", {trip, step.number(1, INGOT_INT64)}), carried.next) : yes;

  // The loop gives the last value of each recurrence, and then the stacks.
  Values results = carried.next;
  std::vector<size_t> places;
  for (const Node* part : parts_of(step, LayerType::kLOOP_OUTPUT)) {
    const Value inner = step.value_of(part->inputs[0]);
    if (layer_of<ILoopOutputLayer>(part).getLoopOutput() == LoopOutput::kLAST_VALUE) {
      places.push_back(std::ranges::find(recurrences, part->inputs[0]->producer) - recurrences.begin());
      require(places.back() < recurrences.size(), "the input of ", quote(part->label),
              " must be one of its recurrences");
    } else {
      places.push_back(results.size());
      results.push_back(inner);
    }
  }
  const Values variables = chain({trip, step.trace().add_variable(step.node().label, yes)}, carried.now);
  const Subgraph body = step.trace().enclose(variables, {}, chain({goes_on}, results));
  const Values made =
      step.trace().add({"Loop", {{"body", body.graph}}, "", step.node().label},
                       chain({count.handle() ? step.cast(count, INGOT_INT64) : count, starts}, carried.first),
                       body.captured, results.size());
  Values outputs;
  for (const size_t place : places) outputs.push_back(made[place]);
  return outputs;
}

Values whole_conditional(Step& step) {
  step.require_explicit_batch();
  const std::vector<const Node*> conditions = parts_of(step, LayerType::kCONDITION);
  require(conditions.size() == 1, "it needs one condition, but has ", conditions.size());
  Values entries;
  for (const Node* part : parts_of(step, LayerType::kCONDITIONAL_INPUT))
    entries.push_back(step.value_of(part->outputs[0]));
  const auto branch = [&](size_t side) {
    Values results;
    for (const Node* part : parts_of(step, LayerType::kCONDITIONAL_OUTPUT))
      results.push_back(step.value_of(part->inputs[side]));
    return step.trace().enclose({}, entries, results);
  };
  const Subgraph if_true = branch(0);
  const Subgraph if_false = branch(1);
  return step.trace().add(
      {"If", {{"then_branch", if_true.graph}, {"else_branch", if_false.graph}}, "", step.node().label},
      {step.value_of(conditions[0]->inputs[0])}, chain(if_true.captured, if_false.captured),
      step.node().outputs.size());
}

LayerKinds control_layers() { return control_kinds; }

}  // namespace nvinfer1::library
