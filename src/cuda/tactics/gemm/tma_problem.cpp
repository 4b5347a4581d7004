#include "cuda/tactics/gemm/tma_problem.hpp"

#include <algorithm>
#include <numeric>

#include "cuda/tactics/tactic.hpp"

namespace ingot::cuda {
namespace {

std::optional<TensorMapRecipe> rows_recipe(const Job& job, const View& view, const Dim& rows,
                                           std::vector<Condition>& guards) {
  const std::optional<View> matrix = view.reshaped({rows, view.shape.back()});
  if (!matrix) return std::nullopt;
  const DType dtype = view.base.dtype();
  TensorMapRecipe recipe =
      dense_recipe(dtype, {job.operand_of(view.base), view.offset * bytes_of(dtype)}, {view.shape.back(), rows});
  if (rows != 1) recipe.strides = {matrix->strides[0] * bytes_of(dtype)};
  guards.push_back(at_most(1, recipe.strides[0]));
  return recipe;
}

template <typename T>
std::vector<T> reversed(const std::vector<T>& items) {
  return {items.rbegin(), items.rend()};
}

/// With few channels, a row of taps that never meets padding is read as one tap of overlapping pixels.
void merge_row_of_taps(TmaProblem& made) {
  Window& window = made.window;
  TensorMapRecipe& image = made.a[0];
  const Dim reach = (window.output[0] - 1) * window.strides[0] + window.taps[0];
  if (made.a.size() > 1 || image.strides[0] != made.channels[0] * bytes_of(image.dtype) ||
      image.sizes[0].is_multiple_of(128 / bytes_of(image.dtype)) || window.pads[0] != 0 || window.dilations[0] != 1 ||
      !known_at_most(reach, image.sizes[1])) {
    return;
  }
  made.channels[0] = image.sizes[0] *= window.taps[0];
  image.sizes[1] += 1 - window.taps[0];
  window.taps[0] = 1;
}

/// Gives the window of a pointwise convolution whose pixels are the rows of A.
Window window_of_rows(const View& a) {
  const size_t axes = a.shape.size() - 2;
  const Ints ones(axes, 1);
  return {ones, ones, ones, Shape(axes, 0), {a.shape.begin() + 1, a.shape.end() - 1}};
}

bool describe_images(const Job& job, const Window& given, TmaProblem& made) {
  const int axes = static_cast<int>(given.taps.size());
  if (axes < 1 || axes > 3) return false;
  made.window = {reversed(given.taps), reversed(given.strides), reversed(given.dilations), reversed(given.pads),
                 reversed(given.output)};
  for (const View& part : made.gemm.a) made.a.push_back(view_recipe(job.operand_of(part.base), part, made.guards));
  merge_row_of_taps(made);

  // The instruction has 16 bits for all the corners, and as many for the taps.
  const Window& window = made.window;
  const int64_t limit = int64_t{1} << (16 / axes - 1);
  Ints steps = {1};
  Shape lower;
  Shape upper;
  for (int axis = 0; axis < axes; ++axis) {
    if (window.strides[axis] > 8 || (window.taps[axis] - 1) * window.dilations[axis] >= 2 * limit) return false;
    steps.push_back(window.strides[axis]);
    lower.push_back(-window.pads[axis]);
    upper.push_back((window.output[axis] - 1) * window.strides[axis] + 1 - window.pads[axis] -
                    made.a[0].sizes[axis + 1]);
    for (const Dim& corner : {lower.back(), upper.back()}) {
      made.guards.insert(made.guards.end(), {at_most(-limit, corner), at_most(corner, limit - 1)});
    }
  }
  steps.push_back(1);
  for (TensorMapRecipe& image : made.a) {
    image.steps = steps;
    image.lower_corner = lower;
    image.upper_corner = upper;
  }
  return true;
}

bool describe_matrices(const Job& job, TmaProblem& made) {
  std::vector<TensorMapRecipe> recipes;
  for (const View& part : made.gemm.a) {
    const auto recipe = rows_recipe(job, part, made.gemm.m, made.guards);
    if (!recipe) return false;
    recipes.push_back(*recipe);
  }
  made.a = std::move(recipes);
  return true;
}

}  // namespace

std::optional<TmaProblem> TmaProblem::of(const Job& job) {
  const std::optional<GemmProblem> gemm = GemmProblem::of(job);
  if (!gemm || !runs_on_tensor_cores(*job.anchor, job.architecture) || gemm->load_width() * bytes_of(gemm->dtype) < 16)
    return std::nullopt;
  const auto* conv = job.anchor_as<ops::Conv>();
  if (conv == nullptr && gemm->batches != 1) return std::nullopt;

  TmaProblem made = {.gemm = *gemm, .n = gemm->batches * gemm->n, .guards = {at_most(1, gemm->k)}};
  for (const View& part : gemm->a) made.channels.push_back(made.is_grouped() ? gemm->channels : part.shape.back());
  const auto b = rows_recipe(job, gemm->b, made.n, made.guards);
  if (!b) return std::nullopt;
  made.b = *b;
  // Rows that are not evenly spaced, such as some of each sequence's tokens, are read as an image.
  if (gemm->conv == nullptr && describe_matrices(job, made)) return made;
  if (conv != nullptr && conv->transposed) return std::nullopt;
  const Window window = conv != nullptr ? conv->window : window_of_rows(gemm->a[0]);
  return describe_images(job, window, made) ? std::optional(made) : std::nullopt;
}

Dim TmaProblem::k_tiles(int tile_k) const {
  Dim per_tap = 0;
  for (const Dim& part : channels) per_tap += ceil_div(part, tile_k);
  return per_tap * product(window.taps);
}

bool TmaProblem::suits_halo_tiles() const {
  return axes() >= 2 && window.strides[0] == 1 && window.strides[1] == 1 && window.taps[1] > 1 &&
         (window.taps[1] - 1) * window.dilations[1] <= 8;
}

Dim TmaProblem::k_per_tap_row() const {
  return std::accumulate(channels.begin(), channels.end(), Dim()) * window.taps[0];
}

TensorMapRecipe TmaProblem::b_by_rows_of_taps() const {
  TensorMapRecipe recipe =
      dense_recipe(b.dtype, b.address, {k_per_tap_row(), window.taps[1], axes() > 2 ? window.taps[2] : 1, n});
  std::rotate(recipe.sizes.begin() + 1, recipe.sizes.end() - 1, recipe.sizes.end());
  std::rotate(recipe.strides.begin(), recipe.strides.end() - 1, recipe.strides.end());
  return recipe;
}

Dim TmaProblem::planes() const { return a[0].sizes.back() * (axes() > 2 ? window.output[2] : 1); }

}  // namespace ingot::cuda
