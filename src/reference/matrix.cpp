#include "reference/dot.hpp"
#include "reference/kernels.hpp"

namespace ingot::reference {
namespace {

/// Calls `visit(output place, tap, input place)` for each tap that falls inside the input. A place counts the batch and
/// the spatial axes of a tensor with channels last.
template <typename Visit>
void for_each_tap(const Window& window, const Ints& pads, const Ints& input, const Ints& output, Visit visit) {
  const Ints places(output.begin(), output.end() - 1);
  if (product(places) == 0) return;
  Ints place(places.size());
  Ints tap(window.taps.size());
  int64_t output_place = 0;
  do {
    int64_t tap_number = 0;
    do {
      int64_t input_place = place[0];
      bool inside = true;
      for (size_t axis = 0; axis < tap.size(); ++axis) {
        const int64_t at = place[axis + 1] * window.strides[axis] + tap[axis] * window.dilations[axis] - pads[axis];
        inside = inside && at >= 0 && at < input[axis + 1];
        input_place = input_place * input[axis + 1] + at;
      }
      if (inside) visit(output_place, tap_number, input_place);
      ++tap_number;
    } while (advance(tap, window.taps));
    ++output_place;
  } while (advance(place, places));
}

/// The result of a MatMul or a Conv, from its sums.
template <typename Wide>
Tensor scaled_and_biased(std::vector<Wide> sums, const Work& work) {
  const int64_t columns = work.shape.back();
  const std::vector<Wide> bias = widened_or_zeros<Wide>(work.inputs, 2, columns);
  const std::vector<Wide> scale =
      work.inputs.size() > 3 ? widened<Wide>(work.inputs[3]) : std::vector<Wide>(columns, 1);
  for (int64_t first = 0; first < std::ssize(sums); first += columns) {
    for (int64_t n = 0; n < columns; ++n) sums[first + n] = plus(times(sums[first + n], scale[n]), bias[n]);
  }
  return narrowed(sums, work.dtype, work.shape);
}

template <typename Wide>
Tensor multiply(const Work& work) {
  const Tensor& left = work.inputs[0];
  const Tensor& right = work.inputs[1];
  if (product(work.shape) == 0) return {work.dtype, work.shape};
  const int64_t columns = work.shape.back();
  const int64_t depth = left.shape().back();
  const std::vector<Wide> a = widened<Wide>(left);
  const std::vector<Wide> b = widened<Wide>(right);

  const Ints rows(work.shape.begin(), work.shape.end() - 1);
  const Ints a_strides = strides_of(left.shape());
  Ints b_strides = strides_of(right.shape());
  b_strides.resize(b_strides.size() - 2);
  b_strides.resize(rows.size());

  std::vector<Wide> result;
  Ints row(rows.size());
  do {
    const Wide* a_row = a.data() + offset_of(row, a_strides);
    const Wide* b_matrix = b.data() + offset_of(row, b_strides);
    for (int64_t n = 0; n < columns; ++n) result.push_back(dot(a_row, b_matrix + n * depth, depth));
  } while (advance(row, rows));
  return scaled_and_biased(std::move(result), work);
}

template <typename Wide>
Tensor convolve(const ops::Conv& op, const Work& work) {
  const Ints& input = work.inputs[0].shape();
  const int64_t filters = work.shape.back();
  const int64_t depth = input.back() / op.groups;
  const int64_t taps = product(op.window.taps);
  const std::vector<Wide> x = widened<Wide>(work.inputs[0]);
  const std::vector<Wide> weights = widened<Wide>(work.inputs[1]);

  std::vector<Wide> result(product(work.shape));
  const auto add_tap = [&](int64_t to, int64_t tap, int64_t from) {
    for (int64_t n = 0; n < filters; ++n) {
      const Wide* channels = x.data() + from * input.back() + n / (filters / op.groups) * depth;
      Wide& sum = result[to * filters + n];
      sum = plus(sum, dot(channels, weights.data() + (n * taps + tap) * depth, depth));
    }
  };
  const Ints pads = evaluate(op.window.pads, work.bindings);
  if (op.transposed) {
    const auto add_back = [&](int64_t from, int64_t tap, int64_t to) { add_tap(to, tap, from); };
    for_each_tap(op.window, pads, work.shape, input, add_back);
  } else {
    for_each_tap(op.window, pads, input, work.shape, add_tap);
  }
  return scaled_and_biased(std::move(result), work);
}

/// Turns scores into weights.
void weigh(std::vector<double>& scores, const ops::Attention& op) {
  auto largest = identity<double>(Reduction::max, DType::f64);
  for (const double score : scores) largest = combined(Reduction::max, largest, score);
  double sum = 0;
  for (double& score : scores) {
    score = std::exp(score - largest);
    sum += score;
  }
  const bool sees_no_key = std::isinf(largest) && largest < 0;
  const bool is_zeroed = sees_no_key ? op.safe_softmax : op.zeroes_nans && std::isnan(sum);
  for (double& score : scores) score = is_zeroed ? 0 : score / sum;
}

}  // namespace

Tensor compute(const ops::MatMul& /*op*/, const Work& work) {
  return with_wide_type(work.dtype, [&]<typename Wide>(Wide) { return multiply<Wide>(work); });
}

Tensor compute(const ops::Conv& op, const Work& work) {
  return with_wide_type(work.dtype, [&]<typename Wide>(Wide) { return convolve<Wide>(op, work); });
}

Tensor compute(const ops::Pool& op, const Work& work) {
  return with_wide_type(work.dtype, [&]<typename Wide>(Wide) {
    const std::vector<Wide> x = widened<Wide>(work.inputs[0]);
    const int64_t channels = work.shape.back();
    std::vector<Wide> result(product(work.shape), identity<Wide>(op.reduction, work.dtype));
    const auto take_tap = [&](int64_t to, int64_t /*tap*/, int64_t from) {
      for (int64_t c = 0; c < channels; ++c) {
        result[to * channels + c] = combined(op.reduction, result[to * channels + c], x[from * channels + c]);
      }
    };
    for_each_tap(op.window, evaluate(op.window.pads, work.bindings), work.inputs[0].shape(), work.shape, take_tap);
    return narrowed(result, work.dtype, work.shape);
  });
}

Tensor compute(const ops::Attention& op, const Work& work) {
  if (product(work.shape) == 0) return {work.dtype, work.shape};
  const std::vector<double> q = widened(work.inputs[0]);
  const std::vector<double> k = widened(work.inputs[1]);
  const std::vector<double> v = widened(work.inputs[2]);
  const std::vector<double> mask = widened_or_zeros(work.inputs, 3, 1);
  const Ints mask_strides = work.inputs.size() > 3 ? strides_of(work.inputs[3].shape()) : Ints(4);
  const bool has_keep = op.has_keep(work.inputs.size());
  const std::vector<double> keep = has_keep ? widened(work.inputs[4]) : std::vector<double>{1};
  const Ints keep_strides = has_keep ? strides_of(work.inputs[4].shape()) : Ints(4);
  const std::vector<double> positions_for_q = widened_or_zeros(work.inputs, 5, 0);
  const std::vector<double> positions_for_k = widened_or_zeros(work.inputs, 6, 0);
  const int64_t queries = work.shape[1];
  const int64_t heads = work.shape[2];
  const int64_t value_size = work.shape[3];
  const int64_t keys = work.inputs[1].shape()[1];
  const int64_t key_heads = work.inputs[1].shape()[2];
  const int64_t size = work.inputs[1].shape()[3];

  std::vector<double> result(product(work.shape));
  for (int64_t row = 0; row < std::ssize(result) / value_size; ++row) {
    const int64_t head = row % heads;
    const int64_t query = row / heads % queries;
    const int64_t batch = row / heads / queries;
    const auto key_row = [&](int64_t key) { return (batch * keys + key) * key_heads + head / (heads / key_heads); };
    const double* mask_row = mask.data() + offset_of({batch, head, query}, mask_strides);
    const double* keep_row = keep.data() + offset_of({batch, head, query}, keep_strides);

    std::vector<double> scores(op.causal ? std::min(query + 1, keys) : keys);
    for (int64_t key = 0; key < std::ssize(scores); ++key) {
      const double* own_q = q.data() + row * size;
      const double* own_k = k.data() + key_row(key) * size;
      const bool is_kept = keep_row[key * keep_strides[3]] != 0;
      double match = dot(own_q, own_k, size);
      if (op.is_disentangled) {
        const int64_t position = (head * (queries + keys - 1) + key - query + queries - 1) * size;
        match +=
            dot(own_q, positions_for_q.data() + position, size) + dot(own_k, positions_for_k.data() + position, size);
      }
      const double added = is_kept && op.is_disentangled ? 0 : mask_row[key * mask_strides[3]];
      scores[key] = (is_kept ? op.scale * match : 0) + added;
    }
    weigh(scores, op);
    for (int64_t key = 0; key < std::ssize(scores); ++key) {
      const double* value = v.data() + key_row(key) * value_size;
      for (int64_t i = 0; i < value_size; ++i) result[row * value_size + i] += scores[key] * value[i];
    }
  }
  return narrowed(result, work.dtype, work.shape);
}

}  // namespace ingot::reference
