#pragma once

#include "graph/ops/elementwise.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/ordering.hpp"
#include "graph/ops/reductions.hpp"

// The reference's ops that make tensors from tensors. Floats are computed as doubles and rounded once.
namespace ingot::reference {

/// One run of an op, whose type rule has accepted the inputs.
struct Work {
  const std::vector<Tensor>& inputs;
  const Bindings& bindings;
  /// Of the first result.
  DType dtype;
  Ints shape;
};

Tensor compute(const ops::Elementwise& op, const Work& work);

Tensor compute(const ops::Transpose& op, const Work& work);
Tensor compute(const ops::Slice& op, const Work& work);
Tensor compute(const ops::Concat& op, const Work& work);
Tensor compute(const ops::Pad& op, const Work& work);
Tensor compute(const ops::Gather& op, const Work& work);

Tensor compute(const ops::Reduce& op, const Work& work);
Tensor compute(const ops::ArgReduce& op, const Work& work);
Tensor compute(const ops::Softmax& op, const Work& work);
Tensor compute(const ops::Normalize& op, const Work& work);

Tensor compute(const ops::MatMul& op, const Work& work);
Tensor compute(const ops::Conv& op, const Work& work);
Tensor compute(const ops::Pool& op, const Work& work);
Tensor compute(const ops::Attention& op, const Work& work);
std::vector<Tensor> compute(const ops::Recurrent& op, const Work& work);

Tensor compute(const ops::Scatter& op, const Work& work);
Tensor compute(const ops::Scan& op, const Work& work);
Tensor compute(const ops::Sort& op, const Work& work);
Tensor compute(const ops::NonMaxSuppression& op, const Work& work);

Tensor transposed(const Tensor& x, const Ints& order);
/// `x` is a scalar or has the rank of `shape`.
Tensor broadcasted(const Tensor& x, const Ints& shape);

}  // namespace ingot::reference
