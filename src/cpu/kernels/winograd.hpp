#pragma once

#include "cpu/anchor.hpp"

// A 3x3 convolution by Winograd's minimal filtering. A square of 4x4 outputs takes 36 products for each pair of
// channels where it took 144, and one of 2x2 takes 16 for 36. The price is weights that are 4 or 1.8 times as large.
namespace ingot::cpu {

/// The outputs along a side of the square that suits a Conv with fixed weights; 0 if none pays.
int64_t winograd_side(const Node& conv);

Array pack_winograd(Builder& builder, const Lazy& weights, int64_t side, const Allocate& allocate);
void plan_winograd(Anchor& anchor, int64_t side);

}  // namespace ingot::cpu
