#include "cuda/tactics/tensor_maps.hpp"

#include "cuda/tactics/tactic.hpp"

namespace ingot::cuda {

TensorMapRecipe view_recipe(int operand, const View& view, std::vector<Condition>& guards) {
  const DType dtype = view.base.dtype();
  TensorMapRecipe recipe = {.address = {operand, view.offset * bytes_of(dtype)},
                            .dtype = dtype,
                            .sizes = {view.shape.rbegin(), view.shape.rend()}};
  const Shape strides(view.strides.rbegin(), view.strides.rend());
  for (size_t axis = 1; axis < strides.size(); ++axis) {
    const Dim dense = product(std::span(recipe.sizes).first(axis));
    recipe.strides.push_back((recipe.sizes[axis] == 1 ? dense : strides[axis]) * bytes_of(dtype));
    guards.push_back(at_most(1, recipe.strides.back()));
  }
  guards.push_back(at_most(1, product(view.shape)));
  return recipe;
}

TensorMapRecipe dense_recipe(DType dtype, const Address& address, const Shape& sizes) {
  TensorMapRecipe recipe = {.address = address, .dtype = dtype, .sizes = sizes};
  for (size_t axis = 1; axis < sizes.size(); ++axis)
    recipe.strides.push_back(product(std::span(sizes).first(axis)) * bytes_of(dtype));
  return recipe;
}

TensorMapRecipe with_box(TensorMapRecipe recipe, Ints box) {
  recipe.swizzle_bytes = static_cast<int>(box[0]) * bytes_of(recipe.dtype);
  if (recipe.lower_corner.empty()) {
    box.resize(recipe.sizes.size(), 1);
    recipe.steps.assign(recipe.sizes.size(), 1);
  }
  recipe.box = std::move(box);
  return recipe;
}

}  // namespace ingot::cuda
