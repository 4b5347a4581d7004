#pragma once

#include <ingot/ingot.hpp>
#include <string>
#include <string_view>

#include "arrays/stream.hpp"

// NumPy's format for one array: a magic string, a Python dictionary that describes the array, then its elements.
namespace ingot::cli {

bool is_npy(std::string_view file);

/// Takes either byte order, and C or Fortran order.
Tensor parse_npy(std::string_view file);
/// The same, reading only the header for now, unless the array is in Fortran order or holds strings.
ArrayStream open_npy(ReadBytes read);

/// False for bfloat16, and for the 8-bit floats and narrower types.
bool numpy_has(DataType type);

void write_npy(const std::string& path, const Tensor& tensor);

}  // namespace ingot::cli
