#include "reference/dot.hpp"
#include "reference/kernels.hpp"

namespace ingot::reference {
namespace {

/// Updates one unit's state. `x` and `r` point at its first gate's input and recurrent terms.
void update_unit(Cell cell, const double* x, const double* r, int64_t units, double& h, double& c) {
  const auto gate = [&](int64_t number) { return x[number * units] + r[number * units]; };
  switch (cell) {
    case Cell::plain: h = std::tanh(gate(0)); break;
    case Cell::gru: {
      const double kept = logistic(gate(0));
      h = kept * h + (1 - kept) * std::tanh(x[2 * units] + logistic(gate(1)) * r[2 * units]);
      break;
    }
    case Cell::lstm:
      c = logistic(gate(2)) * c + logistic(gate(0)) * std::tanh(gate(3));
      h = logistic(gate(1)) * std::tanh(c);
      break;
  }
}

}  // namespace

std::vector<Tensor> compute(const ops::Recurrent& op, const Work& work) {
  const int64_t batch = work.shape[0];
  const int64_t steps = work.shape[1];
  const int64_t directions = work.shape[2];
  const int64_t units = work.shape[3];
  const int64_t width = op.gates() * units;
  const std::vector<double> x = widened(work.inputs[0]);
  const std::vector<double> weights = widened(work.inputs[1]);
  const std::vector<double> bias = widened(work.inputs[2]);
  std::vector<double> h = widened(work.inputs[3]);
  std::vector<double> c = op.cell == Cell::lstm ? widened(work.inputs[4]) : h;
  const bool has_lengths = std::ssize(work.inputs) > 3 + op.states();
  const Ints lengths = has_lengths ? widened<int64_t>(work.inputs.back()) : Ints(batch, steps);

  std::vector<double> y(product(work.shape));
  std::vector<double> recurrent(width);
  for (int64_t row = 0; row < directions * batch; ++row) {
    const int64_t direction = row / batch;
    const bool backward = op.direction == Direction::backward || direction == 1;
    const int64_t length = std::clamp<int64_t>(lengths[row % batch], 0, steps);
    for (int64_t done = 0; done < length; ++done) {
      const int64_t place = (row % batch * steps + (backward ? length - 1 - done : done)) * directions + direction;
      for (int64_t i = 0; i < width; ++i) {
        const int64_t gate = direction * width + i;
        recurrent[i] = dot(&h[row * units], &weights[gate * units], units) + bias[gate];
      }
      for (int64_t i = 0; i < units; ++i) {
        update_unit(op.cell, &x[place * width + i], &recurrent[i], units, h[row * units + i], c[row * units + i]);
        y[place * units + i] = h[row * units + i];
      }
    }
  }

  const Ints& state_shape = work.inputs[3].shape();
  std::vector<Tensor> results = {narrowed(y, work.dtype, work.shape), narrowed(h, work.dtype, state_shape)};
  if (op.cell == Cell::lstm) results.push_back(narrowed(c, work.dtype, state_shape));
  return results;
}

}  // namespace ingot::reference
