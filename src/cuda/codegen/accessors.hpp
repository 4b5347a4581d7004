#pragma once

#include "cuda/codegen/element_writer.hpp"
#include "graph/ops/matrix.hpp"
#include "kernel_config.hpp"

// The member functions that several kernel templates expect of their Problem.
namespace ingot::cuda {

/// Adds one parameter for each axis, the last of which stands for a vector, and returns the linear index that they
/// name.
Affine coordinate_parameters(FunctionWriter& function, const Shape& shape);

/// Writes `name(coordinates...)`, which returns `width` elements of `value` along its last axis.
void write_accessor(KernelSource& source, std::string_view name, Value value, int width);

/// Writes `bias(column)` for a GEMM or a pool, whether or not it has one.
void write_bias(KernelSource& source, int width);
void write_bias(KernelSource& source, std::string_view name, const Node& anchor, int width);

/// Writes `name(column)` for a GEMM, which is 1 unless that is quantised.
void write_scale(KernelSource& source, std::string_view name, const Node& anchor, int width);

/// Writes `quantize(pack)`, which gives elements of `quantized` from the same of `real`. They depend on nothing else.
void write_quantization(KernelSource& source, Value real, Value quantized, int width);

/// Writes `finish(row, column, values)`, the epilogue of an anchor whose result is seen as a matrix, with its last axis
/// for columns. Given a source, an input of the body that has the result's layout, it takes that input's elements too.
void write_epilogue(KernelSource& source, int width, Value epilogue_source = {});
void write_epilogue(KernelSource& source, std::string_view name, const Node& anchor, const Values& outputs, int width,
                    Value epilogue_source = {});

/// Writes `name(column)`, which brings that bias to the cache.
void write_bias_prefetch(KernelSource& source, std::string_view name, const Node& anchor);

/// Writes `prefetch_epilogue(row, column)`, which brings the epilogue's other operands there to the cache.
void write_epilogue_prefetch(KernelSource& source, Value epilogue_source = {});

/// Adds the pointer `output`, and `write(index, results)`, which stores what the epilogue gives for every output of the
/// body.
void write_outputs(KernelSource& source, std::string_view prefix = "");

/// Writes the sizes that window.cuh expects.
kernels::WindowConfig write_window(KernelSource& source, const Window& window, bool transposed);

/// Lists the values of a body whose element i is read for element i of its output.
Values aligned_values(const Job& job);

}  // namespace ingot::cuda
