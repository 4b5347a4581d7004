#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "graph/tensor.hpp"

namespace ingot {

namespace onnx {
struct GraphDef;
}

/// An attribute of an ONNX operator. An integer serves where a float is wanted, and integers where floats are.
using Attribute = std::variant<int64_t, double, std::string, Ints, std::vector<double>, std::vector<std::string>,
                               Tensor, Type, std::shared_ptr<const onnx::GraphDef>>;

using Attributes = std::map<std::string, Attribute, std::less<>>;

}  // namespace ingot
