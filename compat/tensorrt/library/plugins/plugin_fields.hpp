#pragma once

#include "common.hpp"

// The state of a V3 plugin is a list of fields, which an engine keeps as bytes.
namespace nvinfer1::library {

std::string pack_fields(const PluginFieldCollection& all);

/// Owns what its fields point to.
class UnpackedFields {
 public:
  explicit UnpackedFields(std::string_view bytes);

  PluginFieldCollection view() const { return {static_cast<int32_t>(fields_.size()), fields_.data()}; }

 private:
  std::vector<ingot::Tensor> storage_;
  std::vector<PluginField> fields_;
};

}  // namespace nvinfer1::library
