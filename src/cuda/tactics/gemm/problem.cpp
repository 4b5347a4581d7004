#include "cuda/tactics/gemm/problem.hpp"

#include <algorithm>

#include "cuda/codegen/accessors.hpp"
#include "graph/quantized.hpp"

namespace ingot::cuda {
namespace {

Shape part(const Shape& shape, size_t begin, size_t end) { return {shape.begin() + begin, shape.begin() + end}; }

/// Says where a row of an operand starts. The first axes of the view make up the batch, and the last the row.
Affine row_offset(FunctionWriter& function, const View& view, const Affine& batch, const Shape& batch_shape,
                  const Affine& row) {
  const size_t first = batch_shape.size();
  const size_t last = view.shape.size() - 1;
  return function.restride(batch, batch_shape, part(view.strides, 0, first)).value() +
         function.restride(row, part(view.shape, first, last), part(view.strides, first, last)).value();
}

/// Writes `name(batch, row, k)`, which gives the address of an element of an operand.
void write_address(KernelSource& source, std::string_view name, const std::vector<View>& parts,
                   const Shape& batch_shape) {
  const Shape& shape = parts[0].shape;
  FunctionWriter function(source, 1);
  const Affine batch = function.index_parameter("batch", product(batch_shape));
  const Affine row = function.index_parameter("row", product(part(shape, batch_shape.size(), shape.size() - 1)));
  function.add_parameter("Index k");
  // Each part's row is found whichever is wanted, so that the compiler can move that out of the loop over K.
  std::string choice;
  Dim start = 0;
  for (const View& view : parts) {
    const std::string pointer = function.fresh_name(name);
    source.reads(pointer, view);
    const Affine offset = row_offset(function, view, batch, batch_shape, row) + -start;
    function.line(text("const Element* {0}_row = reinterpret_cast<const Element*>({0}) + ({1});", pointer,
                       function.print(offset)));
    start += view.shape.back();
    choice += &view == &parts.back() ? pointer + "_row" : text("k < {} ? {}_row : ", source.expression(start), pointer);
  }
  function.line(text("return ({}) + k;", choice));
  function.finish("const Element*", name);
}

}  // namespace

bool runs_on_tensor_cores(const Node& gemm, const Architecture& architecture) {
  return is_quantized_gemm(gemm) ? architecture.features().mma : architecture.multiplies(gemm.types[0].dtype);
}

bool is_pointwise(const Node& conv) {
  const auto& op = *conv.op.as<ops::Conv>();
  const size_t axes = op.window.taps.size();
  return op.groups == 1 && op.window.taps == Ints(axes, 1) && op.window.strides == op.window.taps &&
         op.window.pads == Shape(axes, 0) && op.window.output == part(conv.inputs[0].shape(), 1, axes + 1);
}

std::optional<GemmProblem> GemmProblem::of(const Job& job) {
  const auto* conv = job.anchor_as<ops::Conv>();
  if (job.anchor_as<ops::MatMul>() == nullptr && (conv == nullptr || is_depthwise(*job.anchor))) return std::nullopt;
  const Type& result = job.anchor->types[0];
  GemmProblem made = {
      .dtype = job.anchor->inputs[0].dtype(), .n = result.shape.back(), .a = job.parts(0), .b = job.view(1)};
  made.channels = made.b.shape.back();
  size_t batch_axes = 0;
  if (conv != nullptr) {
    made.k = product(part(made.b.shape, 1, made.b.shape.size()));
    made.n = floor_div(made.n, conv->groups);
    made.b = {made.b.base, made.b.offset, {made.n, made.k}, {made.k, 1}};
    if (!is_pointwise(*job.anchor)) {
      made.conv = conv;
      made.batch_shape = {conv->groups};
      made.b = {made.b.base, made.b.offset, {conv->groups, made.n, made.k}, {made.n * made.k, made.k, 1}};
    }
  } else {
    made.k = made.channels;
    // The last axes along which B is shared count as rows.
    batch_axes = made.b.shape.size() - 2;
    while (batch_axes > 1 && job.anchor->inputs[1].size(static_cast<int>(batch_axes) - 1) == 1) --batch_axes;
    made.batch_shape = part(result.shape, 0, batch_axes);
  }
  made.batches = product(made.batch_shape);
  made.m = product(part(result.shape, batch_axes, result.shape.size() - 1));
  return made;
}

int GemmProblem::load_width() const {
  int width = common_width({channels}, cuda::load_width(b));
  for (const View& view : a) width = std::min(width, cuda::load_width(view));
  return width;
}

void write_gemm_problem(KernelSource& source, const GemmProblem& problem, kernels::GemmConfig& config) {
  const ops::Conv* conv = problem.conv;
  source.type("Element", problem.dtype);
  source.size("m", problem.m);
  source.size("n", problem.n);
  source.size("k", problem.k);
  source.size("channels", problem.channels);
  source.size("output_pitch", source.job().anchor->result().size(-1));
  write_outputs(source);
  if (conv != nullptr) config.window = write_window(source, conv->window, conv->transposed);
  write_address(source, "a", problem.a, conv != nullptr ? Shape() : problem.batch_shape);
  write_address(source, "b", {problem.b}, problem.batch_shape);
  write_scale(source, "scale", *source.job().anchor, config.store_width);
  write_bias(source, config.store_width);
  write_epilogue(source, config.store_width);
}

}  // namespace ingot::cuda
