#include "cuda/codegen/accessors.hpp"

#include "graph/ops/movement.hpp"
#include "graph/ops/packed.hpp"

namespace ingot::cuda {

namespace {

Shape as_matrix(Value result) { return {product(std::span(result.shape()).first(result.rank() - 1)), result.size(-1)}; }

}  // namespace

Affine coordinate_parameters(FunctionWriter& function, const Shape& shape) {
  Affine index;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const std::string name = text("at{}", axis);
    const bool last = axis + 1 == shape.size();
    index = index * shape[axis] +
            (last ? function.vector_parameter(name, shape[axis]) : function.index_parameter(name, shape[axis]));
  }
  return index;
}

void write_accessor(KernelSource& source, std::string_view name, Value value, int width) {
  ElementWriter function(source, width);
  function.finish_with(name, {value}, coordinate_parameters(function, value.shape()));
}

void write_bias(KernelSource& source, int width) { write_bias(source, "bias", *source.job().anchor, width); }

void write_bias(KernelSource& source, std::string_view name, const Node& anchor, int width) {
  const bool has_bias =
      anchor.inputs.size() > 2 && !anchor.op.as<ops::PackedMatMul>() && !anchor.op.as<ops::GroupedMatMul>();
  if (has_bias) return write_accessor(source, name, anchor.inputs[2], width);
  // Adding a negative zero changes nothing, so the compiler leaves it out.
  source.add_function(text("  INLINE auto {}(Index) const {{ return splat<{}>({}(-0.0)); }}\n", name, width,
                           stored_name(computed_type(anchor.types[0].dtype))));
}

void write_scale(KernelSource& source, std::string_view name, const Node& anchor, int width) {
  if (anchor.inputs.size() > 3) return write_accessor(source, name, anchor.inputs[3], width);
  source.add_function(text("  INLINE auto {}(Index) const {{ return splat<{}>({}(1)); }}\n", name, width,
                           stored_name(computed_type(anchor.types[0].dtype))));
}

void write_quantization(KernelSource& source, Value real, Value quantized, int width) {
  ElementWriter function(source, width);
  const Affine anywhere = {0, {}, width > 1 ? 1 : 0};
  function.provide("real", real, anywhere);
  function.finish_with("quantize", {quantized}, anywhere);
}

void write_epilogue(KernelSource& source, int width, Value epilogue_source) {
  write_epilogue(source, "finish", *source.job().anchor, source.job().outputs(), width, epilogue_source);
}

void write_epilogue(KernelSource& source, std::string_view name, const Node& anchor, const Values& outputs, int width,
                    Value epilogue_source) {
  ElementWriter function(source, width);
  const Affine index = coordinate_parameters(function, as_matrix(anchor.result()));
  function.provide("values", anchor.result(), index);
  if (epilogue_source) function.provide("source", epilogue_source, index);
  function.finish_with(name, outputs, index);
}

void write_bias_prefetch(KernelSource& source, std::string_view name, const Node& anchor) {
  ElementWriter function(source, 1);
  const Affine column = function.vector_parameter("column", anchor.result().size(-1));
  if (anchor.inputs.size() <= 2) return function.finish("void", name);
  function.finish_prefetching(name, anchor.inputs[2], column, false);
}

void write_epilogue_prefetch(KernelSource& source, Value epilogue_source) {
  const Value result = source.job().anchor->result();
  ElementWriter function(source, 1);
  const Affine index = coordinate_parameters(function, as_matrix(result));
  function.ignore(result, index);
  if (epilogue_source) function.ignore(epilogue_source, index);
  function.finish_prefetching("prefetch_epilogue", source.job().output(), index, false);
}

void write_outputs(KernelSource& source, std::string_view prefix) {
  const Values outputs = source.job().outputs();
  std::string stores;
  for (int i = 0; i < std::ssize(outputs); ++i) {
    const std::string pointer = i == 0 ? text("{}output", prefix) : text("{}output{}", prefix, i);
    source.writes(pointer, source.job().output_operand(i), outputs[i].dtype());
    stores += text(" store({} + index, results{});", pointer, outputs.size() > 1 ? text(".output{}", i) : "");
  }
  source.add_function(
      text("  template <typename Results>\n  INLINE void {}write(Index index, const Results& results) const {{{} }}\n",
           prefix, stores));
}

kernels::WindowConfig write_window(KernelSource& source, const Window& window, bool transposed) {
  const Shape& image = source.job().anchor->inputs[0].shape();
  source.sizes("input_size", {image.begin() + 1, image.end() - 1});
  source.sizes("output_size", window.output);
  source.sizes("taps", to_shape(window.taps));
  source.sizes("stride", to_shape(window.strides));
  source.sizes("dilation", to_shape(window.dilations));
  source.sizes("pad", window.pads);
  return {static_cast<int>(window.taps.size()), transposed};
}

Values aligned_values(const Job& job) {
  const Dim count = job.output().type().count();
  Values values;
  std::vector<bool> aligned(job.body.nodes().size());
  aligned[job.output().node->id] = true;
  for (auto node = job.body.nodes().rbegin(); node != job.body.nodes().rend(); ++node) {
    if (!aligned[node->id]) continue;
    values.push_back(node->result());
    if (node->op.role() != Role::elementwise && !node->op.as<ops::Reshape>()) continue;
    for (const Value input : node->inputs)
      aligned[input.node->id] = aligned[input.node->id] || input.type().count() == count;
  }
  return values;
}

}  // namespace ingot::cuda
