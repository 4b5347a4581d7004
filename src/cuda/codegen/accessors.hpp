#pragma once

#include "cuda/codegen/element_writer.hpp"
#include "graph/ops/matrix.hpp"

// The member functions that several kernel templates expect of their Problem.
namespace ingot::cuda {

/// Adds one parameter for each axis, the last of which stands for the lanes, and returns the place that they name.
Affine coordinate_parameters(FunctionWriter& function, const Shape& shape);

/// Writes `name(coordinates...)`, which returns `width` elements of `value` along its last axis.
void write_accessor(KernelSource& source, std::string_view name, Value value, int width);

/// Writes `bias(column)` for a convolution, a product or a pool, whether or not it has one.
void write_bias(KernelSource& source, int width);
void write_bias(KernelSource& source, std::string_view name, const Node& anchor, int width);

/// Writes `name(column)` for a convolution or a product, which is 1 unless that multiplies bytes.
void write_scale(KernelSource& source, std::string_view name, const Node& anchor, int width);

/// Writes `quantize(pack)`, which gives elements of `bytes` from the same of `real`. They depend on nothing else.
void write_quantization(KernelSource& source, Value real, Value bytes, int width);

/// Writes `finish(row, column, sums)`: the epilogue of an anchor whose result is seen as a matrix, with its last axis
/// for columns. Given an input of the body that has the result's layout, it takes that input's elements too.
void write_epilogue(KernelSource& source, int width, Value passed_input = {});
void write_epilogue(KernelSource& source, std::string_view name, Value result, Value output, int width,
                    Value passed_input = {});

/// Writes `name(column)`, which brings that bias to the cache.
void write_bias_prefetch(KernelSource& source, std::string_view name, const Node& anchor);

/// Writes `prefetch_epilogue(row, column)`, which brings the epilogue's other operands there to the cache.
void write_epilogue_prefetch(KernelSource& source);

/// Adds `output`.
void write_output(KernelSource& source);

/// Writes the constants and sizes of window.cuh.
void write_window(KernelSource& source, const Window& window, bool transposed);

/// The values of a body whose element i is read for element i of its output.
Values aligned_values(const Job& job);

}  // namespace ingot::cuda
