// What cuDNN's opaque descriptors hold. A descriptor that has not been set has no axes.
#pragma once

#include "layout.hpp"

struct cudnnTensorStruct : ingot::cudnn::Layout {};

struct cudnnFilterStruct : ingot::cudnn::Layout {
  cudnnTensorFormat_t format = CUDNN_TENSOR_NCHW;
};

struct cudnnConvolutionStruct {
  ingot::cudnn::Ints pads;
  ingot::cudnn::Ints strides;
  ingot::cudnn::Ints dilations;
  cudnnConvolutionMode_t mode = CUDNN_CONVOLUTION;
  cudnnDataType_t compute_type = CUDNN_DATA_FLOAT;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
  int groups = 1;

  ingot::cudnn::Ints output_sizes(const ingot::cudnn::Layout& x, const ingot::cudnn::Layout& filter) const;
};

struct cudnnPoolingStruct {
  cudnnPoolingMode_t mode = CUDNN_POOLING_MAX;
  cudnnNanPropagation_t nans = CUDNN_NOT_PROPAGATE_NAN;
  ingot::cudnn::Ints window;
  ingot::cudnn::Ints pads;
  ingot::cudnn::Ints strides;

  ingot::cudnn::Ints output_sizes(const ingot::cudnn::Layout& x) const;
};

struct cudnnActivationStruct {
  cudnnActivationMode_t mode = CUDNN_ACTIVATION_SIGMOID;
  cudnnNanPropagation_t nans = CUDNN_NOT_PROPAGATE_NAN;
  /// The ceiling of a clipped ReLU, or the scale of an ELU.
  double coefficient = 1;
  double swish_beta = 1;
};
