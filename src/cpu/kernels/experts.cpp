// A layer of experts whose weights are floats. An item is some rows of one expert's weights, with the tokens that have
// chosen it.
#include <algorithm>

#include "cpu/anchor.hpp"

namespace ingot::cpu {
namespace {

/// So many weights stay in the cache while all the tokens meet them.
constexpr int64_t weights_of_item = 1 << 15;

void plan_experts(Anchor& anchor) {
  const Array x = anchor.builder.dense(anchor.inputs[0]);
  const Array chosen = anchor.builder.dense(anchor.inputs[1]);
  const Array weights = anchor.builder.dense(anchor.inputs[2]);
  const Array& result = anchor.results[0];
  const int64_t columns = weights.sizes[1];
  const int64_t depth = weights.sizes[2];
  const int64_t width = 4 * divide_up(weights_of_item, 4 * depth);
  const int64_t blocks = divide_up(columns, width);
  const int64_t rows = chosen.count();
  const int64_t rows_of_input = rows / (x.count() / depth);
  const Local<int64_t> offsets = anchor.program().local<int64_t>(2 * rows);
  const Simd* simd = &anchor.program().simd();

  const auto multiply_block = [=](const Frame& frame, int64_t item) {
    int64_t* inputs = offsets.in(frame);
    int64_t count = 0;
    for (int64_t row = 0; row < rows; ++row) {
      if (frame.first<int64_t>(chosen)[row] != item / blocks) continue;
      inputs[count] = row / rows_of_input * depth;
      inputs[rows + count++] = row * columns;
    }
    const int64_t first = item % blocks * width;
    const float* b = frame.first(weights) + (item / blocks * columns + first) * depth;
    simd->dot_rows({.a = frame.first(x),
                    .a_rows = inputs,
                    .depth = depth,
                    .b = b,
                    .b_pitch = depth,
                    .next_b = b + 4 * depth,
                    .c = frame.first(result) + first,
                    .c_rows = inputs + rows,
                    .rows = count,
                    .columns = std::min(width, columns - first)});
  };
  anchor.program().add_pass(weights.sizes[0] * blocks, width * depth, multiply_block);
}

}  // namespace

constinit const Kernel experts_kernel = {plan_experts};

}  // namespace ingot::cpu
