#include <cmath>

#include "compat/rig.hpp"

namespace compat {
namespace {

constexpr int units = 5;
constexpr int steps = 4;
constexpr int sequences = 2;

using Gate = RNNGateType;

/// In the order in which PyTorch stacks them.
std::vector<Gate> pytorch_gates(RNNOperation operation) {
  if (operation == RNNOperation::kLSTM) return {Gate::kINPUT, Gate::kFORGET, Gate::kCELL, Gate::kOUTPUT};
  if (operation == RNNOperation::kGRU) return {Gate::kRESET, Gate::kUPDATE, Gate::kHIDDEN};
  return {Gate::kINPUT};
}

Floats part(const Floats& all, int index, int size) {
  return {all.begin() + index * size, all.begin() + (index + 1) * size};
}

float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

/// One layer in one direction, with PyTorch's parameters and equations.
struct Cell {
  Cell(RNNOperation operation, int columns, int seed)
      : operation(operation),
        rows(units * static_cast<int>(pytorch_gates(operation).size())),
        weight_ih(wave(rows * columns, seed)),
        weight_hh(wave(rows * units, seed + 1)),
        bias_ih(wave(rows, seed + 2)),
        bias_hh(wave(rows, seed + 3)) {}

  void give_to(IRNNv2Layer& layer, int slot, Rig& rig) const {
    int index = 0;
    for (const Gate gate : pytorch_gates(operation)) {
      if (!weight_ih.empty()) {
        layer.setWeightsForGate(slot, gate, true, rig.weights(part(weight_ih, index, weight_ih.size() * units / rows)));
      }
      layer.setWeightsForGate(slot, gate, false, rig.weights(part(weight_hh, index, units * units)));
      layer.setBiasForGate(slot, gate, true, rig.weights(part(bias_ih, index, units)));
      layer.setBiasForGate(slot, gate, false, rig.weights(part(bias_hh, index++, units)));
    }
  }

  /// With no weights, each gate takes `x` as it is.
  Floats affine(const Floats& weights, const Floats& x, Floats sums) const {
    for (int row = 0; row < rows; ++row) {
      if (weights.empty()) sums[row] += x[row % units];
      for (size_t column = 0; !weights.empty() && column < x.size(); ++column) {
        sums[row] += weights[row * x.size() + column] * x[column];
      }
    }
    return sums;
  }

  void step(const Floats& x, Floats& h, Floats& c) const {
    const Floats from_x = affine(weight_ih, x, bias_ih);
    const Floats from_h = affine(weight_hh, h, bias_hh);
    for (int unit = 0; unit < units; ++unit) {
      const auto sum = [&](int gate) { return from_x[gate * units + unit] + from_h[gate * units + unit]; };
      if (operation == RNNOperation::kLSTM) {
        c[unit] = sigmoid(sum(1)) * c[unit] + sigmoid(sum(0)) * std::tanh(sum(2));
        h[unit] = sigmoid(sum(3)) * std::tanh(c[unit]);
      } else if (operation == RNNOperation::kGRU) {
        const float fresh = std::tanh(from_x[2 * units + unit] + sigmoid(sum(0)) * from_h[2 * units + unit]);
        h[unit] = (1 - sigmoid(sum(1))) * fresh + sigmoid(sum(1)) * h[unit];
      } else {
        h[unit] = operation == RNNOperation::kRELU ? std::max(sum(0), 0.0F) : std::tanh(sum(0));
      }
    }
  }

  RNNOperation operation;
  int rows;
  Floats weight_ih;
  Floats weight_hh;
  Floats bias_ih;
  Floats bias_hh;
};

struct Stacked {
  Stacked(RNNOperation operation, int layers, int directions, int width, int seed) : directions(directions) {
    for (int slot = 0; slot < layers * directions; ++slot) {
      cells.emplace_back(operation, slot < directions ? width : directions * units, seed + 4 * slot);
    }
  }

  IRNNv2Layer* add_to(Rig& rig, ITensor& x) const {
    IRNNv2Layer* layer = rig.network->addRNNv2(x, cells.size() / directions, units, steps, cells[0].operation);
    if (directions == 2) layer->setDirection(RNNDirection::kBIDIRECTION);
    EXPECT_EQ(sizes_of(layer->getOutput(0)->getDimensions()).back(), directions * units);
    for (size_t slot = 0; slot < cells.size(); ++slot) cells[slot].give_to(*layer, slot, rig);
    return layer;
  }

  /// For one sequence: its outputs, and the last hidden and cell states.
  std::vector<Floats> run(Floats x, const Floats& hidden, const Floats& cell, int length = steps) const {
    std::vector<Floats> results(3);
    for (size_t first = 0; first < cells.size(); first += directions) {
      Floats y(steps * directions * units);
      for (int side = 0; side < directions; ++side) {
        Floats h = part(hidden, first + side, units);
        Floats c = part(cell, first + side, units);
        for (int count = 0; count < length; ++count) {
          const int time = side == 0 ? count : length - 1 - count;
          cells[first + side].step(part(x, time, x.size() / steps), h, c);
          std::copy(h.begin(), h.end(), y.begin() + (time * directions + side) * units);
        }
        results[1] = joined(results[1], h);
        results[2] = joined(results[2], c);
      }
      results[0] = x = y;
    }
    return results;
  }

  int directions;
  std::vector<Cell> cells;
};

TEST(Recurrent, ADecoderGoesOnFromItsEncodersState) {
  constexpr int width = 3;
  const Stacked encoder(RNNOperation::kGRU, 2, 1, width, 1);
  const Stacked decoder(RNNOperation::kGRU, 2, 1, width, 20);
  Rig rig(implicit_batch);
  IRNNv2Layer* encoding = encoder.add_to(rig, rig.input({steps, width}));
  IRNNv2Layer* decoding = decoder.add_to(rig, rig.input({steps, width}));
  decoding->setHiddenState(*encoding->getOutput(1));
  rig.network->markOutput(*decoding->getOutput(0));

  const Floats source = wave(sequences * steps * width, 50);
  const Floats target = wave(sequences * steps * width, 51);
  const Floats zeros(2 * units);
  Floats expected;
  for (int item = 0; item < sequences; ++item) {
    const Floats state = encoder.run(part(source, item, steps * width), zeros, zeros)[1];
    expected = joined(expected, decoder.run(part(target, item, steps * width), state, zeros)[0]);
  }
  EXPECT_THAT(rig.run({source, target}, sequences), ElementsAre(near(expected)));
}

class Cells : public testing::TestWithParam<std::tuple<RNNOperation, int>> {};

TEST_P(Cells, StartFromGivenStatesAndStopAtGivenLengths) {
  const auto [operation, directions] = GetParam();
  const bool has_cells = operation == RNNOperation::kLSTM;
  const int state = 2 * directions * units;
  const Stacked stack(operation, 2, directions, 3, 1);
  Rig rig(implicit_batch);
  IRNNv2Layer* layer = stack.add_to(rig, rig.input({steps, 3}));
  layer->setSequenceLengths(rig.input({}, DataType::kINT32));
  layer->setHiddenState(rig.input({2 * directions, units}));
  const Floats cell = wave(state, 60);
  if (has_cells) layer->setCellState(rig.constant({2 * directions, units}, cell));
  rig.mark(layer);

  const std::vector<Floats> inputs = {wave(sequences * steps * 3, 61), {steps - 1, steps}, wave(sequences * state, 62)};
  const std::vector<Floats> found = rig.run(inputs, sequences);
  const auto expected = [&](int item) {
    return stack.run(part(inputs[0], item, steps * 3), part(inputs[2], item, state), cell, inputs[1][item]);
  };
  ASSERT_EQ(found.size(), has_cells ? 3 : 2);
  for (size_t output = 0; output < found.size(); ++output) {
    EXPECT_THAT(found[output], near(joined(expected(0)[output], expected(1)[output]), 1e-4F)) << output;
  }
}

INSTANTIATE_TEST_SUITE_P(TensorRT, Cells,
                         testing::Combine(testing::Values(RNNOperation::kRELU, RNNOperation::kTANH, RNNOperation::kLSTM,
                                                          RNNOperation::kGRU),
                                          testing::Values(1, 2)));

TEST(Recurrent, SkipsTheInputsMatrixAndTakesLeadingAxes) {
  Stacked stack(RNNOperation::kLSTM, 1, 1, units, 1);
  stack.cells[0].weight_ih.clear();
  Rig rig(implicit_batch);
  IRNNv2Layer* layer = stack.add_to(rig, rig.input({1, steps, units}));
  layer->setInputMode(RNNInputMode::kSKIP);
  EXPECT_THAT(sizes_of(layer->getOutput(2)->getDimensions()), ElementsAre(1, 1, units));
  rig.network->markOutput(*layer->getOutput(0));
  const Floats x = wave(steps * units, 9);
  EXPECT_THAT(rig.run({x}), ElementsAre(near(stack.run(x, Floats(units), Floats(units))[0])));
}

TEST(Recurrent, NamesAGateThatHasNoWeights) {
  Rig rig(implicit_batch);
  rig.mark(rig.network->addRNNv2(rig.input({steps, 3}), 1, units, steps, RNNOperation::kGRU));
  EXPECT_THAT(rig.refusal(), HasSubstr("the input weights of gate kUPDATE in layer 0 must be 15 values"));
}

}  // namespace
}  // namespace compat
