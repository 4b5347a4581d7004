#pragma once

#include <map>
#include <string_view>

#include "network/onnx_encoding.hpp"

// Just enough of an ONNX model to describe its nodes, and to hand them to Ingot one at a time.
namespace nvinfer1::library {

struct OnnxNode {
  int64_t integer(const std::string& attribute, int64_t otherwise) const;
  Shape integers(const std::string& attribute, const Shape& otherwise = {}) const;
  float real(const std::string& attribute, float otherwise) const;
  std::string string(const std::string& attribute, const std::string& otherwise) const;

  std::string name;
  std::string type;
  std::string domain;
  /// One that is left out is empty.
  Names inputs;
  Names outputs;
  /// The names that the nodes of its subgraphs read. Some may be those subgraphs' own.
  Names mentions;
  std::map<std::string, std::variant<Shape, float, std::string>> attributes;
  /// Its NodeProto.
  std::string_view bytes;
};

/// It points into the bytes that it was read from, which Ingot must have accepted.
struct OnnxFile {
  explicit OnnxFile(std::string_view bytes);

  /// A model of that node alone, under another name. Its inputs are the node's that are there, and then `captured`.
  std::string model_of(const OnnxNode& node, const std::string& name, const Names& captured) const;

  int64_t opset = 0;
  std::vector<OnnxNode> nodes;

 private:
  /// The model's version, opsets and functions.
  std::string preamble_;
};

}  // namespace nvinfer1::library
