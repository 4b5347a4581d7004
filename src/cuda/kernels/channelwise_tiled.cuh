// Pooling and depthwise convolution, a patch for each thread.
#pragma once
#include "patch.cuh"

template <typename Problem>
INLINE void run(const Problem& p) {
  let_next_kernel_start();
  Digits digits = {block_number(p) * threads + threadIdx.x};
  const int channel = digits.take(p.channels() / width) * width;
  const int first_x = digits.take(ceil_div(p.output_x(), patch_x)) * patch_x;
  const int first_y = digits.take(ceil_div(p.output_y(), patch_y)) * patch_y;
  const int image = digits.rest;

  if (!weights_fixed) wait_for_previous_kernel();
  const Patch<Problem> patch(p, channel);
  if (weights_fixed) wait_for_previous_kernel();
  if (image >= p.images()) return;

  const int top = first_y * stride_y - p.pad_y(), left = first_x * stride_x - p.pad_x();
  const Element* corner = p.input + ((image * p.input_y() + top) * p.input_x() + left) * p.channels() + channel;
  const auto outside = bit_cast<Stored<Element, width>>(repeat<width>(narrow<Element>(padding())));
  patch.compute(image, first_y, first_x, [&](int down, int right) {
    const bool inside = u32(top + down) < u32(p.input_y()) && u32(left + right) < u32(p.input_x());
    return inside ? fetch<width>(corner + (down * p.input_x() + right) * p.channels()) : outside;
  });
}
