#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "onnx/attribute.hpp"
#include "onnx/model_source.hpp"
#include "onnx/tensor_proto.hpp"

// An ONNX file as plain data, with no meaning given to its operators yet.
namespace ingot::onnx {

/// Graphs and functions may nest this deep.
inline constexpr int deepest_nesting = 64;

/// Versions by domain; ONNX's own is "".
using Opsets = std::map<std::string, int64_t>;

struct ValueDef {
  std::string name;
  /// ONNX's number for the element type; 0 if none is given.
  int64_t element = 0;
  /// Nothing if the rank is not given. A size that is not given is -1.
  std::optional<Shape> shape;
  Type::Kind kind = Type::Kind::tensor;
  bool optional = false;
};

struct NodeDef {
  std::string name;
  std::string type;
  std::string domain;
  /// An empty name stands for one that is left out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
  /// Inside a function: the attributes that take their values from the caller's, and those names.
  std::map<std::string, std::string> references;
  /// Each attribute as the file lists it, with AttributeProto's number for its type.
  std::vector<std::pair<std::string, int64_t>> declared;
};

struct GraphDef {
  std::string name;
  std::vector<ValueDef> inputs;
  std::vector<NamedTensor> initializers;
  std::vector<NodeDef> nodes;
  std::vector<ValueDef> outputs;
};

struct FunctionDef {
  GraphDef body;
  Attributes defaults;
  Opsets opsets;
};

struct ModelDef {
  int64_t ir_version = 0;
  std::string producer;
  Opsets opsets;
  GraphDef graph;
  /// By `full_type`.
  std::map<std::string, FunctionDef> functions;
};

/// "Type" in ONNX's own domain, else "domain.Type".
std::string full_type(std::string_view domain, std::string_view type);

ModelDef read_model(const SharedBytes& bytes, const ExternalData& external);
ModelDef read_model(const ModelSource& source);

}  // namespace ingot::onnx
