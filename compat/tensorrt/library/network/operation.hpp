#pragma once

#include <variant>

#include "common.hpp"

namespace nvinfer1::library {

/// ONNX's GraphProto.
struct EncodedGraph {
  std::string bytes;
};

/// Unlike ingot::Attribute, it can be read back.
struct Attribute {
  template <typename T>
  Attribute(std::string name, T given) : name(std::move(name)) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      value = static_cast<int64_t>(given);
    } else if constexpr (std::is_floating_point_v<T>) {
      value = static_cast<double>(given);
    } else {
      value = std::move(given);
    }
  }

  std::string name;
  std::variant<int64_t, double, std::string, Shape, std::vector<std::string>, ingot::Tensor, EncodedGraph> value;
};

using Attributes = std::vector<Attribute>;

/// Plugins have a domain of their own, as a plugin's type may be the name of one of ONNX's operators.
inline constexpr const char* plugin_domain = "tensorrt.plugins";

/// An ONNX operator.
struct Operation {
  std::string type;
  Attributes attributes = {};
  std::string domain = {};
  /// Its layer's name.
  std::string label = {};
};

}  // namespace nvinfer1::library
