#include "cuda/tactics/product.hpp"

#include <algorithm>

#include "cuda/codegen/accessors.hpp"
#include "graph/quantized.hpp"

namespace ingot::cuda {
namespace {

Shape part(const Shape& shape, size_t begin, size_t end) { return {shape.begin() + begin, shape.begin() + end}; }

/// Where a row of an operand starts. The first axes of the view make up the batch, and the last the row.
Affine row_offset(FunctionWriter& function, const View& view, const Affine& batch, const Shape& batch_shape,
                  const Affine& row) {
  const size_t first = batch_shape.size();
  const size_t last = view.shape.size() - 1;
  return function.restride(batch, batch_shape, part(view.strides, 0, first)).value() +
         function.restride(row, part(view.shape, first, last), part(view.strides, first, last)).value();
}

/// Writes `name(batch, row, depth)`: the address of an element of an operand.
void write_address(KernelSource& source, std::string_view name, const std::vector<View>& parts,
                   const Shape& batch_shape) {
  const Shape& shape = parts[0].shape;
  FunctionWriter function(source, 1);
  const Affine batch = function.index_parameter("batch", product(batch_shape));
  const Affine row = function.index_parameter("row", product(part(shape, batch_shape.size(), shape.size() - 1)));
  function.add_parameter("Index depth");
  // Each part's row is found whichever is wanted, so that the compiler can move that out of the loop over the depth.
  std::string choice;
  Dim start = 0;
  for (const View& view : parts) {
    const std::string pointer = function.fresh_name(name);
    source.reads(pointer, view);
    const Affine offset = row_offset(function, view, batch, batch_shape, row) + -start;
    function.line(text("const Element* {0}_row = reinterpret_cast<const Element*>({0}) + ({1});", pointer,
                       function.print(offset)));
    start += view.shape.back();
    choice +=
        &view == &parts.back() ? pointer + "_row" : text("depth < {} ? {}_row : ", source.expression(start), pointer);
  }
  function.line(text("return ({}) + depth;", choice));
  function.finish("const Element*", name);
}

}  // namespace

bool runs_on_tensor_cores(const Node& product, const Architecture& architecture) {
  return is_quantized_gemm(product) ? architecture.has_mma() : architecture.multiplies(product.types[0].dtype);
}

bool is_pointwise(const Node& conv) {
  const auto& op = *conv.op.as<ops::Conv>();
  const size_t axes = op.window.taps.size();
  return op.groups == 1 && op.window.taps == Ints(axes, 1) && op.window.strides == op.window.taps &&
         op.window.pads == Shape(axes, 0) && op.window.output == part(conv.inputs[0].shape(), 1, axes + 1);
}

bool is_depthwise(const Node& conv) {
  const int64_t groups = conv.op.as<ops::Conv>()->groups;
  return groups > 1 && conv.inputs[1].size(-1) == 1 && conv.inputs[1].size(0) == groups;
}

std::optional<Product> Product::of(const Job& job) {
  const auto* conv = job.anchor_as<ops::Conv>();
  if (job.anchor_as<ops::MatMul>() == nullptr && (conv == nullptr || is_depthwise(*job.anchor))) return std::nullopt;
  const Type& result = job.anchor->types[0];
  Product made = {
      .dtype = job.anchor->inputs[0].dtype(), .columns = result.shape.back(), .a = job.parts(0), .b = job.view(1)};
  made.channels = made.b.shape.back();
  size_t batch_axes = 0;
  if (conv != nullptr) {
    made.depth = product(part(made.b.shape, 1, made.b.shape.size()));
    made.columns = floor_div(made.columns, conv->groups);
    made.b = {made.b.base, made.b.offset, {made.columns, made.depth}, {made.depth, 1}};
    if (!is_pointwise(*job.anchor)) {
      made.conv = conv;
      made.batch_shape = {conv->groups};
      made.b = {made.b.base,
                made.b.offset,
                {conv->groups, made.columns, made.depth},
                {made.columns * made.depth, made.depth, 1}};
    }
  } else {
    made.depth = made.channels;
    batch_axes = made.b.shape.size() - 2;
    made.batch_shape = part(result.shape, 0, batch_axes);
  }
  made.batches = product(made.batch_shape);
  made.rows = product(part(result.shape, batch_axes, result.shape.size() - 1));
  return made;
}

int Product::read_width() const {
  int width = common_width({channels}, load_width(b));
  for (const View& view : a) width = std::min(width, load_width(view));
  return width;
}

void TileShape::write(KernelSource& source) const {
  source.constant("tile_rows", rows);
  source.constant("tile_columns", columns);
  source.constant("tile_depth", depth);
}

std::string to_string(const TileShape& tile) { return text("{}x{}x{}", tile.rows, tile.columns, tile.depth); }

void write_operands(KernelSource& source, const Product& product, int read_width, int write_width) {
  source.type("Element", product.dtype);
  source.constant("read_width", read_width);
  source.constant("write_width", write_width);
  source.size("batches", product.batches);
  source.size("rows", product.rows);
  source.size("columns", product.columns);
  source.size("depth", product.depth);
  source.size("channels", product.channels);
  write_output(source);
  const ops::Conv* conv = product.conv;
  write_window(source, conv != nullptr ? conv->window : Window(), conv != nullptr && conv->transposed);
  write_address(source, "a", product.a, conv != nullptr ? Shape() : product.batch_shape);
  write_address(source, "b", {product.b}, product.batch_shape);
  source.flag("scaled", is_quantized_gemm(*source.job().anchor));
  write_scale(source, "scale", *source.job().anchor, write_width);
  write_bias(source, write_width);
  write_epilogue(source, write_width);
}

}  // namespace ingot::cuda
