#pragma once

#include "graph/tensor.hpp"

// A tensor of strings has one more axis than ONNX gives it. Along that last axis lie each string's UTF-8 bytes, and
// then zeros. So strings are moved, stored and passed as any other elements are.
namespace ingot {

using Strings = std::vector<std::string>;

/// In one tensor, with their padding. One long string among many short ones could otherwise take any amount of memory.
inline constexpr int64_t most_string_bytes = int64_t{1} << 28;

/// Without the padding.
Strings strings_in(const Tensor& tensor);
/// As wide as the longest string, and at least `width`.
Tensor tensor_of(const Strings& strings, Ints shape, int64_t width = 1);

}  // namespace ingot
