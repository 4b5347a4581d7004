// The layers without weights.
#include <limits>

#include "activation.hpp"
#include "call.hpp"
#include "handle.hpp"

using namespace ingot::cudnn;

namespace {

/// A comparison with NaN is false, so its direction decides whether NaN gets through.
Term rectified(Term x, cudnnNanPropagation_t nans) {
  const Term zero = x.formula->number(0);
  return nans == CUDNN_PROPAGATE_NAN ? apply("Where", {apply("Less", {x, zero}), zero, x})
                                     : apply("Where", {apply("Less", {zero, x}), x, zero});
}

/// As in cuDNN, the output may be larger or smaller than the window makes it: the padding at the far end follows.
Term pooled(Formula& formula, const cudnnPoolingStruct& pooling, const Operand& x, const Operand& y) {
  const Ints& input = x.layout->sizes;
  const Ints& output = y.layout->sizes;
  const size_t axes = pooling.window.size();
  require(axes > 0 && input.size() == axes + 2 && output.size() == axes + 2 && input[0] == output[0] &&
              input[1] == output[1],
          "the window ", pooling.window, " cannot pool ", input, " into ", output);
  require(x.layout->type == y.layout->type, "x and y must have one type");
  require_support(std::ranges::min(pooling.pads) >= 0, "the padding ", pooling.pads, " must not be negative");

  Ints pads = pooling.pads;
  bool is_cropped = false;
  for (size_t axis = 0; axis < axes; ++axis) {
    const int64_t reach = (output[axis + 2] - 1) * pooling.strides[axis] + pooling.window[axis] - pooling.pads[axis];
    pads.push_back(std::max<int64_t>(reach - input[axis + 2], 0));
    is_cropped |= input[axis + 2] - reach >= pooling.strides[axis];
  }
  std::vector<Setting> settings = {{"kernel_shape", pooling.window}, {"strides", pooling.strides}, {"pads", pads}};

  Term result;
  if (pooling.mode == CUDNN_POOLING_MAX || pooling.mode == CUDNN_POOLING_MAX_DETERMINISTIC) {
    Term candidates = formula.read_stored(x);
    if (pooling.nans == CUDNN_NOT_PROPAGATE_NAN) {
      const Term least = apply("CastLike", {formula.number(-std::numeric_limits<double>::infinity()), candidates});
      candidates = apply("Where", {apply("IsNaN", {candidates}), least, candidates});
    }
    result = apply("MaxPool", {candidates}, settings);
  } else {
    settings.emplace_back("count_include_pad", pooling.mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING);
    result = apply("AveragePool", {formula.read_stored(x)}, settings);
  }
  return widened(is_cropped ? slice(result, Ints(axes, 0), Ints(output.begin() + 2, output.end()), 1) : result);
}

/// Runs a function of one tensor that keeps its sizes.
template <typename Function>
void map_tensor(cudnnHandle_t handle, const Operand& x, const Operand& y, Blend blend, const Function& function) {
  require_same_sizes(x, y);
  Formula formula;
  formula.write(function(formula.read(x)), y, blend);
  INGOT_GIVEN(handle).run(formula);
}

}  // namespace

Term ingot::cudnn::activated(Term x, const cudnnActivationStruct& activation) {
  switch (activation.mode) {
    case CUDNN_ACTIVATION_SIGMOID: return apply("Sigmoid", {x});
    case CUDNN_ACTIVATION_RELU: return rectified(x, activation.nans);
    case CUDNN_ACTIVATION_TANH: return apply("Tanh", {x});
    case CUDNN_ACTIVATION_CLIPPED_RELU:
      return apply("Min", {rectified(x, activation.nans), x.formula->number(activation.coefficient)});
    case CUDNN_ACTIVATION_ELU:
      return apply("Where", {apply("Less", {x.formula->number(0), x}), x, apply("Elu", {x}) * activation.coefficient});
    case CUDNN_ACTIVATION_SWISH: return x * apply("Sigmoid", {x * activation.swish_beta});
    case CUDNN_ACTIVATION_IDENTITY: break;
  }
  return x;
}

cudnnStatus_t cudnnAddTensor(cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t aDesc, const void* A,
                             const void* beta, cudnnTensorDescriptor_t cDesc, void* C) {
  return INGOT_CALL(handle, alpha, aDesc, A, beta, cDesc, C) {
    const Operand addend = INGOT_OPERAND(aDesc, A);
    const Operand sum = INGOT_OPERAND(cDesc, C);
    require_broadcast(addend, sum);
    Formula formula;
    formula.write(apply("Expand", {formula.read(addend), formula.integers(cDesc->sizes)}), sum, blend_of(alpha, beta));
    INGOT_GIVEN(handle).run(formula);
  };
}

cudnnStatus_t cudnnTransformTensor(cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t xDesc,
                                   const void* x, const void* beta, cudnnTensorDescriptor_t yDesc, void* y) {
  return INGOT_CALL(handle, alpha, xDesc, x, beta, yDesc, y) {
    map_tensor(handle, INGOT_OPERAND(xDesc, x), INGOT_OPERAND(yDesc, y), blend_of(alpha, beta), std::identity());
  };
}

cudnnStatus_t cudnnActivationForward(cudnnHandle_t handle, cudnnActivationDescriptor_t activationDesc,
                                     const void* alpha, cudnnTensorDescriptor_t xDesc, const void* x, const void* beta,
                                     cudnnTensorDescriptor_t yDesc, void* y) {
  return INGOT_CALL(handle, activationDesc, alpha, xDesc, x, beta, yDesc, y) {
    map_tensor(handle, INGOT_OPERAND(xDesc, x), INGOT_OPERAND(yDesc, y), blend_of(alpha, beta),
               [&](Term input) { return activated(input, INGOT_GIVEN(activationDesc)); });
  };
}

cudnnStatus_t cudnnSoftmaxForward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algo, cudnnSoftmaxMode_t mode,
                                  const void* alpha, cudnnTensorDescriptor_t xDesc, const void* x, const void* beta,
                                  cudnnTensorDescriptor_t yDesc, void* y) {
  return INGOT_CALL(handle, algo, mode, alpha, xDesc, x, beta, yDesc, y) {
    const std::string_view op = valid(algo) == CUDNN_SOFTMAX_LOG ? "LogSoftmax" : "Softmax";
    map_tensor(handle, INGOT_OPERAND(xDesc, x), INGOT_OPERAND(yDesc, y), blend_of(alpha, beta), [&](Term input) {
      if (valid(mode) == CUDNN_SOFTMAX_MODE_CHANNEL) return apply(op, {input}, {{"axis", 1}});
      const Term samples = apply(op, {apply("Flatten", {input})}, {{"axis", 1}});
      return apply("Reshape", {samples, input.formula->integers(xDesc->sizes)});
    });
  };
}

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t handle, cudnnPoolingDescriptor_t poolingDesc, const void* alpha,
                                  cudnnTensorDescriptor_t xDesc, const void* x, const void* beta,
                                  cudnnTensorDescriptor_t yDesc, void* y) {
  return INGOT_CALL(handle, poolingDesc, alpha, xDesc, x, beta, yDesc, y) {
    const Operand output = INGOT_OPERAND(yDesc, y);
    Formula formula;
    formula.write(pooled(formula, INGOT_GIVEN(poolingDesc), INGOT_OPERAND(xDesc, x), output), output,
                  blend_of(alpha, beta));
    INGOT_GIVEN(handle).run(formula);
  };
}
