#include "cuda/tactics/product.hpp"

#include <algorithm>

#include "cuda/codegen/accessors.hpp"

namespace ingot::cuda {
namespace {

Shape part(const Shape& shape, size_t begin, size_t end) { return {shape.begin() + begin, shape.begin() + end}; }

bool reads_each_pixel_once(const Node& node, const ops::Conv& conv) {
  const Window& window = conv.window;
  const size_t axes = window.taps.size();
  return conv.groups == 1 && window.taps == Ints(axes, 1) && window.strides == window.taps &&
         window.pads == Shape(axes, 0) && window.output == part(node.inputs[0].shape(), 1, axes + 1);
}

/// Writes `name(batch, row)`: where a row of an operand starts.
void write_row_offset(KernelSource& source, std::string_view name, const Product& product, const View& view) {
  const size_t batch_axes = product.batch_shape.size();
  const Shape rows = part(view.shape, batch_axes, view.shape.size() - 1);
  FunctionWriter function(source, 1);
  const Affine batch = function.index_parameter("batch", product.batches);
  const Affine row = function.index_parameter("row", ingot::product(rows));
  const Affine offset = function.restride(batch, product.batch_shape, part(view.strides, 0, batch_axes)).value() +
                        function.restride(row, rows, part(view.strides, batch_axes, view.shape.size() - 1)).value();
  function.line(text("return {};", function.print(offset)));
  function.finish("Index", name);
}

}  // namespace

bool is_depthwise(const Node& conv) {
  const int64_t groups = conv.op.as<ops::Conv>()->groups;
  return groups > 1 && conv.inputs[1].size(-1) == 1 && conv.inputs[1].size(0) == groups;
}

std::optional<Product> Product::of(const Job& job) {
  const auto* conv = job.anchor_as<ops::Conv>();
  if (job.anchor_as<ops::MatMul>() == nullptr && (conv == nullptr || is_depthwise(*job.anchor))) return std::nullopt;
  const Type& result = job.anchor->types[0];
  Product made = {.dtype = result.dtype, .columns = result.shape.back(), .a = job.view(0), .b = job.view(1)};
  size_t batch_axes = 0;
  if (conv != nullptr) {
    made.depth = product(part(made.b.shape, 1, made.b.shape.size()));
    made.columns = floor_div(made.columns, conv->groups);
    made.b = {made.b.base, made.b.offset, {made.columns, made.depth}, {made.depth, 1}};
    if (!reads_each_pixel_once(*job.anchor, *conv)) {
      made.conv = conv;
      made.batch_shape = {conv->groups};
      made.b = {made.b.base,
                made.b.offset,
                {conv->groups, made.columns, made.depth},
                {made.columns * made.depth, made.depth, 1}};
    }
  } else {
    made.depth = made.a.shape.back();
    batch_axes = made.b.shape.size() - 2;
    made.batch_shape = part(result.shape, 0, batch_axes);
  }
  made.batches = product(made.batch_shape);
  made.rows = product(part(result.shape, batch_axes, result.shape.size() - 1));
  return made;
}

int Product::read_width() const {
  const int width = std::min(load_width(a), load_width(b));
  return conv != nullptr ? common_width({floor_div(a.shape.back(), batches)}, width) : width;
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
  source.reads("a", product.a);
  source.reads("b", product.b);
  write_output(source);
  if (product.conv != nullptr) {
    write_window(source, product.conv->window, product.conv->transposed);
    source.size("channels", floor_div(product.a.shape.back(), product.batches));
  } else {
    write_window(source, {}, false);
    write_row_offset(source, "a_offset", product, product.a);
  }
  write_row_offset(source, "b_offset", product, product.b);
  write_bias(source, write_width);
  write_epilogue(source, write_width);
}

}  // namespace ingot::cuda
