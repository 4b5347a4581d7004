#include "cuda/codegen/accessors.hpp"

#include "graph/ops/movement.hpp"

namespace ingot::cuda {

namespace {

Shape as_matrix(Value result) { return {product(std::span(result.shape()).first(result.rank() - 1)), result.size(-1)}; }

}  // namespace

Affine coordinate_parameters(FunctionWriter& function, const Shape& shape) {
  Affine place;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const std::string name = text("at{}", axis);
    const bool last = axis + 1 == shape.size();
    place = place * shape[axis] +
            (last ? function.lanes_parameter(name, shape[axis]) : function.index_parameter(name, shape[axis]));
  }
  return place;
}

void write_accessor(KernelSource& source, std::string_view name, Value value, int width) {
  ElementWriter function(source, width);
  function.finish_with(name, value, coordinate_parameters(function, value.shape()));
}

void write_bias(KernelSource& source, int width) { write_bias(source, "bias", *source.job().anchor, width); }

void write_bias(KernelSource& source, std::string_view name, const Node& anchor, int width) {
  if (anchor.inputs.size() > 2) return write_accessor(source, name, anchor.inputs[2], width);
  // Adding a negative zero changes nothing, so the compiler leaves it out.
  source.add_function(text("  INLINE auto {}(Index) const {{ return repeat<{}>({}(-0.0)); }}\n", name, width,
                           stored_name(computed_type(anchor.types[0].dtype))));
}

void write_scale(KernelSource& source, std::string_view name, const Node& anchor, int width) {
  if (anchor.inputs.size() > 3) return write_accessor(source, name, anchor.inputs[3], width);
  source.add_function(text("  INLINE auto {}(Index) const {{ return repeat<{}>(1.0f); }}\n", name, width));
}

void write_quantization(KernelSource& source, Value real, Value bytes, int width) {
  ElementWriter function(source, width);
  const Affine anywhere = {0, {}, width > 1 ? 1 : 0};
  function.provide("real", real, anywhere);
  function.finish_with("quantize", bytes, anywhere);
}

void write_epilogue(KernelSource& source, int width, Value passed_input) {
  write_epilogue(source, "finish", source.job().anchor->result(), source.job().output(), width, passed_input);
}

void write_epilogue(KernelSource& source, std::string_view name, Value result, Value output, int width,
                    Value passed_input) {
  ElementWriter function(source, width);
  const Affine place = coordinate_parameters(function, as_matrix(result));
  function.provide("sums", result, place);
  if (passed_input) function.provide("passed", passed_input, place);
  function.finish_with(name, output, place);
}

void write_bias_prefetch(KernelSource& source, std::string_view name, const Node& anchor) {
  ElementWriter function(source, 1);
  const Affine column = function.lanes_parameter("column", anchor.result().size(-1));
  anchor.inputs.size() > 2 ? function.finish_prefetching(name, anchor.inputs[2], column, false)
                           : function.finish("void", name);
}

void write_epilogue_prefetch(KernelSource& source) {
  const Value result = source.job().anchor->result();
  ElementWriter function(source, 1);
  const Affine place = coordinate_parameters(function, as_matrix(result));
  function.ignore(result, place);
  function.finish_prefetching("prefetch_epilogue", source.job().output(), place, false);
}

void write_output(KernelSource& source) {
  source.writes("output", source.job().output_operand(), source.job().output().dtype());
}

void write_window(KernelSource& source, const Window& window, bool transposed) {
  const Shape& image = source.job().anchor->inputs[0].shape();
  source.constant("axes", std::ssize(window.taps));
  source.flag("transposed", transposed);
  if (window.taps.empty()) return;
  source.sizes("input_size", {image.begin() + 1, image.end() - 1});
  source.sizes("output_size", window.output);
  source.sizes("taps", to_shape(window.taps));
  source.sizes("stride", to_shape(window.strides));
  source.sizes("dilation", to_shape(window.dilations));
  source.sizes("pad", window.pads);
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
