#pragma once

#include "onnx/call.hpp"

// Indices that a model or its caller supplies. The core Gather clamps an index and the core Scatter skips one, which
// suits the indices that importers work out for themselves. For the model's own, ONNX asks for an error.
namespace ingot::onnx {

/// The same indices. One outside [-size, size) is refused: now if it is known, and otherwise by the run.
Value checked_indices(Call& in, Value indices, const Dim& size);

/// A Gather whose indices are checked.
Value checked_gather(Call& in, Value x, Value indices, int64_t axis);

/// The lengths of sequences, as i64. One that is negative or over `steps` is refused, by the index of its last step.
Value checked_lengths(Call& in, Value lengths, const Dim& steps);

/// The indices of an operator of the Gather or the Scatter family, which a network may allow to be out of range.
struct AxisIndices {
  Value indices;
  /// Whether each is in range. It is null if the others are refused.
  Value is_valid;

  AxisIndices(Call& in, Value given, const Dim& size);
};

/// Those of GatherElements and ScatterElements, as i64 and counted from the front.
AxisIndices element_indices(Call& in, Value x, Value indices, int64_t axis);

/// What the indices of GatherND and ScatterND choose from, as rows, and the number of the row that each chooses.
struct RowsByIndex {
  Value rows;
  Value numbers;
  /// As in AxisIndices.
  Value is_valid;

  RowsByIndex(Call& in, Value x, Value indices, int64_t batch_axes);
};

}  // namespace ingot::onnx
