#pragma once

#include <vector>

#include "cuda/toolchain/architecture.hpp"
#include "graph/view.hpp"
#include "plan/backend.hpp"

namespace ingot::cuda {

/// The problem that tactics are asked about: the body of a Fused op, on an architecture, at a likely size.
struct Job {
  const Task& task;
  const Graph& body;
  /// It is null if the body has only elementwise and movement ops.
  const Node* anchor;
  const Architecture& architecture;
  const Bindings& hint;
  /// For one part of a larger job, this says which of the routine's operands each of its inputs and outputs is.
  std::vector<int> operands;
  /// It goes into the kernels' names. It is mostly empty, so that layers can share kernels.
  std::string label;

  Job(const Task& fused, const Architecture& target, const Bindings& likely);

  template <OpStruct T>
  const T* anchor_as() const {
    return anchor != nullptr ? anchor->op.as<T>() : nullptr;
  }

  /// All have the same number of elements, and element i of each is computed together.
  Values outputs() const;
  Value output() const { return body.outputs().front().value; }
  int64_t likely(const Dim& size) const { return size.evaluate(hint); }

  /// Operands are numbered as a Routine numbers them.
  int operand_of(Value input) const;
  int output_operand(int index = 0) const { return in_routine(static_cast<int>(body.inputs().size()) + index); }
  int scratch_operand() const { return output_operand(static_cast<int>(body.outputs().size())); }

  /// Gives an operand of the anchor that is read straight from memory.
  View view(size_t anchor_operand) const;
  /// Gives one that may be several views side by side, along its last axis.
  std::vector<View> parts(size_t anchor_operand) const;
  /// Whether every input that `value` follows from is fixed when the engine is loaded.
  bool is_fixed(Value value) const;

 private:
  int in_routine(int operand) const { return operands.empty() ? operand : operands.at(operand); }
};

int bytes_of(DType dtype);

/// Gives the largest power of two, up to `most`, that is known to divide all of `sizes`.
int common_width(const Shape& sizes, int most);

/// Gives the most elements that can be loaded at once along the last axis of a view.
int load_width(const View& view);

}  // namespace ingot::cuda
