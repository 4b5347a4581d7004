#pragma once

#include <ingot/ingot.hpp>
#include <string>
#include <vector>

// A tensor of strings has one more axis than ONNX or NumPy gives it, for each string's UTF-8 bytes and then zeros.
namespace ingot::cli {

std::vector<std::string> strings_in(const Tensor& tensor);

/// From and to NumPy's type "U", as a tensor of uint32 whose last axis holds each string's code points.
Tensor from_code_points(const Tensor& points);
Tensor to_code_points(const Tensor& strings);

}  // namespace ingot::cli
