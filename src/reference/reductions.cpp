#include <numeric>

#include "reference/elements.hpp"
#include "reference/kernels.hpp"

namespace ingot::reference {
namespace {

/// A tensor with some axes moved to the end, so that each run of elements to reduce is one row.
class Rows {
 public:
  Rows(const Tensor& x, const Ints& axes) {
    for (int64_t axis = 0; axis < std::ssize(x.shape()); ++axis) {
      const bool reduced = std::ranges::count(axes, axis) > 0;
      (reduced ? length_ : count_) *= x.shape()[axis];
      if (!reduced) order_.push_back(axis);
    }
    order_.insert(order_.end(), axes.begin(), axes.end());
    moved_ = transposed(x, order_);
  }

  /// One element for each row.
  template <typename Wide, typename Summary>
  auto summarize(Summary summary) const {
    std::vector<Wide> row(length_);
    std::vector<decltype(summary(row))> results;
    for (int64_t i = 0; i < count_; ++i) {
      load<Wide>(moved_, i * length_, row);
      results.push_back(summary(row));
    }
    return results;
  }

  /// The tensor in its first layout, after `change` has edited each row.
  template <typename Change>
  Tensor edit(Change change) const {
    const Tensor result(moved_.dtype(), moved_.shape());
    std::vector<double> row(length_);
    for (int64_t first = 0; first < result.count(); first += length_) {
      load<double>(moved_, first, row);
      change(row);
      store<double>(row, result, first);
    }
    Ints back(order_.size());
    for (int64_t axis = 0; axis < std::ssize(order_); ++axis) back[order_[axis]] = axis;
    return transposed(result, back);
  }

 private:
  Ints order_;
  Tensor moved_;
  int64_t count_ = 1;
  int64_t length_ = 1;
};

template <typename Wide>
Wide total_of(Reduction reduction, const std::vector<Wide>& row, DType dtype = DType::f64) {
  Wide total = identity<Wide>(reduction, dtype);
  for (const Wide element : row) total = combined(reduction, total, element);
  const bool divides = reduction == Reduction::mean && (std::is_floating_point_v<Wide> || !row.empty());
  return divides ? total / static_cast<Wide>(row.size()) : total;
}

/// NaN is better than any number.
template <typename Wide>
bool is_better(Wide a, Wide b, bool largest) {
  if (std::isnan(a) || std::isnan(b)) return !std::isnan(b);
  return largest ? a > b : a < b;
}

}  // namespace

Tensor compute(const ops::Reduce& op, const Work& work) {
  const Rows rows(work.inputs[0], op.axes);
  return with_wide_type(work.dtype, [&]<typename Wide>(Wide) {
    const auto total = [&](const std::vector<Wide>& row) { return total_of(op.reduction, row, work.dtype); };
    return narrowed(rows.summarize<Wide>(total), work.dtype, work.shape);
  });
}

Tensor compute(const ops::ArgReduce& op, const Work& work) {
  const Rows rows(work.inputs[0], {op.axis});
  return with_wide_type(work.inputs[0].dtype(), [&]<typename Wide>(Wide) {
    const auto position = [&](const std::vector<Wide>& row) {
      int64_t best = 0;
      for (int64_t i = 1; i < std::ssize(row); ++i) {
        if (op.last ? !is_better(row[best], row[i], op.largest) : is_better(row[i], row[best], op.largest)) best = i;
      }
      return best;
    };
    return narrowed(rows.summarize<Wide>(position), work.dtype, work.shape);
  });
}

Tensor compute(const ops::Softmax& op, const Work& work) {
  return Rows(work.inputs[0], {op.axis}).edit([&](std::vector<double>& row) {
    const double largest = total_of(Reduction::max, row);
    double sum = 0;
    for (const double x : row) sum += std::exp(x - largest);
    for (double& x : row) x = op.log ? x - largest - std::log(sum) : std::exp(x - largest) / sum;
  });
}

Tensor compute(const ops::Normalize& op, const Work& work) {
  return Rows(work.inputs[0], op.axes).edit([&](std::vector<double>& row) {
    const double mean = op.centered ? total_of(Reduction::mean, row) : 0;
    for (double& x : row) x -= mean;
    const double squares = std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
    const double deviation = std::sqrt(squares / static_cast<double>(row.size()) + op.epsilon);
    for (double& x : row) x /= deviation;
  });
}

}  // namespace ingot::reference
