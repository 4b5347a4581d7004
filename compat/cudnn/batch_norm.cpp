#include "activation.hpp"
#include "call.hpp"
#include "handle.hpp"

using namespace ingot::cudnn;

namespace {

Ints parameter_sizes(const Layout& x, cudnnBatchNormMode_t mode) {
  require(x.rank() > 0, "the descriptor of x has not been set");
  Ints sizes = x.sizes;
  sizes[0] = 1;
  if (valid(mode) != CUDNN_BATCHNORM_PER_ACTIVATION) std::fill(sizes.begin() + 2, sizes.end(), 1);
  return sizes;
}

/// Whether two pointers that go together were given.
bool are_both_given(const void* first, const void* second, const char* names) {
  require((first == nullptr) == (second == nullptr), names, " must be given together, or not at all");
  return first != nullptr;
}

/// What the Ex calls do after normalising: add z, then activate.
struct Fusion {
  Fusion(cudnnBatchNormOps_t ops, cudnnActivationDescriptor_t activationDesc)
      : adds(valid(ops) == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION) {
    if (ops == CUDNN_BATCHNORM_OPS_BN) return;
    relu = &INGOT_GIVEN(activationDesc);
    require_support(relu->mode == CUDNN_ACTIVATION_RELU, "only ReLU can follow a batch normalisation");
  }

  bool adds = false;
  const cudnnActivationStruct* relu = nullptr;
};

/// The formula of one call, from its input on. Statistics are in FP32.
class BatchNorm {
 public:
  BatchNorm(cudnnBatchNormMode_t mode, const Operand& x, cudnnTensorDescriptor_t parameterDesc, double epsilon)
      : input_(x), parameters_(&INGOT_GIVEN(parameterDesc)), epsilon_(epsilon), x_(formula.read(x)) {
    const Ints sizes = parameter_sizes(*x.layout, mode);
    require(parameters_->sizes == sizes, "the parameters must be ", sizes, ", but are ", parameters_->sizes);
    require(parameters_->type == CUDNN_DATA_FLOAT, "the parameters must be FLOAT, but are ",
            name_of(parameters_->type));
    require(epsilon >= CUDNN_BN_MIN_EPSILON, "epsilon must not be negative, but is ", epsilon);
    count_ = static_cast<double>(product(x.layout->sizes)) / static_cast<double>(product(sizes));
    for (int axis = 0; axis < std::ssize(sizes); ++axis) {
      if (axis == 0 || (axis > 1 && mode != CUDNN_BATCHNORM_PER_ACTIVATION)) axes_.push_back(axis);
    }
  }

  Operand parameter(const void* data, const char* name) const { return {parameters_, data, name}; }
  Term read_parameter(const void* data, const char* name) { return formula.read(parameter(data, name)); }

  /// Checks that an operand has the input's sizes.
  const Operand& like_input(const Operand& operand) const {
    require_same_sizes(operand, input_);
    return operand;
  }

  Term sum(Term term) { return apply("ReduceSum", {term, formula.integers(axes_)}); }
  Term per_element(Term total) const { return total * (1 / count_); }
  Term mean() { return per_element(sum(x_)); }
  Term variance(Term mean) { return per_element(sum((x_ - mean) * (x_ - mean))); }
  Term unbiased(Term variance) const { return variance * (count_ / std::max(count_ - 1, 1.0)); }
  Term inverse_deviation(Term variance) const { return apply("Reciprocal", {apply("Sqrt", {variance + epsilon_})}); }
  Term standardized(Term mean, Term inverse_deviation) const { return (x_ - mean) * inverse_deviation; }

  Term normalized(Term mean, Term inverse_deviation, const void* scale, const void* bias) {
    const Term scaled = standardized(mean, inverse_deviation) * read_parameter(scale, "bnScale");
    return scaled + read_parameter(bias, "bnBias");
  }

  Formula formula;

 private:
  Operand input_;
  const Layout* parameters_;
  double epsilon_;
  Term x_;
  double count_ = 0;
  Ints axes_;
};

/// Where training leaves a batch's statistics. Either pair may be null.
struct Statistics {
  double average_factor;
  void* running_mean;
  void* running_variance;
  void* saved_mean;
  void* saved_inverse_deviation;
};

/// Returns the normalised input.
Term train(BatchNorm& norm, const void* scale, const void* bias, const Statistics& statistics) {
  const Term mean = norm.mean();
  const Term variance = norm.variance(mean);
  const Term inverse_deviation = norm.inverse_deviation(variance);
  if (are_both_given(statistics.running_mean, statistics.running_variance, "the running mean and variance")) {
    const Blend average = {static_cast<float>(statistics.average_factor),
                           static_cast<float>(1 - statistics.average_factor)};
    norm.formula.write(mean, norm.parameter(statistics.running_mean, "resultRunningMean"), average);
    norm.formula.write(norm.unbiased(variance), norm.parameter(statistics.running_variance, "resultRunningVariance"),
                       average);
  }
  if (are_both_given(statistics.saved_mean, statistics.saved_inverse_deviation,
                     "the saved mean and inverse variance")) {
    norm.formula.write(mean, norm.parameter(statistics.saved_mean, "resultSaveMean"));
    norm.formula.write(inverse_deviation, norm.parameter(statistics.saved_inverse_deviation, "resultSaveInvVariance"));
  }
  return norm.normalized(mean, inverse_deviation, scale, bias);
}

struct Gradients {
  Operand input;
  Blend input_blend;
  void* scale;
  void* bias;
  Blend parameter_blend;
};

/// `incoming` is the gradient of the normalised input. Without saved statistics, they are computed again.
void propagate(BatchNorm& norm, Term incoming, const void* scale, const void* saved_mean,
               const void* saved_inverse_deviation, const Gradients& gradients) {
  const bool is_saved = are_both_given(saved_mean, saved_inverse_deviation, "savedMean and savedInvVariance");
  const Term mean = is_saved ? norm.read_parameter(saved_mean, "savedMean") : norm.mean();
  const Term inverse_deviation = is_saved ? norm.read_parameter(saved_inverse_deviation, "savedInvVariance")
                                          : norm.inverse_deviation(norm.variance(mean));
  const Term standardized = norm.standardized(mean, inverse_deviation);
  const Term of_bias = norm.sum(incoming);
  const Term of_scale = norm.sum(incoming * standardized);
  const Term gain = norm.read_parameter(scale, "bnScale") * inverse_deviation;
  const Term of_input = gain * (incoming - norm.per_element(of_bias) - standardized * norm.per_element(of_scale));
  norm.formula.write(of_input, norm.like_input(gradients.input), gradients.input_blend);
  norm.formula.write(of_scale, norm.parameter(gradients.scale, "dBnScale"), gradients.parameter_blend);
  norm.formula.write(of_bias, norm.parameter(gradients.bias, "dBnBias"), gradients.parameter_blend);
}

void answer_size_query(cudnnHandle_t handle, cudnnBatchNormMode_t mode, const Fusion& /*checked*/,
                       cudnnTensorDescriptor_t xDesc, size_t* sizeInBytes) {
  INGOT_GIVEN(handle);
  valid(mode);
  require_computable(INGOT_GIVEN(xDesc), "x");
  INGOT_GIVEN(sizeInBytes) = 0;
}

}  // namespace

cudnnStatus_t cudnnDeriveBNTensorDescriptor(cudnnTensorDescriptor_t derivedBnDesc, cudnnTensorDescriptor_t xDesc,
                                            cudnnBatchNormMode_t mode) {
  return INGOT_CALL(xDesc, mode) {
    const Ints sizes = parameter_sizes(INGOT_GIVEN(xDesc), mode);
    const cudnnDataType_t type = xDesc->type == CUDNN_DATA_DOUBLE ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
    INGOT_GIVEN(derivedBnDesc) = {Layout::packed(type, CUDNN_TENSOR_NCHW, sizes)};
  };
}

cudnnStatus_t cudnnBatchNormalizationForwardInference(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha, const void* beta, cudnnTensorDescriptor_t xDesc,
    const void* x, cudnnTensorDescriptor_t yDesc, void* y, cudnnTensorDescriptor_t bnDesc, const void* bnScale,
    const void* bnBias, const void* estimatedMean, const void* estimatedVariance, double epsilon) {
  return INGOT_CALL(handle, mode, alpha, beta, xDesc, x, yDesc, y, bnDesc, bnScale, bnBias, estimatedMean,
                    estimatedVariance, epsilon) {
    BatchNorm norm(mode, INGOT_OPERAND(xDesc, x), bnDesc, epsilon);
    const Term mean = norm.read_parameter(estimatedMean, "estimatedMean");
    const Term variance = norm.read_parameter(estimatedVariance, "estimatedVariance");
    const Term result = norm.normalized(mean, norm.inverse_deviation(variance), bnScale, bnBias);
    norm.formula.write(result, norm.like_input(INGOT_OPERAND(yDesc, y)), blend_of(alpha, beta));
    INGOT_GIVEN(handle).run(norm.formula);
  };
}

cudnnStatus_t cudnnBatchNormalizationForwardTraining(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha, const void* beta, cudnnTensorDescriptor_t xDesc,
    const void* x, cudnnTensorDescriptor_t yDesc, void* y, cudnnTensorDescriptor_t bnDesc, const void* bnScale,
    const void* bnBias, double exponentialAverageFactor, void* resultRunningMean, void* resultRunningVariance,
    double epsilon, void* resultSaveMean, void* resultSaveInvVariance) {
  return INGOT_CALL(handle, mode, alpha, beta, xDesc, x, yDesc, y, bnDesc, bnScale, bnBias, exponentialAverageFactor,
                    resultRunningMean, resultRunningVariance, epsilon, resultSaveMean, resultSaveInvVariance) {
    BatchNorm norm(mode, INGOT_OPERAND(xDesc, x), bnDesc, epsilon);
    const Term result = train(
        norm, bnScale, bnBias,
        {exponentialAverageFactor, resultRunningMean, resultRunningVariance, resultSaveMean, resultSaveInvVariance});
    norm.formula.write(result, norm.like_input(INGOT_OPERAND(yDesc, y)), blend_of(alpha, beta));
    INGOT_GIVEN(handle).run(norm.formula);
  };
}

cudnnStatus_t cudnnBatchNormalizationForwardTrainingEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t bnOps, const void* alpha, const void* beta,
    cudnnTensorDescriptor_t xDesc, const void* x, cudnnTensorDescriptor_t zDesc, const void* z,
    cudnnTensorDescriptor_t yDesc, void* y, cudnnTensorDescriptor_t bnDesc, const void* bnScale, const void* bnBias,
    double exponentialAverageFactor, void* resultRunningMean, void* resultRunningVariance, double epsilon,
    void* resultSaveMean, void* resultSaveInvVariance, cudnnActivationDescriptor_t activationDesc, void* workSpace,
    size_t workSpaceSizeInBytes, void* reserveSpace, size_t reserveSpaceSizeInBytes) {
  return INGOT_CALL(handle, mode, bnOps, alpha, beta, xDesc, x, zDesc, z, yDesc, y, bnDesc, bnScale, bnBias,
                    exponentialAverageFactor, resultRunningMean, resultRunningVariance, epsilon, resultSaveMean,
                    resultSaveInvVariance, activationDesc, workSpace, workSpaceSizeInBytes, reserveSpace,
                    reserveSpaceSizeInBytes) {
    const Fusion fusion(bnOps, activationDesc);
    BatchNorm norm(mode, INGOT_OPERAND(xDesc, x), bnDesc, epsilon);
    Term result = train(
        norm, bnScale, bnBias,
        {exponentialAverageFactor, resultRunningMean, resultRunningVariance, resultSaveMean, resultSaveInvVariance});
    if (fusion.adds) result = result + norm.formula.read(norm.like_input(INGOT_OPERAND(zDesc, z)));
    if (fusion.relu != nullptr) result = activated(result, *fusion.relu);
    norm.formula.write(result, norm.like_input(INGOT_OPERAND(yDesc, y)), blend_of(alpha, beta));
    INGOT_GIVEN(handle).run(norm.formula);
  };
}

cudnnStatus_t cudnnBatchNormalizationBackward(cudnnHandle_t handle, cudnnBatchNormMode_t mode,
                                              const void* alphaDataDiff, const void* betaDataDiff,
                                              const void* alphaParamDiff, const void* betaParamDiff,
                                              cudnnTensorDescriptor_t xDesc, const void* x,
                                              cudnnTensorDescriptor_t dyDesc, const void* dy,
                                              cudnnTensorDescriptor_t dxDesc, void* dx, cudnnTensorDescriptor_t bnDesc,
                                              const void* bnScale, void* dBnScale, void* dBnBias, double epsilon,
                                              const void* savedMean, const void* savedInvVariance) {
  return INGOT_CALL(handle, mode, alphaDataDiff, betaDataDiff, alphaParamDiff, betaParamDiff, xDesc, x, dyDesc, dy,
                    dxDesc, dx, bnDesc, bnScale, dBnScale, dBnBias, epsilon, savedMean, savedInvVariance) {
    BatchNorm norm(mode, INGOT_OPERAND(xDesc, x), bnDesc, epsilon);
    const Term incoming = norm.formula.read(norm.like_input(INGOT_OPERAND(dyDesc, dy)));
    propagate(norm, incoming, bnScale, savedMean, savedInvVariance,
              {INGOT_OPERAND(dxDesc, dx), blend_of(alphaDataDiff, betaDataDiff), dBnScale, dBnBias,
               blend_of(alphaParamDiff, betaParamDiff)});
    INGOT_GIVEN(handle).run(norm.formula);
  };
}

cudnnStatus_t cudnnBatchNormalizationBackwardEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t bnOps, const void* alphaDataDiff,
    const void* betaDataDiff, const void* alphaParamDiff, const void* betaParamDiff, cudnnTensorDescriptor_t xDesc,
    const void* x, cudnnTensorDescriptor_t yDesc, const void* y, cudnnTensorDescriptor_t dyDesc, const void* dy,
    cudnnTensorDescriptor_t dzDesc, void* dz, cudnnTensorDescriptor_t dxDesc, void* dx, cudnnTensorDescriptor_t bnDesc,
    const void* bnScale, const void* bnBias, void* dBnScale, void* dBnBias, double epsilon, const void* savedMean,
    const void* savedInvVariance, cudnnActivationDescriptor_t activationDesc, void* workSpace,
    size_t workSpaceSizeInBytes, void* reserveSpace, size_t reserveSpaceSizeInBytes) {
  return INGOT_CALL(handle, mode, bnOps, alphaDataDiff, betaDataDiff, alphaParamDiff, betaParamDiff, xDesc, x, yDesc, y,
                    dyDesc, dy, dzDesc, dz, dxDesc, dx, bnDesc, bnScale, bnBias, dBnScale, dBnBias, epsilon, savedMean,
                    savedInvVariance, activationDesc, workSpace, workSpaceSizeInBytes, reserveSpace,
                    reserveSpaceSizeInBytes) {
    const Fusion fusion(bnOps, activationDesc);
    BatchNorm norm(mode, INGOT_OPERAND(xDesc, x), bnDesc, epsilon);
    Formula& formula = norm.formula;
    Term incoming = formula.read(norm.like_input(INGOT_OPERAND(dyDesc, dy)));
    if (fusion.relu != nullptr) {
      const Term zero = formula.number(0);
      const Term output = formula.read(norm.like_input(INGOT_OPERAND(yDesc, y)));
      incoming = apply("Where", {apply("Less", {zero, output}), incoming, zero});
    }
    if (fusion.adds) formula.write(incoming, norm.like_input(INGOT_OPERAND(dzDesc, dz)));
    propagate(norm, incoming, bnScale, savedMean, savedInvVariance,
              {INGOT_OPERAND(dxDesc, dx), blend_of(alphaDataDiff, betaDataDiff), dBnScale, dBnBias,
               blend_of(alphaParamDiff, betaParamDiff)});
    INGOT_GIVEN(handle).run(formula);
  };
}

cudnnStatus_t cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t bnOps, cudnnTensorDescriptor_t xDesc,
    cudnnTensorDescriptor_t zDesc, cudnnTensorDescriptor_t yDesc, cudnnTensorDescriptor_t bnDesc,
    cudnnActivationDescriptor_t activationDesc, size_t* sizeInBytes) {
  return INGOT_CALL(handle, mode, bnOps, xDesc, zDesc, yDesc, bnDesc, activationDesc) {
    answer_size_query(handle, mode, {bnOps, activationDesc}, xDesc, sizeInBytes);
  };
}

cudnnStatus_t cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t bnOps, cudnnTensorDescriptor_t xDesc,
    cudnnTensorDescriptor_t yDesc, cudnnTensorDescriptor_t dyDesc, cudnnTensorDescriptor_t dzDesc,
    cudnnTensorDescriptor_t dxDesc, cudnnTensorDescriptor_t bnDesc, cudnnActivationDescriptor_t activationDesc,
    size_t* sizeInBytes) {
  return INGOT_CALL(handle, mode, bnOps, xDesc, yDesc, dyDesc, dzDesc, dxDesc, bnDesc, activationDesc) {
    answer_size_query(handle, mode, {bnOps, activationDesc}, xDesc, sizeInBytes);
  };
}

cudnnStatus_t cudnnGetBatchNormalizationTrainingExReserveSpaceSize(cudnnHandle_t handle, cudnnBatchNormMode_t mode,
                                                                   cudnnBatchNormOps_t bnOps,
                                                                   cudnnActivationDescriptor_t activationDesc,
                                                                   cudnnTensorDescriptor_t xDesc, size_t* sizeInBytes) {
  return INGOT_CALL(handle, mode, bnOps, activationDesc, xDesc) {
    answer_size_query(handle, mode, {bnOps, activationDesc}, xDesc, sizeInBytes);
  };
}
