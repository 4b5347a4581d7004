#include <algorithm>

#include "cpu/kernels/product.hpp"
#include "graph/ops/matrix.hpp"

namespace ingot::cpu {
namespace {

constexpr int64_t most_sequences = 48;
constexpr int64_t panels_per_call = 8;
/// Fewer weights than this are read in about the time that threads take to meet.
constexpr int64_t least_weights_of_thread = 32768;

auto cell_function(const Simd& simd, Cell cell) {
  if (cell == Cell::plain) return simd.plain_cell;
  return cell == Cell::gru ? simd.gru_cell : simd.lstm_cell;
}

struct Range {
  int64_t begin = 0;
  int64_t end = 0;
};

/// The two halves of a step, for some sequences in one direction. The states live in the last results.
class Recurrence {
 public:
  explicit Recurrence(Anchor& anchor)
      : simd_(&anchor.program().simd()),
        op_(*anchor.node.op.as<ops::Recurrent>()),
        x_(anchor.builder.rows(anchor.inputs[0])),
        weights_(anchor.weights),
        bias_(anchor.builder.dense(anchor.inputs[2])),
        results_(anchor.results),
        state_rows_(multiples(batch(), units())),
        gate_rows_(multiples(batch(), width())) {
    if (std::ssize(anchor.inputs) > 3 + op_.states()) lengths_ = anchor.builder.dense(anchor.inputs.back());
  }

  int64_t directions() const { return op_.directions(); }
  int64_t batch() const { return x_.sizes[0]; }
  int64_t steps() const { return x_.sizes[1]; }
  int64_t width() const { return x_.sizes[3]; }
  int64_t units() const { return width() / op_.gates(); }
  int64_t panels() const { return divide_up(width(), simd_->panel); }

  /// Fills some panels of `gates`, which has a row for each of the sequences. Weights that overflow the cache are read
  /// in turn from either end, which finds the last ones read still there.
  void multiply(const Frame& frame, int64_t done, int64_t direction, Range sequences, Range panels,
                float* gates) const {
    const int64_t end = std::min(width(), panels.end * simd_->panel);
    const int64_t calls = divide_up(panels.end - panels.begin, panels_per_call);
    for (int64_t call = 0; call < calls; ++call) {
      const int64_t column =
          (panels.begin + (done % 2 == 1 ? calls - 1 - call : call) * panels_per_call) * simd_->panel;
      simd_->multiply({.a = state(frame, 0, direction, sequences.begin),
                       .a_rows = state_rows_.data(),
                       .depth = units(),
                       .b = frame.first(weights_) + direction * weights_.strides[0] + column * units(),
                       .b_pitch = simd_->panel,
                       .panel_pitch = weights_.strides[1],
                       .c = gates + column,
                       .c_rows = gate_rows_.data(),
                       .rows = sequences.end - sequences.begin,
                       .columns = std::min(panels_per_call * simd_->panel, end - column),
                       .finish = {frame.first(bias_) + direction * width() + column}});
    }
  }

  void advance(const Frame& frame, int64_t done, int64_t direction, Range sequences, const float* gates) const {
    const int64_t step = op_.direction == Direction::backward || direction == 1 ? steps() - 1 - done : done;
    for (int64_t sequence = sequences.begin; sequence < sequences.end; ++sequence, gates += width()) {
      const auto at_step = [&](const Array& array) {
        return frame.first(array) + sequence * array.strides[0] + step * array.strides[1] +
               direction * array.strides[2];
      };
      if (lengths_ && step >= frame.first<int64_t>(*lengths_)[sequence]) {
        std::fill_n(at_step(results_[0]), units(), 0.F);
        continue;
      }
      float* h = state(frame, 0, direction, sequence);
      float* c = state(frame, op_.states() - 1, direction, sequence);
      cell_function(*simd_, op_.cell)({at_step(x_), gates, h, c, units()});
      std::copy_n(h, units(), at_step(results_[0]));
    }
  }

 private:
  float* state(const Frame& frame, int which, int64_t direction, int64_t sequence) const {
    return frame.first(results_[1 + which]) + (direction * batch() + sequence) * units();
  }

  const Simd* simd_;
  ops::Recurrent op_;
  Array x_;
  Array weights_;
  Array bias_;
  std::optional<Array> lengths_;
  std::vector<Array> results_;
  Ints state_rows_;
  Ints gate_rows_;
};

/// An item takes some sequences through every step in one direction, so the threads never wait for each other.
void share_sequences(Program& program, const Recurrence& layer) {
  const int64_t block =
      std::min(most_sequences, divide_up(layer.batch(), divide_up(program.threads(), layer.directions())));
  const Local<float> gates = program.local<float>(block * layer.width());
  const int64_t items = layer.directions() * divide_up(layer.batch(), block);
  program.add_pass(items, layer.steps() * layer.width() * layer.units() / 4, [=](const Frame& frame, int64_t item) {
    const int64_t direction = item % layer.directions();
    const int64_t begin = item / layer.directions() * block;
    const Range sequences = {begin, std::min(layer.batch(), begin + block)};
    for (int64_t done = 0; done < layer.steps(); ++done) {
      layer.multiply(frame, done, direction, sequences, {0, layer.panels()}, gates.in(frame));
      layer.advance(frame, done, direction, sequences, gates.in(frame));
    }
  });
}

/// The threads meet at every step. Each multiplies by the same part of the weights, which stays in its cache.
void share_weights(Program& program, const Recurrence& layer) {
  const int64_t parts = program.threads() / layer.directions();
  const Range all = {0, layer.batch()};
  const Array gates = program.scratch(DType::f32, {layer.directions(), layer.batch(), layer.width()});
  const auto multiply = [=](const Frame& frame, int64_t item) {
    const int64_t direction = item / parts;
    const Range panels = {layer.panels() * (item % parts) / parts, layer.panels() * (item % parts + 1) / parts};
    layer.multiply(frame, frame.round, direction, all, panels, frame.first(gates) + direction * gates.strides[0]);
  };
  const auto advance = [=](const Frame& frame, int64_t direction) {
    layer.advance(frame, frame.round, direction, all, frame.first(gates) + direction * gates.strides[0]);
  };
  program.add_loop(layer.steps(), [&] {
    program.add_pass(layer.directions() * parts, layer.width() * layer.units() / parts, multiply);
    program.add_pass(layer.directions(), layer.batch() * layer.width(), advance);
  });
}

void plan_recurrent(Anchor& anchor) {
  for (size_t i = 1; i < anchor.results.size(); ++i) anchor.builder.store(anchor.inputs[2 + i], anchor.results[i]);
  const Recurrence layer(anchor);
  Program& program = anchor.program();
  const bool leaves_half_idle = 2 * layer.directions() * layer.batch() <= program.threads();
  const int64_t weights = layer.directions() * layer.width() * layer.units();
  if (leaves_half_idle && weights >= least_weights_of_thread * program.threads()) return share_weights(program, layer);
  share_sequences(program, layer);
}

}  // namespace

constinit const Kernel recurrent_kernel = {plan_recurrent, pack_matrix};

}  // namespace ingot::cpu
