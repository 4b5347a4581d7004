#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cuda/codegen/kernel_source.hpp"

namespace ingot::cuda {

/// An integer inside a generated function: offset + sum of coefficient * local + step * e. A thread works on a
/// vector of elements, which e counts, so `step` tells a wide load (1) from a shared one (0) and from a scattered one.
struct Affine {
  Dim offset;
  /// These are the coefficients, by the number of the local.
  std::map<int, Dim> terms;
  Dim step;

  bool is_vector() const { return step != 0; }
};

Affine operator+(Affine a, const Affine& b);
Affine operator+(Affine a, const Dim& b);
Affine operator*(Affine a, const Dim& factor);

/// Writes one member function of a kernel's Problem, and does its index arithmetic. Knowing each local's range and
/// alignment, it leaves out most divisions: a linear index that was built from coordinates comes apart again for free.
class FunctionWriter {
 public:
  struct Division {
    Affine quotient;
    Affine remainder;
  };

  FunctionWriter(KernelSource& source, int width) : source_(source), width_(width) {}

  KernelSource& source() const { return source_; }
  int width() const { return width_; }

  /// Adds a parameter that lies in [0, limit).
  Affine index_parameter(std::string_view name, const Dim& limit);
  /// Adds one that is a multiple of the width, and stands for that many neighbouring indices.
  Affine vector_parameter(std::string_view name, const Dim& limit);
  void add_parameter(std::string declaration) { parameters_.push_back(std::move(declaration)); }
  /// Adds the one parameter that takes a lambda.
  void add_function_parameter(std::string_view name);

  /// Adds a local that holds `expression`, which lies in [0, limit) and is a multiple of `multiple`.
  Affine define(const std::string& expression, const Dim& limit, int64_t multiple = 1);
  /// Says that `x` lies in [0, limit) for all its elements.
  Affine bounded(const Affine& x, const Dim& limit);

  /// `x` is not negative. It gives nothing if its elements may have different quotients.
  std::optional<Division> divide(const Affine& x, const Dim& divisor);
  /// Gives the coordinates of a linear index in a dense tensor of this shape.
  std::optional<std::vector<Affine>> split(Affine index, const Shape& shape);
  /// Maps a linear index in a dense tensor of this shape to the index with the same coordinates under `strides`.
  std::optional<Affine> restride(const Affine& index, const Shape& shape, const Shape& strides);

  /// Whether the first element is known to be a multiple of `factor`.
  bool is_multiple(const Affine& x, int64_t factor) const;
  /// Gives the first element as source.
  std::string print(const Affine& x);

  std::string fresh_name(std::string_view prefix) { return text("{}{}", prefix, names_++); }
  void line(const std::string& statement);
  void open_block(const std::string& head);
  void close_block();
  /// Opens an unrolled loop over the vector, and returns the element of `x` that `counter` counts.
  Affine open_element_loop(const Affine& x, const std::string& counter);

  /// Finds what was computed before and is still in scope.
  const std::string* recall(const std::string& key) const;
  void remember(std::string key, std::string name) { scopes_.back().emplace(std::move(key), std::move(name)); }

  void finish(std::string_view result_type, std::string_view name);

 private:
  struct Local {
    std::string name;
    Dim limit;
    int64_t multiple;
  };

  Affine add_local(std::string name, const Dim& limit, int64_t multiple);
  /// Gives the largest value of any element, or nothing if `x` might be negative.
  std::optional<Dim> highest(const Affine& x) const;

  KernelSource& source_;
  int width_;
  int names_ = 0;
  std::string template_head_;
  std::vector<std::string> parameters_;
  std::vector<Local> locals_;
  std::string body_;
  std::vector<std::map<std::string, std::string>> scopes_ = {{}};
};

}  // namespace ingot::cuda
