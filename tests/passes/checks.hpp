#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "cuda/lowering/lowering.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/text_form.hpp"
#include "passes/fusion/fusion.hpp"
#include "passes/optimize.hpp"
#include "reference/reference.hpp"

namespace ingot::testing {

inline FusionRules gpu_rules() { return cuda::fusion_rules(cuda::Architecture::of(90)); }

/// Floats lie between -1 and 1; integers are 0 or 1. Symbols get the values `least_size`, one more, and so on.
inline std::vector<Tensor> random_inputs(const Graph& graph, uint64_t seed, int64_t least_size = 3) {
  std::mt19937_64 random(seed);
  std::set<std::string> symbols;
  for (const Value input : graph.inputs()) input.node->op.collect_symbols(symbols);
  Bindings bindings;
  for (const std::string& symbol : symbols) bindings[symbol] = least_size++;

  std::vector<Tensor> tensors;
  for (const Value input : graph.inputs()) {
    const Tensor& tensor = tensors.emplace_back(input.dtype(), evaluate(input.shape(), bindings));
    for (int64_t index = 0; index < tensor.count(); ++index) {
      const auto drawn = static_cast<double>(random() % 2048);
      tensor.set_number(index, is_float(tensor.dtype()) ? (drawn - 1023.5) / 1024 : std::fmod(drawn, 2));
    }
  }
  return tensors;
}

/// Each element may be off by `tolerance` times the largest expected one, or times 1 if that is more.
inline ::testing::AssertionResult are_close(const std::vector<Tensor>& found, const std::vector<Tensor>& expected,
                                            double tolerance) {
  if (found.size() != expected.size()) return ::testing::AssertionFailure() << found.size() << " outputs";
  for (size_t output = 0; output < found.size(); ++output) {
    const Tensor& a = found[output];
    const Tensor& b = expected[output];
    if (a.type() != b.type()) return ::testing::AssertionFailure() << text("{}, not {}", a.type(), b.type());
    double scale = 1;
    for (int64_t i = 0; i < b.count(); ++i)
      scale = std::max(scale, std::isfinite(b.number(i)) ? std::abs(b.number(i)) : 0);
    for (int64_t i = 0; i < b.count(); ++i) {
      if (a.number(i) == b.number(i) || std::abs(a.number(i) - b.number(i)) <= tolerance * scale) continue;
      return ::testing::AssertionFailure()
             << text("element {} of output {} is {}, not {}", i, output, a.number(i), b.number(i));
    }
  }
  return ::testing::AssertionSuccess();
}

inline void expect_same_results(const Graph& changed, const Graph& original, double tolerance = 1e-5) {
  const std::vector<Tensor> inputs = random_inputs(original, 1);
  EXPECT_TRUE(are_close(reference::evaluate(changed, inputs), reference::evaluate(original, inputs), tolerance))
      << to_string(changed);
}

inline double tolerance_of(Precision precision) { return precision == Precision::model ? 1e-5 : 4e-3; }

/// `before` must optimise to `after`, and keep its results.
inline void expect_optimized(const std::string& before, const std::string& after,
                             Precision precision = Precision::model) {
  const GraphPtr original = parse_graph(before);
  const GraphPtr optimized = optimize(*original, precision, {});
  EXPECT_EQ(to_string(*optimized), to_string(*parse_graph(after)));
  expect_same_results(*optimized, *original, tolerance_of(precision));
}

inline void expect_unchanged(const std::string& graph) { expect_optimized(graph, graph); }

}  // namespace ingot::testing
