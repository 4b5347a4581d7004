#pragma once

#include "onnx/scope.hpp"

namespace ingot::onnx {

/// Renames sizes of a model's inputs that share a name but need not be equal.
///
/// ONNX says that a name stands for one size, but onnxruntime does not check it, so published models call both the new
/// tokens and the cache "seq_len". Sizes that are known to be equal make for better kernels, so the names cannot just
/// be dropped. The model is therefore imported on trial with a symbol for each use of a name, and the uses that its
/// operators hold equal keep one name.
///
/// `offers` has, for each input, the value that the caller says it will have, if any.
void rename_reused_sizes(GraphDef& graph, const Opsets& opsets, const std::map<std::string, FunctionDef>& functions,
                         std::span<const std::optional<Tensor>> offers);

}  // namespace ingot::onnx
