#pragma once

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "onnx/network.hpp"

// One table of small networks, which every device must run as the reference does.
namespace ingot::cases {

using enum DType;

inline constexpr int64_t yes = 1;
inline constexpr int64_t no = 0;

/// Writes a network in few words. Its weights and inputs are random, and the same every time.
class Model {
 public:
  /// Floats are ones that f16 can hold, so that comparing inputs gives the same answer at every precision.
  Value input(Shape shape, DType dtype = DType::f32, double low = -1, double high = 1);
  /// Scaled so that a sum over `fan_in` products stays near 1.
  Value weights(const Ints& shape, int64_t fan_in = 1);
  Value integers(const Ints& values);
  Value integer(int64_t value);
  Value numbers(const std::vector<double>& values);
  Value number(double value);

  Value op(const std::string& type, const Values& inputs, const Attributes& attributes = {});
  /// Adds an operator and makes outputs of its first `count` results.
  void output(const std::string& type, const Values& inputs, const Attributes& attributes = {}, size_t count = 1);
  void output(Value value);

  Network& network() { return network_; }
  GraphPtr graph() const { return network_.graph(); }
  std::vector<Tensor> make_inputs(const Bindings& sizes);

 private:
  Tensor random(DType dtype, const Ints& shape, double low, double high);

  Network network_;
  std::vector<std::pair<double, double>> ranges_;
  std::mt19937_64 generator_{1};  // Tests must repeat.
};

struct Case {
  std::string name;
  std::function<void(Model&)> write;
  /// Values for the symbols in the inputs' shapes. One engine, tuned for the first, runs them all.
  std::vector<Bindings> sizes = {{}};
  /// Rounding to f16 could change a choice that it makes, such as an index.
  bool needs_fp32 = false;
};

using Cases = std::vector<Case>;

inline Dim size(const char* name) { return Dim::symbol(name); }

Cases light_cases();
Cases matrix_cases();
Cases rare_cases();

Cases all_cases();

}  // namespace ingot::cases
