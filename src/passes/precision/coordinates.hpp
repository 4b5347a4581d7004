#pragma once

#include "passes/driver/copier.hpp"

namespace ingot {

/// By node id: whether it is a coordinate, which is an f32 value that is rounded, becomes an index or is compared with
/// a size, or is such a value moved or scaled. Its error counts in pixels, so f16 would not do: that has steps of 1/16
/// from 64 on, and skips whole numbers from 2,048.
std::vector<bool> find_coordinates(const Graph& graph, const UseLists& use_lists);

}  // namespace ingot
