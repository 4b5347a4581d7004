#pragma once

#include "network/lowering.hpp"

namespace nvinfer1::library {

struct LayerKind {
  LayerType type;
  /// As in the names that TensorRT gives to layers.
  const char* name;
  std::unique_ptr<ILayer> (*make)();
  Values (*lower)(Step&);
  int outputs = 1;
};

const LayerKind& kind_of(LayerType type);

// In window_layers.cpp.
Values convolution(Step& step, const IConvolutionLayer& layer);
Values deconvolution(Step& step, const IDeconvolutionLayer& layer);
Values pooling(Step& step, const IPoolingLayer& layer);
Values local_response(Step& step, const ILRNLayer& layer);
Values resize(Step& step, const IResizeLayer& layer);
Values grid_sample(Step& step, const IGridSampleLayer& layer);

// In arithmetic_layers.cpp.
Values activation(Step& step, const IActivationLayer& layer);
Values parametric_relu(Step& step, const IParametricReLULayer& layer);
Values unary(Step& step, const IUnaryLayer& layer);
Values elementwise(Step& step, const IElementWiseLayer& layer);
Values selection(Step& step, const ISelectLayer& layer);
Values scale(Step& step, const IScaleLayer& layer);
Values identity(Step& step, const IIdentityLayer& layer);
Values conversion(Step& step, const ICastLayer& layer);
Values quantize(Step& step, const IQuantizeLayer& layer);
Values dequantize(Step& step, const IDequantizeLayer& layer);
Values fully_connected(Step& step, const IFullyConnectedLayer& layer);
Values matrix_multiply(Step& step, const IMatrixMultiplyLayer& layer);
Values softmax(Step& step, const ISoftMaxLayer& layer);
Values normalization(Step& step, const INormalizationLayer& layer);
Values reduce(Step& step, const IReduceLayer& layer);
Values top_k(Step& step, const ITopKLayer& layer);

// In movement_layers.cpp.
Values constant(Step& step, const IConstantLayer& layer);
Values shape(Step& step, const IShapeLayer& layer);
Values shuffle(Step& step, const IShuffleLayer& layer);
Values concatenation(Step& step, const IConcatenationLayer& layer);
Values padding(Step& step, const IPaddingLayer& layer);
Values slice(Step& step, const ISliceLayer& layer);
Values gather(Step& step, const IGatherLayer& layer);
Values one_hot(Step& step, const IOneHotLayer& layer);

// In tensor_layers.cpp.
Values fill(Step& step, const IFillLayer& layer);
Values scatter(Step& step, const IScatterLayer& layer);
Values non_zero(Step& step, const INonZeroLayer& layer);
Values suppression(Step& step, const INMSLayer& layer);
Values reverse_sequence(Step& step, const IReverseSequenceLayer& layer);
Values squeeze(Step& step, const ISqueezeLayer& layer);
Values unsqueeze(Step& step, const IUnsqueezeLayer& layer);
Values ragged_softmax(Step& step, const IRaggedSoftMaxLayer& layer);
Values cumulative(Step& step, const ICumulativeLayer& layer);
Values einsum(Step& step, const IEinsumLayer& layer);
Values rotary_embedding(Step& step, const IRotaryEmbeddingLayer& layer);
Values attention(Step& step, const IAttention& layer);
Values cache_update(Step& step, const IKVCacheUpdateLayer& layer);

// In control_layers.cpp.
Values trip_number(Step& step);
Values recurrence(Step& step, const IRecurrenceLayer& layer);
Values iterator(Step& step, const IIteratorLayer& layer);
Values whole_loop(Step& step);
Values loop_output(Step& step, const ILoopOutputLayer& layer);
Values conditional_input(Step& step, const IIfConditionalInputLayer& layer);
Values whole_conditional(Step& step);
Values conditional_output(Step& step, const IIfConditionalOutputLayer& layer);
Values assertion(Step& step, const IAssertionLayer& layer);

}  // namespace nvinfer1::library
