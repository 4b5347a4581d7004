#include <numeric>

#include "reference/elements.hpp"
#include "reference/kernels.hpp"

namespace ingot::reference {
namespace {

template <typename Wide>
Wide updated(Update update, Wide old, Wide next) {
  switch (update) {
    case Update::add: return plus(old, next);
    case Update::mul: return times(old, next);
    case Update::min: return combined(Reduction::min, old, next);
    case Update::max: return combined(Reduction::max, old, next);
    default: return next;
  }
}

template <typename Wide>
bool is_before(Wide a, Wide b) {
  return a < b || (std::isnan(b) && !std::isnan(a));
}

float intersection_over_union(const float* a, const float* b) {
  const auto area = [](const float* box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  const auto overlap = [&](int axis) { return std::min(a[axis + 2], b[axis + 2]) - std::max(a[axis], b[axis]); };
  if (overlap(0) <= 0 || overlap(1) <= 0) return 0;
  const float shared = overlap(0) * overlap(1);
  return shared / (area(a) + area(b) - shared);
}

}  // namespace

Tensor compute(const ops::Scatter& op, const Work& work) {
  return with_wide_type(work.dtype, [&]<typename Wide>(Wide) {
    std::vector<Wide> data = widened<Wide>(work.inputs[0]);
    const Ints indices = widened<int64_t>(work.inputs[1]);
    const std::vector<Wide> updates = widened<Wide>(work.inputs[2]);
    const int64_t length = product(std::span(work.shape).subspan(1));
    for (int64_t k = 0; k < std::ssize(indices); ++k) {
      if (indices[k] < 0 || indices[k] >= work.shape[0]) continue;
      for (int64_t i = 0; i < length; ++i) {
        Wide& element = data[indices[k] * length + i];
        element = updated(op.update, element, updates[k * length + i]);
      }
    }
    return narrowed(data, work.dtype, work.shape);
  });
}

Tensor compute(const ops::Scan& op, const Work& work) {
  return with_wide_type(work.dtype, [&]<typename Wide>(Wide) {
    std::vector<Wide> x = widened<Wide>(work.inputs[0]);
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      if (i % work.shape.back() != 0) x[i] = combined(op.reduction, x[i - 1], x[i]);
    }
    return narrowed(x, work.dtype, work.shape);
  });
}

Tensor compute(const ops::Sort& op, const Work& work) {
  return with_wide_type(work.inputs[0].dtype(), [&]<typename Wide>(Wide) {
    const std::vector<Wide> x = widened<Wide>(work.inputs[0]);
    Ints order(work.inputs[0].shape().back());
    Ints result;
    for (size_t first = 0; first < x.size(); first += order.size()) {
      const Wide* row = &x[first];
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
        return op.descending ? is_before(row[b], row[a]) : is_before(row[a], row[b]);
      });
      result.insert(result.end(), order.begin(), order.begin() + work.shape.back());
    }
    return narrowed(result, work.dtype, work.shape);
  });
}

Tensor compute(const ops::NonMaxSuppression& /*op*/, const Work& work) {
  const float* boxes = work.inputs[0].elements<float>().data();
  const std::span<const int64_t> labels = work.inputs[1].elements<int64_t>();
  const float threshold = work.inputs[2].elements<float>()[0];
  Tensor result(work.dtype, work.shape);
  Ints kept;
  for (int64_t box = 0; box < result.count(); ++box) {
    if (box % work.shape[1] == 0) kept.clear();
    const auto hides = [&](int64_t other) {
      return labels[other] == labels[box] && intersection_over_union(boxes + 4 * other, boxes + 4 * box) > threshold;
    };
    if (labels[box] < 0 || std::ranges::any_of(kept, hides)) continue;
    kept.push_back(box);
    result.set_integer(box, 1);
  }
  return result;
}

}  // namespace ingot::reference
