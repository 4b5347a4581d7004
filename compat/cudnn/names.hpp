// The names of cuDNN's enumerators, for the log and for telling valid values from others.
#pragma once

#include <algorithm>
#include <string_view>

#include "refusal.hpp"

namespace ingot::cudnn {

/// The items of a list that the preprocessor has turned into text.
inline std::vector<std::string> split_list(std::string_view list) {
  std::vector<std::string> items;
  for (size_t start = 0, end = 0; start < list.size(); start = end + 2) {
    end = std::min(list.find(',', start), list.size());
    items.emplace_back(list.substr(start, end - start));
  }
  return items;
}

struct Enumeration {
  const char* type;
  std::vector<int> values;
  std::vector<std::string> names;

  /// Null if there is no such enumerator.
  const char* name_of(int value) const {
    const auto found = std::ranges::find(values, value);
    return found == values.end() ? nullptr : names[found - values.begin()].c_str();
  }
};

// The tables are never destroyed, since a program's own statics may call the library while it exits.
#define INGOT_ENUMERATION(Type, ...)                                                                  \
  inline const Enumeration& enumeration_of(Type) {                                                    \
    static const auto* const table = new Enumeration{#Type, {__VA_ARGS__}, split_list(#__VA_ARGS__)}; \
    return *table;                                                                                    \
  }

INGOT_ENUMERATION(libraryPropertyType, MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL)
INGOT_ENUMERATION(cudnnStatus_t, CUDNN_STATUS_SUCCESS, CUDNN_STATUS_NOT_INITIALIZED, CUDNN_STATUS_LICENSE_ERROR,
                  CUDNN_STATUS_BAD_PARAM, CUDNN_STATUS_INVALID_VALUE, CUDNN_STATUS_NOT_SUPPORTED,
                  CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH, CUDNN_STATUS_INTERNAL_ERROR,
                  CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED,
                  CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED,
                  CUDNN_STATUS_INTERNAL_ERROR_TEXTURE_CREATION_FAILED, CUDNN_STATUS_EXECUTION_FAILED)
INGOT_ENUMERATION(cudnnDataType_t, CUDNN_DATA_FLOAT, CUDNN_DATA_DOUBLE, CUDNN_DATA_HALF, CUDNN_DATA_INT8,
                  CUDNN_DATA_INT32, CUDNN_DATA_INT8x4, CUDNN_DATA_UINT8, CUDNN_DATA_UINT8x4, CUDNN_DATA_INT8x32,
                  CUDNN_DATA_BFLOAT16)
INGOT_ENUMERATION(cudnnTensorFormat_t, CUDNN_TENSOR_NCHW, CUDNN_TENSOR_NHWC, CUDNN_TENSOR_NCHW_VECT_C)
INGOT_ENUMERATION(cudnnNanPropagation_t, CUDNN_NOT_PROPAGATE_NAN, CUDNN_PROPAGATE_NAN)
INGOT_ENUMERATION(cudnnConvolutionMode_t, CUDNN_CONVOLUTION, CUDNN_CROSS_CORRELATION)
INGOT_ENUMERATION(cudnnMathType_t, CUDNN_DEFAULT_MATH, CUDNN_TENSOR_OP_MATH, CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION,
                  CUDNN_FMA_MATH)
INGOT_ENUMERATION(cudnnConvolutionFwdAlgo_t, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM,
                  CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, CUDNN_CONVOLUTION_FWD_ALGO_GEMM,
                  CUDNN_CONVOLUTION_FWD_ALGO_DIRECT, CUDNN_CONVOLUTION_FWD_ALGO_FFT,
                  CUDNN_CONVOLUTION_FWD_ALGO_FFT_TILING, CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD,
                  CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED)
INGOT_ENUMERATION(cudnnPoolingMode_t, CUDNN_POOLING_MAX, CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING,
                  CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING, CUDNN_POOLING_MAX_DETERMINISTIC)
INGOT_ENUMERATION(cudnnActivationMode_t, CUDNN_ACTIVATION_SIGMOID, CUDNN_ACTIVATION_RELU, CUDNN_ACTIVATION_TANH,
                  CUDNN_ACTIVATION_CLIPPED_RELU, CUDNN_ACTIVATION_ELU, CUDNN_ACTIVATION_IDENTITY,
                  CUDNN_ACTIVATION_SWISH)
INGOT_ENUMERATION(cudnnSoftmaxAlgorithm_t, CUDNN_SOFTMAX_FAST, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_LOG)
INGOT_ENUMERATION(cudnnSoftmaxMode_t, CUDNN_SOFTMAX_MODE_INSTANCE, CUDNN_SOFTMAX_MODE_CHANNEL)
INGOT_ENUMERATION(cudnnBatchNormMode_t, CUDNN_BATCHNORM_PER_ACTIVATION, CUDNN_BATCHNORM_SPATIAL,
                  CUDNN_BATCHNORM_SPATIAL_PERSISTENT)
INGOT_ENUMERATION(cudnnBatchNormOps_t, CUDNN_BATCHNORM_OPS_BN, CUDNN_BATCHNORM_OPS_BN_ACTIVATION,
                  CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION)

#undef INGOT_ENUMERATION

template <typename Enum>
Enum valid(Enum value) {
  const Enumeration& enumeration = enumeration_of(value);
  require(enumeration.name_of(value) != nullptr, static_cast<int>(value), " is no ", enumeration.type);
  return value;
}

template <typename Enum>
const char* name_of(Enum value) {
  const char* name = enumeration_of(value).name_of(value);
  return name != nullptr ? name : "UNKNOWN";
}

}  // namespace ingot::cudnn
