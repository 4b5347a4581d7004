#include <algorithm>

#include "cpu/kernels/product.hpp"
#include "graph/ops/matrix.hpp"

namespace ingot::cpu {
namespace {

constexpr int64_t most_sequences = 48;
constexpr int64_t panels_per_call = 8;

auto cell_function(const Simd& simd, Cell cell) {
  if (cell == Cell::plain) return simd.plain_cell;
  return cell == Cell::gru ? simd.gru_cell : simd.lstm_cell;
}

/// An item takes some sequences through every step in one direction, so the threads never wait for each other. The
/// states live in the last results.
class Sequences {
 public:
  explicit Sequences(Anchor& anchor)
      : simd_(&anchor.program().simd()),
        op_(*anchor.node.op.as<ops::Recurrent>()),
        x_(anchor.builder.rows(anchor.inputs[0])),
        weights_(anchor.weights),
        bias_(anchor.builder.dense(anchor.inputs[2])),
        results_(anchor.results),
        batch_(x_.sizes[0]),
        width_(x_.sizes[3]),
        units_(width_ / op_.gates()),
        block_(std::min(most_sequences, divide_up(batch_, divide_up(anchor.program().threads(), op_.directions())))),
        state_rows_(multiples(block_, units_)),
        gate_rows_(multiples(block_, width_)),
        gates_(anchor.program().local<float>(block_ * width_)) {
    if (std::ssize(anchor.inputs) > 3 + op_.states()) lengths_ = anchor.builder.dense(anchor.inputs.back());
  }

  int64_t count() const { return op_.directions() * divide_up(batch_, block_); }
  int64_t cost() const { return x_.sizes[1] * width_ * units_ / 4; }

  void operator()(const Frame& frame, int64_t item) const {
    const int64_t direction = item % op_.directions();
    const int64_t begin = item / op_.directions() * block_;
    const int64_t end = std::min(batch_, begin + block_);
    const int64_t steps = x_.sizes[1];
    const bool backward = op_.direction == Direction::backward || direction == 1;
    for (int64_t done = 0; done < steps; ++done) {
      multiply(frame, direction, begin, end, done % 2 == 1);
      for (int64_t sequence = begin; sequence < end; ++sequence) {
        const float* gates = gates_.in(frame) + gate_rows_[sequence - begin];
        advance(frame, direction, sequence, backward ? steps - 1 - done : done, gates);
      }
    }
  }

 private:
  float* state(const Frame& frame, int which, int64_t direction, int64_t sequence) const {
    return frame.first(results_[1 + which]) + (direction * batch_ + sequence) * units_;
  }

  /// Weights that overflow the cache are read in turn from either end, which finds the last ones read still there.
  void multiply(const Frame& frame, int64_t direction, int64_t begin, int64_t end, bool from_the_end) const {
    const int64_t columns = panels_per_call * simd_->panel;
    const int64_t calls = divide_up(width_, columns);
    for (int64_t call = 0; call < calls; ++call) {
      const int64_t column = (from_the_end ? calls - 1 - call : call) * columns;
      simd_->multiply({.a = state(frame, 0, direction, begin),
                       .a_rows = state_rows_.data(),
                       .depth = units_,
                       .b = frame.first(weights_) + direction * weights_.strides[0] + column * units_,
                       .b_pitch = simd_->panel,
                       .panel_pitch = weights_.strides[1],
                       .c = gates_.in(frame) + column,
                       .c_rows = gate_rows_.data(),
                       .rows = end - begin,
                       .columns = std::min(columns, width_ - column),
                       .finish = {frame.first(bias_) + direction * width_ + column}});
    }
  }

  void advance(const Frame& frame, int64_t direction, int64_t sequence, int64_t step, const float* gates) const {
    const auto at_step = [&](const Array& array) {
      return frame.first(array) + sequence * array.strides[0] + step * array.strides[1] + direction * array.strides[2];
    };
    if (lengths_ && step >= frame.first<int64_t>(*lengths_)[sequence]) {
      std::fill_n(at_step(results_[0]), units_, 0.F);
      return;
    }
    float* h = state(frame, 0, direction, sequence);
    float* c = state(frame, op_.states() - 1, direction, sequence);
    cell_function(*simd_, op_.cell)({at_step(x_), gates, h, c, units_});
    std::copy_n(h, units_, at_step(results_[0]));
  }

  const Simd* simd_;
  ops::Recurrent op_;
  Array x_;
  Array weights_;
  Array bias_;
  std::optional<Array> lengths_;
  std::vector<Array> results_;
  int64_t batch_;
  int64_t width_;
  int64_t units_;
  int64_t block_;
  Ints state_rows_;
  Ints gate_rows_;
  Local<float> gates_;
};

void plan_recurrent(Anchor& anchor) {
  for (size_t i = 1; i < anchor.results.size(); ++i) anchor.builder.store(anchor.inputs[2 + i], anchor.results[i]);
  const Sequences sequences(anchor);
  anchor.program().add_pass(sequences.count(), sequences.cost(), sequences);
}

}  // namespace

constinit const Kernel recurrent_kernel = {plan_recurrent, pack_matrix};

}  // namespace ingot::cpu
