#pragma once

#include "graph/tensor.hpp"

namespace ingot::onnx {

/// From the codes of QMoE as onnxruntime's CUDA kernels read them, which is CUTLASS's layout for mixed-input GEMMs on
/// sm_80, to u8[experts, outputs, inputs * bits / 8]. The work waits until something reads the result.
Tensor without_cuda_layout(const Tensor& codes, int64_t outputs, int64_t bits);

}  // namespace ingot::onnx
