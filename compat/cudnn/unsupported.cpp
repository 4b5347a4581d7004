// Programs that can also train link these even when they only infer. The caller removes its own arguments in every
// calling convention of a 64-bit Linux, so they need not be declared.
#include "call.hpp"

#define INGOT_UNSUPPORTED(function)                                                                      \
  extern "C" [[gnu::visibility("default")]] cudnnStatus_t function() {                                   \
    return INGOT_CALL() { ingot::cudnn::require_support(false, "libingot_cudnn does not provide it"); }; \
  }

INGOT_UNSUPPORTED(cudnnActivationBackward)
INGOT_UNSUPPORTED(cudnnPoolingBackward)
INGOT_UNSUPPORTED(cudnnSoftmaxBackward)
INGOT_UNSUPPORTED(cudnnConvolutionBackwardBias)
INGOT_UNSUPPORTED(cudnnConvolutionBackwardData)
INGOT_UNSUPPORTED(cudnnConvolutionBackwardFilter)
INGOT_UNSUPPORTED(cudnnFindConvolutionBackwardDataAlgorithm)
INGOT_UNSUPPORTED(cudnnFindConvolutionBackwardDataAlgorithmEx)
INGOT_UNSUPPORTED(cudnnFindConvolutionBackwardFilterAlgorithm)
INGOT_UNSUPPORTED(cudnnFindConvolutionBackwardFilterAlgorithmEx)
INGOT_UNSUPPORTED(cudnnGetConvolutionBackwardDataAlgorithmMaxCount)
INGOT_UNSUPPORTED(cudnnGetConvolutionBackwardDataAlgorithm_v7)
INGOT_UNSUPPORTED(cudnnGetConvolutionBackwardDataWorkspaceSize)
INGOT_UNSUPPORTED(cudnnGetConvolutionBackwardFilterAlgorithmMaxCount)
INGOT_UNSUPPORTED(cudnnGetConvolutionBackwardFilterAlgorithm_v7)
INGOT_UNSUPPORTED(cudnnGetConvolutionBackwardFilterWorkspaceSize)
