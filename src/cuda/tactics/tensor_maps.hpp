#pragma once

#include "graph/view.hpp"
#include "plan/routine.hpp"

// Recipes for TMA's tensor maps. Their axes are listed innermost first.
namespace ingot::cuda {

TensorMapRecipe dense_recipe(DType dtype, const Address& address, const Shape& sizes);

/// Describes a view whose rows are aligned. TMA takes it only if the guards that this adds hold.
TensorMapRecipe view_recipe(int operand, const View& view, std::vector<Condition>& guards);

/// Gives the recipe a box whose rows are each swizzled whole. Sizes that are left out are 1.
TensorMapRecipe with_box(TensorMapRecipe recipe, Ints box);

}  // namespace ingot::cuda
