#include "passes/rules/shuffle.hpp"

#include <algorithm>
#include <utility>

#include "graph/build.hpp"
#include "graph/ops/movement.hpp"

namespace ingot {
namespace {

constexpr size_t longest_shuffle = 8;

std::optional<Dim> exact_quotient(const Dim& a, const Dim& b) {
  if (a == b) return 1;
  const Dim quotient = floor_div(a, b);
  return quotient * b == a ? std::optional(quotient) : std::nullopt;
}

/// The elements of a tensor after some moves, as nested loops over runs of its memory.
class Runs {
 public:
  explicit Runs(const Dim& count) : sizes_{count}, order_{0} {}

  /// Splits the runs so that each axis of `shape` is made of whole ones, and returns them by axis. An axis of size 1
  /// gets a run of its own, which lies just after the axis before it.
  std::optional<std::vector<Ints>> group_by(const Shape& shape) {
    merge_neighbours();
    std::vector<size_t> begins = {0};
    for (const Dim& size : shape) {
      const std::optional<size_t> end = take(begins.back(), size);
      if (!end) return std::nullopt;
      begins.push_back(*end);
    }
    if (begins.back() != order_.size()) return std::nullopt;
    std::vector<Ints> groups;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      groups.emplace_back(order_.begin() + begins[axis], order_.begin() + begins[axis + 1]);
    }
    return groups;
  }

  bool transpose(const Shape& shape, const Ints& order) {
    const auto groups = group_by(shape);
    if (!groups) return false;
    order_.clear();
    for (const int64_t axis : order) order_.insert(order_.end(), (*groups)[axis].begin(), (*groups)[axis].end());
    return true;
  }

  const Shape& sizes() const { return sizes_; }

 private:
  /// The end of the runs from `position` on that make up `size`.
  std::optional<size_t> take(size_t position, Dim size) {
    if (size == 1) {
      insert(position, position == 0 ? 0 : order_[position - 1] + 1, 1);
      return position + 1;
    }
    for (; size != 1; ++position) {
      if (position == order_.size()) return std::nullopt;
      const int64_t run = order_[position];
      if (const auto rest = exact_quotient(size, sizes_[run])) {
        size = *rest;
      } else if (const auto inner = exact_quotient(sizes_[run], size)) {
        sizes_[run] = std::exchange(size, 1);
        insert(position + 1, run + 1, *inner);
      } else {
        return std::nullopt;
      }
    }
    return position;
  }

  void merge_neighbours() {
    for (size_t position = order_.size(); position-- > 0;) {
      if (sizes_[order_[position]] == 1) erase(position);
    }
    for (size_t position = order_.size(); position-- > 1;) {
      if (order_[position] != order_[position - 1] + 1) continue;
      sizes_[order_[position - 1]] *= sizes_[order_[position]];
      erase(position);
    }
  }

  void insert(size_t position, int64_t run, const Dim& size) {
    for (int64_t& other : order_) other += other >= run ? 1 : 0;
    order_.insert(order_.begin() + position, run);
    sizes_.insert(sizes_.begin() + run, size);
  }

  void erase(size_t position) {
    const int64_t run = order_[position];
    order_.erase(order_.begin() + position);
    sizes_.erase(sizes_.begin() + run);
    for (int64_t& other : order_) other -= other > run ? 1 : 0;
  }

  /// In the order of memory.
  Shape sizes_;
  /// The runs, from the outermost loop to the innermost.
  Ints order_;
};

/// `transposes` lists the last first.
std::optional<Shuffle> follow(const Values& transposes, const Shape& shape) {
  Value base = transposes.back().input(0);
  Runs runs(base.type().count());
  for (auto step = transposes.rbegin(); step != transposes.rend(); ++step) {
    if (!runs.transpose(step->input(0).shape(), step->as<ops::Transpose>()->order)) return std::nullopt;
  }
  auto sources = runs.group_by(shape);
  if (!sources) return std::nullopt;
  if (base.as<ops::Reshape>()) base = base.input(0);
  return Shuffle{base, runs.sizes(), std::move(*sources), static_cast<int>(transposes.size())};
}

}  // namespace

Ints Shuffle::order() const {
  Ints all;
  for (const Ints& axes : sources) all.insert(all.end(), axes.begin(), axes.end());
  return all;
}

bool Shuffle::is_reshape() const { return std::ranges::is_sorted(order()); }

Value Shuffle::start() const { return reshape(base, inner); }

Value Shuffle::finish(Value x, const Shape& shape) const { return reshape(transpose(x, order()), shape); }

std::optional<Shuffle> shuffle_of(Value value) {
  Values transposes;
  Value step = value;
  for (size_t length = 0; length < longest_shuffle; ++length, step = step.input(0)) {
    if (step.as<ops::Transpose>()) {
      transposes.push_back(step);
    } else if (!step.as<ops::Reshape>()) {
      break;
    }
  }
  if (transposes.empty() || value.type().count() == 0) return std::nullopt;
  for (; !transposes.empty(); transposes.pop_back()) {
    if (auto shuffle = follow(transposes, value.shape())) return shuffle;
  }
  return std::nullopt;
}

Ints inverse(const Ints& order) {
  Ints undone(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis) undone[order[axis]] = static_cast<int64_t>(axis);
  return undone;
}

}  // namespace ingot
