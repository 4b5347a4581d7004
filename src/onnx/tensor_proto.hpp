#pragma once

#include <string>
#include <string_view>

#include "base/file.hpp"
#include "graph/tensor.hpp"

// ONNX's TensorProto, which is also what a `.pb` file holds.
namespace ingot::onnx {

struct NamedTensor {
  std::string name;
  Tensor value;
};

/// Finds the contents of a file of external data, from the name that the model gives it.
using ExternalData = std::function<SharedBytes(const std::string& location)>;

/// From ONNX's number for it. Throws if there is no such type.
DType dtype_from_onnx(int64_t number);

/// The tensor keeps `message`'s owner, and uses its bytes where they are aligned.
NamedTensor read_tensor(const SharedBytes& message, const ExternalData& external = {});

/// A SparseTensorProto, made dense.
NamedTensor read_sparse_tensor(const SharedBytes& message, const ExternalData& external);

std::string write_tensor(std::string_view name, const Tensor& tensor);

}  // namespace ingot::onnx
