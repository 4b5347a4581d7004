#pragma once

#include <cmath>
#include <numeric>
#include <random>

#include "graph/build.hpp"

namespace ingot::testing {

/// Random choices and constants for one graph. The standard distributions differ between libraries, and the order in
/// which arguments are evaluated between compilers, so a statement makes at most one draw.
class Draws {
 public:
  Draws(Graph& graph, uint64_t seed) : graph_(graph), random_(seed) {}

  /// From 0 to count - 1.
  int64_t below(int64_t count) { return static_cast<int64_t>(random_() % count); }
  int64_t between(int64_t low, int64_t high) { return low + below(high - low + 1); }
  bool one_in(int64_t count) { return below(count) == 0; }

  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  Ints order(int rank) {
    Ints axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    for (int last = rank - 1; last > 0; --last) std::swap(axes[last], axes[below(last + 1)]);
    return axes;
  }

  /// At least one, rising.
  Ints axes(int rank) {
    const int64_t chosen = between(1, (1 << rank) - 1);
    Ints list;
    for (int axis = 0; axis < rank; ++axis) {
      if ((chosen >> axis & 1) != 0) list.push_back(axis);
    }
    return list;
  }

  Value numbers(const Ints& shape, double low, double high, DType dtype = DType::f32) {
    const Tensor tensor(dtype, shape);
    for (int64_t i = 0; i < tensor.count(); ++i) {
      tensor.set_number(i, low + (high - low) * static_cast<double>(below(1024)) / 1024);
    }
    return constant(graph_, tensor);
  }

  /// Scaled so that a sum along all axes but the first keeps its size.
  Value weights(const Ints& shape) {
    const double bound = std::sqrt(2.0 * static_cast<double>(shape.front()) / static_cast<double>(product(shape)));
    return numbers(shape, -bound, bound);
  }

  /// A constant that broadcasts against `shape`.
  Value numbers_for(const Shape& shape, double low, double high, DType dtype = DType::f32) {
    Ints sizes;
    for (const Dim& size : shape) sizes.push_back(size.is_constant() && one_in(2) ? size.constant() : 1);
    return numbers(one_in(4) ? Ints() : sizes, low, high, dtype);
  }

 private:
  Graph& graph_;
  std::mt19937_64 random_;
};

/// Layers as exporters and importers spell them. Each returns null if `x` does not suit it.
Value random_linear(Draws& draws, Value x);
Value random_convolution(Draws& draws, Value x);
Value random_pool(Draws& draws, Value x);
Value random_norm(Draws& draws, Value x);
Value random_joined_norms(Draws& draws, Value x);
Value random_activation(Draws& draws, Value x);
Value random_attention(Draws& draws, Value x);
Value random_recurrent(Draws& draws, Value x);

}  // namespace ingot::testing
