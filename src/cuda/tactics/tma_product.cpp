#include "cuda/tactics/tma_product.hpp"

#include <algorithm>

#include "cuda/tactics/tactic.hpp"

namespace ingot::cuda {
namespace {

constexpr int element_bytes = 2;

std::optional<TensorMapRecipe> rows_recipe(const Job& job, const View& view, const Dim& rows,
                                           std::vector<Condition>& guards) {
  const std::optional<View> matrix = view.reshaped({rows, view.shape.back()});
  if (!matrix) return std::nullopt;
  TensorMapRecipe recipe = matrix_recipe(job.operand_of(view.base), rows, view.shape.back());
  recipe.address.offset = view.offset * element_bytes;
  if (rows != 1) recipe.strides = {matrix->strides[0] * element_bytes};
  guards.push_back(at_most(1, recipe.strides[0]));
  return recipe;
}

template <typename T>
std::vector<T> reversed(const std::vector<T>& items) {
  return {items.rbegin(), items.rend()};
}

bool describe_image(const Job& job, TmaProduct& made) {
  const Window& window = made.product.conv->window;
  const View& image = made.product.a;
  const int axes = static_cast<int>(window.taps.size());
  if (made.product.conv->transposed || made.product.batches != 1 || axes < 1 || axes > 3) return false;
  made.window = {reversed(window.taps), reversed(window.strides), reversed(window.dilations), reversed(window.pads),
                 reversed(window.output)};
  Window& walked = made.window;
  TensorMapRecipe& recipe = made.a;
  recipe = {.address = {job.operand_of(image.base), image.offset * element_bytes},
            .sizes = reversed(image.shape),
            .steps = {1}};
  for (int axis = 1; axis < axes + 2; ++axis)
    recipe.strides.push_back(product(std::span(recipe.sizes).first(axis)) * element_bytes);

  // With few channels, a row of taps that never meets padding is read as one tap of overlapping pixels.
  const bool unpadded = walked.pads[0] == 0 &&
                        known_at_most((walked.output[0] - 1) * walked.strides[0] + walked.taps[0], recipe.sizes[1]);
  if (unpadded && walked.dilations[0] == 1 && !recipe.sizes[0].is_multiple_of(64)) {
    recipe.sizes[0] *= walked.taps[0];
    recipe.sizes[1] += 1 - walked.taps[0];
    walked.taps[0] = 1;
  }
  made.channels = recipe.sizes[0];

  // The instruction has 16 bits for all the corners, and as many for the taps.
  const int64_t limit = int64_t{1} << (16 / axes - 1);
  for (int axis = 0; axis < axes; ++axis) {
    if (walked.strides[axis] > 8 || (walked.taps[axis] - 1) * walked.dilations[axis] >= 2 * limit) return false;
    recipe.steps.push_back(walked.strides[axis]);
    recipe.lower_corner.push_back(-walked.pads[axis]);
    recipe.upper_corner.push_back((walked.output[axis] - 1) * walked.strides[axis] + 1 - walked.pads[axis] -
                                  recipe.sizes[axis + 1]);
    for (const Dim& corner : {recipe.lower_corner.back(), recipe.upper_corner.back()}) {
      made.guards.insert(made.guards.end(), {at_most(-limit, corner), at_most(corner, limit - 1)});
    }
  }
  recipe.steps.push_back(1);
  made.guards.push_back(at_most(1, product(image.shape)));
  return true;
}

}  // namespace

std::optional<TmaProduct> TmaProduct::of(const Job& job) {
  const std::optional<Product> product = Product::of(job);
  if (!product || product->dtype != DType::f16 || product->batches != 1 || product->read_width() < 8)
    return std::nullopt;
  TmaProduct made = {.product = *product, .channels = product->depth, .guards = {at_most(1, product->depth)}};
  const auto b = rows_recipe(job, product->b, product->columns, made.guards);
  if (!b) return std::nullopt;
  made.b = *b;
  if (product->conv != nullptr) return describe_image(job, made) ? std::optional(made) : std::nullopt;
  const auto a = rows_recipe(job, product->a, product->rows, made.guards);
  if (!a) return std::nullopt;
  made.a = *a;
  return made;
}

TensorMapRecipe matrix_recipe(int operand, const Dim& rows, const Dim& columns) {
  return {.address = {operand}, .sizes = {columns, rows}, .strides = {columns * element_bytes}, .steps = {1, 1}};
}

TensorMapRecipe with_box(TensorMapRecipe recipe, int rows, int columns) {
  recipe.box = {columns, rows};
  recipe.swizzle_bytes = columns * element_bytes;
  return recipe;
}

}  // namespace ingot::cuda
