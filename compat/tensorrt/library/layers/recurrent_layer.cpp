#include "layers/recurrent_layer.hpp"

#include <algorithm>

namespace nvinfer1::library {
namespace {

using Gate = RNNGateType;

constexpr const char* gate_names[] = {"kINPUT", "kOUTPUT", "kFORGET", "kUPDATE", "kRESET", "kCELL", "kHIDDEN"};

/// In ONNX's order.
std::vector<Gate> gates_of(RNNOperation operation) {
  if (operation == RNNOperation::kLSTM) return {Gate::kINPUT, Gate::kOUTPUT, Gate::kFORGET, Gate::kCELL};
  if (operation == RNNOperation::kGRU) return {Gate::kUPDATE, Gate::kRESET, Gate::kHIDDEN};
  return {Gate::kINPUT};
}

/// Lowers the stacked layers one by one, on sequences that are [steps, batch, length].
class Stack {
 public:
  Stack(Step& step, const RecurrentLayer& layer)
      : step_(step),
        layer_(layer),
        gates_(gates_of(layer.getOperation())),
        directions_(layer.getDirection() == RNNDirection::kBIDIRECTION ? 2 : 1),
        hidden_(layer.getHiddenSize()),
        slots_(int64_t{directions_} * layer.getLayerCount()),
        input_(step.batched(step[0])),
        leading_(rank_of(input_) - 2) {}

  Values lower() {
    check_settings();
    const bool has_cells = layer_.getOperation() == RNNOperation::kLSTM;
    Value x = swapped(step_.reshape(input_, {step_.integers({-1}), step_.sizes(input_, leading_, leading_ + 2)}));
    const Value lengths = step_.has(3) ? for_each_sequence(3, {}, INGOT_INT32) : Value();
    Values hiddens;
    Values cells;
    for (int slot = 0; slot < slots_; slot += directions_) {
      Values operands = {x,
                         matrices(slot, true, x.shape()[2]),
                         matrices(slot, false, hidden_),
                         biases(slot),
                         lengths,
                         first_state(1, slot)};
      if (has_cells) operands.push_back(first_state(2, slot));
      const Values results = step_.add(cell(), operands, has_cells ? 3 : 2);
      const Value sides = step_("Transpose", {results[0]}, {{"perm", Shape{0, 2, 1, 3}}});
      x = step_.reshape(sides, {step_.sizes(sides, 0, 2), step_.integers({directions_ * hidden_})});
      hiddens.push_back(results[1]);
      if (has_cells) cells.push_back(results[2]);
    }
    Values outputs = {as_output(x), as_output(step_.joined(hiddens))};
    if (has_cells) outputs.push_back(as_output(step_.joined(cells)));
    return outputs;
  }

 private:
  void check_settings() const {
    require(slots_ > 0 && hidden_ > 0, "it needs at least one layer and one hidden unit");
    require(leading_ >= step_.hidden(), "its input needs an axis of steps and one of values");
    const Shape shape = input_.shape();
    require(shape[leading_] == layer_.getMaxSeqLength() || shape[leading_] == INGOT_DYNAMIC, "it is for ",
            layer_.getMaxSeqLength(), " steps, but its input has ", shape[leading_]);
    require(shape.back() != INGOT_DYNAMIC, "the last size of its input must not be dynamic");
    require(!skips_input() || shape.back() == hidden_, "with kSKIP, its input's last size must be the hidden size");
    require(!step_.has(2) || layer_.getOperation() == RNNOperation::kLSTM, "only an LSTM has a cell state");
    for (const auto* all : {&layer_.weights, &layer_.biases}) {
      for (const auto& [key, given] : *all) {
        const auto& [slot, gate, is_w] = key;
        require(slot >= 0 && slot < slots_ && std::ranges::count(gates_, gate) > 0, "it has no gate ",
                pick(gate_names, gate), " in a layer ", slot);
      }
    }
  }

  bool skips_input() const { return layer_.getInputMode() == RNNInputMode::kSKIP; }

  Operation cell() const {
    Attributes attributes = {{"hidden_size", hidden_}, {"direction", directions_ == 2 ? "bidirectional" : "forward"}};
    const RNNOperation operation = layer_.getOperation();
    if (operation == RNNOperation::kLSTM) return {"LSTM", attributes};
    if (operation == RNNOperation::kGRU) {
      attributes.emplace_back("linear_before_reset", 1);
      return {"GRU", attributes};
    }
    attributes.emplace_back("activations",
                            std::vector<std::string>(directions_, operation == RNNOperation::kRELU ? "Relu" : "Tanh"));
    return {"RNN", attributes};
  }

  /// Copies a gate's weights to `place`, and returns the end.
  static float* put(const Weights& given, const Shape& shape, const std::string& what, float* place) {
    const ingot::Tensor tensor = tensor_of(given, shape, INGOT_FLOAT32, what.c_str());
    return std::copy_n(tensor.data<float>(), tensor.count(), place);
  }

  static std::string gate_text(const char* what, int slot, Gate gate, bool is_w) {
    return text("the ", is_w ? "input" : "recurrent", ' ', what, " of gate ", pick(gate_names, gate), " in layer ",
                slot);
  }

  Value matrices(int first_slot, bool is_w, int64_t columns) {
    const ingot::Tensor all(INGOT_FLOAT32, {directions_, std::ssize(gates_) * hidden_, columns});
    float* place = all.data<float>();
    // Shapes are asked for before the weights are set.
    for (int slot = first_slot; !step_.is_draft() && slot < first_slot + directions_; ++slot) {
      for (const Gate gate : gates_) {
        if (is_w && first_slot == 0 && skips_input()) {
          for (int64_t row = 0; row < hidden_; ++row, place += columns) place[row] = 1;
        } else {
          place = put(layer_.getWeightsForGate(slot, gate, is_w), {hidden_, columns},
                      gate_text("weights", slot, gate, is_w), place);
        }
      }
    }
    return step_.constant(all.convert(input_.type()));
  }

  Value biases(int first_slot) {
    const ingot::Tensor all(INGOT_FLOAT32, {directions_, 2 * std::ssize(gates_) * hidden_});
    float* place = all.data<float>();
    for (int slot = first_slot; slot < first_slot + directions_; ++slot) {
      for (const bool is_w : {true, false}) {
        for (const Gate gate : gates_) {
          const Weights given = layer_.getBiasForGate(slot, gate, is_w);
          place =
              is_given(given) ? put(given, {hidden_}, gate_text("biases", slot, gate, is_w), place) : place + hidden_;
        }
      }
    }
    return step_.constant(all.convert(input_.type()));
  }

  /// An input that has `item` for each sequence, with the sequences along one axis.
  Value for_each_sequence(size_t index, const Shape& item, ingot::DataType type) {
    const Value given = step_.cast(step_[index], type);
    const Shape shape = given.shape();
    const int64_t missing = leading_ + std::ssize(item) - rank_of(given);
    require(missing >= 0 && missing <= (step_.hidden() ? 0 : leading_) &&
                std::equal(item.rbegin(), item.rend(), shape.rbegin()),
            "input ", index, " must have the leading sizes of the sequences, and then ", shape_text(item));
    const Value all = step_("Expand", {given, step_.joined({step_.sizes(input_, 0, leading_), step_.integers(item)})});
    return step_.reshape(all, {step_.integers({-1}), step_.integers(item)});
  }

  Value first_state(size_t index, int slot) {
    if (!step_.has(index)) return {};
    const Value all = swapped(for_each_sequence(index, {slots_, hidden_}, input_.type()));
    return step_("Slice", {all, step_.integers({slot}), step_.integers({slot + directions_})});
  }

  Value swapped(const Value& x) { return step_("Transpose", {x}, {{"perm", Shape{1, 0, 2}}}); }

  Value as_output(const Value& x) {
    const Value y = swapped(x);
    return step_.reshape(y, {step_.sizes(input_, 0, leading_), step_.sizes(y, 1, 3)});
  }

  Step& step_;
  const RecurrentLayer& layer_;
  std::vector<Gate> gates_;
  int directions_;
  int64_t hidden_;
  int64_t slots_;
  Value input_;
  int leading_;
};

}  // namespace

Values recurrent(Step& step, const RecurrentLayer& layer) { return Stack(step, layer).lower(); }

}  // namespace nvinfer1::library
