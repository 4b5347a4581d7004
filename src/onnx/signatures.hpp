#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace ingot::onnx {

/// What ONNX's specification lets a node of one operator have, from some opset on.
struct Signature {
  struct Input {
    /// A bit for each element type, by ONNX's number.
    uint64_t elements = 0;
    bool optional = false;
    /// It stands for all the inputs from here on.
    bool variadic = false;
  };

  struct Setting {
    /// As AttributeProto numbers its types.
    int type = 0;
    bool required = false;
  };

  bool deprecated = false;
  size_t least_inputs = 0;
  size_t least_outputs = 0;
  size_t most_outputs = 0;
  std::vector<Input> inputs;
  std::map<std::string, Setting> attributes;
};

/// The opset at which the table of signatures starts.
inline constexpr int64_t oldest_signed_opset = 7;

/// By the opset in which each first holds. Empty for what is not an operator of the default domain.
const std::map<int64_t, Signature>& signatures_of(const std::string& type);

}  // namespace ingot::onnx
