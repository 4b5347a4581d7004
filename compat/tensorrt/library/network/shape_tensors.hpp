#pragma once

#include <map>
#include <set>

#include "network/network.hpp"

namespace nvinfer1::library {

/// Sorts a network's tensors as TensorRT does: a shape tensor is needed to work out sizes, and an execution tensor to
/// compute outputs. One may be both.
class TensorRoles {
 public:
  explicit TensorRoles(Network& network);

  bool is_shape(const Tensor& tensor) const { return shapes_.contains(&tensor); }
  bool is_execution(const Tensor& tensor) const { return !is_shape(tensor) || computed_.contains(&tensor); }

 private:
  bool is_known_early(const Tensor& tensor);

  Network& network_;
  std::map<const Tensor*, bool> known_early_;
  std::set<const Tensor*> shapes_;
  std::set<const Tensor*> computed_;
};

}  // namespace nvinfer1::library
