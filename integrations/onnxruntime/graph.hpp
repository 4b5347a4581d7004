// onnxruntime's graphs and tensors, as plain values.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onnxruntime/host.hpp"

namespace ingot::integrations::ort {

using Nodes = std::vector<const OrtNode*>;
/// Null stands for an optional one that is left out.
using Values = std::vector<const OrtValueInfo*>;

struct TensorType {
  DataType element = 0;
  /// Nothing if the rank is not known.
  std::optional<Shape> shape;
  /// One for each size, and empty for a size that has none.
  std::vector<std::string> size_names;
};

/// The elements stay onnxruntime's, and may be on a GPU.
struct TensorView {
  DataType element = 0;
  Shape shape;
  const void* data = nullptr;
};

/// In an order in which they can run.
Nodes nodes_of(const OrtGraph* graph);
Values inputs_of(const OrtNode* node);
Values outputs_of(const OrtNode* node);
/// The inputs that are there, and what the node's subgraphs take from outside.
Values operands_of(const OrtNode* node);
/// The outputs that are there.
Values results_of(const OrtNode* node);
/// As `node "conv1" (Conv)`.
std::string describe(const OrtNode* node);

std::string name_of(const OrtValueInfo* value);
bool is_constant(const OrtValueInfo* value);
/// Nothing for a sequence, a map or an optional.
std::optional<TensorType> type_of(const OrtValueInfo* value);

TensorView view_of(const OrtValue* tensor);

/// Of a node that is running. An output is allocated when it is first asked for, unless the caller has bound it.
const OrtValue* input_of(const OrtKernelContext* call, size_t index);
OrtValue* output_of(OrtKernelContext* call, size_t index, const Shape& shape);

}  // namespace ingot::integrations::ort
